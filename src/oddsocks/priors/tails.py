"""The far tails of a continuous distribution's quantile function, from its density.

SciPy's inverses fail far out, and its log densities seldom do. So those are integrated, over y: the
log distance from the median, or minus that from a bound.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oddsocks.priors.distribution import Distribution

BULK = 5.0  # standard deviations of z within which SciPy's inverses are trusted
LARGEST_EXPONENT = 700  # exp of this, and of minus this, is still a double
# Log distances advance by sinh of these, which ends a little past LARGEST_EXPONENT.
TAIL_GRID = np.arange(0, 7.3, 0.002)
RESOLUTION = 1e-13  # a value this near a bound, relative to its size, cannot be told from it
MOST_TAIL_MASS = 1e-3  # where there should be 3e-7


@dataclass(frozen=True)
class Tail:
    """Knots from BULK outward. Between them, the log distance from `anchor` is straight in z."""

    side: int  # -1 or 1
    depths: np.ndarray  # |z|
    y: np.ndarray
    anchor: float
    bounded: bool  # the anchor is a bound, and not the median
    start: float  # the value at BULK

    @classmethod
    def of(cls, distribution: Distribution, side: int, median: float, start: float) -> Tail:
        from scipy.special import log_ndtr, ndtri_exp

        bound = distribution.high if side > 0 else distribution.low
        bounded = bool(np.isfinite(bound))
        anchor, sign = (bound, -1) if bounded else (median, 1)
        y = sign * np.log(abs(start - anchor)) + np.sinh(TAIL_GRID)
        values = anchor + side * sign * np.exp(sign * y)
        distinct = (y < LARGEST_EXPONENT) & (abs(values - anchor) > RESOLUTION * abs(anchor))
        y, values = y[distinct], values[distinct]
        log_densities = distribution.log_density(values)
        log_masses = _log_masses(y, log_densities + sign * y)
        log_masses[_true_end(log_masses, log_densities) :] = -np.inf
        beyond = np.logaddexp.accumulate(log_masses[::-1])[::-1]
        held = beyond > -np.inf
        if held.sum() < 2:  # no double lies further out
            return cls(side, np.empty(0), np.empty(0), anchor, bounded, start)
        depths = -ndtri_exp(beyond[held] - beyond[0] + log_ndtr(-BULK))
        return cls(side, depths, y[:-1][held], anchor, bounded, start)

    def __call__(self, depths: np.ndarray) -> np.ndarray:
        """Beyond the knots it stays at the last, or without a bound is NaN."""
        if not len(self.y):
            return np.full_like(depths, self.start)
        y = np.interp(depths, self.depths, self.y, right=None if self.bounded else np.nan)
        sign = -1 if self.bounded else 1
        return self.anchor + self.side * sign * np.exp(sign * y)


def _log_masses(y: np.ndarray, log_heights: np.ndarray) -> np.ndarray:
    """Of each cell, with the density exponential within it."""
    from scipy.special import exprel

    highest = np.maximum(log_heights[:-1], log_heights[1:])
    masses = highest + np.log(np.diff(y) * exprel(-abs(np.diff(log_heights))))
    return np.where(masses < np.inf, masses, -np.inf)


def _true_end(log_masses: np.ndarray, log_densities: np.ndarray) -> int:
    """How many cells belong to the tail.

    A density that is periodic, or whose formula overflows, comes back with more mass than a tail
    can have. The tail ends at the trough before that.
    """
    excess = np.flatnonzero(np.logaddexp.accumulate(log_masses) > np.log(MOST_TAIL_MASS))
    return int(np.argmin(log_densities[: excess[0] + 1])) if len(excess) else len(log_masses)
