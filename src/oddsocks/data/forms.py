"""The schema of a model's data: between users' containers and the core's flat vectors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddsocks.core.columns import as_integers
from oddsocks.data.axes import NOWHERE, Axis, Labels
from oddsocks.data.labelled import Labelled, as_labelled, frame_columns
from oddsocks.data.reading import Reader, columns_along, forward, lacks_zeros
from oddsocks.data.spellings import label_text
from oddsocks.data.values import (
    Index,
    check_outputs,
    is_named_tuple,
    is_pandas,
    is_whole,
    numbers,
    size_of,
)


class Form(Reader):
    """A number, or an array of a fixed shape. Time, if any, is the first axis.

    `titles` tell a reader what each column of a series counts.
    """

    def __init__(
        self, axes: Sequence[Axis | int], whole: bool = False, titles: list[str] | None = None
    ) -> None:
        super().__init__(axes, whole)
        self.titles = titles
        # For the compiled reader: size, shape, and for a dict each key with its own layout.
        self.layout: tuple[object, ...] = self.size, self.shape, None

    def build(self, flat: np.ndarray) -> Any:
        """The inverse of `flatten`. It may take over the memory of `flat`."""
        return self._typed(flat).reshape(self.shape)[()]

    def build_labelled(self, flat: np.ndarray) -> Any:
        """For another form to read: it keeps the labels that a plain array would lose."""
        built = self.build(flat)
        indexes = [axis.labels if isinstance(axis, Labels) else None for axis in self.axes]
        if not isinstance(built, np.ndarray) or self.timeline is not None:
            return built
        return Labelled(built.astype(float), indexes, self.dims)

    def build_rows(self, flat: np.ndarray) -> Any:
        """As `build`, for simulations along any leading axes."""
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
        values = columns_along(self.keys, data, who, observed)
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
        values = None if is_pandas(data, "Series") else columns_along(self.keys, data, who, False)
        if values is None:
            return super().flatten_rows(data, count, who)
        pairs = zip(self.parts.values(), values, strict=True)
        return np.hstack([form.flatten_rows(value, count, who) for form, value in pairs])

    def _spans(self) -> Iterator[tuple[Hashable, Form, int, int]]:
        for i, (key, form) in enumerate(self.parts.items()):
            yield key, form, self.starts[i], self.starts[i + 1]

    def build(self, flat: np.ndarray) -> Any:
        return {key: form.build(flat[start:stop]) for key, form, start, stop in self._spans()}

    def build_labelled(self, flat: np.ndarray) -> Any:
        return {key: form.build_labelled(flat[a:b]) for key, form, a, b in self._spans()}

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


def form_of(example: Any, who: str) -> Form:
    """The form that `example` has, with any times in order."""
    check_outputs(size_of(example), who, least=1)
    if isinstance(example, Mapping):
        keys = forward(list(example), who)
        return Keyed({key: form_of(example[key], f"{who}[{key!r}]") for key in keys})
    table = as_labelled(example, who)
    if table is None:
        shape = numbers(example, who).shape
        named = is_named_tuple(example) and len(shape) == 1
        return Form(
            [Labels(list(example._fields), "fields")] if named else shape, is_whole(example)
        )

    table = table.without_empty_rows()
    table.refuse_repeats(who)
    table = table.forward(who)
    form: Form
    if is_pandas(example):
        name = example.name if example.ndim == 1 else None
        form = PandasForm(table.indexes, is_whole(example), name)
    else:
        columns = frame_columns(example)
        parts = [example] if columns is None else [columns[name] for name in table.indexes[1] or ()]
        form = labelled_form(table, all(map(is_whole, parts)))
    if form.axes and form.axes[0].labelled and form.times is not None:
        form.lacks_zeros = lacks_zeros(table.values)
    return form


def labelled_form(table: Labelled, whole: bool, first: int = 0) -> Form:
    """Of the table's dimensions from `first` on. It builds plain arrays."""
    pairs = zip(table.indexes[first:], table.values.shape[first:], strict=True)
    form = Form([size if index is None else Labels(index) for index, size in pairs], whole)
    form.dims = None if table.dims is None else table.dims[first:] or None
    return form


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
