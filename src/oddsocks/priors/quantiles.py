"""Tables of a distribution's quantile function, over a standard normal z."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.prior import TABLE_REACH, Curve, Steps

NODES = np.arange(-2, 4)  # a cell's quintic passes through these neighbouring knots
BULK = 5.0  # standard deviations of z within which SciPy's inverses are trusted
FINE, PATCH = 2**14, 64  # a patch's knots to a unit of z, and its cells
EXACT_SPAN = 8192  # whole numbers this near the median or a bound each have their own step


class Law(NamedTuple):
    """What a table needs of a distribution, under one set of names for both of SciPy's styles."""

    support: tuple[float, float]
    ppf: Callable[[Any], Any]
    isf: Callable[[Any], Any]
    log_density: Callable[[Any], Any]


class Quantile:
    """A continuous distribution's quantile function at any z, however far out."""

    def __init__(self, law: Law) -> None:
        self.law = law
        self.tails = {side: self._tail(side) for side in (-1, 1)}
        self.patches: dict[int, np.ndarray] = {}

    def _from_scipy(self, z: np.ndarray) -> np.ndarray:
        """Each half from its own tail, where the probabilities keep their digits."""
        from scipy.special import ndtr

        values = np.empty_like(z)
        with warnings.catch_warnings(action="ignore"):
            for half, inverse in ((z <= 0, self.law.ppf), (z > 0, self.law.isf)):
                if half.any():
                    values[half] = inverse(ndtr(-abs(z[half])))
        return values

    def _tail(self, side: int) -> Callable[[np.ndarray], Any]:
        """SciPy's inverses fail far out, and its log densities seldom do. So integrate those.

        The integral runs over y, the log distance from the median, or minus that from a bound.
        """
        from scipy.special import exprel, log_ndtr, ndtri_exp

        bound = self.law.support[side > 0]
        median, start = self._from_scipy(np.array([0, side * BULK]))
        anchor, sign = (bound, -1) if np.isfinite(bound) else (median, 1)

        def value(y: np.ndarray) -> Any:
            return anchor + side * sign * np.exp(sign * y)

        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            y = sign * np.log(abs(start - anchor)) + np.sinh(np.arange(0, 7.3, 0.002))
            y = y[(y < 700) & (abs(value(y) - anchor) > 1e-13 * abs(anchor))]
            heights = self.law.log_density(value(y)) + sign * y
            # Each cell as an exponential between its ends.
            masses = np.maximum(heights[:-1], heights[1:]) + np.log(
                np.diff(y) * exprel(-abs(np.diff(heights)))
            )
            beyond = np.logaddexp.accumulate(np.where(masses < np.inf, masses, -np.inf)[::-1])[::-1]
            if (held := beyond > -np.inf).sum() < 2:  # no double lies further out
                return lambda z: np.full_like(z, start)
            knots, y = -ndtri_exp(beyond[held] - beyond[0] + log_ndtr(-BULK)), y[:-1][held]
        return lambda z: value(np.interp(abs(z), knots, y, right=y[-1] if sign < 0 else np.nan))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        values, bulk = np.empty_like(z), abs(z) <= BULK
        values[bulk] = self._from_scipy(z[bulk])
        for side, tail in self.tails.items():
            values[side * z > BULK] = tail(z[side * z > BULK])
        return values

    def patched(self, z: float) -> float:
        """Where no quintic fits. A call to SciPy can take milliseconds, so each fills a patch."""
        if abs(z) > BULK:
            return float(self.tails[1 if z > 0 else -1](np.array(z)))
        patch, place = divmod(math.floor(z * FINE), PATCH)
        if patch not in self.patches:
            self.patches[patch] = self((patch * PATCH + np.arange(-1, PATCH + 2)) / FINE)
        before, left, right, after = self.patches[patch][place : place + 4].tolist()
        if abs(before - left - right + after) > 0.2 * (
            right - left
        ):  # a kink, or a jump over a hole
            return float(self(np.array([z]))[0])
        return float(left + (z * FINE % 1) * (right - left))


def tabulate_continuous(law: Law) -> Curve:
    """Keeps the cells whose error is under 1e-5 of their width, which is 3e-7 in probability.

    Beyond 4 standard deviations that share rises, to 0.3% at the table's edge.
    """
    quantile = Quantile(law)
    for density in (16, 256):
        z = np.arange(-TABLE_REACH * density - 3, TABLE_REACH * density + 4) / density
        knots = quantile(z)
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
    return Curve(quintics, ordered, law.support, quantile.patched, law.log_density)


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
