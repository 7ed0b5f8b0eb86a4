"""What warm-up learns from a chain's draws: the axes of a random walk, and a mixture to jump by.

methods/metropolis.py has the schedule that calls these updates.
"""

from __future__ import annotations

import math

import numpy as np

from oddsocks.adaptation.mixtures import (
    Components,
    Whitening,
    fit_mixture,
    informed_coordinates,
    moments,
)
from oddsocks.core.prior import Space
from oddsocks.loops.chains import Counts, Moves
from oddsocks.loops.proposal import PRIOR, Gaussian, Proposal

STRIDE = 2.4  # the best step along one axis of a Gaussian, in standard deviations
DRAWS_FOR_AN_AXIS = 4  # that it takes to trust the draws' covariance as much as the tuned steps
LEAST_SHARE = 0.1  # of the steps that are independence proposals
MOST_SHARE = 0.95

DRAWS_FOR_AN_EFFECTIVE = 5  # in a warm-up's chains, roughly
FEWEST_EFFECTIVE = 4
MOST_POINTS = 1200  # that are fitted to, unless the dimensions need more
POINTS_FOR_A_DIMENSION = 100
TRAINING_SHARE = 2 / 3  # of each chain. The rest is held out
MOST_GAUSSIANS = 32
CLEAR_GAIN = 0.04  # in held-out log density, for doubling the Gaussians
# Variances are raised by these, over the root of the dimensions or the dimensions themselves.
SPARE_VARIANCE = 0.2
WIDE_VARIANCE = 3
PRIOR_SHARE = 0.01
WIDE_SHARE = 0.04  # of one wide Gaussian over all the draws
# A curved ridge runs on past its last Gaussian, where only a wider copy of that one reaches.
COPIES_SHARE = 0.15
COPIES_WIDTH = 2.5


def principal_axes(covariance: np.ndarray) -> np.ndarray:
    """Rows whose outer products sum to `covariance`."""
    # By way of the correlations, which keep their digits however unequal the scales are.
    spreads = np.sqrt(covariance.diagonal()).clip(1e-150)
    variances, axes = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    return np.ascontiguousarray((axes * np.sqrt(variances.clip(1e-15))).T * spreads)


def prior_axes(space: Space) -> np.ndarray:
    return np.diag(np.where(space.is_flat, math.sqrt(1 / 12), 1))


