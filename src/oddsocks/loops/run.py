"""The surroundings of one fit, which are no part of its state."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from oddsocks.loops.budget import Budget
from oddsocks.loops.problem import Problem
from oddsocks.loops.witnesses import Witness
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.workers import WorkerChoice, Workers


@dataclass(eq=False)
class Run:
    problem: Problem
    workers: Workers
    progress: Progress
    budget: Budget
    # For a checkpoint, the loops leave here some of the simulations that they accept.
    witnesses: list[Witness] | None = None

    @property
    def checkpointed(self) -> bool:
        return self.witnesses is not None


@contextmanager
def open_run(
    problem: Problem, workers: WorkerChoice, progress: bool | None, budget: Budget
) -> Iterator[Run]:
    if workers is None and not problem.compiled:
        workers = 1  # threads would only queue for the interpreter
    pool = Workers(problem, workers, problem.model.compiled)
    with pool, closing(Progress(progress)) as bar:
        yield Run(problem, pool, bar, budget)


def caught(function: Callable[..., object], *arguments: object) -> BaseException | None:
    """An error travels with the work done before it, and is raised when its turn comes."""
    try:
        function(*arguments)
    except BaseException as error:
        return error
    return None
