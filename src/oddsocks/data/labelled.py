"""The numbers and labels of pandas, xarray, polars and Arrow objects, in one type."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsocks.data.spellings import is_time_name, label_text, time_order
from oddsocks.data.values import Index, as_index, blanks, has_labels, is_pandas, numbers


@dataclass(slots=True, eq=False)
class Labelled:
    values: np.ndarray
    indexes: list[Index | None]  # one for each dimension
    dims: tuple[Hashable, ...] | None = None  # xarray's names for those

    def columns(self) -> list[object]:
        """One for each label of the last dimension."""
        dims = None if self.dims is None else self.dims[:-1]
        return [Labelled(part, self.indexes[:-1], dims) for part in np.moveaxis(self.values, -1, 0)]

    def take(self, entries: np.ndarray, dimension: int) -> Labelled:
        indexes = list(self.indexes)
        indexes[dimension] = take_labels(indexes[dimension], entries)
        return Labelled(self.values.take(entries, dimension), indexes, self.dims)

    def transposed(self, dims: tuple[Hashable, ...] | None) -> Labelled:
        """With its last dimensions in the order of `dims`, if it has those."""
        if dims is None or self.dims is None or set(self.dims[-len(dims) :]) != set(dims):
            return self
        dims = self.dims[: -len(dims)] + dims
        order = [self.dims.index(dim) for dim in dims]
        return Labelled(self.values.transpose(order), [self.indexes[i] for i in order], dims)

    def without_empty_rows(self) -> Labelled:
        """Those with neither a label nor a number, which spreadsheets leave behind."""
        index = self.indexes[0] if self.indexes else None
        if index is None:
            return self
        empty = np.isnan(self.values).all(axis=tuple(range(1, self.values.ndim)))
        empty[empty] = blanks(take_labels(index, np.flatnonzero(empty)))
        return self.take(np.flatnonzero(~empty), 0) if empty.any() else self

    def forward(self, who: str) -> Labelled:
        """With any times in order."""
        table = self
        for dimension, index in enumerate(self.indexes):
            order = None if index is None else time_order(index, who)
            if order is not None and (np.diff(order) < 0).any():
                table = table.take(order, dimension)
        return table

    def refuse_repeats(self, who: str) -> None:
        for index in self.indexes:
            if index is None or getattr(index, "is_unique", False):
                continue
            seen = set()
            for label in index:
                if label in seen:
                    raise ValueError(f"{who} has the label {label_text(label)} more than once")
                seen.add(label)


def take_labels(index: Index, entries: np.ndarray) -> Index:
    return [index[i] for i in entries] if isinstance(index, list) else index.take(entries)


def as_labelled(data: Any, who: str, timed: bool = False) -> Labelled | None:
    """None for data without labels. `timed` says that the rows are known to be times."""
    if isinstance(data, (list, tuple)):
        return _from_several_series(data, who) if data and hasattr(data[0], "axes") else None
    if is_pandas(data):
        return Labelled(numbers(data, who), data.axes)
    if isinstance(data, Labelled):
        return data
    if is_xarray(data):
        indexes = [_coordinate(data, dim, who) for dim in data.dims]
        return Labelled(numbers(data.values, who), indexes, tuple(data.dims))
    columns = frame_columns(data)
    return None if columns is None else _from_columns(columns, who, timed)


def is_xarray(data: object) -> bool:
    """Whether it is a DataArray. A Dataset is a mapping of those."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.DataArray)


def _coordinate(data: Any, dim: Hashable, who: str) -> Index | None:
    """A dimension's index. If that only counts, its coordinate of times or of distinct names."""
    index = data.indexes.get(dim)
    if index is not None and (has_labels(index) or is_time_name(dim)):
        return index
    along = [c for name, c in data.coords.items() if c.dims == (dim,) and name != dim]
    keys = [c for c in along if c.dtype.kind in "mM"] or [c for c in along if is_time_name(c.name)]
    keys = keys or [c for c in along if c.dtype.kind in "OU" and c.to_index().is_unique]
    if len(keys) > 1:
        raise ValueError(
            f"{who} has several coordinates that could label {dim!r}: choose one, as by "
            f".swap_dims({{{dim!r}: {keys[0].name!r}}})"
        )
    return keys[0].to_index().rename(keys[0].name) if keys else index


def frame_columns(data: Any) -> dict[str, Any] | None:
    """Those of a polars or Arrow table, unless they only have polars' default names."""
    names = getattr(data, "column_names", None)
    if names is None and hasattr(data, "get_columns"):
        names = data.columns
    if names is None or names == [f"column_{i}" for i in range(len(names))]:
        return None
    return {name: data[name] for name in names}


def _from_columns(columns: dict[str, Any], who: str, timed: bool) -> Labelled:
    """Such a table has no index, so its one column of dates or text labels the rows."""
    keys = [name for name, column in columns.items() if np.asarray(column).dtype.kind in "OUmM"]
    if not keys and timed:
        keys = [name for name in columns if is_time_name(name)]
    rows = as_index(columns.pop(keys[0])) if len(keys) == 1 < len(columns) else None
    values = [numbers(column, f"{who}[{name!r}]") for name, column in columns.items()]
    return Labelled(np.stack(values, axis=1), [rows, list(columns)])


def _from_several_series(parts: list[Any] | tuple[Any, ...], who: str) -> Labelled | None:
    """A list of Series with the same labels is a table, with one row for each."""
    if not all(is_pandas(part, "Series") for part in parts):
        return None
    index = parts[0].index
    if not has_labels(index) or not index.is_unique:
        return None
    if not all(part.index.equals(index) or _is_shuffled(part.index, index) for part in parts):
        return None
    return Labelled(np.array([numbers(part.reindex(index), who) for part in parts]), [None, index])


def _is_shuffled(one: Index, other: Index) -> bool:
    return len(one) == len(other) and set(one) == set(other)