def sample_axes(space: Space, latent: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those of a weighted sample, or of the prior if it is too small to show them."""
    if weights.sum() ** 2 <= 2 * space.dimensions * (weights @ weights):
        return prior_axes(space)
    return principal_axes(moments(latent, weights)[1])


def reshaped_axes(axes: np.ndarray, scales: np.ndarray, latent: np.ndarray) -> np.ndarray:
    """From the spread within each chain of `latent`, which is (chains, draws, dimensions).

    The tuned `scales` of the old axes fill in for directions that the draws are too few to show.
    """
    chains, length, dimensions = latent.shape
    tuned = np.median(scales, axis=0)[:, None] / STRIDE * axes
    covariance = held_out_covariance(latent, axes, within_chains=True)
    freedom = chains * (length - 1)
    trust = freedom / (freedom + DRAWS_FOR_AN_AXIS * dimensions)
    return principal_axes(trust * covariance + (1 - trust) * tuned.T @ tuned)


def held_out_covariance(latent: np.ndarray, axes: np.ndarray, *, within_chains: bool) -> np.ndarray:
    """Of (chains, draws, dimensions), with principal directions from one half of each chain and
    the variances along them from the other (Lam 2016).

    So what is only noise leaves the covariance as `axes` have it. In many dimensions a plain
    covariance is mostly such noise, until there are some d^2 independent draws.
    """
    whitening = np.linalg.inv(axes)
    halves = []
    for half in np.array_split(latent, min(2, latent.shape[1]), axis=1):
        # A mean that the halves shared would put its error in both, where it would look real.
        centred = half - half.mean(axis=1 if within_chains else (0, 1), keepdims=True)
        halves.append(centred.reshape(-1, len(axes)) @ whitening)
    covariance = np.zeros_like(axes)
    for one, other in zip(halves, halves[::-1], strict=True):
        directions = np.linalg.eigh(one.T @ one)[1]
        variances = ((other @ directions) ** 2).sum(axis=0) / sum(map(len, halves))
        covariance += directions * variances @ directions.T
    return axes.T @ covariance @ axes


def largest_change(before: np.ndarray, after: np.ndarray) -> float:
    """The largest factor by which new axes change the variance in any direction."""
    stretches = np.linalg.svd(np.linalg.solve(before.T, after.T), compute_uv=False)
    return float(max(stretches[0], 1 / max(stretches[-1], 1e-100)) ** 2)


def mean_stay(log_ratios: np.ndarray, weights: np.ndarray) -> float:
    """How long an ABC chain of independence proposals stays at a point, against the prior's chain.

    With r = proposal / prior at the posterior's points, it leaves a point at a rate that is the
    posterior mean of min(r, r').
    """
    order = np.argsort(log_ratios)
    ratios, weights = np.exp(log_ratios[order].clip(-300, 300)), weights[order]
    rates = (weights * ratios).cumsum() + ratios * (1 - weights.cumsum()).clip(min=0)
    return float(weights @ (1 / rates.clip(min=1e-300)))


def independence_share(counts: Counts, moves: Moves) -> float:
    """How often to use the independence proposal, from how each kind of move has done."""
    jumping = (counts.independence_accepted + 1) / (counts.independence_proposed + 2)
    walking = (counts.accepted - counts.independence_accepted + 1) / (
        counts.steps - counts.independence_proposed + 2
    )
    # An accepted jump gives a new draw, where a random walk needs about 2d accepted steps.
    walking /= 2 * len(moves.axes)
    return float(np.clip(jumping**2 / (jumping**2 + walking**2), LEAST_SHARE, MOST_SHARE))


def independence_proposal(
    space: Space, axes: np.ndarray, latent: np.ndarray, rng: np.random.Generator
) -> Proposal:
    """A mixture that is close to the draws, which are (chains, draws, dimensions)."""
    chains, length, dimensions = latent.shape
    points = latent.reshape(-1, dimensions)
    effective = len(points) / DRAWS_FOR_AN_EFFECTIVE
    weights = np.ones(len(points))
    active = informed_coordinates(points, weights, space.is_flat, effective)
    if not len(active) or effective < FEWEST_EFFECTIVE:
        return PRIOR
    mean = points.mean(axis=0)
    covariance = held_out_covariance(latent, axes, within_chains=False)
    whitening = Whitening.of_moments(mean[active], covariance[np.ix_(active, active)])
    step = math.ceil(len(points) / max(MOST_POINTS, POINTS_FOR_A_DIMENSION * len(active)))
    late = np.tile(np.arange(length) >= int(TRAINING_SHARE * length), chains)
    fitted = _best_mixture(whitening.apply(points[::step, active]), late[::step], effective, rng)
    means, roots = whitening.undo(fitted)
    gaussians = [Gaussian(active, mean, root) for mean, root in zip(means, roots, strict=True)]
    return widened(space, gaussians, list(fitted.shares), Gaussian(active, *whitening))


def widened(
    space: Space, gaussians: list[Gaussian], shares: list[float], overall: Gaussian
) -> Proposal:
    """A mixture with tails to spare. `overall` has its mean and covariance."""
    active = overall.active
    if not len(active):
        return PRIOR
    # A little wider than the draws, and less so in many dimensions, where width costs more.
    spare = math.sqrt(1 + SPARE_VARIANCE / math.sqrt(space.dimensions))
    gaussians = [Gaussian(active, g.mean, spare * g.root) for g in gaussians]
    if len(gaussians) > 2:
        shares = [share * (1 - COPIES_SHARE) for share in shares]
        shares += [COPIES_SHARE / len(gaussians)] * len(gaussians)
        gaussians += [Gaussian(active, g.mean, COPIES_WIDTH * g.root) for g in gaussians]
    wide = Gaussian(active, overall.mean, math.sqrt(1 + WIDE_VARIANCE / len(active)) * overall.root)
    rest = 1 - PRIOR_SHARE - WIDE_SHARE
    return Proposal((*gaussians, wide), (*(float(rest * share) for share in shares), WIDE_SHARE))


def _best_mixture(
    white: np.ndarray, held_out: np.ndarray, effective: float, rng: np.random.Generator
) -> Components:
    """Doubles the Gaussians until that has twice failed to help on the held-out points."""
    dimensions, training = white.shape[1], white[~held_out]
    # The floor, a Gaussian of sd 2, stands for the wide one, which covers what the others miss.
    floor = WIDE_SHARE * np.exp(-(white[held_out] ** 2).sum(axis=1) / 8) / 2**dimensions + 1e-300

    def score(count: int) -> float:
        fitted = fit_mixture(training, np.ones(len(training)), count, rng)
        density = np.exp(fitted.log_terms(white[held_out])).sum(axis=0)
        return float(np.log(density + floor).mean())

    most = min(effective / (DRAWS_FOR_AN_EFFECTIVE * (dimensions + 1)), MOST_GAUSSIANS)
    best = 1
    if held_out.any() and len(training):
        best_score, count = score(1), 2
        while count <= min(most, 4 * best):
            if (found := score(count)) > best_score + CLEAR_GAIN:
                best, best_score = count, found
            count *= 2
    return fit_mixture(white, np.ones(len(white)), best, rng)
