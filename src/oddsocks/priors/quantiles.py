"""Tables of a distribution's quantile function, over a standard normal z."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable

import numpy as np

from oddsocks.core.prior import TABLE_REACH, DiscreteTable, QuantileTable
from oddsocks.priors.distribution import Distribution

LARGEST_EXPONENT = 700  # exp of this, and of minus this, is still a double
LARGEST_WHOLE = 2.0**53  # doubles hold every whole number up to here

BULK = 5.0  # standard deviations of z within which SciPy's inverses are trusted
# Beyond them, log distances advance by sinh of these, which ends a little past LARGEST_EXPONENT.
TAIL_GRID = np.arange(0, 7.3, 0.002)
RESOLUTION = 1e-13  # a value this near a bound, relative to its size, cannot be told from it

NODES = np.arange(-2, 4)  # a cell's quintic passes through these neighbouring knots
KNOTS_A_UNIT = 16, 256  # of z: the first that leaves under UNFITTED_MASS is kept
UNFITTED_MASS = 1e-3
CELL_ERROR = 1e-5  # as a share of the cell's width, which is 3e-7 in probability
STRICT_REACH = 4  # standard deviations. Beyond them that share rises, to 0.3% at the table's edge.
SLACKENING = 8  # the power by which it rises
SIXTH_DIFFERENCES = 200  # to one error of central quintic interpolation: about 1024 / 5

PATCH_KNOTS_A_UNIT = 2**14
PATCH_CELLS = 64
KINK = 0.2  # a change of slope, as a share of it, that a straight line cannot follow

EXACT_SPAN = 8192  # whole numbers this near the median or a bound each have their own step
NEAR_BOUND = EXACT_SPAN // 8  # a table runs to a bound this near the median, without a search
MOST_EXACT = 8 * EXACT_SPAN  # a range up to this long has a step for every value
MASS_ERROR = 0.01


class Quantile:
    """A continuous distribution's quantile function at any z, however far out."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        self.tails = {side: self._tail(side) for side in (-1, 1)}
        self.patches: dict[int, np.ndarray] = {}

    def _from_scipy(self, z: np.ndarray) -> np.ndarray:
        """Each half from its own tail, where the probabilities keep their digits."""
        from scipy.special import ndtr

        values = np.empty_like(z)
        with np.errstate(all="ignore"):
            for half, inverse in ((z <= 0, self.distribution.ppf), (z > 0, self.distribution.isf)):
                if half.any():
                    values[half] = inverse(ndtr(-abs(z[half])))
        return values

    def _tail(self, side: int) -> Callable[[np.ndarray], np.ndarray]:
        """SciPy's inverses fail far out, and its log densities seldom do. So integrate those.

        The integral runs over y, the log distance from the median, or minus that from a bound.
        """
        from scipy.special import log_ndtr, ndtri_exp

        bound = self.distribution.high if side > 0 else self.distribution.low
        median, start = self._from_scipy(np.array([0, side * BULK]))
        bounded = np.isfinite(bound)
        anchor = bound if bounded else median
        sign = -1 if bounded else 1

        def value(y: np.ndarray) -> np.ndarray:
            return anchor + side * sign * np.exp(sign * y)

        with np.errstate(all="ignore"):
            y = sign * np.log(abs(start - anchor)) + np.sinh(TAIL_GRID)
            y = y[(y < LARGEST_EXPONENT) & (abs(value(y) - anchor) > RESOLUTION * abs(anchor))]
            beyond = _log_mass_beyond(y, self.distribution.log_density(value(y)) + sign * y)
            held = beyond > -np.inf
            if held.sum() < 2:  # no double lies further out
                return lambda z: np.full_like(z, start)
            knots = -ndtri_exp(beyond[held] - beyond[0] + log_ndtr(-BULK))
        y = y[:-1][held]
        last = y[-1] if bounded else np.nan
        return lambda z: value(np.interp(abs(z), knots, y, right=last))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        values = np.empty_like(z)
        bulk = abs(z) <= BULK
        values[bulk] = self._from_scipy(z[bulk])
        for side, tail in self.tails.items():
            values[side * z > BULK] = tail(z[side * z > BULK])
        return values

    def patched(self, z: float) -> float:
        """Where no quintic fits. A call to SciPy can take milliseconds, so each fills a patch."""
        if abs(z) > BULK:
            return float(self.tails[1 if z > 0 else -1](np.array(z)))
        patch, cell = divmod(math.floor(z * PATCH_KNOTS_A_UNIT), PATCH_CELLS)
        if patch not in self.patches:
            knots = patch * PATCH_CELLS + np.arange(-1, PATCH_CELLS + 2)
            self.patches[patch] = self(knots / PATCH_KNOTS_A_UNIT)
        before, left, right, after = self.patches[patch][cell : cell + 4].tolist()
        if abs(before - left - right + after) > KINK * (right - left):  # or a jump over a hole
            return float(self(np.array([z]))[0])
        return float(left + (z * PATCH_KNOTS_A_UNIT % 1) * (right - left))


