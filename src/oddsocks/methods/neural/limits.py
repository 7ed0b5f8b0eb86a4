"""The sizes that the networks can take."""

from __future__ import annotations

from oddsocks.loops.problem import Problem
from oddsocks.runtime.workers import WorkerChoice, usable_cores
from oddsocks.validation import fits_in_memory

FEWEST_SIMULATIONS = 200
MOST_PARAMETERS = 100
MOST_OUTPUTS = 2000
MOST_NUMBERS = 10**8  # simulations x (outputs + parameters): 800 MB
NUMBERS_FOR_A_DRAW = 10  # for each parameter, while the draws are moved


def refusal(problem: Problem, simulations: int | None) -> str | None:
    """Why the networks cannot fit this, if they cannot."""
    parameters = len(problem.prior.columns.indices(problem.prior.free))
    outputs = int(problem.abc_metric.present.sum())
    if not parameters:
        return "prior fixes every parameter, which leaves the networks nothing to learn"
    if parameters > MOST_PARAMETERS:
        return f"neural fits up to {MOST_PARAMETERS} parameters, not {parameters:,}: use smc"
    if outputs > MOST_OUTPUTS:
        return (
            f"neural reads up to {MOST_OUTPUTS:,} numbers, not {outputs:,}: pass a summary, or "
            "use smc"
        )
    if simulations is not None and not FEWEST_SIMULATIONS <= simulations <= most_simulations(
        problem
    ):
        return (
            f"neural takes {FEWEST_SIMULATIONS} to {most_simulations(problem):,} simulations of "
            f"this size, not {simulations:,}: change simulations, or use smc or rejection"
        )
    return None


def most_simulations(problem: Problem) -> int:
    return MOST_NUMBERS // (problem.abc_metric.form.size + problem.prior.columns.width)


def check_sizes(problem: Problem, draws: int, simulations: int | None) -> None:
    if (reason := refusal(problem, simulations)) is not None:
        raise ValueError(reason)
    fits_in_memory("draws", draws * NUMBERS_FOR_A_DRAW * problem.prior.columns.width)


def training_threads(workers: WorkerChoice) -> int:
    """Training runs here, whatever runs the simulations."""
    return workers if isinstance(workers, int) else usable_cores()
