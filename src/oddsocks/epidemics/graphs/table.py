"""A pandas, polars or Arrow table, or a NumPy one, as plain columns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from oddsocks.data.values import is_pandas
from oddsocks.epidemics.graphs.people import present, stripped

NO_HEADER = re.compile(r"Unnamed: \d+|_duplicated_\d+|")  # what readers call an empty one


@dataclass(frozen=True, eq=False)
class Column:
    name: Hashable
    values: Any  # an array, or a pandas Series

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "biuf"

    @property
    def unnamed(self) -> bool:
        return isinstance(self.name, str) and bool(NO_HEADER.fullmatch(self.name))

    @property
    def distinct(self) -> list[Hashable]:
        """Without the missing values. Unless they are numbers, they are in order of appearance."""
        return self._factorised[0]

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `distinct`, or -1."""
        return self._factorised[1]

    @cached_property
    def _factorised(self) -> tuple[list[Hashable], np.ndarray]:
        values = self.values
        if is_pandas(values):
            codes, found = values.factorize()
        elif values.dtype.kind in "biufmM":
            found, codes = np.unique(values, return_inverse=True)
        else:
            listed = values.tolist()
            number = dict(zip(dict.fromkeys(listed), count()))
            codes = np.fromiter(map(number.__getitem__, listed), int, len(listed))
            found = np.fromiter(number, object, len(number))
        # NumPy would give some dates as whole numbers.
        distinct = list(found) if found.dtype.kind in "mM" else found.tolist()
        if found.dtype.kind not in "biu":
            kept, places = present(distinct)
            distinct = list(kept)
            codes = np.append(places, -1)[codes]
        return distinct, codes

    def missing(self) -> np.ndarray:
        return np.isnan(self.array()) if self.numeric else self.codes < 0

    def array(self) -> np.ndarray:
        if is_pandas(self.values) and self.values.hasnans and self.values.dtype.kind not in "mM":
            return self.values.to_numpy(float if self.numeric else object, na_value=np.nan)
        return np.asarray(self.values)


class Table(NamedTuple):
    columns: list[Column]
    index: Any  # of a pandas frame, or else the rows' numbers
    levels: Sequence[Column] = ()  # the index as columns, where it has names
    crossed: bool = False  # both axes have a name, as after `crosstab` or `pivot`

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]


def is_table(graph: Any) -> bool:
    if isinstance(graph, np.ndarray):
        return graph.dtype.names is not None
    is_arrow = hasattr(type(graph), "__arrow_c_stream__") and hasattr(type(graph), "columns")
    return is_arrow or is_pandas(graph, "DataFrame")


def as_table(frame: Any) -> Table:
    """Without the stray spaces in its headers, and without empty rows and spare columns."""
    if is_pandas(frame):
        columns = [Column(stripped(name), values) for name, values in frame.items()]
        named = [(i, name) for i, name in enumerate(frame.index.names) if name is not None]
        levels = [
            Column(stripped(n), frame.index.get_level_values(i).to_series()) for i, n in named
        ]
        table = Table(columns, frame.index, levels, bool(named) and frame.columns.name is not None)
    else:
        is_array = isinstance(frame, np.ndarray)
        names = frame.dtype.names if is_array else getattr(frame, "column_names", frame.columns)
        columns = [Column(stripped(name), np.asarray(frame[name])) for name in names]
        table = Table(columns, np.arange(len(frame)))
    return _without_empty_cells(table)


def _without_empty_cells(table: Table) -> Table:
    columns = [c for c in table.columns if not (c.unnamed and c.missing().all())]
    empty = np.full(len(table.index), bool(columns))
    for column in columns:
        empty &= column.missing()
        if not empty.any():
            return table._replace(columns=columns)
    columns, levels = (
        [Column(column.name, column.values[~empty]) for column in part]
        for part in (columns, table.levels)
    )
    return Table(columns, table.index[~empty], levels, table.crossed)
