"""Effective sizes and resampling of importance weights."""

from __future__ import annotations

import numpy as np

# The delta method's size is itself estimated from the few largest weights, so it is noisy. With
# this allowance it undercuts Kish's only where those weights lie in a parameter's tails.
DELTA_ALLOWANCE = 1.25
BLOCK_VALUES = 2**15  # at a time, so that the temporaries stay in the cache


def effective_size(weights: np.ndarray) -> float:
    """Kish's (sum w)^2 / sum w^2. It is 0 if there is no weight."""
    largest = weights.max(initial=0)
    if largest == 0:
        return 0.0
    scaled = weights / largest  # the squares cannot underflow, and equal weights give the count
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def effective_sizes(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of `values`, a size n such that sd / sqrt(n) is the error of its mean.

    The delta method gives (sum w)^2 var / sum w^2 (x - mean)^2. The result is the lesser of that,
    with an allowance, and Kish's size. A constant column has Kish's.
    """
    width = values.shape[1]
    kish = effective_size(weights)
    if kish == 0:
        return np.zeros(width)
    shares = weights / weights.sum()
    step = max(BLOCK_VALUES // max(width, 1), 1)
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]

    # Measured from one of its own values, a constant column has no rounding error.
    origin = values[shares.argmax()].astype(float)
    mean = sum(shares[rows] @ (values[rows] - origin) for rows in blocks)
    variance = np.zeros(width)
    variance_of_mean = np.zeros(width)
    for rows in blocks:
        squares = (values[rows] - origin - mean) ** 2
        variance += shares[rows] @ squares
        variance_of_mean += shares[rows] ** 2 @ squares

    delta = np.full(width, np.inf)
    known = (variance_of_mean > 0) & (variance_of_mean < np.inf)
    np.divide(variance, variance_of_mean, out=delta, where=known)
    return np.minimum(kish, DELTA_ALLOWANCE * delta)


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling of weights that sum to 1, shuffled so that any slice is fair."""
    picks = np.searchsorted(weights.cumsum(), (np.arange(count) + rng.random()) / count)
    return rng.permutation(picks.clip(max=len(weights) - 1))
