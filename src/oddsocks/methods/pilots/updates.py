"""What the pilots learn from a batch: the distance, the tolerance and the proposal."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oddsocks.adaptation import importance_proposal
from oddsocks.adaptation.distance import ample_rows, learn_for_parameters
from oddsocks.adaptation.population import Batch, Population, pooled
from oddsocks.adaptation.relearning import matching_tolerance, near_proposal, remeasured
from oddsocks.adaptation.tolerances import (
    efficiency,
    firmness,
    is_firm_floor,
    log_mass,
    rung_below,
    wary_firmness,
)
from oddsocks.core.kernel import Kernel, log_kernels
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.proposal import Proposal, blend
from oddsocks.loops.run import Run
from oddsocks.methods.pilots.state import Goal, Pilots, StageRecord, schedule_of
from oddsocks.posterior.weights import effective_size

POOL_SIZE = 5000  # particles that thinning leaves
WINDOW = 5  # recent batches that a distance is learned from
MARGIN = 1.5  # on the draws that a tolerance must leave affordable
ENOUGH_TO_FIT = 0.5  # the share of the least firmness that will do to fit or to price a proposal
PLATEAU = math.log(8)  # a fall in log mass, where a rung should only halve it
HEAD_START = 20  # rungs that may be taken at once after a first proposal other than the prior


def add_to_pool(run: Run, goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    rng = generator(run.problem.seed, Purpose.THINNING_PILOTS, pilots.spent.next_index)
    population = pooled(run.problem.space, pilots.population, batch)
    population = population.within(goal.kernel, pilots.tolerance)
    population = population.thinned(goal.kernel, pilots.tolerance, POOL_SIZE, rng)
    return replace(pilots, population=population, recent=(batch,))


def relearn_distance(run: Run, goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    metric = run.problem.abc_metric
    recent = (*pilots.recent, batch)[-WINDOW:]
    summaries = np.concatenate([batch.particles.summaries for batch in recent])
    latent = np.concatenate([batch.particles.latent for batch in recent])
    if len(summaries) < 2:  # nearly every simulation has failed
        return add_to_pool(run, goal, pilots, batch)
    if pilots.proposal.gaussians:
        near = near_proposal(run.problem.space, pilots.proposal, latent)
        # Far points that the distance lets in are what it has most to learn from.
        distances = np.concatenate([batch.particles.distance for batch in recent])
        near |= distances < np.median(distances)
        summaries, latent = summaries[near], latent[near]
    scaling = learn_for_parameters(metric, summaries, latent)
    # Learning has to end, or its time and the whole batches that it keeps would grow without end.
    pilots = replace(pilots, recent=recent, learning=batch.simulations < ample_rows(metric))
    return _with_distance(run, goal, pilots, scaling)


def _with_distance(run: Run, goal: Goal, pilots: Pilots, scaling: Scaling) -> Pilots:
    """The recent batches under `scaling`, at a tolerance that accepts as much of the prior."""
    recent = tuple(remeasured(run.problem.abc_metric, batch, scaling) for batch in pilots.recent)
    population = Population.of(run.problem.space, *recent)
    tolerance = math.inf
    if pilots.tolerance < math.inf:
        mass = log_mass(pilots.pool, goal.kernel, pilots.tolerance)
        firm = ENOUGH_TO_FIT * schedule_of(run, pilots).least_firmness
        tolerance = matching_tolerance(population, goal.kernel, mass, firm)
    return replace(
        pilots,
        scaling=scaling,
        recent=recent,
        tolerance=tolerance,
        population=population.within(goal.kernel, tolerance),
        closest=float(population.particles.distance.min(initial=math.inf)),
    )


def lower_tolerance(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """To the floor, or else the lowest of the next rungs, if that is firm and affordable."""
    if pilots.tolerance <= goal.floor:
        return pilots
    population, kernel = pilots.pool, goal.kernel
    schedule = schedule_of(run, pilots)
    arrived = is_firm_floor(
        population, kernel, pilots.tolerance, goal.floor, schedule.least_firmness
    )
    if arrived and _affords(run, goal, pilots, goal.floor):
        return _lowered(pilots, kernel, goal.floor)

    # While learning, the pool is of too few batches to search for a tail in.
    judge = firmness if pilots.learning else wary_firmness
    reached = None
    too_dear = False
    for rung in _next_rungs(goal, pilots):
        measured = judge(population, kernel, rung)
        priced = measured >= ENOUGH_TO_FIT * schedule.least_firmness
        too_dear = priced and not _affords(run, goal, pilots, rung)
        if too_dear:
            break
        if measured >= schedule.least_firmness:  # a narrow proposal leaves the wide rungs thin
            reached = rung
    if reached is not None:
        return _lowered(pilots, kernel, reached)
    return replace(pilots, unaffordable=too_dear)


def skip_to_floor(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """For chains, which cannot take the last rungs later. Half the proposal stays as it was."""
    halves = pilots.proposal, _fitted(run, goal, pilots, [goal.floor])
    proposal = blend((0.5, half) for half in halves)
    return _lowered(replace(pilots, proposal=proposal), goal.kernel, goal.floor)


def _lowered(pilots: Pilots, kernel: Kernel, tolerance: float) -> Pilots:
    return replace(
        pilots,
        tolerance=tolerance,
        population=pilots.pool.within(kernel, tolerance),
        lowered_at=pilots.spent.simulations,
        unaffordable=False,
    )


def _next_rungs(goal: Goal, pilots: Pilots) -> Iterator[float]:
    """One at a time, so that a mode which is small at first is found before it matters."""
    informed = not pilots.history and bool(pilots.recent[-1].proposal.gaussians)
    for count in range(1, 1 + (HEAD_START if informed else 1)):
        rung = rung_below(pilots.pool, goal.kernel, pilots.tolerance, count)
        if rung is not None:
            yield max(rung, goal.floor)


def _affords(run: Run, goal: Goal, pilots: Pilots, tolerance: float) -> bool:
    """Whether the budget has the goal's ESS there, by this proposal or by one fitted there."""
    spent = pilots.spent.simulations
    total = run.budget.total(spent)
    # The pilots are taken to spend as much again, if their allowance has room for that.
    left = total - max(spent, min(goal.allowance(total), 2 * spent))
    wanted = MARGIN * run.budget.draws_in_time(goal.ess, total)
    firm = max(firmness(pilots.pool, goal.kernel, tolerance), 1)

    def suffices(proposal: Proposal) -> bool:
        draws_for_each = efficiency(run.problem, pilots.pool, goal.kernel, proposal)(tolerance)
        return left * draws_for_each * importance_proposal.on_new_draws(proposal, firm) >= wanted

    return suffices(pilots.proposal) or suffices(_fitted(run, goal, pilots, [tolerance]))


