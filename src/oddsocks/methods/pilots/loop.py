"""Population Monte Carlo down a ladder of tolerances (after Beaumont et al. 2009).

Each batch is pooled with the earlier ones, and the pool decides the distance, the next tolerance
and the next proposal. A *rung* of the ladder halves the mass that is accepted, and the *floor* is
the tolerance that was asked for. The pool's particles never enter a posterior: those that a
proposal was fitted to make it look better, and the posterior narrower, than it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from oddsocks.adaptation.distance import most_rows, rows_wanted
from oddsocks.adaptation.population import Batch
from oddsocks.adaptation.schedule import BATCH_SECONDS_SHARE, largest_batch
from oddsocks.core.kernel import Kernel
from oddsocks.loops.accepted import ANY_NUMBER, Accepted, StoppingRule
from oddsocks.loops.importance import ImportanceStage, accept_reject
from oddsocks.loops.run import Run
from oddsocks.methods.pilots.state import Goal, Pilots, schedule_of
from oddsocks.methods.pilots.updates import (
    POOL_SIZE,
    WINDOW,
    add_to_pool,
    lower_tolerance,
    record_stage,
    refit_proposal,
    relearn_distance,
)
from oddsocks.posterior.weights import effective_size

SETTLING_BATCHES = 3  # at the last affordable tolerance, for the distance to settle in


def explore(run: Run, goal: Goal, pilots: Pilots) -> Iterator[Pilots]:
    while not is_over(run, goal, pilots):
        for pilots in simulate_batch(run, pilots, next_batch(run, goal, pilots), "pilot"):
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
