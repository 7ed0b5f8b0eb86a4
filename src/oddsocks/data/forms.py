"""The schema of a model's data: between users' containers and the core's flat vectors.

A form has an `Axis` for each dimension, which matches labels. Data come to it in two ways:
`read` takes observed data, and `flatten` takes a simulation.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddsocks.core.columns import as_integers
from oddsocks.data.axes import NOWHERE, Axis, Labels, arrange
from oddsocks.data.dates import label_text, time_order
from oddsocks.data.timeline import Timeline
from oddsocks.data.values import Index, is_named_tuple, is_pandas, is_whole, numbers

MOST_OUTPUTS = 10**7


class Form:
    """A number, or an array of a fixed shape. Time, if any, is the first axis.

    Each of `axes` is an `Axis`, or only its length. `whole` says that the values are integers.
    `titles` tell a reader what each column of a series counts.
    """

    def __init__(
        self, axes: Sequence[Axis | int], whole: bool = False, titles: list[str] | None = None
    ) -> None:
        self.axes = tuple(axis if isinstance(axis, Axis) else Axis(axis) for axis in axes)
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = math.prod(self.shape)
        self.whole = whole
        self.titles = titles
        # For the compiled reader: size, shape, and for a dict each key with its own layout.
        self.layout: tuple[object, ...] = self.size, self.shape, None
        self._first_keys: Labels | None = None

    @property
    def timeline(self) -> Timeline | None:
        first = self.axes[0] if self.axes else None
        return first if isinstance(first, Timeline) else None

    # From users' data to flat vectors.

    def read(self, observed: object, who: str = "observed") -> np.ndarray:
        """Observed data, flat. Every label must be known, and an absent time is a gap."""
        if np.isscalar(observed) and self.size > 1:
            self._check_shape(numbers(observed, who).shape, who)
        return self._flatten(observed, who, observed=True)

    def flatten(self, data: object, who: str = "the simulator's output") -> np.ndarray:
        """A simulation, flat. It must have every label, and a pandas one may have more."""
        return self._flatten(data, who, observed=False)

    def _flatten(self, data: Any, who: str, observed: bool) -> np.ndarray:
        if type(data) is np.ndarray:
            array = numbers(data, who)
        elif isinstance(data, Mapping):
            array = self._from_dict(data, who, observed)
        elif is_named_tuple(data) and self._has_named_columns():
            array = self._from_dict(data._asdict(), who, observed)
        elif is_pandas(data):
            array = self._from_pandas(data, who, observed)
        else:
            array = numbers(data, who)
        if array.size == 1 and np.isnan(array).all():  # a simulation that failed, or one long gap
            return np.full(self.size, np.nan)
        self._check_shape(array.shape, who)
        return array.reshape(self.size)

    def _has_named_columns(self) -> bool:
        return bool(self.axes) and isinstance(self.axes[-1], Labels) and self.axes[-1].labelled

    def _from_pandas(self, data: Any, who: str, observed: bool) -> np.ndarray:
        array = numbers(data, who)
        for dimension, axis in self._pair_axes(array.shape):
            sources = axis.match(data.axes[dimension], who, observed=observed, spare=not observed)
            array = arrange(array, sources, dimension)
        return array

    def _pair_axes(self, shape: tuple[int, ...]) -> list[tuple[int, Axis]]:
        """The axis for each dimension of a pandas object. A single row stands for a Series."""
        if len(shape) == 2 and len(self.shape) == 1 and shape[0] == 1 < shape[1]:
            return [(1, self.axes[0])]
        if len(shape) == 1 and len(self.shape) == 2 and self.shape[0] == 1 < self.shape[1]:
            return [(0, self.axes[1])]
        return list(enumerate(self.axes[: len(shape)]))

    def _from_dict(self, data: Mapping[Hashable, object], who: str, observed: bool) -> np.ndarray:
        """Its keys run along the last axis."""
        keys, parts = list(data), list(data.values())
        sources = self.axes[-1].match(keys, who, observed=observed) if self.axes else None
        if sources is None:
            parts = parts if observed else self._in_first_order(data, who)
            return np.concatenate([numbers(part, who).ravel() for part in parts])
        if len(self.axes) == 1:
            return arrange(numbers(parts, who), sources, 0)
        array = np.empty((self._column.size, len(sources)))
        for i, source in enumerate(sources.tolist()):
            array[:, i] = self._column._flatten(parts[source], f"{who}[{keys[source]!r}]", observed)
        return array.reshape(*self._column.shape, len(sources))

    @cached_property
    def _column(self) -> Form:
        """The form at one position of the last axis."""
        return Form(self.axes[:-1])

    def _in_first_order(self, data: Mapping[Hashable, object], who: str) -> list[object]:
        """Keys that only the simulations have are matched by position, always in the same order."""
        if self._first_keys is None:
            self._first_keys = Labels(list(data), "keys")
        if list(data) == self._first_keys.labels:
            return list(data.values())
        parts = _columns(self._first_keys, data, who, observed=False)
        assert parts is not None
        return parts

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        """As `flatten`, for `count` simulations along the first axis."""
        if isinstance(data, Mapping):
            array = self._rows_from_dict(data, count, who)
        else:
            array = _rows(data, count, who)
            if is_pandas(data, "DataFrame") and self.axes:
                sources = self.axes[0].match(data.columns, who, observed=False, spare=True)
                array = arrange(array, sources, 1)
        self._check_shape(array.shape[1:], who)
        return array.reshape(count, self.size)

    def _rows_from_dict(self, data: Mapping[Hashable, object], count: int, who: str) -> np.ndarray:
        parts = _columns(self.axes[-1], data, who, observed=False) if self.axes else None
        if parts is None:
            parts = self._in_first_order(data, who)
            return np.hstack([_rows(part, count, who).reshape(count, -1) for part in parts])
        flats = [self._column.flatten_rows(part, count, who) for part in parts]
        return np.stack(flats, axis=-1).reshape(count, *self.shape)

    def _check_shape(self, shape: tuple[int, ...], who: str) -> None:
        """Axes of length 1 may come and go."""
        if shape == self.shape or _squeezed(shape) == _squeezed(self.shape):
            return
        advice = "observed and every simulation must have one shape"
        if self.timeline is not None and shape and shape[0] != self.timeline.size:
            advice = (
                f"it has length {shape[0]}, but there are {self.timeline.size} times. "
                "Mark a missing count with NaN"
            )
        raise ValueError(f"{who} has shape {shape}, where {self.shape} was expected: {advice}")

    # And back.

    def build(self, flat: np.ndarray) -> Any:
        """The inverse of `flatten`. It may take over the memory of `flat`."""
        return self._typed(flat).reshape(self.shape)[()]

    def build_rows(self, flat: np.ndarray) -> Any:
        """The same, for simulations along any leading axes."""
        return self._typed(flat).reshape(flat.shape[:-1] + self.shape)

    def _typed(self, flat: np.ndarray) -> np.ndarray:
        """Its shape may be lost."""
        return as_integers(flat.ravel()) if self.whole else flat

    def name_of(self, place: int, stem: str | None = None) -> str:
        """A flat output's name for a reader: "cases[2024-03-05]", "b" or "output[3]".

        `stem` names the whole, if the form is part of another.
        """
        index = [int(i) for i in np.unravel_index(place, self.shape)] if self.shape else []
        labels = [axis.text(i) for axis, i in zip(self.axes, index, strict=True)]
        if self.titles is not None:
            stem, labels = self.titles[place % len(self.titles)], labels[:1]
        elif stem is None and self.axes and self.axes[-1].holds_words():
            stem = labels.pop()
        stem = stem or "output"
        return f"{stem}[{', '.join(labels)}]" if labels else stem

    # The outputs as series in time.

    @property
    def times(self) -> np.ndarray | None:
        """The numbers or dates of the steps of `grid`, if they have such."""
        return self.axes[0].coordinates if self.axes else None

    @property
    def channel_names(self) -> list[str] | None:
        """One for each channel of `series`, if they have names."""
        if self.titles is None and len(self.axes) == 2 and isinstance(self.axes[1], Labels):
            return [self.axes[1].text(column) for column in range(self.shape[1])]
        return self.titles

    def series(self) -> list[np.ndarray]:
        """For each channel, the places of its entries in the order of time."""
        steps = self.shape[0] if self.shape else 1
        return list(np.arange(self.size).reshape(steps, -1).T)

    def grid(self) -> np.ndarray:
        """The same as (steps, channels), where NOWHERE pads a channel that ends early."""
        channels = self.series()
        places = np.full((max(map(len, channels)), len(channels)), NOWHERE, np.intp)
        for column, channel in zip(places.T, channels, strict=True):
            column[: len(channel)] = channel
        return places

    @cached_property
    def previous(self) -> np.ndarray:
        """For each entry, the place of the one a time step before it, or NOWHERE."""
        previous = np.full(self.size, NOWHERE, np.intp)
        for places in self.series():
            previous[places[1:]] = places[:-1]
        return previous


class PandasForm(Form):
    """A Series or DataFrame."""

    def __init__(self, indexes: Sequence[Index], whole: bool, name: Hashable = None) -> None:
        super().__init__([Labels(index) for index in indexes], whole)
        self.indexes = list(indexes)
        self.name = name

    def build(self, flat: np.ndarray) -> Any:
        import pandas as pd

        if len(self.indexes) == 1:
            return pd.Series(super().build(flat), self.indexes[0], name=self.name)
        return pd.DataFrame(super().build(flat), *self.indexes)

    def build_rows(self, flat: np.ndarray) -> Any:
        import pandas as pd

        rows = super().build_rows(flat)
        return pd.DataFrame(rows, columns=self.indexes[0]) if rows.ndim == 2 else rows

    def name_of(self, place: int, stem: str | None = None) -> str:
        if stem is None and isinstance(self.name, str):
            stem = self.name
        return super().name_of(place, stem)


class Keyed(Form):
    """A dict of forms, laid end to end."""

    def __init__(self, parts: Mapping[Hashable, Form]) -> None:
        self.parts = dict(parts)
        self.keys = Labels(list(parts), "keys")
        self.starts = np.cumsum([0, *(part.size for part in parts.values())]).tolist()
        super().__init__([self.starts[-1]])
        self.layout = self.size, self.shape, tuple((k, part.layout) for k, part in parts.items())

    def _flatten(self, data: Any, who: str, observed: bool) -> np.ndarray:
        values = _columns(self.keys, data, who, observed)
        if values is None and isinstance(data, tuple) and len(data) == self.keys.size:
            values = list(data)
        if values is None:
            return super()._flatten(data, who, observed)
        flats = [
            form._flatten(value, f"{who}[{key!r}]", observed)
            for (key, form), value in zip(self.parts.items(), values, strict=True)
        ]
        return np.concatenate(flats)

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        values = None if is_pandas(data, "Series") else _columns(self.keys, data, who, False)
        if values is None:
            return super().flatten_rows(data, count, who)
        pairs = zip(self.parts.values(), values, strict=True)
        return np.hstack([form.flatten_rows(value, count, who) for form, value in pairs])

    def _spans(self) -> Iterator[tuple[Hashable, Form, int, int]]:
        for i, (key, form) in enumerate(self.parts.items()):
            yield key, form, self.starts[i], self.starts[i + 1]

    def build(self, flat: np.ndarray) -> Any:
        return {key: form.build(flat[start:stop]) for key, form, start, stop in self._spans()}

    def build_rows(self, flat: np.ndarray) -> Any:
        return {
            key: form.build_rows(flat[..., start:stop]) for key, form, start, stop in self._spans()
        }

    def name_of(self, place: int, stem: str | None = None) -> str:
        for key, form, start, stop in self._spans():
            if start <= place < stop:
                name = label_text(key) if stem is None else f"{stem}[{label_text(key)}]"
                return form.name_of(place - start, name)
        raise IndexError(place)

    @property
    def times(self) -> np.ndarray:
        return np.arange(max(map(len, self.series())))

    @property
    def channel_names(self) -> list[str] | None:
        one_each = len(self.series()) == len(self.parts)
        return [label_text(key) for key in self.parts] if one_each else None

    def series(self) -> list[np.ndarray]:
        return [start + places for _, form, start, _ in self._spans() for places in form.series()]


def _columns(axis: Axis, data: Any, who: str, observed: bool) -> list[object] | None:
    """The values of a dict, named tuple, Series or frame along `axis`, if their labels decide."""
    if is_named_tuple(data):
        data = data._asdict()
    if isinstance(data, Mapping):
        labels = list(data)
    elif is_pandas(data):
        labels = data.axes[-1]
    else:
        return None
    sources = axis.match(labels, who, observed=observed)
    if sources is None:
        return None
    values = [value for _, value in data.items()]
    return [values[source] for source in sources.tolist()]


def _rows(data: object, count: int, who: str) -> np.ndarray:
    array = numbers(data, who)
    if isinstance(data, tuple) and array.ndim == 2 and array.shape[1] == count:
        array = np.ascontiguousarray(array.T)  # `return a, b` gives one array for each output
    if array.shape[:1] != (count,):
        raise ValueError(f"{who} must have one row for each of {count} simulations: {array.shape}")
    return array


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def form_of(example: Any, who: str) -> Form:
    """The form that `example` has, with any dates in order."""
    form: Form
    if isinstance(example, Mapping):
        keys = _forward(list(example), who)
        form = Keyed({key: form_of(example[key], f"{who}[{key!r}]") for key in keys})
    elif is_pandas(example):
        for index in example.axes:
            if index.has_duplicates:
                repeated = label_text(index[index.duplicated()][0])
                raise ValueError(f"{who} has the label {repeated} more than once")
        name = example.name if example.ndim == 1 else None
        form = PandasForm([_forward(index, who) for index in example.axes], is_whole(example), name)
    else:
        form = Form(numbers(example, who).shape, is_whole(example))
    if not 0 < form.size <= MOST_OUTPUTS:
        raise ValueError(f"{who} must hold from 1 to {MOST_OUTPUTS:,} numbers, not {form.size:,}")
    return form


def _forward(labels: Index, who: str) -> Index:
    """A series runs forward in time."""
    order = time_order(labels, who)
    if order is None or (np.diff(order) > 0).all():
        return labels
    return [labels[i] for i in order] if isinstance(labels, list) else labels.take(order)


def as_series(outputs: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Flat outputs on the (steps, channels) of `Form.grid`, with a gap for the padding."""
    return np.ascontiguousarray(np.where(places == NOWHERE, np.nan, outputs[..., places]))


class Observation:
    """The observed data, flat, with NaN at each gap. `given` is what the user passed, if kept."""

    def __init__(self, form: Form, flat: np.ndarray, given: Any = None) -> None:
        self.form = form
        self.flat = flat
        self.given = given
        self.gaps = np.flatnonzero(np.isnan(flat))
        if len(self.gaps) == len(flat):
            raise ValueError("observed is all gaps (NaN): there is nothing to fit")
        if np.isinf(flat).any():
            raise ValueError("observed holds an infinity: mark a missing value with NaN")

    @property
    def whole(self) -> bool:
        return not (np.floor(self.flat) < self.flat).any()