def _log_mass_beyond(y: np.ndarray, log_heights: np.ndarray) -> np.ndarray:
    """From the start of each cell on, with the density exponential within a cell."""
    from scipy.special import exprel

    highest = np.maximum(log_heights[:-1], log_heights[1:])
    masses = highest + np.log(np.diff(y) * exprel(-abs(np.diff(log_heights))))
    return np.logaddexp.accumulate(np.where(masses < np.inf, masses, -np.inf)[::-1])[::-1]


def tabulate_continuous(distribution: Distribution) -> QuantileTable:
    # SciPy complains far out. All threads share the filters, so `patched`, which the workers call,
    # must not touch them.
    with warnings.catch_warnings(action="ignore"):
        return _tabulate_continuous(distribution)


def _tabulate_continuous(distribution: Distribution) -> QuantileTable:
    quantile = Quantile(distribution)
    for per_unit in KNOTS_A_UNIT:
        # Three more knots on each side serve the outer cells' quintics and errors.
        z = np.arange(-TABLE_REACH * per_unit - 3, TABLE_REACH * per_unit + 4) / per_unit
        knots = quantile(z)
        starts = z[3:-4]
        quintics, fitted = _fit_quintics(knots, starts)
        if np.exp(-0.5 * starts[~fitted] ** 2).sum() / per_unit < UNFITTED_MASS:
            break
    quintics[~fitted] = np.nan
    ordered = np.fmax.accumulate(np.nan_to_num(knots[3:-3], nan=-np.inf))
    support = distribution.low, distribution.high
    return QuantileTable(quintics, ordered, support, quantile.patched, distribution.log_density)


def _fit_quintics(knots: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients for the cell at each of `starts`, and whether they are exact enough."""
    with np.errstate(all="ignore"):
        windows = np.lib.stride_tricks.sliding_window_view(knots[1:-1], len(NODES))
        left, right = windows[:, 2], windows[:, 3]
        rises = windows - left[:, None]
        quintics = rises @ np.linalg.inv(np.vander(NODES, increasing=True)).T
        quintics[:, 0] = left
        sixth = abs(np.diff(knots, 6))
        error = np.maximum(sixth[:-1], sixth[1:]) / SIXTH_DIFFERENCES
        allowed = CELL_ERROR * np.maximum(abs(starts) / STRICT_REACH, 1) ** SLACKENING
        return quintics, error <= allowed * (right - left) + 2 * np.spacing(abs(left))


def tabulate_discrete(distribution: Distribution) -> DiscreteTable:
    """Covers every value whose probability a double can hold, up to 2^53 in size."""
    median = float(distribution.ppf(0.5))
    with np.errstate(all="ignore"):
        low, high = (_last_value(distribution, median, side) for side in (-1, 1))
        values = _step_starts(low, median, high)
        spans = np.diff(values, append=high + 1).clip(1)
        log_masses = distribution.log_density(values + (spans - 1) // 2)
    return tabulate_steps(values, log_masses, spans)


def _last_value(distribution: Distribution, median: float, side: int) -> float:
    """The bound on this side, or a value at which the mass has vanished."""
    low, high = max(distribution.low, -LARGEST_WHOLE), min(distribution.high, LARGEST_WHOLE)
    bound = high if side > 0 else low
    if abs(bound - median) <= NEAR_BOUND:
        return bound
    probes = median + side * (2.0 ** np.arange(0, 54, 0.25) // 1)
    alive = np.flatnonzero(distribution.log_density(probes) > -LARGEST_EXPONENT)
    first_dead = alive[-1] + 1 if len(alive) else 0
    return np.clip(probes[min(first_dead, len(probes) - 1)], low, high)


def _step_starts(low: float, median: float, high: float) -> np.ndarray:
    """Steps widen in proportion to their distance from the median and from each end."""
    if high - low < MOST_EXACT:
        return np.arange(low, high + 1)
    count = EXACT_SPAN * np.arcsinh((high - low) / EXACT_SPAN)
    offsets = np.floor(EXACT_SPAN * np.sinh(np.arange(count + 1) / EXACT_SPAN))
    anchored = [median - offsets, median + offsets, low + offsets, high - offsets]
    return np.unique(np.clip(np.concatenate(anchored), low, high))


def tabulate_steps(values: np.ndarray, log_masses: np.ndarray, spans: np.ndarray) -> DiscreteTable:
    """Step i holds `spans[i]` values from `values[i]` on, each with the same mass."""
    from scipy.special import ndtri

    masses = np.exp(log_masses) * spans
    if not abs(masses.sum() - 1) < MASS_ERROR:
        raise ValueError(f"its probabilities sum to {masses.sum():.3g} on whole numbers below 2^53")
    held = masses > 0
    masses = masses[held] / masses.sum()
    below = np.concatenate([[0], masses.cumsum()])
    above = np.concatenate([masses[::-1].cumsum()[::-1], [0]])
    edges = ndtri(np.minimum(below, above)) * np.where(below < above, 1, -1)
    return DiscreteTable(edges, values[held].astype(float), spans[held], log_masses[held])
