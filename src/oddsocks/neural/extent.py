"""The one rule for what lies far outside a network's training, where its answer means nothing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsocks.data.forms import Form

MARGIN = 0.5  # how far a value may lie beyond the range of training, as a share of that range
ROUNDING = 1e-9  # of the size of the values, for those that never varied
FEWEST_POOLED = 6  # entries that make a series


class Extent(NamedTuple):
    """The least and the greatest of each column in training."""

    low: np.ndarray
    high: np.ndarray

    def pooled(self, form: Form) -> Extent:
        """For a column an output. Those of one series share their range.

        Among many outputs with long tails, one would often pass its own record by chance.
        """
        low, high = self.low.copy(), self.high.copy()
        for places in form.series():
            if len(places) >= FEWEST_POOLED:
                low[places], high[places] = (
                    np.fmin.reduce(low[places]),
                    np.fmax.reduce(high[places]),
                )
        return Extent(low, high)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """The columns are the last axis. A gap is never far, nor is the next whole number."""
        low, high = self
        margin = MARGIN * (high - low) + ROUNDING * abs(high)
        beyond = np.maximum(low - values, values - high)
        return (beyond > margin) & ~((beyond == 1) & (np.floor(values) == values))

    def complaint(self, data: np.ndarray) -> str | None:
        """Of the first value that is far."""
        far = np.argwhere(self.is_far(data))
        if not len(far):
            return None
        column = far[0, -1]
        return (
            f"the data hold {data[tuple(far[0])]:.4g}, far outside the {self.low[column]:.4g} to "
            f"{self.high[column]:.4g} that the network was trained on: check their units, or train "
            "again on a model and prior that can produce them"
        )

    def check(self, data: np.ndarray) -> None:
        if (complaint := self.complaint(data)) is not None:
            raise ValueError(complaint)
