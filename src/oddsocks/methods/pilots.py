"""Population Monte Carlo down a ladder of tolerances (after Beaumont et al. 2009).

It is the first part of `smc` and `mcmc`. Each batch is pooled with the earlier ones, and
the pool decides the distance, the next tolerance and the next proposal. Its particles never enter a
posterior: those that a proposal was fitted to make it look better, and the posterior narrower, than
it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.adaptation import importance_proposal
from oddsocks.adaptation.distance import learn_distance, moment_targets, most_rows, rows_wanted
from oddsocks.adaptation.population import Batch, Population, pooled
from oddsocks.adaptation.relearning import matching_tolerance, near_posterior, remeasured
from oddsocks.adaptation.schedule import BATCH_SECONDS_SHARE, Schedule, largest_batch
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
from oddsocks.distances.target import Target
from oddsocks.loops.accepted import ANY_NUMBER, Accepted, StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, accept_reject
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run
from oddsocks.posterior.weights import effective_size

POOL_SIZE = 5000
FRESH_START = 1.25  # times all that a fit has spent, which its pilots must be allowed to go on
LEAST_SHARE = 0.05  # of a budget, which the pilots get whatever else needs it
MARGIN = 1.5  # on the draws that a tolerance must leave affordable
ENOUGH_TO_PRICE = 0.5  # the share of a firm size that shows what a tolerance would cost
WINDOW = 3  # recent batches that a distance is learned from
SETTLING_BATCHES = 3  # at the last affordable tolerance, for the distance to settle in
HEAD_START = (
    20  # rungs that the tolerance may fall at once, if the first proposal was an informed one
)


@dataclass(frozen=True)
class Goal:
    """The pilots go down to the target's tolerance, but only while `draws` stay affordable."""

    target: Target
    draws: float  # effective ones, from the simulations that the pilots leave
    share: float  # of the budget, which they may spend
    reserve: int  # simulations that they must leave, if they can
    needs_hit: bool = False  # they go on past their share until something is accepted
    descending_share: float = 0.0  # a larger one, for as long as each batch lowers the tolerance

    @property
    def kernel(self) -> Kernel:
        return self.target.kernel

    @property
    def floor(self) -> float:
        return self.target.tolerance or 0.0

    def allowance(self, total: int, descending: bool = False) -> int:
        share = max(self.share, self.descending_share) if descending else self.share
        wanted = min(int(share * total), total - self.reserve)
        return max(wanted, int(LEAST_SHARE * total), 1)


@dataclass(frozen=True)
class StageRecord:
    """An entry of `Posterior.history`."""

    tolerance: float
    simulations: int
    particles: int
    ess: float


@dataclass(frozen=True, eq=False)
class Pilots:
    spent: Spent  # before `under_way`
    scaling: Scaling
    proposal: Proposal = PRIOR
    tolerance: float = math.inf
    population: Population | None = None  # all that lies within the tolerance
    under_way: Accepted | None = None
    recent: tuple[Batch, ...] = ()  # the latest batch; while learning, the latest few, whole
    learning: bool = False  # the distance
    history: tuple[StageRecord, ...] = ()
    closest: float = math.inf
    lowered_at: int = 0  # the simulations spent when the tolerance last fell
    unaffordable: int = 0  # batches in a row after which a lower tolerance would cost too much

    @property
    def total_spent(self) -> Spent:
        return self.spent if self.under_way is None else self.under_way.added_to(self.spent)

    @property
    def pool(self) -> Population:
        """The population, for the steps that follow a batch."""
        assert self.population is not None
        return self.population

    @property
    def descending(self) -> bool:
        """Whether the latest batch lowered the tolerance."""
        return self.lowered_at == self.spent.simulations

    def bound(self, kernel: Kernel) -> float:
        """The distance beyond which a particle is of no more use."""
        if self.learning or self.population is None:
            return math.inf
        return self.population.bound(kernel, self.tolerance)

    def has_hit(self, target: Target) -> bool:
        """Whether they have come down to the target, or rejection there would have had a hit."""
        if not self.population:
            return False
        if target.tolerance is None or self.tolerance <= target.tolerance:
            return True
        log_chances = log_kernels(target.kernel, self.pool.particles.distance, target.tolerance)
        return bool(np.exp(log_chances).sum() > 0.5)


def explore(run: Run, goal: Goal, pilots: Pilots) -> Iterator[Pilots]:
    while not is_over(run, goal, pilots):
        for pilots in simulate_batch(run, pilots, next_batch(run, goal, pilots), "pilot"):  # noqa: B020
            yield pilots
        pilots, batch = close_batch(run, pilots)
        if pilots.learning:
            pilots = relearn_distance(run, goal, pilots, batch)
        else:
            pilots = add_to_pool(run, goal, pilots, batch)
        pilots = lower_tolerance(run, goal, pilots)
        pilots = refit_proposal(run, goal, pilots)
        pilots = record_stage(goal, pilots, batch)
        yield pilots


