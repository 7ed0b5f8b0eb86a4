"""What both kinds of trained network hold."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from oddsocks.data.forms import Observation, as_series
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import OnTimeline
from oddsocks.neural.domain import Domain
from oddsocks.neural.layers import Cell, Dense
from oddsocks.neural.layout import Layout, grid
from oddsocks.validation import SamplingWarning


@dataclass(eq=False, repr=False)
class Network:
    """`arrays` are the weights, named as in PyTorch, and the scales. `about` is plain data."""

    role: ClassVar[str]
    arrays: dict[str, np.ndarray]
    layout: Layout
    domain: Domain
    about: dict[str, Any]

    def __post_init__(self) -> None:
        arrays = self.arrays
        self.form, self.cell = self.layout.form, None
        if "clock" in arrays:
            feed, hold = (
                Dense(arrays[f"gru.weight_{side}_l0"], arrays[f"gru.bias_{side}_l0"])
                for side in ("ih", "hh")
            )
            self.cell = Cell(feed, hold)
        self.places = grid(self.form, self.cell is not None)

    def _dense(self, name: str) -> Dense:
        return Dense(self.arrays[f"{name}.weight"], self.arrays[f"{name}.bias"])

    def identity(self) -> Any:
        return self.role, sorted(self.arrays.items()), self.places

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `oddsocks.load`, which needs no PyTorch to open it."""
        from oddsocks.neural.files import write_network

        write_network(self, path)

    def check_data(self, flat: np.ndarray, places: np.ndarray, stacklevel: int = 4) -> None:
        """A network answers confidently about data that it has never seen the like of."""
        seen, (low, high) = (as_series(flat, places), np.array(self.about["range"]))
        margin = (high - low) / 2
        if (far := (seen < low - margin) | (seen > high + margin)).any():
            channel = far.any(axis=0).argmax()
            warnings.warn(
                f"the data hold {seen[far[:, channel], channel][0]:.4g}, where the network was "
                f"trained on {low[channel]:.4g} to {high[channel]:.4g}, so its answer means "
                "little: check the units, and that the model and prior can produce the data",
                SamplingWarning,
                stacklevel=stacklevel,
            )

    def check_beside(self, model: BaseModel, observation: Observation) -> None:
        """For a network that is used beside `model`, whose outputs it reads by position."""
        ours = self.layout
        if ours.timeline is not None and isinstance(model, OnTimeline):
            if not np.array_equal(ours.timeline.times, model.timeline.times):
                raise ValueError("the network was trained on a model with other times")
            if ours.labels != model.labels:
                raise ValueError(
                    f"the network was trained on other outputs, {ours.labels}, not {model.labels}"
                )
        self.check_data(observation.flat, ours.relocate(self.places, observation.form), 5)
