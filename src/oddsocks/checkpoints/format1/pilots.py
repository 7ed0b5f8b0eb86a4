"""Today's pilots, from the rows of format 1's. The old proposals were not saved."""

from __future__ import annotations

import math
from dataclasses import replace

from oddsocks.adaptation.population import Batch, Population, normalised
from oddsocks.checkpoints.format1.journal import Journal, Sweep, spent_on
from oddsocks.core.kernel import Kernel, log_kernels
from oddsocks.loops.budget import Spent
from oddsocks.loops.run import Run
from oddsocks.methods.pilots.state import Goal, Pilots, StageRecord
from oddsocks.methods.pilots.updates import lower_tolerance, refit_proposal
from oddsocks.posterior.weights import effective_size

MARGIN = 2  # on the draws that a stage's tolerance must leave affordable
REFITS = 4  # each takes most of the prior's share, and may lower the tolerance


def migrated_pilots(run: Run, goal: Goal, journal: Journal) -> Pilots:
    """Their account ends with the last of the old pilots."""
    assert journal.scaling is not None
    if journal.is_balancing:  # those simulations are the first that a distance is learned from
        return Pilots(Spent(), journal.scaling, under_way=journal.pilots[0].accepted, learning=True)
    sweeps = measured_pilots(run, journal)
    closest = min((sweep.accepted.closest for sweep in sweeps), default=math.inf)
    pilots = Pilots(spent_on(sweeps), journal.scaling, history=history_of(sweeps), closest=closest)
    if not (sweeps := [sweep for sweep in sweeps if sweep.accepted.held]):
        return pilots

    sweep = _best_sweep(sweeps, goal, run.budget.simulations - pilots.spent.simulations)
    pilots = replace(pilots, tolerance=max(sweep.accepted.cutoff, goal.floor))
    pilots = _with_pool(run, goal.kernel, pilots, sweep)
    for _ in range(REFITS):
        pilots = refit_proposal(run, goal, lower_tolerance(run, goal, pilots))
        pilots = _with_pool(run, goal.kernel, pilots, sweep)
    return replace(pilots, unaffordable=False)


def measured_pilots(run: Run, journal: Journal) -> list[Sweep]:
    """All on the fit's distance: the first was measured again, if it had served for balancing."""
    sweeps, scaling = list(journal.pilots), journal.scaling
    if scaling is not None and journal.was_balanced:
        first = sweeps[0].particles
        first = first.with_distances(run.problem.abc_metric.distances(first.summaries, scaling))
        closest = first.distance.min(initial=math.inf)
        accepted = replace(sweeps[0].accepted, blocks=(first,), closest=closest)
        sweeps[0] = replace(sweeps[0], accepted=accepted)
    return sweeps


def history_of(sweeps: list[Sweep]) -> tuple[StageRecord, ...]:
    return tuple(
        StageRecord(sweep.accepted.cutoff, sweep.accepted.done, sweep.accepted.held, _worth(sweep))
        for sweep in sweeps
    )


def _worth(sweep: Sweep) -> float:
    return effective_size(normalised(sweep.log_weights_with_ties()))


def _best_sweep(sweeps: list[Sweep], goal: Goal, left: int) -> Sweep:
    """The latest that was not cut short, and whose tolerance the goal can afford."""
    best = sweeps[0]
    for sweep in sweeps[1:]:
        is_whole = sweep.accepted.done >= best.accepted.done / 2
        if is_whole and _worth(sweep) / sweep.accepted.done * left >= MARGIN * goal.ess:
            best = sweep
    return best


def _with_pool(run: Run, kernel: Kernel, pilots: Pilots, sweep: Sweep) -> Pilots:
    """The sweep, as a batch from today's proposal that was thinned to what the old one gave.

    So each particle has its old weight, and can still be pooled with later batches.
    """
    problem, proposal = run.problem, pilots.proposal
    accepted, particles = sweep.accepted, sweep.particles
    inside = problem.mass_inside(proposal, accepted.held, accepted.origin)
    batch = Batch(proposal, accepted.done, inside, particles)
    # A smooth kernel was a coin toss then, which each of these particles has won.
    log_survival = log_kernels(kernel, particles.distance, max(accepted.cutoff, pilots.tolerance))
    log_survival -= sweep.log_weights_with_ties()
    log_survival -= proposal.log_ratios(problem.space, particles.latent)
    population = replace(Population.of(problem.space, batch), log_survival=log_survival)
    population = population[log_survival > -math.inf].within(kernel, pilots.tolerance)
    return replace(pilots, population=population, recent=(batch,))