def refit_proposal(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """If the tolerance has stalled, the proposal looks ahead to the next rung."""
    tolerances = [pilots.tolerance]
    if not pilots.descending and pilots.tolerance > goal.floor:
        lower = rung_below(pilots.pool, goal.kernel, pilots.tolerance)
        if lower is not None:
            # Prices are cautious, so a budget tends to end near the rung that seemed too dear.
            alone = pilots.unaffordable or _is_plateau(goal, pilots, lower)
            tolerances = [*([] if alone else tolerances), max(lower, goal.floor)]
    return replace(pilots, proposal=_fitted(run, goal, pilots, tolerances))


def _is_plateau(goal: Goal, pilots: Pilots, lower: float) -> bool:
    """Whether nearly all of the mass lies at one distance, which needs no more particles."""
    masses = [log_mass(pilots.pool, goal.kernel, h) for h in (pilots.tolerance, lower)]
    return masses[0] - masses[1] > PLATEAU


def _fitted(run: Run, goal: Goal, pilots: Pilots, tolerances: list[float]) -> Proposal:
    population, particles = pilots.pool, pilots.pool.particles
    # The stakes in the variances reach out for a tail, and those in the means keep the bulk served.
    parts = [population.stakes(goal.kernel, h, power) for h in tolerances for power in (1, 2)]
    stakes = np.sum([part / max(part.sum(), 1e-300) for part in parts], axis=0)
    log_kernel = log_kernels(goal.kernel, particles.distance, tolerances[0])
    rng = generator(run.problem.seed, Purpose.CLUSTERING, pilots.spent.next_index)
    return importance_proposal.refit(
        pilots.proposal, run.problem.space, particles.latent, stakes, log_kernel, rng
    )


def record_stage(goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    weights = pilots.pool.weights(goal.kernel, pilots.tolerance)
    record = StageRecord(pilots.tolerance, batch.simulations, len(weights), effective_size(weights))
    return replace(pilots, history=(*pilots.history, record))
