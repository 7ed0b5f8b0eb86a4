"""Tables of a distribution's quantile function, over a standard normal z."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.prior import TABLE_REACH, Curve, Steps

NODES = np.arange(-2, 4)  # a cell's quintic passes through these neighbouring knots
EXACT_SPAN = 8192  # whole numbers this near the median or a bound each have their own step


class Law(NamedTuple):
    """What a table needs of a distribution, under one set of names for both of SciPy's styles."""

    support: tuple[float, float]
    ppf: Callable[[Any], Any]
    isf: Callable[[Any], Any]
    log_density: Callable[[Any], Any]

    def quantile(self, z: np.ndarray) -> np.ndarray:
        """Each half from its own tail, where the probabilities keep their digits."""
        from scipy.special import ndtr

        values = np.empty_like(z)
        with warnings.catch_warnings(action="ignore"):
            for half, inverse in ((z <= 0, self.ppf), (z > 0, self.isf)):
                if half.any():
                    values[half] = _solvable(inverse, ndtr(-abs(z[half])))
        return values


def _solvable(inverse: Callable[[Any], Any], tails: np.ndarray) -> Any:
    """SciPy's root finders raise far out in a tail that they cannot resolve. That gives NaN."""
    try:
        return inverse(tails)
    except (ValueError, RuntimeError, OverflowError):
        if len(tails) > 1:
            return np.concatenate([_solvable(inverse, half) for half in np.array_split(tails, 2)])
        if tails[0] > 1e-7:
            raise
        return [np.nan]


def tabulate_continuous(law: Law) -> Curve:
    """Keeps the cells whose error is under 1e-5 of their width, which is 3e-7 in probability.

    Beyond 4 standard deviations that share rises, to 0.3% at the table's edge.
    """
    for density in (16, 256):
        z = np.arange(-TABLE_REACH * density - 3, TABLE_REACH * density + 4) / density
        knots = law.quantile(z)
        with np.errstate(all="ignore"):
            windows = np.lib.stride_tricks.sliding_window_view(knots[1:-1], len(NODES))
            rises = windows - windows[:, 2:3]
            quintics = rises @ np.linalg.inv(np.vander(NODES, increasing=True)).T
            quintics[:, 0] = windows[:, 2]
            # The error of central quintic interpolation is 5/1024 of the sixth difference.
            sixth = abs(np.diff(knots, 6))
            error = np.maximum(sixth[:-1], sixth[1:]) / 200
            allowed = 1e-5 * np.maximum(abs(z[3:-4]) / 4, 1) ** 8
            fitted = error <= allowed * rises[:, 3] + 2 * np.spacing(abs(windows[:, 2]))
        if np.exp(-0.5 * z[3:-4][~fitted] ** 2).sum() / density < 1e-3:
            break
    quintics[~fitted] = np.nan
    ordered = np.fmax.accumulate(np.nan_to_num(knots[3:-3], nan=-np.inf))
    return Curve(quintics, ordered, law.support, law.quantile, law.log_density)


def tabulate_discrete(law: Law) -> Steps:
    """Covers every value whose probability a double can hold, up to 2^53 in size."""
    low, high = max(law.support[0], -(2.0**53)), min(law.support[1], 2.0**53)
    median = float(law.ppf(0.5))
    probes = 2.0 ** np.arange(0, 54, 0.25) // 1
    with np.errstate(all="ignore"):
        ends = []
        for bound, points in ((low, median - probes), (high, median + probes)):
            alive = np.flatnonzero(law.log_density(points) > -700)
            outside = points[min(alive[-1] + 1 if len(alive) else 0, len(points) - 1)]
            near = abs(bound - median) <= EXACT_SPAN // 8
            ends.append(bound if near else np.clip(outside, low, high))
        low, high = ends
        # Steps widen in proportion to their distance from the median and from each end.
        count = EXACT_SPAN * np.arcsinh((high - low) / EXACT_SPAN)
        offsets = np.floor(EXACT_SPAN * np.sinh(np.arange(count + 1) / EXACT_SPAN))
        values = np.arange(low, high + 1) if high - low < 8 * EXACT_SPAN else None
        if values is None:
            anchored = [median - offsets, median + offsets, low + offsets, high - offsets]
            values = np.unique(np.clip(np.concatenate(anchored), low, high))
        spans = np.diff(values, append=high + 1).clip(1)
        log_masses = law.log_density(values + (spans - 1) // 2)
    return steps(values, log_masses, spans)


def steps(values: np.ndarray, log_masses: np.ndarray, spans: np.ndarray | None = None) -> Steps:
    from scipy.special import ndtri

    spans = np.ones(len(values)) if spans is None else spans
    masses = np.exp(log_masses) * spans
    if not abs(masses.sum() - 1) < 0.01:
        raise ValueError(f"its probabilities sum to {masses.sum():.3g} on whole numbers below 2^53")
    held = masses > 0
    masses = masses[held] / masses.sum()
    below = np.concatenate([[0], masses.cumsum()])
    above = np.concatenate([masses[::-1].cumsum()[::-1], [0]])
    edges = ndtri(np.minimum(below, above)) * np.where(below < above, 1, -1)
    return Steps(edges, values[held].astype(float), spans[held], log_masses[held])
