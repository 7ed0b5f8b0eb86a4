"""How a model's outputs become a series of steps and channels, and how data are matched to them."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.data.forms import Form, Keyed, Labelled, is_pandas
from oddsocks.data.timeline import Timeline
from oddsocks.epidemics.model import NetworkSIR


def grid(form: Form, recurrent: bool = True) -> np.ndarray:
    """(steps, channels) places among the outputs. -1 pads a channel that ends early."""
    if not recurrent:
        return np.arange(form.size, dtype=np.intp)[None]
    return form.grid()


class Layout:
    """The form of the training data. One from a `NetworkSIR` reads data as that model does."""

    def __init__(
        self,
        form: Form,
        timeline: Timeline | None = None,
        columns: list[Any] | None = None,
        labels: list[Any] | None = None,
    ) -> None:
        self.form, self.timeline, self.columns, self.labels = form, timeline, columns, labels

    @classmethod
    def of(cls, model: Any, form: Form) -> Layout:
        if isinstance(model, NetworkSIR):
            return cls(form, model.timeline, model.columns, model.labels)
        return getattr(model, "layout", None) or cls(form)

    def flatten(self, data: Any, who: str) -> np.ndarray:
        """One series, in the order of training."""
        try:
            if self.timeline is not None and (is_pandas(data) or isinstance(data, Mapping)):
                return self.form.flatten(self.timeline.table(data, self.columns), who)
            if isinstance(data, Mapping) and type(self.form) is Form:
                raise ValueError(f"{who} is a dict, where an array was expected")
            flat = self.form.flatten(data, who)
            # A form drops spare labels, and spreads a lone NaN.
            if (is_pandas(data) or np.isscalar(data)) and np.size(data) != self.form.size:
                raise ValueError(f"{who} has shape {np.shape(data)}, not {self.form.shape}")
        except ValueError as error:
            raise ValueError(f"the network was trained on other data: {error}") from None
        return flat

    def relocate(self, places: np.ndarray, form: Form) -> np.ndarray:
        """`places`, for outputs that come in another `form` of the same data."""
        if form is self.form:
            return places
        order = self.flatten(form.build(np.arange(form.size, dtype=float)), "observed")
        if np.isnan(order).any():
            raise ValueError("the network was trained on a longer series: mark gaps with NaN")
        return np.where(places < 0, -1, order.astype(np.intp)[places])

    def write(self) -> dict[str, Any]:
        entry = {"form": _write_form(self.form)}
        if self.timeline is None:
            return entry
        return entry | {
            "times": self.timeline.times.tolist(),
            "origin": None if self.timeline.origin is None else str(self.timeline.origin),
            "columns": self.columns and [_write_label(column) for column in self.columns],
            "labels": self.labels,
        }

    @classmethod
    def read(cls, entry: Mapping[str, Any]) -> Layout:
        form = _read_form(entry["form"])
        if "times" not in entry:
            return cls(form)
        timeline = Timeline(entry["times"], entry["origin"] and np.datetime64(entry["origin"]))
        columns = entry["columns"] and [_read_label(column) for column in entry["columns"]]
        return cls(form, timeline, columns, entry["labels"])


def _write_form(form: Form) -> dict[str, Any]:
    if isinstance(form, Keyed):
        return {"parts": [[_write_label(k), _write_form(part)] for k, part in form.parts.items()]}
    if isinstance(form, Labelled):
        axes = [[_write_label(label) for label in axis] for axis in form.axes]
        return {"axes": axes, "whole": form.whole, "name": _write_label(form.name)}
    return {"shape": form.shape, "whole": form.whole}


def _read_form(entry: Mapping[str, Any]) -> Form:
    if "parts" in entry:
        return Keyed({_read_label(key): _read_form(part) for key, part in entry["parts"]})
    if "axes" in entry:
        import pandas as pd

        axes = [pd.Index([_read_label(label) for label in axis]) for axis in entry["axes"]]
        return Labelled(axes, entry["whole"], _read_label(entry["name"]))
    return Form(tuple(entry["shape"]), entry["whole"])


def _write_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_write_label(part) for part in label]
    if isinstance(label, datetime.datetime):
        return {"time": label.isoformat(), "zone": label.tzinfo and str(label.tzinfo)}
    if isinstance(label, datetime.date):
        return {"date": label.isoformat()}
    plain = label.item() if isinstance(label, np.number | np.bool_) else label
    if not isinstance(plain, str | int | float | None):
        raise TypeError(f"a saved label must be text, a number, a date or a tuple, not {label!r}")
    return plain


def _read_label(entry: Any) -> Any:
    if isinstance(entry, list):
        return tuple(_read_label(part) for part in entry)
    if not isinstance(entry, dict):
        return entry
    if "date" in entry:
        return datetime.date.fromisoformat(entry["date"])
    import pandas as pd

    time = pd.Timestamp(entry["time"])
    return time.tz_convert(entry["zone"]) if entry["zone"] else time
