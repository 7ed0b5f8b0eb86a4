"""Tables of a discrete distribution's quantile function, over a standard normal z."""

from __future__ import annotations

import numpy as np

from oddsocks.core.prior import DiscreteTable
from oddsocks.priors.distribution import Distribution
from oddsocks.priors.tails import LARGEST_EXPONENT

LARGEST_WHOLE = 2.0**53  # doubles hold every whole number up to here
EXACT_SPAN = 8192  # whole numbers this near the median or a bound each have their own step
NEAR_BOUND = EXACT_SPAN // 8  # a table runs to a bound this near the median, without a search
MOST_EXACT = 8 * EXACT_SPAN  # a range up to this long has a step for every value
SUMMED_COUNTS = 2**8, 2**16, 2**22  # of masses, in the search for a median
MASS_ERROR = 0.01


def tabulate_discrete(distribution: Distribution) -> DiscreteTable:
    """Covers every value whose probability a double can hold, up to 2^53 in size."""
    if distribution.atoms is not None:
        values, masses = distribution.atoms
        return _tabulate_steps(values, np.log(masses), np.ones(len(values)))
    median = _median(distribution)
    low, high = (_last_value(distribution, median, side) for side in (-1, 1))
    values = _step_starts(low, median, high)
    spans = np.diff(values, append=high + 1).clip(1)
    return _tabulate_steps(values, distribution.log_density(values + (spans - 1) // 2), spans)


def _median(distribution: Distribution) -> float:
    """SciPy's search, over sums of masses, has no end if they come to less than a half."""
    low, high = distribution.low, distribution.high
    if not distribution.summed or distribution.family or low == -np.inf:
        return float(distribution.ppf(0.5))
    for count in SUMMED_COUNTS:
        values = np.arange(low, min(high + 1, low + count))
        totals = np.nancumsum(np.exp(distribution.log_density(values)))
        if totals[-1] >= 0.5:
            break
    return float(values[np.searchsorted(totals, min(0.5, totals[-1]))])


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


def _tabulate_steps(values: np.ndarray, log_masses: np.ndarray, spans: np.ndarray) -> DiscreteTable:
    """Step i holds `spans[i]` values from `values[i]` on, each with the same mass."""
    from scipy.special import ndtri

    masses = np.exp(log_masses) * spans
    if not abs(masses.sum() - 1) < MASS_ERROR:
        raise ValueError(
            f"its probabilities sum to {masses.sum():.3g}, not 1, on whole numbers below 2^53"
        )
    held = masses > 0
    masses = masses[held] / masses.sum()
    below = np.concatenate([[0], masses.cumsum()])
    above = np.concatenate([masses[::-1].cumsum()[::-1], [0]])
    edges = ndtri(np.minimum(below, above)) * np.where(below < above, 1, -1)
    return DiscreteTable(edges, values[held].astype(float), spans[held], log_masses[held])
