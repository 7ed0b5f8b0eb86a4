"""From users' containers to the core's flat vectors, by their labels wherever they have such.

Data come in two ways: `read` takes observed data, and `flatten` takes a simulation.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddsocks.data.axes import NOWHERE, Axis, Labels, arrange
from oddsocks.data.labelled import Labelled, as_labelled, frame_columns, take_labels
from oddsocks.data.spellings import time_order
from oddsocks.data.timeline import Timeline
from oddsocks.data.values import (
    Index,
    check_outputs,
    is_named_tuple,
    is_pandas,
    numbers,
    size_of,
    without_rounding_error,
)

SMALL_COUNT = 5  # beside counts below this, a 0 is to be expected


class Reader:
    """Each of `axes` is an `Axis`, which matches labels, or only its length.

    `whole` says that the values are integers.
    """

    dims: tuple[Hashable, ...] | None = None  # xarray's names for the axes
    lacks_zeros = False  # its rows are those of observed counts that may have lost their zeros

    def __init__(self, axes: Sequence[Axis | int], whole: bool = False) -> None:
        self.axes = tuple(axis if isinstance(axis, Axis) else Axis(axis) for axis in axes)
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = math.prod(self.shape)
        self.whole = whole
        self._first_keys: Labels | None = None

    @property
    def timeline(self) -> Timeline | None:
        first = self.axes[0] if self.axes else None
        return first if isinstance(first, Timeline) else None

    def read(self, observed: object, who: str = "observed") -> np.ndarray:
        """Observed data, flat. Every label must be known, and an absent time is a gap."""
        check_outputs(size_of(observed), who)
        if np.isscalar(observed) and self.size > 1:
            self._check_shape(numbers(observed, who).shape, who)
        return without_rounding_error(self._flatten(observed, who, observed=True))

    def flatten(self, data: object, who: str = "the simulator's output") -> np.ndarray:
        """A simulation, flat. It must have every label, and a table may have more."""
        return self._flatten(data, who, observed=False)

    def _flatten(self, data: Any, who: str, observed: bool) -> np.ndarray:
        if type(data) is np.ndarray:
            array = self._by_position(data, who, observed)
        elif isinstance(data, Mapping):
            array = self._from_dict(data, who, observed)
        elif is_named_tuple(data) and self._needs_matching(data):
            array = self._from_dict(data._asdict(), who, observed)
        elif (table := as_labelled(data, who, self.timeline is not None)) is not None:
            array = self._by_label(table.without_empty_rows() if observed else table, who, observed)
        else:
            if not isinstance(data, (list, tuple)):  # it may only stand for its numbers, as a range
                check_outputs(size_of(data), who)
            array = self._by_position(data, who, observed)
        if array.size == 1 and np.isnan(array).all():  # a simulation that failed, or one long gap
            return np.full(self.size, np.nan)
        self._check_shape(array.shape, who)
        return array.reshape(self.size)

    def _needs_matching(self, named_tuple: Any) -> bool:
        last = self.axes[-1] if self.axes else None
        if not (isinstance(last, Labels) and last.labelled):
            return False
        return len(self.axes) > 1 or list(named_tuple._fields) != list(last.labels)

    def _by_position(self, data: object, who: str, observed: bool) -> np.ndarray:
        if observed and self.axes:
            self.axes[0].check_positions(who)
        return numbers(data, who)

    def _by_label(self, table: Labelled, who: str, observed: bool, first: int = 0) -> np.ndarray:
        """The table's dimensions before `first` run over simulations."""
        table = table.transposed(self.dims)
        array = table.values
        for dimension, axis in self._pair_axes(array.shape[first:]):
            index = table.indexes[first + dimension]
            if index is None:
                if observed:
                    axis.check_positions(who)
            elif observed:
                sources = axis.match(index, who, observed=True)
                array = self._with_gaps(array, dimension, axis, sources, who)
            elif (sources := axis.match_simulated(index, who)) is not None:
                # A simulation may run longer than the observation, but not have rows in between.
                if self.lacks_zeros and axis is self.axes[0] and np.ptp(sources) >= axis.size:
                    raise _lost_zeros("observed", array.shape[first + dimension] - axis.size)
                array = array.take(sources, first + dimension)
        return array

    def _pair_axes(self, shape: tuple[int, ...]) -> list[tuple[int, Axis]]:
        """The axis for each dimension of a table. A single row stands for a Series."""
        if len(shape) == 2 and len(self.shape) == 1 and shape[0] == 1 < shape[1]:
            return [(1, self.axes[0])]
        if len(shape) == 1 and len(self.shape) == 2 and self.shape[0] == 1 < self.shape[1]:
            return [(0, self.axes[1])]
        return list(enumerate(self.axes[: len(shape)]))

    def _with_gaps(
        self, array: np.ndarray, dimension: int, axis: Axis, sources: np.ndarray | None, who: str
    ) -> np.ndarray:
        """An absent row is a gap, unless it may well be a count of 0."""
        if sources is not None and self.whole and axis.absent_is_gap:
            absent = int((sources == NOWHERE).sum())
            if absent and lacks_zeros(np.moveaxis(array, dimension, 0)):
                raise _lost_zeros(who, absent)
        return arrange(array, sources, dimension)

    def _from_dict(self, data: Mapping[Hashable, object], who: str, observed: bool) -> np.ndarray:
        """Its keys run along the last axis."""
        keys, parts = list(data), list(data.values())
        if not observed and not (self.axes and self.axes[-1].labelled):
            return self._end_to_end(self._in_first_order(data, who), who, observed)
        sources = self.axes[-1].match(keys, who, observed=observed) if self.axes else None
        if sources is None:
            return self._end_to_end(parts, who, observed)
        if len(self.axes) == 1:
            return self._with_gaps(numbers(parts, who), 0, self.axes[0], sources, who)
        array = np.empty((self._column.size, len(sources)))
        for i, source in enumerate(sources.tolist()):
            array[:, i] = self._column._flatten(parts[source], f"{who}[{keys[source]!r}]", observed)
        return array.reshape(*self._column.shape, len(sources))

    def _end_to_end(self, parts: list[object], who: str, observed: bool) -> np.ndarray:
        """The values of a dict whose keys have nothing to match."""
        if len(parts) == 1:
            return self._flatten(parts[0], who, observed)
        return np.concatenate([_forward_values(part, who).ravel() for part in parts])

    @cached_property
    def _column(self) -> Reader:
        """For one position of the last axis."""
        column = Reader(self.axes[:-1], self.whole)
        column.lacks_zeros = self.lacks_zeros
        return column

    def _in_first_order(self, data: Mapping[Hashable, object], who: str) -> list[object]:
        """Keys that only the simulations have are matched by position, always in the same order."""
        if self._first_keys is None:
            keys = list(data)
            sources = self.axes[-1].match(keys, who, observed=False) if self.axes else None
            self._first_keys = Labels(
                keys if sources is None else take_labels(keys, sources), "keys"
            )
        if list(data) == self._first_keys.labels:
            return list(data.values())
        parts = columns_along(self._first_keys, data, who, observed=False)
        assert parts is not None
        return parts

    def flatten_rows(self, data: Any, count: int, who: str = "the batched output") -> np.ndarray:
        """As `flatten`, for `count` simulations along the first axis."""
        if is_named_tuple(data) and self.axes and self.axes[-1].labelled:
            data = data._asdict()
        if isinstance(data, Mapping):
            array = self._rows_from_dict(data, count, who)
        elif isinstance(data, tuple) or (table := as_labelled(data, who)) is None:
            array = _rows(data, count, who)
        else:
            array = _rows(self._by_label(table, who, observed=False, first=1), count, who)
        self._check_shape(array.shape[1:], who)
        return array.reshape(count, self.size)

    def _rows_from_dict(self, data: Mapping[Hashable, object], count: int, who: str) -> np.ndarray:
        if not (self.axes and self.axes[-1].labelled):
            in_order = self._in_first_order(data, who)
            return np.hstack([_rows(part, count, who).reshape(count, -1) for part in in_order])
        parts = columns_along(self.axes[-1], data, who, observed=False)
        assert parts is not None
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


