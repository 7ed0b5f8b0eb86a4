"""`rejection` and `smc` from a checkpoint of format 1."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from oddsocks.adaptation.population import normalised
from oddsocks.checkpoints.format1.journal import STAGE_INDICES, Journal, Sweep, spent_on
from oddsocks.checkpoints.format1.pilots import history_of, measured_pilots, migrated_pilots
from oddsocks.core.kernel import INCLUSIVE
from oddsocks.core.particle import Field
from oddsocks.core.streams import Purpose
from oddsocks.loops.accepted import Accepted
from oddsocks.loops.budget import Spent
from oddsocks.loops.particles import Particles
from oddsocks.loops.run import Run
from oddsocks.methods.base import Result
from oddsocks.methods.pilots.state import StageRecord
from oddsocks.methods.rejection import Rejection, RejectionState
from oddsocks.methods.results import about_run, about_target, budget_gave, matches_of, values_of
from oddsocks.methods.smc import Smc, SmcState
from oddsocks.methods.smc_sample import Inherited, SmcSample, describe
from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.weights import effective_size, resample
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import MOST_SIMULATIONS

FEWEST_DRAWS = 50  # with fewer at `epsilon`, a spent budget reported a wider tolerance
ROUNDING = 1e-9  # by which an effective size had to exceed the one wanted


def migrate_rejection(run: Run, method: Rejection, journal: Journal) -> RejectionState | Result:
    assert journal.scaling is not None
    spent = spent_on(journal.pilots)
    if journal.is_balancing:
        accepted = journal.pilots[0].accepted
        accepted = replace(accepted, blocks=(accepted.particles.without(latent=True),))
        return RejectionState(Spent(), journal.scaling, _in_place(run, accepted), learning=True)
    if journal.last is None:
        return RejectionState(spent, journal.scaling, Accepted(spent.next_index))

    accepted = journal.last.accepted
    if journal.was_balanced:  # the stage began with the rows of the balancing
        accepted, spent = extended_back(accepted, spent), Spent()
    state = RejectionState(spent, journal.scaling, _in_place(run, accepted))
    if accepted.hits >= method.draws or _is_spent(run, journal):
        return method.result(run, state)
    return state


def extended_back(accepted: Accepted, before: Spent) -> Accepted:
    """As one stage with the simulations before it. Its next index stays the same."""
    return replace(
        accepted,
        origin=accepted.origin - before.simulations,
        done=accepted.done + before.simulations,
        failures=before.failures + accepted.failures,
    )


def _in_place(run: Run, accepted: Accepted) -> Accepted:
    """A table's simulations now have their places in its shuffled order as their indices."""
    if isinstance(run.problem.prior, BoundPrior):
        return accepted
    particles = replace(accepted.particles, rows=accepted.particles.rows.copy())
    particles.rows[:, Field.INDEX] %= STAGE_INDICES
    return replace(accepted, origin=0, blocks=(particles,))


def _is_spent(run: Run, journal: Journal) -> bool:
    return journal.spent.simulations >= run.budget.simulations


def migrate_smc(run: Run, method: Smc, journal: Journal) -> SmcState | Result:
    last, floor = journal.last, method.goal.floor
    if last is not None and not last.accepted.held:
        last = None
    if last is not None and (_is_spent(run, journal) or _worth_at(last, floor) >= method.draws):
        return _finished_smc(run, method, journal, last)
    pilots = migrated_pilots(run, method.goal, journal)
    if journal.is_balancing:
        return SmcState(pilots)
    pilots = replace(pilots, spent=journal.spent)
    if last is None or pilots.population is None:
        return SmcState(pilots)

    widest = floor
    if run.budget.simulations < MOST_SIMULATIONS:  # it then kept the nearest of the others too
        widest = max(last.accepted.cutoff, floor)
        tolerance = min(pilots.tolerance, widest)
        population = pilots.pool.within(method.target.kernel, tolerance)
        pilots = replace(pilots, tolerance=tolerance, population=population)
    inherited = Inherited(
        _with_all_columns(run, last.particles), last.log_weights_with_ties(), widest
    )
    return SmcState(pilots, SmcSample(None, last.accepted.done, inherited, ceiling=widest))


def _with_all_columns(run: Run, particles: Particles) -> Particles:
    """A posterior reads no latent point, nor the summaries of an exact match."""
    dimensions, size = run.problem.space.dimensions, run.problem.abc_metric.form.size
    summaries = particles.summaries
    if not summaries.shape[1]:
        summaries = np.zeros((len(particles), size))
    head = particles.without(summaries=True).rows
    rows = np.hstack([head, np.zeros((len(particles), dimensions)), summaries])
    return Particles(rows, particles.width, dimensions)


def _worth_at(sweep: Sweep, tolerance: float) -> float:
    log_weights = sweep.log_weights[sweep.particles.least_tolerance <= tolerance * INCLUSIVE]
    return effective_size(normalised(log_weights)) * (1 - ROUNDING)


def _finished_smc(run: Run, method: Smc, journal: Journal, last: Sweep) -> Result:
    """Format 1's last selection and resampling, which give the very draws that it gave."""
    assert journal.scaling is not None
    problem, target, spent = run.problem, method.target, journal.spent
    least, log_weights = last.particles.least_tolerance, last.log_weights_with_ties()
    tolerance = floor = method.goal.floor
    fewest = method.draws if target.tolerance is None else min(method.draws, FEWEST_DRAWS)
    if _worth_at(last, floor) < fewest:
        tolerance = max(floor, _tolerance_for(least, log_weights, fewest))
    kept = least <= tolerance * INCLUSIVE
    particles, largest = last.particles[kept], log_weights[kept].max()
    weights = np.exp(log_weights[kept] - largest)
    reached, done = effective_size(weights), last.accepted.done

    stages = [*history_of(measured_pilots(run, journal))]
    stages.append(StageRecord(tolerance, done, len(weights), reached))
    about = about_run(problem, method.name, spent)
    about = about_target(about, problem, target, journal.scaling, tolerance)
    about = about._replace(
        acceptance_rate=len(weights) / done,
        history=[describe(problem, journal.scaling, stage) for stage in stages],
    )
    # Otherwise it depends on the share of the old proposal that lay within the prior.
    if not problem.prior.has_rules and not problem.space.is_flat.any():
        about = about._replace(log_evidence=float(largest + math.log(weights.sum() / done)))

    warning = None
    outcome = f"gave an effective sample of {reached:,.0f} for the {method.draws:,} wanted"
    if target.tolerance is not None and tolerance > floor:
        warning = budget_gave(run, spent, f"{outcome}, at a wider tolerance than epsilon")
    elif reached < method.draws:
        warning = budget_gave(run, spent, outcome)
    weights /= weights.sum()
    picks = resample(weights, method.draws, np.random.default_rng(problem.key(Purpose.FIT)))
    sample = WeightedSample(values_of(problem, [particles]), weights, picks)
    return Result(sample, about, matches_of(problem, [particles], tolerance), warning)


def _tolerance_for(least: np.ndarray, log_weights: np.ndarray, wanted: int) -> float:
    """The smallest at which the effective size is `wanted`, or else the one where it is largest."""
    order = np.argsort(least, kind="stable")
    least, weights = least[order], np.exp(log_weights[order] - log_weights.max())
    ends = np.flatnonzero(np.append(least[1:] > least[:-1] * INCLUSIVE, True))
    sizes = weights.cumsum()[ends] ** 2 / ((weights**2).cumsum()[ends] + 1e-300)
    return float(least[ends[np.minimum(sizes, wanted * (1 + ROUNDING)).argmax()]])
