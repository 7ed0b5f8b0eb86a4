"""A discrete parameter as a continuous one: each value stands for the cell around it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsocks.validation import Range

WELL_SEEN = 5  # rows of each of two whole numbers, which show that those between are ruled out


class Cells(NamedTuple):
    """The values of one number of a parameter, which lie between `low` and `high`."""

    low: float
    high: float
    whole: bool = False
    grid: np.ndarray | None = None  # its only values

    @classmethod
    def of(cls, values: np.ndarray, bounds: Range, discrete: bool) -> Cells:
        """A file or a table does not say that its prior was a grid, but ties do."""
        seen, counts = np.unique(values, return_counts=True)
        if bounds.whole:
            steps = np.diff(seen).astype(int)
            skips = (steps > 1) & (np.minimum(counts[:-1], counts[1:]) >= WELL_SEEN)
            if not skips.any() and np.gcd.reduce(steps) <= 1:
                return cls(bounds.low - 0.5, bounds.high + 0.5, whole=True)
        elif not discrete and np.median(np.repeat(counts, counts)) == 1:
            return cls(bounds.low, bounds.high)
        return cls(-0.5, len(seen) - 0.5, grid=seen)

    @property
    def discrete(self) -> bool:
        return self.whole or self.grid is not None

    def spread(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A point in the cell of each value. A grid's cells are numbered."""
        if self.grid is not None:
            values = np.searchsorted(self.grid, values)
        elif not self.whole:
            return values
        return values + rng.uniform(-0.5, 0.5, len(values))

    def gather(self, points: np.ndarray) -> np.ndarray:
        """The value of each point's cell."""
        if self.grid is not None:
            return self.grid[np.rint(points).astype(int).clip(0, len(self.grid) - 1)]
        return np.rint(points) if self.whole else points
