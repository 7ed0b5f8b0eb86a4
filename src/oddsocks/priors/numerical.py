"""The functions for which a distribution has no formula, computed for whole arrays.

SciPy would integrate afresh at each step of a search for each value, which can take minutes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from oddsocks.priors.distribution import Elementwise

# The first panels end at these distances from 0 and from each bound: close together at everyday
# scales, where a narrow peak may stand, and far apart over the rest of the doubles.
DISTANCES = 2.0 ** np.union1d(np.arange(-12, 28, 1 / 16), np.arange(-1000, 1001, 4))
EVEN_PANELS = 256  # more, between two finite bounds
PANEL_ERROR = 1e-14  # in probability
MOST_HALVINGS = 60
MOST_HALVED = 2**12  # panels at a time, since noise in a density never settles

# The Gauss-Lobatto rule of 7 points on (0, 1). It includes both ends, so it sees any jump.
_INNER = np.sqrt((5 + np.array([2, -2]) * math.sqrt(5 / 3)) / 11)
_INNER_WEIGHTS = (124 + np.array([-7, 7]) * math.sqrt(15)) / 350
NODES = np.concatenate([[-1], -_INNER, [0], _INNER[::-1], [1]]) / 2 + 0.5
WEIGHTS = (
    np.concatenate([[1 / 21], _INNER_WEIGHTS, [256 / 525], _INNER_WEIGHTS[::-1], [1 / 21]]) / 2
)


class Integral:
    """Of a density, by adaptive quadrature. `cdf` and `sf` are shares of its `total`."""

    def __init__(
        self, log_density: Elementwise, low: float, high: float, landmarks: Iterable[float]
    ) -> None:
        """`landmarks` are where the mass may lie, apart from the bounds."""
        self.log_density = log_density
        self.edges = self._refined(_first_edges(low, high, landmarks))
        masses = self._between(self.edges[:-1], self.edges[1:])
        self.below = np.append(0, masses.cumsum())
        self.above = np.append(masses[::-1].cumsum()[::-1], 0)
        self.total = float(self.below[-1])

    def _between(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            points = starts[..., None] + (ends - starts)[..., None] * NODES
            heights = np.exp(self.log_density(points.ravel())).reshape(points.shape)
            return np.nan_to_num(heights, posinf=0) @ WEIGHTS * (ends - starts)

    def _refined(self, edges: np.ndarray) -> np.ndarray:
        """Halves each panel until that no longer changes its mass."""
        found = [edges]
        starts, ends = edges[:-1], edges[1:]
        masses = self._between(starts, ends)
        for _ in range(MOST_HALVINGS):
            middles = (starts + ends) / 2
            starts, ends = np.stack([starts, middles]), np.stack([middles, ends])
            halves = self._between(starts, ends)
            errors = abs(halves.sum(axis=0) - masses)
            worst = np.argsort(errors)[-MOST_HALVED:]
            rough = worst[errors[worst] > PANEL_ERROR]
            if not len(rough):
                break
            found.append(middles[rough])
            starts, ends, masses = (part[:, rough].ravel() for part in (starts, ends, halves))
        return np.unique(np.concatenate(found))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        x = np.clip(x, self.edges[0], self.edges[-1])
        edge = np.searchsorted(self.edges, x, "right") - 1
        return (self.below[edge] + self._between(self.edges[edge], x)) / self.total

    def sf(self, x: np.ndarray) -> np.ndarray:
        x = np.clip(x, self.edges[0], self.edges[-1])
        edge = np.searchsorted(self.edges, x)
        return (self.above[edge] + self._between(x, self.edges[edge])) / self.total


def _first_edges(low: float, high: float, landmarks: Iterable[float]) -> np.ndarray:
    edges = [np.array([low, high, *landmarks])]
    for centre in {low, high, 0.0}:
        edges += [centre - DISTANCES, centre + DISTANCES]
    if math.isfinite(high - low):
        edges.append(np.linspace(low, high, EVEN_PANELS + 1))
    every = np.unique(np.concatenate(edges))
    return every[np.isfinite(every) & (low <= every) & (every <= high)]


def invert(rising: Elementwise, low: float, high: float, levels: np.ndarray) -> np.ndarray:
    """Where a function that never falls reaches each level, between these bounds."""
    from scipy.optimize.elementwise import find_root

    with np.errstate(all="ignore"):
        inside = float(np.clip(0, low, high))
        left = _outward(rising, inside, low, -1, np.min(levels))
        right = _outward(rising, inside, high, 1, np.max(levels))
        return find_root(lambda x, level: rising(x) - level, (left, right), args=(levels,)).x


def _outward(rising: Elementwise, start: float, bound: float, side: int, level: float) -> float:
    """The bound on this side, or else a point at which the function has passed `level`."""
    if math.isfinite(bound):
        return bound
    step = 1.0
    while step < DISTANCES[-1] and not side * (rising(start + side * step) - level) > 0:
        step *= 2
    return start + side * step
