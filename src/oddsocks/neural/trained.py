"""What both kinds of trained network hold."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from oddsocks.data.axes import NOWHERE
from oddsocks.data.forms import Form, Keyed, Observation, as_series
from oddsocks.data.header import write_form
from oddsocks.files.archive import write_archive
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import OnTimeline
from oddsocks.neural.dense import Cell, Dense
from oddsocks.neural.extent import Extent
from oddsocks.neural.support import TrainingSupport
from oddsocks.neural.training_set import input_places
from oddsocks.warning import warn

STRAY_ROWS = 0.01  # the share of many data sets that may lie far out, as a long tail puts a few


class TrainedNetwork:
    """`arrays` are the weights, named as in PyTorch, and the scales. `about` is plain data.

    `form` is that of the data that it was trained on, so it reads data as their model does.
    """

    role: ClassVar[str]

    def __init__(
        self,
        arrays: dict[str, np.ndarray],
        form: Form,
        support: TrainingSupport,
        about: dict[str, Any],
    ) -> None:
        self.arrays = arrays
        self.form = form
        self.support = support
        self.about = about
        self.recurrent = "clock" in arrays
        self.places = input_places(form, self.recurrent)

    def _dense(self, name: str) -> Dense:
        return Dense(self.arrays[f"{name}.weight"], self.arrays[f"{name}.bias"])

    def _cell(self) -> Cell:
        feed = Dense(self.arrays["gru.weight_ih_l0"], self.arrays["gru.bias_ih_l0"])
        hold = Dense(self.arrays["gru.weight_hh_l0"], self.arrays["gru.bias_hh_l0"])
        return Cell(feed, hold)

    def identity(self) -> object:
        return self.role, sorted(self.arrays.items()), self.places

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `oddsocks.load`, which needs no PyTorch to open it."""
        support = self.support
        header = {
            "role": self.role,
            "about": self.about,
            "layout": write_form(self.form),
            "parameters": [[n, shape, support.bounds[n]] for n, shape in support.shapes.items()],
            "joint": support.joint,
        }
        write_archive(path, "network", header, self.arrays | {"points": support.points})

    def _read(self, data: object, who: str) -> np.ndarray:
        """One series, in the order of training."""
        labelled = isinstance(self.form, Keyed) or any(axis.labelled for axis in self.form.axes)
        try:
            if isinstance(data, Mapping) and not labelled:
                raise ValueError(f"{who} is a dict, where an array was expected")
            return self.form.read(data, who)
        except ValueError as error:
            raise ValueError(f"the network was trained on other data: {error}") from None

    def _places_in(self, form: Form) -> np.ndarray:
        """`places`, for outputs that come in another form of the same data."""
        if form is self.form:
            return self.places
        numbered = form.build_labelled(np.arange(form.size, dtype=float))
        order = self._read(numbered, "observed")
        if np.isnan(order).any():
            raise ValueError("the network was trained on a longer series: mark gaps with NaN")
        return np.where(self.places == NOWHERE, NOWHERE, order.astype(np.intp)[self.places])

    def _check_familiar(self, flat: np.ndarray, places: np.ndarray) -> None:
        """Refuses data far outside the training. `flat` is one data set, or a row for each."""
        seen = as_series(np.atleast_2d(flat), places)
        extent = Extent(*np.array(self.about["range"], float))
        shared = extent if self.recurrent else extent.pooled(self.form)
        if shared.is_far(seen).any(axis=(1, 2)).mean() > STRAY_ROWS:
            shared.check(seen)
        if (complaint := extent.complaint(seen)) is not None:
            warn(complaint)

    def _check_beside(self, model: BaseModel, observation: Observation) -> None:
        """For a network that is used beside `model`, whose outputs it reads by position."""
        if self.form.timeline is not None and isinstance(model, OnTimeline):
            if not np.array_equal(self.form.timeline.times, model.timeline.times):
                raise ValueError("the network was trained on a model with other times")
            if self.form.titles != model.labels:
                raise ValueError(
                    "the network was trained on other outputs, "
                    f"{self.form.titles}, not {model.labels}"
                )
        self._check_familiar(observation.flat, self._places_in(observation.form))
