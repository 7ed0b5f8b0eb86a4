"""Fits a Gaussian mixture proposal to weighted points in the latent space."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import Space
from oddsocks.runtime.job import Gaussians

MOST_POINTS = 1200
PRIOR_SHARE = 0.01  # bounds every importance weight


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def moments(z: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = weights @ z / weights.sum()
    return mean, (z - mean).T * (weights / weights.sum()) @ (z - mean)


def kurtosis(z: np.ndarray, weights: np.ndarray) -> float:
    """The largest along any coordinate. A Gaussian has 3."""
    squares = (z - np.average(z, axis=0, weights=weights)) ** 2
    squares /= np.average(squares, axis=0, weights=weights) + 1e-300
    return float(np.average(squares**2, axis=0, weights=weights).max(initial=0))


def fit_proposal(
    z: np.ndarray,
    weights: np.ndarray,
    held_out: np.ndarray,
    flat: np.ndarray,
    *,
    inflation: float,
    wide_shares: tuple[float, ...],
    effective: float,
    earlier: Sequence[tuple[np.ndarray, np.ndarray]] = (),
    heaviness: float = 0.0,
) -> Gaussians | None:
    """Components at `inflation` times their covariance, some wide Gaussians, and the prior.

    `effective` is the points' effective number, and `held_out` marks those that choose the
    number of components. `earlier` has the moments of looser stages. With `heaviness`
    up to 1, the wide Gaussians grow and take most of the draws. None stands for the prior.
    """
    active = _informed(z, weights, flat, effective)
    if not len(active) or effective < 4:
        return None
    step = -(-len(z) // max(MOST_POINTS, 100 * len(active)))
    mean, covariance = moments(z[:, active], weights)
    # Few points understate the spread in some direction, so lean toward the diagonal.
    lean = min(len(active) / effective, 1) ** 2 * (effective < 10 * len(active)) + 1e-12
    covariance += np.diag(lean * covariance.diagonal() + 1e-30 * mean**2 + 1e-300)
    root = np.linalg.cholesky(covariance)
    white = np.linalg.solve(root, (z[::step, active] - mean).T).T
    weights, held_out = weights[::step], held_out[::step]
    shares, means, covariances = _best_mixture(white, weights, held_out, effective)

    # A mixture to the power 1 / inflation, if its components lay apart. Wide ones gain.
    roots = np.linalg.cholesky(covariances)
    volumes = np.diagonal(roots, axis1=1, axis2=2).prod(axis=1)
    shares = volumes * (shares / volumes) ** (1 / inflation)
    # Wide Gaussians bridge the gap to the prior, so that no tail has a huge weight. In many
    # dimensions a fixed factor would put their draws all far outside. The second drops the
    # correlations, since a ridge often has a faint skirt that lies off it.
    widening = np.sqrt(1 + 3 * (1 + heaviness) / len(active))
    upright = np.diag(np.sqrt(covariance.diagonal()))
    wide_shares = tuple(share * (1 + 2.5 * heaviness) for share in wide_shares)
    wide = [(mean, widening * root), (mean, widening * upright)]
    # Near misses show which way the tails run, so two more follow looser tolerances' particles.
    for factor in (widening**0.5, widening**2):
        looser = (mean, factor * widening * upright)
        for centre, spread in earlier:
            spread = spread[np.ix_(active, active)] + 0.01 * np.diag(covariance.diagonal())
            if np.linalg.slogdet(spread)[1] > np.linalg.slogdet(factor**2 * covariance)[1]:
                looser = centre[active], np.linalg.cholesky(spread)
        wide.append(looser)
    wide_means, wide_roots = zip(*wide[: len(wide_shares)], strict=True)
    return Gaussians(
        active,
        np.append(shares / shares.sum() * (1 - PRIOR_SHARE - sum(wide_shares)), wide_shares),
        np.vstack([means @ root.T + mean, wide_means]),
        np.sqrt(inflation) * np.vstack([root @ roots, wide_roots]),
    )


def cover_tails(
    proposal: Gaussians, space: Space, z: np.ndarray, weights: np.ndarray, wide: int
) -> Gaussians:
    """Raises the shares of the last `wide` Gaussians and of the prior, if the points ask for it.

    An estimate of E[f] has the variance E[f^2 prior / proposal] for each simulation. This
    minimises that, with f^2 growing as a point's squared distance from the middle.
    """
    active, shares, means, roots = proposal
    step, fitted = len(z) // MOST_POINTS + 1, len(shares) - wide
    z, weights = np.ascontiguousarray(z[::step]), weights[::step]
    parts = [slice(fitted), *(slice(k, k + 1) for k in range(fitted, len(shares)))]
    alone = [(active, shares[p] / shares[p].sum() * (1 - 1e-9), means[p], roots[p]) for p in parts]
    log_ratios = np.array(
        [*(-Mixture(space, one).log_weights(z) for one in alone), np.zeros(len(z))]
    )
    ratios = np.exp(log_ratios - np.median(log_ratios[0]))
    white = np.linalg.solve(roots[fitted], (z[:, active] - means[fitted]).T)
    squares = (white**2).sum(axis=0)
    importance = weights * (1 + squares / np.average(squares, weights=weights))

    mix = np.array([shares[:fitted].sum(), *shares[fitted:], 1 - shares.sum()])
    floor = np.append(0.2, mix[1:])
    for _ in range(15):
        mix *= np.sqrt(ratios @ (importance / (mix @ ratios + 1e-150) ** 2))
        spare = np.maximum(mix / mix.sum() - floor, 1e-12)
        mix = floor + spare / spare.sum() * (1 - floor.sum())
    return proposal._replace(shares=np.append(alone[0][1] * mix[0], mix[1:-1]))


def _informed(z: np.ndarray, weights: np.ndarray, flat: np.ndarray, effective: float) -> np.ndarray:
    """The coordinates on which the points differ from the prior. It draws the others best."""
    if z.shape[1] <= 2:
        return np.arange(z.shape[1])
    standard = np.where(flat, (z - 0.5) * np.sqrt(12), z)
    mean, covariance = moments(standard, weights)
    excess = abs(covariance - np.eye(len(mean))) / (1 + np.diag(np.where(flat, -0.1, 0.4)))
    return np.flatnonzero(np.maximum(abs(mean), excess.max(axis=0)) * np.sqrt(effective) > 3.5)


Components = tuple[np.ndarray, np.ndarray, np.ndarray]  # shares, means, covariances


def _best_mixture(
    white: np.ndarray, weights: np.ndarray, held_out: np.ndarray, effective: float
) -> Components:
    """Doubles the components while that clearly helps on held-out points."""
    d = white.shape[1]
    best = grown = np.ones(1), np.zeros((1, d)), np.eye(d)[None]
    if held_out.all() or not held_out.any():
        return best
    counts = weights * effective / weights.sum()

    def score(components: Components) -> float:
        # The floor stands for the wide Gaussian, which covers what the components miss.
        density = np.exp(_log_terms(white[held_out], *components)).sum(axis=0)
        floor = 0.05 * np.exp(-0.125 * (white[held_out] ** 2).sum(axis=1)) / 2**d + 1e-300
        return float(np.average(np.log(density + floor), weights=counts[held_out] + 1e-300))

    best_score, misses = score(best), 0
    while misses < 2 and 2 * len(grown[0]) <= min(effective / (5 * (d + 1)), 32):
        grown = _maximise(white[~held_out], counts[~held_out], _split(grown))
        misses += 1
        if (grown_score := score(grown)) > best_score + 0.04:
            best, best_score, misses = grown, grown_score, 0
    return _maximise(white, counts, best) if len(best[0]) > 1 else best


def _split(components: Components) -> Components:
    """Each component becomes two, along its longest axis."""
    shares, means, covariances = components
    variances, axes = np.linalg.eigh(covariances)
    offsets = 0.8 * axes[:, :, -1] * np.sqrt(variances[:, -1:])
    narrower = covariances - offsets[:, :, None] * offsets[:, None, :]
    return (
        np.tile(shares / 2, 2),
        np.vstack([means - offsets, means + offsets]),
        np.vstack([narrower] * 2),
    )


def _log_terms(
    x: np.ndarray, shares: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    roots = np.linalg.cholesky(covariances)
    white = np.linalg.inv(roots) @ (x.T - means[:, :, None])
    scales = np.log(shares) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    return scales[:, None] - 0.5 * np.einsum("kdn,kdn->kn", white, white)


def _maximise(x: np.ndarray, counts: np.ndarray, components: Components) -> Components:
    """Expectation-maximisation, with one pseudo-point that keeps a component from collapsing."""
    identity, last = np.eye(x.shape[1]), -np.inf
    for _ in range(30):
        terms = _log_terms(x, *components)
        largest = terms.max(axis=0)
        belonging = np.exp(terms - largest)
        total = belonging.sum(axis=0)
        belonging *= counts / total
        sizes = belonging.sum(axis=1) + 1e-6
        means = belonging @ x / sizes[:, None]
        centred = x.T - means[:, :, None]
        scatter = (centred * belonging[:, None]) @ centred.transpose(0, 2, 1)
        spread = np.trace(scatter, axis1=1, axis2=2) / (sizes * len(identity))
        pseudo = 0.2 * spread + 1 / (1 + sizes**4) + 1e-12
        covariances = (scatter + pseudo[:, None, None] * identity) / (sizes[:, None, None] + 0.5)
        components = sizes / sizes.sum(), means, covariances
        fit = counts @ (largest + np.log(total)) / counts.sum()
        if fit < last + 0.004:
            break
        last = fit
    return components