def columns_along(axis: Axis, data: Any, who: str, observed: bool) -> list[object] | None:
    """The values of a dict, named tuple, Series or frame along `axis`, if their labels decide."""
    if is_named_tuple(data):
        data = data._asdict()
    if isinstance(data, Mapping):
        labels, values = list(data), list(data.values())
    elif is_pandas(data):
        labels, values = data.axes[-1], [value for _, value in data.items()]
    elif (columns := frame_columns(data)) is not None:
        labels, values = list(columns), list(columns.values())
    elif isinstance(data, (list, tuple)):
        return None
    elif (table := as_labelled(data, who)) and table.indexes and table.indexes[-1] is not None:
        labels, values = table.indexes[-1], table.columns()
    else:
        return None
    sources = axis.match(labels, who, observed=observed)
    if sources is None:
        return None
    return [values[source] for source in sources.tolist()]


def forward(labels: Index, who: str) -> Index:
    """A series runs forward in time."""
    order = time_order(labels, who)
    return labels if order is None else take_labels(labels, order)


def _forward_values(data: object, who: str) -> np.ndarray:
    table = as_labelled(data, who)
    return numbers(data, who) if table is None else table.forward(who).values


def lacks_zeros(counts: np.ndarray) -> bool:
    """Whether these rows look like a tally of cases, which has no row for a time without one."""
    rows = counts.reshape(len(counts), -1)
    rows = rows[~np.isnan(rows).all(axis=1)]
    if not rows.size or (np.floor(rows) < rows).any():
        return False
    # A cross-table does hold zeros, but no row of them.
    least = np.nanmin(rows) or np.nansum(rows, axis=1).min()
    return bool(0 < least < SMALL_COUNT)


def _lost_zeros(who: str, absent: int) -> ValueError:
    return ValueError(
        f"{who} has no row for {absent:,} of the times, and has small counts but no row of 0, as "
        "after value_counts(). If those times had no cases, pass a Series with "
        ".reindex(times, fill_value=0). If their counts are unknown, .reindex(times) makes them "
        "NaN, which is a gap. For either, first give its index the type of the times, as by "
        "pandas.to_datetime"
    )


def _rows(data: object, count: int, who: str) -> np.ndarray:
    array = numbers(data, who)
    if isinstance(data, tuple) and array.ndim == 2 and array.shape[1] == count:
        array = np.ascontiguousarray(array.T)  # `return a, b` gives one array for each output
    if array.shape[:1] != (count,):
        raise ValueError(f"{who} must have one row for each of {count} simulations: {array.shape}")
    return array


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
