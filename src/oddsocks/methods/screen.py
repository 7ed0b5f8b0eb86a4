"""Two ways in which a surrogate saves simulations in ABC-MCMC. Neither can change the target.

It stands in for the model in the pilots that fit the proposal. Then its likelihood screens the
chain's candidates, by delayed acceptance (Christen and Fox 2005).
"""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.methods.pilot import Plan, Pool
from oddsocks.models.protocols import Simulates
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.run import Run
from oddsocks.runtime.workers import Workers

SCREEN_FLOOR = math.log(0.05)  # however sure the surrogate is, this share of candidates passes
REHEARSAL = 40_000  # simulations of the surrogate, at most


def explore(pool: Pool, plan: Plan) -> Pool:
    """Runs the pilots. A surrogate's proposal is kept only if a short true pilot bears it out."""
    run, before = pool.run, pool.run.simulations
    if (rehearsal := _rehearse(pool, plan)) is not None:
        check = Pool(run, rehearsal.target, rehearsal.proposal)
        check.explore(Plan(plan.hits, plan.hits, plan.allowance // 4, plan.hit_rate))
        if check.hits >= plan.hits and _cost(check, rehearsal) < 3 * _cost(rehearsal, rehearsal):
            check.proposal = rehearsal.proposal
            return check
    pool.explore(plan._replace(allowance=plan.allowance - (run.simulations - before)))
    return pool


def _rehearse(pool: Pool, plan: Plan) -> Pool | None:
    """The pilots on the surrogate, with more particles than the true model could afford."""
    surrogate = pool.run.job.surrogate
    if surrogate is None or not (isinstance(surrogate, Simulates) and surrogate.compiled):
        return None
    job = pool.run.job._replace(model=surrogate)
    with Workers(job, 1, compiled=True) as workers:
        run = Run(job, workers, Progress(False), REHEARSAL, None)
        rehearsal = Pool(run, pool.target._replace(pilot=None), pool.proposal)
        rehearsal.explore(Plan(5 * plan.particles, 10 * plan.particles, REHEARSAL, plan.hit_rate))
    return rehearsal if rehearsal.hits >= plan.particles else None


def _cost(pool: Pool, rehearsal: Pool) -> float:
    """The posterior mean of prior / proposal. Simulations for an effective draw grow with it."""
    job, (rows, weights) = pool.run.job, pool.within(pool.goal)
    log_ratios = Mixture(job.prior.space, rehearsal.proposal).log_weights(job.latent(rows))
    return float(np.average(np.exp(log_ratios), weights=weights))


def fit_screen(run: Run, rows: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Fits the screen to the ABC target, which is wider than the surrogate's likelihood.

    It is flat over nearly all of the pilots' particles, and falls slowly beyond them. A screen
    that cuts into the target's tails makes the chain stick there, which costs more than it saves.
    """
    job = run.job
    surrogate = job.surrogate.likelihood(job.prior.columns, job.observation)
    scores = surrogate.run(np.ascontiguousarray(job.thetas(rows)))
    scores = np.nan_to_num(scores, nan=-1e300, neginf=-1e300)
    knee, middle = np.quantile(scores, [0.02, 0.5], weights=weights, method="inverted_cdf")
    return float(knee), float(1 / max(middle - knee, 1)), SCREEN_FLOOR
