"""The proposal of the next batch of importance sampling (after Cappe et al. 2008)."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.adaptation.mixtures import Whitening, fit_mixture, informed_coordinates
from oddsocks.adaptation.population import normalised
from oddsocks.core.prior import Space
from oddsocks.loops.proposal import PRIOR, Gaussian, Proposal, blend
from oddsocks.posterior.weights import effective_size

# With a noisy simulator, simulations for each effective draw are fewest when the proposal is the
# square root of prior x posterior, which doubles a Gaussian's covariance. Weighting by the
# stakes has done a part of that.
INFLATION = 1.7
FEW_DIMENSIONS = 4
PRIOR_SHARE = 0.01  # bounds every weight
LAST_SHARE = 0.25  # so that one unlucky fit cannot lose a mode
LEAST_SHARE = 1e-3  # of a Gaussian, below which it is forgotten
MOST_GAUSSIANS = 4  # in one fit
POINTS_FOR_A_NUMBER = 10  # effective ones, for each free number of a Gaussian
FEWEST_POINTS = 4
MOST_POINTS = 1000  # that are fitted to, or more in many dimensions
TUNING_STEPS = 20


def refit(
    last: Proposal,
    space: Space,
    latent: np.ndarray,
    stakes: np.ndarray,
    log_kernel: np.ndarray,
    rng: np.random.Generator,
) -> Proposal:
    """A few wide Gaussians where the stakes are, beside the last proposal and the prior."""
    effective = effective_size(stakes)
    if effective < FEWEST_POINTS or not space.dimensions:
        return last
    chosen, stakes = _subsample(stakes, max(MOST_POINTS, 50 * space.dimensions), rng)
    latent, effective = latent[chosen], min(effective, effective_size(stakes))
    gaussians = _fit_gaussians(space, latent, stakes, effective, rng)

    parts = [PRIOR, last, *(Proposal((gaussian,), (1.0,)) for gaussian in gaussians)]
    log_ratios = np.array([part.log_ratios(space, latent) for part in parts])
    shares = _least_variance_shares(log_ratios, np.log(stakes) + log_kernel[chosen])
    shares *= 1 - PRIOR_SHARE - LAST_SHARE
    shares[1] += LAST_SHARE
    return blend(zip(shares, parts, strict=True), LEAST_SHARE)


def on_new_draws(proposal: Proposal, effective: float) -> float:
    """The share of its efficiency that a proposal keeps beyond the points that it was fitted to.

    By Akaike's argument, each free number flatters it by 1 / `effective` in log density.
    """
    dimensions = max((len(gaussian.active) for gaussian in proposal.gaussians), default=0)
    return math.exp(-_free_numbers(dimensions) / effective) if dimensions else 1.0


def _free_numbers(dimensions: int) -> int:
    """Of one Gaussian: a share, a mean and a covariance."""
    return math.comb(dimensions + 2, 2)


def _subsample(
    stakes: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The places of at most about `size` points, and stakes that stand for those of all."""
    survival = np.minimum(size * stakes / stakes.sum(), 1)
    chosen = np.flatnonzero(rng.random(len(stakes)) < survival)
    return chosen, stakes[chosen] / survival[chosen]


def _fit_gaussians(
    space: Space, latent: np.ndarray, stakes: np.ndarray, effective: float, rng: np.random.Generator
) -> list[Gaussian]:
    active = informed_coordinates(latent, stakes, space.is_flat, effective)
    if not len(active):
        return []
    points_for_each = POINTS_FOR_A_NUMBER * _free_numbers(len(active))
    count = int(np.clip(effective / points_for_each, 1, MOST_GAUSSIANS))
    whitening = Whitening.of(latent[:, active], stakes, effective)
    fitted = fit_mixture(whitening.apply(latent[:, active]), stakes, count, rng)
    means, roots = whitening.undo(fitted)
    return [
        _tempered(active, mean, root, ~space.is_flat[active], inflation)
        for inflation in _inflations(len(active), effective)
        for mean, root in zip(means, roots, strict=True)
    ]


def _inflations(dimensions: int, effective: float) -> list[float]:
    """In many dimensions width is dear, so there is also one that only covers the fit's error."""
    least = 1 + FEW_DIMENSIONS / dimensions + math.sqrt(dimensions / effective)
    return [INFLATION, least] if dimensions > FEW_DIMENSIONS and least < INFLATION else [INFLATION]


def _tempered(
    active: np.ndarray, mean: np.ndarray, root: np.ndarray, normal: np.ndarray, inflation: float
) -> Gaussian:
    """Gaussian^(1 / inflation) x prior^(1 - 1 / inflation).

    Along a direction of which the data say nothing, that is the prior and no wider. The work is in
    the Gaussian's own white coordinates, which keep their digits however narrow it is.
    """
    pull = (1 - 1 / inflation) * root.T * normal
    covariance = np.linalg.inv(np.eye(len(mean)) / inflation + pull @ root)
    shifted = mean - root @ covariance @ pull @ mean
    return Gaussian(active, shifted, root @ np.linalg.cholesky(covariance))


def _least_variance_shares(log_ratios: np.ndarray, log_costs: np.ndarray) -> np.ndarray:
    """The shares that minimise the sum of cost x prior / proposal, which is the means' variance.

    `log_ratios` has a row of log(part / prior) for each part. The update is a fixed-point one.
    """
    largest = log_ratios.max(axis=0)
    ratios, costs = np.exp(log_ratios - largest), normalised(log_costs - largest)
    shares = np.full(len(ratios), 1 / len(ratios))
    for _ in range(TUNING_STEPS):
        shares *= np.sqrt(ratios @ (costs / (shares @ ratios + 1e-100) ** 2))
        shares /= shares.sum()
    return shares
