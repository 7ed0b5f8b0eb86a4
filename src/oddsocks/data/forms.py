"""Between users' data (numbers, arrays, dicts, pandas objects) and the core's flat vectors."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from oddsocks.core.columns import as_integers
from oddsocks.validation import did_you_mean, listing

MOST_OUTPUTS = 10**7


def is_pandas(data: Any, kind: str = "Series DataFrame") -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas) and isinstance(data, tuple(getattr(pandas, k) for k in kind.split()))


def has_labels(index: Any) -> bool:
    """False for pandas' default 0, 1, 2, ..., which only counts the rows."""
    return index.dtype.kind != "i" or not np.array_equal(index, np.arange(len(index)))


def numbers(data: Any, who: str) -> np.ndarray:
    """A copy as floats, with NaN for None, pandas' NA and masked entries."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data.astype(float, order="C")
    try:
        if is_pandas(data):
            kinds = {dtype.kind for dtype in (data.dtypes if data.ndim == 2 else [data.dtype])}
            if kinds & set("mMc"):
                raise TypeError("dates belong in the index")
            return np.array(data.to_numpy(float, na_value=np.nan), order="C")
        if hasattr(data, "mask") and hasattr(data, "filled"):
            return data.astype(float).filled(np.nan)
        if data is None or np.asarray(data).dtype.kind in "USmMc":
            raise TypeError("it is not numeric")
        return np.array(data, float, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{who} must hold numbers, not {data!r:.200} ({error})") from None


def as_series(outputs: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Flat outputs on the (steps, channels) of `Form.grid`, with a gap for the padding."""
    return np.ascontiguousarray(np.where(places < 0, np.nan, outputs[..., places]))


def form_of(example: Any, who: str) -> Form:
    form: Form
    if isinstance(example, Mapping):
        form = Keyed({key: form_of(value, f"{who}[{key!r}]") for key, value in example.items()})
    elif is_pandas(example):
        axes = example.axes
        if repeated := [label for axis in axes for label in axis[axis.duplicated()]]:
            raise ValueError(f"{who} has the label {repeated[0]!r} more than once")
        if axes[0].dtype.kind == "M":  # a series runs forward in time
            axes = [axes[0].sort_values(), *axes[1:]]
        form = Labelled(axes, _is_whole(example), getattr(example, "name", None))
    else:
        form = Form(numbers(example, who).shape, _is_whole(example))
    if not 0 < form.size <= MOST_OUTPUTS:
        raise ValueError(f"{who} must hold from 1 to {MOST_OUTPUTS:,} numbers, not {form.size:,}")
    return form


def _is_whole(data: Any) -> bool:
    return np.asarray(data).dtype.kind in "iub"


