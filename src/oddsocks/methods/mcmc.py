"""ABC-MCMC (Marjoram et al. 2003), started and tuned by the pilots."""

from __future__ import annotations

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.methods.chains import MOST_STEPS, Schedule, jump_share, sample_chains, unscored_rows
from oddsocks.methods.pilot import Plan, Pool, plan_particles
from oddsocks.methods.proposal import moments
from oddsocks.methods.results import Result
from oddsocks.methods.screen import explore, fit_screen
from oddsocks.methods.target import Target, nothing_accepted, prepare
from oddsocks.methods.warmup import principal_axes
from oddsocks.runtime.job import Gaussians, Walk
from oddsocks.runtime.run import Run


def mcmc(run: Run, target: Target, schedule: Schedule) -> Result:
    target = prepare(run, target)
    draws, chains, warmup, thin, starts = schedule
    job, dimensions = run.job, run.job.prior.space.dimensions
    given = None if starts is None else unscored_rows(run, starts)
    pool = Pool(run, target, None if given is None else _around(job.latent(given)))
    if given is None or job.proposal is None or target.epsilon is None or job.surrogate:
        pool = explore(pool, _plan(run, target, schedule))
        if not pool.hits:
            raise nothing_accepted(run.simulations, target, pool.closest)
    epsilon = pool.goal
    stage = target.stage(pool.proposal, epsilon=epsilon, jump_share=0.8)
    if len(pool.rows):
        rows, weights = pool.within(pool.tolerance)
        spread = moments(job.latent(rows), weights)[1] if len(rows) > 2 * dimensions else None
        stage = stage._replace(axes=principal_axes(spread, job.prior.space.is_flat))
        stage = stage._replace(proposal=_unstick(run, pool.proposal, rows, weights))
        if job.surrogate is not None:
            stage = stage._replace(screen=fit_screen(run, rows, weights))
    if given is None:
        given = _pick_starts(run, *pool.within(epsilon), chains)
    walks = [Walk.begin(row, np.full(dimensions, 2.4)) for row in given]

    if warmup is None:
        # The pilots' starts are posterior draws already.
        warmup = min(max(draws * thin // 20, 200 if starts is None else 1000), 5000)
        warmup = min(warmup, run.left // (10 * chains))
    if warmup:
        warmed = run.walk("warm-up", stage._replace(keep_summaries=False), walks, warmup, warmup)
        walks, stage = list(warmed), stage._replace(jump_share=jump_share(warmed, dimensions))
    if target.epsilon is None:  # the budget is spent on more steps between draws
        thin = max(thin, min(run.left // chains, MOST_STEPS) // draws)
    return sample_chains(run, target, stage, walks, draws, thin)


def _plan(run: Run, target: Target, schedule: Schedule) -> Plan:
    """From a budget, the tolerance is the one that lets the chains move about 2,000 times."""
    steps = schedule.draws * schedule.thin * schedule.chains
    allowance = run.left // 5 if target.epsilon is None else run.left // 2
    rate = 0.0
    if target.epsilon is None:
        allowance = max(min(allowance, run.left - steps * 9 // 8), run.left // 20)
        # About half of the hits become moves.
        rate = min(2 * max(2000, schedule.draws) / max(run.left - allowance, 1), 0.4)
    else:
        allowance = min(
            allowance, max(steps, 10_000), max(run.left - steps * 9 // 8, run.left // 20)
        )
    return Plan(plan_particles(run), 50, allowance, lambda pool: rate, need_hit=True)


def _around(points: np.ndarray) -> Gaussians:
    """A first proposal that looks near the user's starts, at several scales."""
    points = np.unique(points, axis=0)[:8]
    widths = np.repeat([0.001, 0.01, 0.1], len(points))
    roots = widths[:, None, None] * np.eye(points.shape[1])
    shares = np.full(len(widths), 0.5 / len(widths))
    return Gaussians(np.arange(points.shape[1]), shares, np.tile(points, (3, 1)), roots)


def _unstick(
    run: Run, proposal: Gaussians | None, rows: np.ndarray, weights: np.ndarray
) -> Gaussians | None:
    """Gives the prior the share at which a chain stays least long where it is, on average.

    A chain suffers more than SMC from a large weight w = prior / proposal: it leaves such a point
    at a rate that is proportional to the posterior mean of 1 / max(w, w').
    """
    if proposal is None:
        return None
    space, z = run.job.prior.space, run.job.latent(rows)
    # The pilots' proposal was cut to the prior, and is again here.
    mixture = Mixture(space, proposal)
    inside, ratios = mixture.sample(run.job.key, 256)[1], np.exp(-mixture.log_weights(z).clip(-300))
    order = np.argsort(ratios)
    ratios, weights = ratios[order], weights[order] / weights.sum()

    def stay(share: float) -> float:
        mixed = (share + (1 - share) * ratios) / (share + (1 - share) * inside)
        return float(weights @ (1 / ((weights * mixed).cumsum() + mixed * (1 - weights.cumsum()))))

    share = min((0, 0.2, 0.4, 0.6), key=stay)
    if stay(1) < 1.5 * stay(share):  # the particles flatter a fit, and the prior is cheaper to draw
        return None
    return proposal._replace(shares=(1 - share) * proposal.shares)


def _pick_starts(run: Run, rows: np.ndarray, weights: np.ndarray, chains: int) -> np.ndarray:
    """By weight, and without replacement while there are enough."""
    race = np.random.default_rng(run.job.key).exponential(size=len(rows)) / (weights + 1e-300)
    return rows[np.resize(np.argsort(race), chains)]
