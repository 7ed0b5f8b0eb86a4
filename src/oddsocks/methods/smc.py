"""Sequential importance-sampling ABC (after Beaumont et al. 2009): pilots, then one fresh stage."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.trial import Field
from oddsocks.methods.pilot import Plan, Pool, describe, plan_particles
from oddsocks.methods.proposal import effective_size
from oddsocks.methods.results import Result, collect
from oddsocks.methods.target import Target, nothing_accepted, prepare
from oddsocks.posterior.weights import resample
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import SLACK, Selection, Tally

FEWEST_DRAWS = 50  # with fewer at `epsilon`, a spent budget reports a wider tolerance


def smc(run: Run, target: Target, draws: int) -> Result:
    target = prepare(run, target)
    pool = Pool(run, target)
    run.snapshot = lambda: _from_pilots(run, pool, draws)
    pool.explore(_plan(run, target, draws))
    if run.budget is None and not pool.hits:
        raise nothing_accepted(run.simulations, target, pool.closest)

    epsilon = target.epsilon or 0.0
    fallback = draws if target.epsilon is None else min(draws, FEWEST_DRAWS)
    spare = 0 if run.budget is None else math.ceil(6 * fallback / max(pool.efficiency, 0.02))
    selection = Selection(run.left, epsilon, draws, spare, weighted=True)
    stage = target.stage(pool.proposal, keep_latent=False, keep_summaries=bool(epsilon or spare))

    def result(tally: Tally) -> Result | None:
        if not tally.held:
            return _from_pilots(run, pool, draws)
        tally = selection.pruned(tally)
        rows = tally.merged()
        # The ties that were kept stand for those that were not.
        log_weights, tied = rows[:, Field.LOG_WEIGHT].copy(), rows[:, Field.REACH] == tally.cutoff
        log_weights[tied] += math.log1p(tally.dropped / max(tied.sum(), 1))
        tolerance = epsilon
        if spare and selection.effective(tally) < fallback:
            tolerance = max(epsilon, _tolerance_for(rows[:, Field.REACH], log_weights, fallback))
        kept = rows[:, Field.REACH] <= tolerance * SLACK
        log_weights, largest = log_weights[kept], log_weights[kept].max()
        weights = np.exp(log_weights - largest)
        log_evidence = largest + math.log(weights.sum() / tally.done * _coverage(run, pool, draws))
        found = collect(
            run,
            [rows[kept]],
            target,
            tolerance,
            acceptance_rate=len(weights) / tally.done,
            log_evidence=log_evidence,
            history=[*pool.history, describe(target, tolerance, tally.done, weights)],
        )
        return _resampled(run, found, weights, draws)

    run.snapshot = lambda: result(run.latest)
    tally = run.sweep("smc", stage, selection)
    if (found := result(tally)) is None:
        raise nothing_accepted(run.simulations, target, pool.closest)
    assert found.weights is not None
    reached = effective_size(found.weights)
    wider = target.epsilon is not None and bool(selection.effective(tally) < fallback)
    if wider or reached < draws:
        warning = (
            f"the budget of {run.simulations:,} simulations gave an effective sample of "
            f"{reached:,.0f} for the {draws:,} wanted"
            + ", at a wider tolerance than epsilon (see post.epsilon)" * wider
            + ": raise simulations"
        )
        return found._replace(warning=warning)
    return found


def _plan(run: Run, target: Target, draws: int) -> Plan:
    """The pilots' hits, and so their cost, are about a tenth of the last stage's."""
    share = 0.25 if target.epsilon is None else 0.5
    allowance = min(int(share * run.left), max(run.left - 2 * draws, run.left // 10))
    particles = plan_particles(run)
    particles = max(particles, min(draws // 10, 5 * particles, allowance // 50))
    remaining = max(run.left - allowance, 1)

    def hit_rate(pool: Pool) -> float:
        return min(draws / pool.efficiency / remaining, 1) if target.epsilon is None else 0

    return Plan(particles, min(max(draws // 12, 20), particles), allowance, hit_rate)


def _tolerance_for(reach: np.ndarray, log_weights: np.ndarray, wanted: int) -> float:
    """The smallest at which the effective size is `wanted`, or else the one where it is largest."""
    order = np.argsort(reach, kind="stable")
    reach, weights = reach[order], np.exp(log_weights[order] - log_weights.max())
    ends = np.flatnonzero(np.append(reach[1:] > reach[:-1] * SLACK, True))
    sizes = weights.cumsum()[ends] ** 2 / ((weights**2).cumsum()[ends] + 1e-300)
    return float(reach[ends[np.minimum(sizes, wanted * (1 + 1e-9)).argmax()]])


def _coverage(run: Run, pool: Pool, draws: int) -> float:
    """Candidates outside the prior are drawn again, which rescales both densities."""
    if pool.proposal is None:
        return 1.0
    space, count = run.job.prior.space, min(10 * draws + 1000, 2**22 // run.job.width)
    inside = Mixture(space, pool.proposal).sample(run.job.key, count)[1]
    return inside / (
        1 if run.job.prior.where is None else Mixture(space).sample(run.job.key, count)[1]
    )


def _resampled(run: Run, found: Result, weights: np.ndarray, draws: int) -> Result:
    weights, rng = weights / weights.sum(), np.random.default_rng(run.job.key)
    return found._replace(weights=weights, picks=resample(weights, draws, rng))


def _from_pilots(run: Run, pool: Pool, draws: int) -> Result | None:
    """All that there is, if the last stage never found anything."""
    rows, weights = pool.within(pool.tolerance)
    if not len(rows):
        return None
    found = collect(run, [rows], pool.target, rows[:, Field.REACH].max(), history=pool.history)
    return _resampled(run, found, weights, draws)
