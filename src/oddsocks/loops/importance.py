"""A stage of the accept-reject loop, run in blocks and merged in the order of their indices."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from oddsocks.core.importance import ImportanceLoop
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Watch
from oddsocks.core.streams import Purpose
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import Accepted, Recorded, StoppingRule
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run, caught
from oddsocks.loops.witnesses import add_witnesses, batch_witnesses, lone_witnesses, takes_witnesses
from oddsocks.runtime.blocks import in_order
from oddsocks.runtime.remote import Block, Outcome


@dataclass(frozen=True, eq=False)
class ImportanceStage:
    """The settings that all the blocks of one stage share."""

    label: str
    scaling: Scaling | None  # None for a likelihood
    proposal: Proposal = PRIOR
    kernel: Kernel = Kernel.UNIFORM  # its value is the chance of being accepted
    keep_latent: bool = True
    keep_summaries: bool = True
    keep_failures: bool = False  # as particles at an infinite distance


def accept_reject(
    run: Run, stage: ImportanceStage, rule: StoppingRule, accepted: Accepted
) -> Iterator[Accepted]:
    """Goes on from `accepted` until `rule` is met, and yields it whenever there may be news."""

    def block_of(first: int, end: int) -> Block:
        span = range(accepted.origin + first, accepted.origin + end)
        limits = Limits(
            rule.current_bound(accepted),
            rule.tolerance,
            rule.hits - accepted.hits,
            accepted.closest,
        )
        return Block(first, end - first, _run_block, (stage, accepted.origin, span, limits))

    if rule.is_met(accepted):
        return
    outcomes = in_order(
        run.workers,
        block_of,
        accepted.done,
        rule.simulations,
        unit=run.problem.batch,
        work_left=lambda: rule.simulations_left(accepted),
    )
    with closing(outcomes):
        for outcome in outcomes:
            error = None
            if outcome is not None:
                _note_witnesses(run, stage, rule, accepted, outcome.value.particles)
                accepted = rule.add(accepted, outcome.work, outcome.value)
                error = outcome.error
            _report(run, stage, rule, accepted)
            yield accepted
            # A model's error beyond the last simulation needed never happened either.
            if error and (isinstance(error, KeyboardInterrupt) or not rule.is_met(accepted)):
                raise error
            if rule.is_met(accepted) or (accepted.done and time.monotonic() > rule.deadline):
                return


def finish(run: Run, stage: ImportanceStage, rule: StoppingRule, origin: int) -> Accepted:
    """A whole stage, for a caller that keeps no state along the way."""
    accepted = Accepted(origin)
    for accepted in accept_reject(run, stage, rule, accepted):  # noqa: B007
        pass
    return rule.pruned(accepted)


@dataclass(frozen=True)
class Limits:
    """What was known when a block was sent. Later news could only have saved it work."""

    bound: float
    tolerance: float
    hits: int
    closest: float


def _run_block(
    problem: Problem, watch: Watch, stage: ImportanceStage, origin: int, span: range, limits: Limits
) -> Outcome:
    candidates = problem.candidates(stage.proposal)
    loop = ImportanceLoop(
        candidates,
        problem.scorer(stage.scaling),
        watch,
        kernel=stage.kernel,
        bound=limits.bound,
        tolerance=limits.tolerance,
        closest=limits.closest,
        simulation_key=problem.key(Purpose.FIT),
        acceptance_key=problem.key(Purpose.ACCEPTANCE),
        keep_latent=stage.keep_latent,
        keep_summaries=stage.keep_summaries,
        keep_failures=stage.keep_failures,
    )
    error = caught(loop.run, origin, span.start, span.stop, limits.hits)
    dimensions = candidates.dimensions if stage.keep_latent else 0
    particles = Particles(loop.accepted.take(), candidates.width, dimensions)
    recorded = Recorded(particles, loop.failed.take(), loop.closest)
    return Outcome(recorded, loop.index - span.start, error)


def _report(run: Run, stage: ImportanceStage, rule: StoppingRule, accepted: Accepted) -> None:
    timed = run.budget.elapsed / run.budget.seconds
    fraction = max(accepted.done / rule.simulations, accepted.hits / rule.hits, timed)
    kept = max(accepted.hits, min(accepted.held, rule.nearest))
    tolerance = math.inf if stage.scaling is None else rule.current_bound(accepted)
    run.progress.update(stage.label, fraction, kept / max(accepted.done, 1), tolerance)


def _note_witnesses(
    run: Run, stage: ImportanceStage, rule: StoppingRule, before: Accepted, particles: Particles
) -> None:
    problem = run.problem
    if run.witnesses is None or not takes_witnesses(problem):
        return
    if stage.keep_failures:
        particles = particles[particles.distance < math.inf]
    if not len(particles):
        return
    if problem.batch == 1:
        add_witnesses(run.witnesses, lone_witnesses(particles, stage.scaling))
        return
    # A simulation can be run again only with the rest of its batch.
    index = int(particles.index[0])
    first = index - (index - before.origin) % problem.batch
    proposal = stage.proposal.compile(problem.space)
    thetas, _ = proposal.sample(problem.key(Purpose.CANDIDATES), problem.batch, first)
    start = max(first, before.origin + before.done)
    thetas = thetas[start - first : before.origin + rule.simulations - first]
    add_witnesses(run.witnesses, batch_witnesses(particles, stage.scaling, start, thetas))
