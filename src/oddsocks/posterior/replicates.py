"""Simulated data with one row a draw, as `predict` and `forecast` return them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oddsocks.float_errors import lenient_methods
from oddsocks.plots.layout import Figure, Names
from oddsocks.plots.series import Backdrop, plot_bands, quantile_band
from oddsocks.posterior.sample import central


class Bands(NamedTuple):
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray


@lenient_methods
class Replicates(np.ndarray):
    """An array with one row a draw, which can give its quantile bands and plot them.

    A slice of it, or arithmetic on it, is a plain array, which the backdrop no longer fits.
    """

    backdrop = Backdrop()

    @classmethod
    def of(cls, rows: np.ndarray, backdrop: Backdrop) -> Replicates:
        replicates = rows.view(cls)
        replicates.backdrop = backdrop
        return replicates

    def __array_wrap__(
        self, array: np.ndarray, context: object = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __getitem__(self, index: Any) -> Any:
        return self.view(np.ndarray)[index]

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    @property
    def past(self) -> np.ndarray | None:
        """For a forecast, each draw's outbreak at the model's own times."""
        return self.backdrop.past

    def bands(self, level: float = 0.9) -> Bands:
        """The median and the central interval of each output."""
        return Bands(*quantile_band(self.view(np.ndarray), *central(level)))

    def plot(self, names: Names = None) -> Figure:
        """A Matplotlib figure of the bands, with the observed series. `names` picks columns."""
        return plot_bands(self.view(np.ndarray), self.backdrop, names)