class Form:
    """A number, or an array of a fixed shape. Time, if any, is the first axis."""

    keys: tuple[Any, ...] | None = None

    def __init__(self, shape: tuple[int, ...], whole: bool = False) -> None:
        self.shape, self.size, self.whole = shape, math.prod(shape), whole
        # For the compiled reader: size, shape, and for a dict each key with its own layout.
        self.layout: tuple[Any, ...] = self.size, shape, None
        self._order: tuple[Any, ...] | None = None

    def flatten(self, data: Any, who: str = "the simulator's output") -> np.ndarray:
        if isinstance(data, Mapping):
            parts = [numbers(part, who).ravel() for part in self._in_first_order(data, who)]
            array = np.concatenate(parts)
        else:
            array = numbers(data, who)
        if self.size and array.size == 1 and np.isnan(array).all():  # a simulation that failed
            return np.full(self.size, np.nan)
        return self._checked(array, (), who).reshape(self.size)

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        if isinstance(data, Mapping):
            parts = [_rows(part, count, who) for part in self._in_first_order(data, who)]
            data = np.concatenate([part.reshape(count, -1) for part in parts], axis=1)
        return self._checked(_rows(data, count, who), (count,), who).reshape(count, self.size)

    def _in_first_order(self, data: Mapping[Any, Any], who: str) -> list[Any]:
        """Labels on one side only are matched by position, always in the same order."""
        self._order = self._order or tuple(data)
        return _by_key(data, self._order, who)

    def _checked(self, array: np.ndarray, rows: tuple[int, ...], who: str) -> np.ndarray:
        shape = array.shape[len(rows) :]
        if shape != self.shape and [n for n in shape if n != 1] != [
            n for n in self.shape if n != 1
        ]:
            raise ValueError(
                f"{who} has shape {shape}, where {self.shape} was expected: "
                "observed and every simulation must have one shape"
            )
        return array

    def _typed(self, flat: np.ndarray) -> np.ndarray:
        """Its shape may be lost."""
        return as_integers(flat.ravel()) if self.whole else flat

    def build(self, flat: np.ndarray) -> Any:
        """The inverse of `flatten`. It may take over the memory of `flat`."""
        return self._typed(flat).reshape(self.shape)[()]

    def build_rows(self, flat: np.ndarray) -> Any:
        """The same, for simulations along any leading axes."""
        return self._typed(flat).reshape(flat.shape[:-1] + self.shape)

    def series(self) -> list[np.ndarray]:
        """For each channel, the places of its entries in the order of time."""
        return list(np.arange(self.size).reshape(self.shape[0] if self.shape else 1, -1).T)

    def grid(self) -> np.ndarray:
        """The same as (steps, channels), where -1 pads a channel that ends early."""
        channels = self.series()
        places = np.full((max(map(len, channels)), len(channels)), -1, np.intp)
        for column, channel in zip(places.T, channels, strict=True):
            column[: len(channel)] = channel
        return places

    @cached_property
    def previous(self) -> np.ndarray:
        """For each entry, the place of the one a time step before it, or -1."""
        previous = np.full(self.size, -1, np.intp)
        for places in self.series():
            previous[places[1:]] = places[:-1]
        return previous


class Keyed(Form):
    """A dict of forms."""

    keys: tuple[Any, ...]

    def __init__(self, parts: dict[Any, Form]) -> None:
        self.parts, self.keys = parts, tuple(parts)
        self.starts = np.cumsum([0, *(part.size for part in parts.values())]).tolist()
        super().__init__((self.starts[-1],))
        self.layout = self.size, self.shape, tuple((k, part.layout) for k, part in parts.items())

    def flatten(self, data: Any, who: str = "the simulator's output") -> np.ndarray:
        if (values := self._parts_of(data, who)) is None:
            return super().flatten(data, who)
        pairs = zip(self.parts.items(), values, strict=True)
        return np.concatenate([form.flatten(v, f"{who}[{key!r}]") for (key, form), v in pairs])

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        if not isinstance(data, Mapping) and not is_pandas(data, "DataFrame"):
            return super().flatten_rows(data, count, who)
        pairs = zip(self.parts.values(), _by_key(data, self.keys, who), strict=True)
        return np.hstack([form.flatten_rows(value, count, who) for form, value in pairs])

    def _parts_of(self, data: Any, who: str) -> list[Any] | None:
        if hasattr(data, "_asdict"):
            data = data._asdict()
        if isinstance(data, Mapping) or (is_pandas(data) and has_labels(data.axes[-1])):
            return _by_key(data, self.keys, who)
        return list(data) if isinstance(data, tuple) and len(data) == len(self.keys) else None

    def _split(self, flat: np.ndarray) -> Any:
        places = zip(self.parts.items(), self.starts, self.starts[1:], strict=False)
        return ((key, form, flat[..., start:stop]) for (key, form), start, stop in places)

    def build(self, flat: np.ndarray) -> Any:
        return {key: form.build(part) for key, form, part in self._split(flat)}

    def build_rows(self, flat: np.ndarray) -> Any:
        return {key: form.build_rows(part) for key, form, part in self._split(flat)}

    def series(self) -> list[np.ndarray]:
        places = zip(self.parts.values(), self.starts, strict=False)
        return [start + channel for form, start in places for channel in form.series()]