def schedule_of(run: Run, pilots: Pilots) -> Schedule:
    return Schedule(run.budget.total(pilots.spent.simulations), run.problem.space.dimensions)


def is_over(run: Run, goal: Goal, pilots: Pilots) -> bool:
    spent = pilots.spent.simulations
    if pilots.under_way is not None:
        return False
    if spent >= run.budget.simulations or pilots.tolerance <= goal.floor:
        return True
    if pilots.population is None:
        return False
    hits = effective_size(pilots.pool.weights(goal.kernel, goal.floor))
    if goal.target.tolerance is not None and hits >= schedule_of(run, pilots).firm:
        return True  # any rungs that are left are for a tail, and can be taken while sampling
    if not pilots.has_hit(goal.target):
        if run.budget.out_of_patience(spent, spent - pilots.lowered_at):
            return True
        if goal.needs_hit:
            return False
    settled = pilots.unaffordable >= (SETTLING_BATCHES if pilots.learning else 1)
    return settled or spent >= goal.allowance(run.budget.total(spent), pilots.descending)


def next_batch(run: Run, goal: Goal, pilots: Pilots) -> StoppingRule:
    spent, schedule = pilots.spent.simulations, schedule_of(run, pilots)
    size, hits = schedule.first_batch, ANY_NUMBER
    if pilots.recent:
        latest = pilots.recent[-1]
        size = min(schedule.later_batch(spent), largest_batch(latest, POOL_SIZE))
        if pilots.descending:  # a long way down must not cost exponentially much
            size = min(size, max(latest.simulations, schedule.least_batch))
    elif goal.kernel == Kernel.UNIFORM:
        hits = math.ceil(2 * schedule.firm)  # with so many, the first proposal is good enough
    if pilots.learning:
        metric = run.problem.abc_metric
        for_regression = min(rows_wanted(metric) // WINDOW, 2 * schedule.least_batch)
        size = min(max(size, for_regression), most_rows(metric))
    left = goal.allowance(schedule.total, pilots.descending) - spent
    if left <= 0:  # only the search for a hit goes on
        left = run.budget.simulations - spent
    deadline = run.budget.deadline(BATCH_SECONDS_SHARE)
    return StoppingRule(
        min(size, left), goal.floor, hits, bound=pilots.bound(goal.kernel), deadline=deadline
    )


def simulate_batch(run: Run, pilots: Pilots, rule: StoppingRule, label: str) -> Iterator[Pilots]:
    """Keeps every particle within the rule's bound: a smooth kernel's value is then a weight."""
    stage = ImportanceStage(f"{label} {len(pilots.history) + 1}", pilots.scaling, pilots.proposal)
    begun = pilots.under_way or Accepted(pilots.spent.next_index, closest=pilots.closest)
    for accepted in accept_reject(run, stage, rule, begun):
        yield replace(pilots, under_way=accepted)


def close_batch(run: Run, pilots: Pilots) -> tuple[Pilots, Batch]:
    accepted = pilots.under_way
    assert accepted is not None
    inside = run.problem.mass_inside(pilots.proposal, accepted.held, accepted.origin)
    batch = Batch(pilots.proposal, accepted.done, inside, accepted.particles)
    closed = replace(pilots, spent=pilots.total_spent, under_way=None, closest=accepted.closest)
    return closed, batch


def add_to_pool(run: Run, goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    rng = generator(run.problem.seed, Purpose.THINNING_PILOTS, pilots.spent.next_index)
    population = pooled(run.problem.space, pilots.population, batch)
    population = population.within(goal.kernel, pilots.tolerance)
    population = population.thinned(goal.kernel, pilots.tolerance, POOL_SIZE, rng)
    return replace(pilots, population=population, recent=(batch,))


def relearn_distance(run: Run, goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    metric, recent = run.problem.abc_metric, (*pilots.recent, batch)[-WINDOW:]
    summaries = np.concatenate([batch.particles.summaries for batch in recent])
    latent = np.concatenate([batch.particles.latent for batch in recent])
    if len(summaries) < 2:  # nearly every simulation has failed
        return add_to_pool(run, goal, pilots, batch)
    if pilots.tolerance < math.inf and latent.shape[1]:
        near = near_posterior(
            latent, pilots.pool, pilots.pool.stakes(goal.kernel, pilots.tolerance)
        )
        summaries, latent = summaries[near], latent[near]
    scaling = learn_distance(metric, summaries, moment_targets(latent))
    # Past this size, keeping whole batches would make memory follow the simulations.
    pilots = replace(pilots, recent=recent, learning=batch.simulations < most_rows(metric))
    return with_distance(run, goal, pilots, scaling)


def with_distance(run: Run, goal: Goal, pilots: Pilots, scaling: Scaling) -> Pilots:
    """The recent batches under `scaling`, at a tolerance that accepts as much of the prior."""
    population, tolerance = remeasured(run.problem, pilots.recent, scaling), math.inf
    if pilots.tolerance < math.inf:
        mass = log_mass(pilots.pool, goal.kernel, pilots.tolerance)
        firm = schedule_of(run, pilots).firm / 2
        tolerance = matching_tolerance(population, goal.kernel, mass, firm)
    return replace(
        pilots,
        scaling=scaling,
        tolerance=tolerance,
        population=population.within(goal.kernel, tolerance),
        closest=float(population.particles.distance.min(initial=math.inf)),
    )


def lower_tolerance(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """To the floor, or else the lowest of the next rungs, if that is firm and affordable."""
    if pilots.tolerance <= goal.floor:
        return pilots
    population, kernel, schedule = pilots.pool, goal.kernel, schedule_of(run, pilots)
    arrived = is_firm_floor(population, kernel, pilots.tolerance, goal.floor, schedule.firm)
    if arrived and _affords(run, goal, pilots, goal.floor):
        return _lowered(pilots, kernel, goal.floor)

    too_dear = False
    for lower in _next_rungs(goal, pilots, schedule):
        firm = wary_firmness(population, kernel, lower)
        priced = firm >= ENOUGH_TO_PRICE * schedule.firm
        too_dear = priced and not _affords(run, goal, pilots, lower)
        if firm >= schedule.firm and not too_dear:
            return _lowered(pilots, kernel, lower)
    return replace(pilots, unaffordable=pilots.unaffordable + 1 if too_dear else 0)


def _lowered(pilots: Pilots, kernel: Kernel, tolerance: float) -> Pilots:
    return replace(
        pilots,
        tolerance=tolerance,
        population=pilots.pool.within(kernel, tolerance),
        lowered_at=pilots.spent.simulations,
        unaffordable=0,
    )


def _next_rungs(goal: Goal, pilots: Pilots, schedule: Schedule) -> list[float]:
    """The lowest first."""
    informed = not pilots.history and bool(pilots.recent[-1].proposal.gaussians)
    counts = range(1, 1 + (HEAD_START if informed else schedule.rungs))
    rungs = [rung_below(pilots.pool, goal.kernel, pilots.tolerance, count) for count in counts]
    return sorted({max(rung, goal.floor) for rung in rungs if rung is not None})


def _affords(run: Run, goal: Goal, pilots: Pilots, tolerance: float) -> bool:
    """Whether the budget has the goal's draws there, by this proposal or by one fitted there."""
    spent = pilots.spent.simulations
    total = run.budget.total(spent)
    # The pilots are taken to spend as much again, if their allowance has room for that.
    left = total - max(spent, min(goal.allowance(total), 2 * spent))
    wanted = MARGIN * run.budget.draws_in_time(goal.draws, total)
    firm = max(firmness(pilots.pool, goal.kernel, tolerance), 1)

    def suffices(proposal: Proposal) -> bool:
        draws_for_each = efficiency(run.problem, pilots.pool, goal.kernel, proposal)(tolerance)
        return left * draws_for_each * importance_proposal.on_new_draws(proposal, firm) >= wanted

    return suffices(pilots.proposal) or suffices(_fitted(run, goal, pilots, [tolerance]))


def refit_proposal(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """While the tolerance is stalled, the next rung gets as much say as it does."""
    tolerances = [pilots.tolerance]
    if not pilots.descending and pilots.tolerance > goal.floor:
        lower = rung_below(pilots.pool, goal.kernel, pilots.tolerance)
        if lower is not None:
            tolerances.append(max(lower, goal.floor))
    return replace(pilots, proposal=_fitted(run, goal, pilots, tolerances))


def _fitted(run: Run, goal: Goal, pilots: Pilots, tolerances: list[float]) -> Proposal:
    population, particles = pilots.pool, pilots.pool.particles
    # The stakes in the variances reach out for a tail, and those in the means keep the bulk served.
    parts = [population.stakes(goal.kernel, h, power) for h in tolerances for power in (1, 2)]
    stakes = np.sum([part / part.sum() for part in parts if part.any()], axis=0)
    log_kernel = log_kernels(goal.kernel, particles.distance, tolerances[0])
    rng = generator(run.problem.seed, Purpose.CLUSTERING, pilots.spent.next_index)
    return importance_proposal.refit(
        pilots.proposal, run.problem.space, particles.latent, stakes, log_kernel, rng
    )


def pays_for_more_pilots(run: Run, goal: Goal, pilots: Pilots, spent: Spent) -> bool:
    """Whether a continued fit's budget has grown so much that its tolerance is worth choosing anew.

    Seconds never do: a timed fit may be called again any number of times, and must gain by each.
    """
    if goal.target.tolerance is not None or not pilots.tolerance or run.budget.seconds < math.inf:
        return False
    return goal.allowance(run.budget.simulations) >= FRESH_START * spent.simulations


def record_stage(goal: Goal, pilots: Pilots, batch: Batch) -> Pilots:
    weights = pilots.pool.weights(goal.kernel, pilots.tolerance)
    record = StageRecord(pilots.tolerance, batch.simulations, len(weights), effective_size(weights))
    return replace(pilots, history=(*pilots.history, record))
