"""Increasing maps of a parameter, on which it may be linear in the summaries."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MOST_KNOTS = 1000


class Transform(NamedTuple):
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]


IDENTITY = Transform(np.asarray, np.asarray)


class Quantiles(NamedTuple):
    """Increasing values of a weighted sample, and the share of it that lies below each."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> Quantiles:
        """Knots lie about equally far apart in weight."""
        shares = ranks(values, weights)
        order = shares.argsort()
        evenly = (np.arange(MOST_KNOTS) + 0.5) / MOST_KNOTS
        rows = order[np.searchsorted(shares[order], evenly).clip(max=len(order) - 1)]
        knots, first = np.unique(values[rows], return_index=True)
        return cls(knots, shares[rows[first]].clip(evenly[0], evenly[-1]))

    def at(self, shares: np.ndarray) -> np.ndarray:
        return np.interp(shares, self.shares, self.values)


def ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each value, the share of the weight below it, and half of the share that ties."""
    _, places = np.unique(values, return_inverse=True)
    tied = np.bincount(places, weights) / weights.sum()
    return (tied.cumsum() - tied / 2)[places]


def candidates(quantiles: Quantiles, low: float, high: float) -> list[Transform]:
    """The transforms to try on a parameter with these bounds, the plainest first."""
    if low == -np.inf and high == np.inf:
        return [IDENTITY]
    return [IDENTITY, _unbounded(quantiles, low, high)]


def _unbounded(quantiles: Quantiles, low: float, high: float) -> Transform:
    """The log of the distance from one bound, or the logit between two."""
    from scipy.special import expit

    def log_gap(values: np.ndarray, bound: float) -> np.ndarray:
        # A value on the bound must not become an outlier.
        gaps = abs(quantiles.values - bound)
        return np.log(np.maximum(abs(values - bound), gaps[gaps > 0].min() / 2))

    if high == np.inf:
        return Transform(lambda x: log_gap(x, low), lambda z: low + np.exp(z))
    if low == -np.inf:
        return Transform(lambda x: -log_gap(x, high), lambda z: high - np.exp(-z))
    return Transform(
        lambda x: log_gap(x, low) - log_gap(x, high), lambda z: low + (high - low) * expit(z)
    )
