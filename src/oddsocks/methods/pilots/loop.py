"""Population Monte Carlo down a ladder of tolerances (after Beaumont et al. 2009).

Each batch is pooled with the earlier ones, and the pool decides the distance, the next tolerance
and the next proposal. A *rung* of the ladder halves the mass that is accepted, and the *floor* is
the tolerance that was asked for. The pilots' particles are left out of a posterior, unless they are
all that there is: those that a proposal was fitted to make the posterior look narrower than it is.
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
from oddsocks.methods.pilots.state import Goal, Pilots, has_arrived, has_hit, schedule_of
from oddsocks.methods.pilots.updates import (
    POOL_SIZE,
    WINDOW,
    add_to_pool,
    lower_tolerance,
    record_stage,
    refit_proposal,
    relearn_distance,
)

ENOUGH_FIRST_HITS = 2  # times the least firmness. So many at the floor end the first batch early
FOR_REGRESSION = 2  # times the least batch, to which one may grow so that a distance can be learned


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
    if spent >= run.budget.simulations:
        return True
    if pilots.population is None:
        return False
    if has_arrived(run, goal, pilots):
        return True
    if has_hit(run, goal, pilots):
        return _have_had_their_share(run, goal, pilots)
    gave_up = run.budget.out_of_patience(spent, fruitless=spent - pilots.lowered_at)
    return gave_up or (_have_had_their_share(run, goal, pilots) and not goal.needs_hit)


def _have_had_their_share(run: Run, goal: Goal, pilots: Pilots) -> bool:
    spent = pilots.spent.simulations
    allowance = goal.allowance(run.budget.total(spent), pilots.descending)
    return pilots.unaffordable or spent >= allowance


def next_batch(run: Run, goal: Goal, pilots: Pilots) -> StoppingRule:
    hits = ANY_NUMBER
    if not pilots.recent and goal.kernel == Kernel.UNIFORM:
        hits = math.ceil(ENOUGH_FIRST_HITS * schedule_of(run, pilots).least_firmness)
    return StoppingRule(
        _batch_size(run, goal, pilots),
        goal.floor,
        hits,
        bound=pilots.bound(goal.kernel),
        deadline=run.budget.deadline(BATCH_SECONDS_SHARE),
    )


def _batch_size(run: Run, goal: Goal, pilots: Pilots) -> int:
    spent = pilots.spent.simulations
    schedule = schedule_of(run, pilots)
    size = schedule.first_batch
    if pilots.recent:
        latest = pilots.recent[-1]
        size = min(schedule.later_batch(spent), largest_batch(latest, POOL_SIZE))
        if pilots.descending:  # a long way down must not cost exponentially much
            size = min(size, max(latest.simulations, schedule.least_batch))
    if pilots.learning:
        metric = run.problem.abc_metric
        for_regression = min(rows_wanted(metric) // WINDOW, FOR_REGRESSION * schedule.least_batch)
        size = min(max(size, for_regression), most_rows(metric))
    left = goal.allowance(schedule.total, pilots.descending) - spent
    if left <= 0:  # only the search for a hit goes on
        left = run.budget.simulations - spent
    return min(size, left)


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