class Labelled(Form):
    """A pandas Series or DataFrame. A simulation may have more labels than were observed."""

    def __init__(self, axes: list[Any], whole: bool, name: Any = None) -> None:
        super().__init__(tuple(len(axis) for axis in axes), whole)
        self.axes, self.name = axes, name

    def flatten(self, data: Any, who: str = "the simulator's output") -> np.ndarray:
        if isinstance(data, Mapping) and has_labels(self.axes[-1]):
            columns = [numbers(part, who) for part in _by_key(data, tuple(self.axes[-1]), who)]
            data = np.stack(columns, axis=-1)
        elif is_pandas(data):
            for axis, labels in enumerate(self.axes[: data.ndim]):
                data = _aligned(data, axis, labels, who)
        return super().flatten(data, who)

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        if isinstance(data, Mapping) and has_labels(self.axes[-1]):
            parts = _by_key(data, tuple(self.axes[-1]), who)
            data = np.stack([_rows(part, count, who) for part in parts], axis=-1)
        elif is_pandas(data, "DataFrame"):
            data = _aligned(data, 1, self.axes[0], who)
        return super().flatten_rows(data, count, who)

    def build(self, flat: np.ndarray) -> Any:
        import pandas as pd

        if len(self.axes) == 1:
            return pd.Series(super().build(flat), self.axes[0], name=self.name)
        return pd.DataFrame(super().build(flat), *self.axes)

    def build_rows(self, flat: np.ndarray) -> Any:
        import pandas as pd

        rows = super().build_rows(flat)
        return pd.DataFrame(rows, columns=self.axes[0]) if rows.ndim == 2 else rows


def _aligned(data: Any, axis: int, labels: Any, who: str) -> Any:
    held = data.axes[axis]
    if held.equals(labels):
        return data
    if not (has_labels(held) and has_labels(labels)) and not (
        len(held) == len(labels) and held.isin(labels).all()
    ):
        # Rows dropped from a default index still name their positions.
        dropped = len(labels) < len(held) and has_labels(labels) and labels.isin(held).all()
        if not dropped:
            return data
    places = held.get_indexer(labels)
    if (places < 0).any():
        raise ValueError(f"{who} lacks {listing(labels[places < 0])}: mark a gap with NaN")
    return data.take(places, axis=axis)


def _by_key(data: Any, keys: tuple[Any, ...], who: str) -> list[Any]:
    held = list(data.keys())
    for key in held:
        if key not in keys:
            raise ValueError(
                f"{who} has {key!r}{did_you_mean(key, keys)}, where {listing(keys)} were expected"
            )
    if len(held) != len(keys):
        raise ValueError(f"{who} lacks {listing(key for key in keys if key not in held)}")
    return [data[key] for key in keys]


def _rows(data: Any, count: int, who: str) -> np.ndarray:
    array = numbers(data, who)
    if isinstance(data, tuple) and array.ndim == 2 and array.shape[1] == count:
        array = np.ascontiguousarray(array.T)  # `return a, b` gives one array for each output
    if array.shape[:1] != (count,):
        raise ValueError(f"{who} must have one row for each of {count} simulations: {array.shape}")
    return array


class Observation:
    """The observed data, flat, with NaN at each gap."""

    def __init__(self, form: Form, flat: np.ndarray, given: Any = None) -> None:
        self.form, self.flat, self.given = form, flat, given
        self.gaps = np.flatnonzero(np.isnan(flat))
        if len(self.gaps) == len(flat):
            raise ValueError("observed is all gaps (NaN): there is nothing to fit")
        if np.isinf(flat).any():
            raise ValueError("observed holds an infinity: mark a missing value with NaN")

    @property
    def whole(self) -> bool:
        return not (np.floor(self.flat) < self.flat).any()
