"""Gaussian mixtures fitted to weighted points, by expectation-maximisation."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

MOST_ITERATIONS = 30
CONVERGED = 0.004  # the gain in log density of an iteration, for each point
ALWAYS_INFORMED = 2  # coordinates, which cost little to fit even where the data say nothing
INFORMED_SCORE = 3.5  # standard errors
FEW_PAIRS = 30**2  # of coordinates. Among more, chance alone would often reach that score


class Components(NamedTuple):
    shares: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def log_terms(self, points: np.ndarray) -> np.ndarray:
        """log(share x density), as (components, points), up to a constant."""
        roots = np.linalg.cholesky(self.covariances)
        white = np.linalg.inv(roots) @ (points.T - self.means[:, :, None])
        log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        squares = np.einsum("kdn,kdn->kn", white, white)
        return (np.log(self.shares) - log_volumes)[:, None] - 0.5 * squares


class Whitening(NamedTuple):
    """The linear map under which some points have no mean and unit covariance."""

    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, effective: float) -> Whitening:
        mean, covariance = moments(points, weights)
        # Few points understate the spread in some direction, so lean toward the diagonal.
        lean = min(points.shape[1] / effective, 1) ** 2 if effective < 10 * len(mean) else 0
        return cls.of_moments(mean, covariance + np.diag(lean * covariance.diagonal()))

    @classmethod
    def of_moments(cls, mean: np.ndarray, covariance: np.ndarray) -> Whitening:
        rounding = 1e-12 * covariance.diagonal() + 1e-30 * mean**2 + 1e-300
        return cls(mean, np.linalg.cholesky(covariance + np.diag(rounding)))

    def apply(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.root, (points - self.mean).T).T

    def undo(self, white: Components) -> tuple[np.ndarray, np.ndarray]:
        """The means and Cholesky factors of the components, in the points' own units."""
        roots = self.root @ np.linalg.cholesky(white.covariances)
        return white.means @ self.root.T + self.mean, roots


def moments(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = weights / weights.sum()
    mean = shares @ points
    return mean, (points - mean).T * shares @ (points - mean)


def fit_mixture(
    white: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> Components:
    """At most `count` components, for points that are whitened already."""
    if count == 1:
        return Components(np.ones(1), np.zeros((1, white.shape[1])), np.eye(white.shape[1])[None])
    weights = weights / weights.sum()
    belonging, fit = _seed_clusters(white, weights, count, rng), -math.inf
    for _ in range(MOST_ITERATIONS):
        components = _maximise(white, belonging * weights)
        terms = components.log_terms(white)
        largest = terms.max(axis=0)
        belonging = np.exp(terms - largest)
        totals = belonging.sum(axis=0)
        belonging /= totals
        before, fit = fit, weights @ (largest + np.log(totals))
        if fit < before + CONVERGED:
            break
    return components


def _seed_clusters(
    white: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ (Arthur and Vassilvitskii 2007), whose seeds favour far modes and tails."""
    squares = np.empty((count, len(white)))
    chances = weights
    for k in range(count):
        cumulative = chances.cumsum()
        seed = white[np.searchsorted(cumulative, rng.random() * cumulative[-1])]
        squares[k] = ((white - seed) ** 2).sum(axis=1)
        chances = weights * squares[: k + 1].min(axis=0)
    return squares.argmin(axis=0) == np.arange(count)[:, None]


def _maximise(white: np.ndarray, weights: np.ndarray) -> Components:
    """`weights` is (components, points)."""
    weights = weights[weights.sum(axis=1) > 1e-9]
    shares = weights.sum(axis=1)
    weights = weights / shares[:, None]
    means = weights @ white
    centred = white.T - means[:, :, None]
    covariances = (centred * weights[:, None]) @ centred.transpose(0, 2, 1)
    # A component of few points is widened: by its own spread, and if it has only one or two, by
    # that of them all.
    inverse_sizes = (weights**2).sum(axis=1)
    spreads = np.trace(covariances, axis1=1, axis2=2) / white.shape[1]
    padding = spreads * inverse_sizes + inverse_sizes**4 + 1e-12
    return Components(shares, means, covariances + padding[:, None, None] * np.eye(white.shape[1]))


def informed_coordinates(
    latent: np.ndarray, weights: np.ndarray, flat: np.ndarray, effective: float
) -> np.ndarray:
    """Those on which the points differ from the prior. No fit draws the others better than it."""
    if latent.shape[1] <= ALWAYS_INFORMED:
        return np.arange(latent.shape[1])
    # Under the prior, each of these statistics has mean 0 and sd 1 / sqrt(effective).
    x = np.where(flat, (latent - 0.5) * math.sqrt(12), latent)
    shares = weights / weights.sum()
    means = shares @ x
    squares = x * x
    second, fourth = shares @ squares, shares @ (squares * squares)
    spreads = (second - 1) / np.where(flat, math.sqrt(0.8), math.sqrt(2))
    # The fourth Legendre or Hermite polynomial shows two modes that have the prior's variance.
    legendre = (35 * fourth / 9 - 10 * second + 3) * 3 / 8
    hermite = (fourth - 6 * second + 3) / math.sqrt(24)
    alone = abs(np.array([means, spreads, np.where(flat, legendre, hermite)])).max(axis=0)

    x *= np.sqrt(shares)[:, None]
    products = x.T @ x
    np.fill_diagonal(products, 0)
    # A normal tail falls as exp(-score^2 / 2), so this keeps the false alarms as few in all.
    pair_score = math.sqrt(INFORMED_SCORE**2 + 2 * math.log(max(products.size / FEW_PAIRS, 1)))
    scores = np.maximum(alone / INFORMED_SCORE, abs(products).max(axis=0) / pair_score)
    return np.flatnonzero(scores * math.sqrt(effective) > 1)
