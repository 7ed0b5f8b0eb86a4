"""Adjacency matrices: plain, or in a table with the people's ids."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from oddsocks.epidemics.graphs.contacts import (
    Contacts,
    Weight,
    as_weights,
    checked_weights,
    is_named,
)
from oddsocks.epidemics.graphs.end_names import is_vague, named_ends, words
from oddsocks.epidemics.graphs.people import check_size, distinct_people, spelling
from oddsocks.epidemics.graphs.table import Column, Table
from oddsocks.validation import fits_in_memory, listing

FEWEST_MATRIX_COLUMNS = 3  # without ids on both sides, two are the ends of edges
MOST_EDGE_COLUMNS = 4  # a table of numbers that is wider may be a matrix
WHOLE = re.compile(r"0|[1-9]\d*")
DEFAULT_HEADER = re.compile(r"(column_|f|V)\d+")  # of polars, Arrow and R


def from_matrix(graph: Any, labels: Sequence[Hashable] | None, weight: Weight) -> Contacts:
    from scipy import sparse

    shape = np.shape(graph)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"a matrix for graph must be square, not of shape {shape}. Edges go in an array with "
            "two columns, or in a data frame if they have weights"
        )
    check_size(shape[0])
    fits_in_memory("graph", np.size(graph))
    people = range(shape[0]) if labels is None else labels
    matrix = sparse.csr_array(
        graph if sparse.issparse(graph) else as_weights(graph), dtype=float, copy=True
    )
    matrix.check_format()
    checked_weights(
        matrix.data, lambda i: (people[matrix.tocoo().row[i]], people[matrix.indices[i]])
    )
    matrix.sum_duplicates()
    if weight is False:
        matrix.data = (matrix.data > 0).astype(float)
    return Contacts(people, matrix, labelled=labels is not None)


def from_square_table(table: Table, weight: Weight) -> Contacts | None:
    """None if the table is not a matrix, and so should be an edge list."""
    columns, size = table.columns, len(table.index)
    if size > 1 and len(columns) == size + 1 and _same_people(columns[0].distinct, columns[1:]):
        ids = [columns[0].distinct[code] for code in columns[0].codes]
        return from_matrix(*_arranged(ids, columns[1:]), weight)
    if len(columns) == size and _same_people(table.index.tolist(), columns):
        return _by_index(table, weight)
    if len(table.levels) == 1 and len(columns) + 1 == size:  # a column was taken for the index
        whole = Table([*table.levels, *columns], np.arange(size))
        if all(column.numeric for column in whole.columns):
            table = whole
    contacts = _without_row_ids(table, weight)
    if contacts is None and _is_misshapen(table):
        raise ValueError(
            f"graph looks like a matrix or cross-table, but its {size} rows do not match its "
            f"columns, {listing(table.names, 4)}. Give both the same ids, or read a file that has "
            "no header with header=None. If it is an edge list, pass only its ends and weight"
        )
    return contacts


def _by_index(table: Table, weight: Weight) -> Contacts | None:
    """The index holds the ids of the headers, though pandas' own 0, 1, 2, ... may by chance."""
    ids, counts = table.index.tolist(), list(range(len(table.index)))
    if table.names == counts and len(ids) < MOST_EDGE_COLUMNS:  # or a short list of edges
        numeric = all(column.numeric for column in table.columns)
        if not numeric or not _looks_like_matrix(_arranged(ids, table.columns)[0]):
            return None
    entries, labels = _arranged(ids, table.columns)
    if ids == counts and not table.levels and all(isinstance(n, str) for n in table.names):
        unindexed, _ = _arranged(_header_ids(table.columns), table.columns)
        if _regularity(unindexed) > _regularity(entries):
            entries = unindexed
        elif _regularity(unindexed) == _regularity(entries) and (unindexed != entries).any():
            raise ValueError(
                f"the matrix's columns are in the order {listing(table.names, 4)}, and its rows "
                "may be too. If so, set `frame.index = frame.columns`, and otherwise "
                "`frame.index = frame.index.astype(str)`"
            )
    return from_matrix(entries, labels, weight)


def _without_row_ids(table: Table, weight: Weight) -> Contacts | None:
    """The rows of a matrix that was saved without their ids are in the order of its columns."""
    columns, size = table.columns, len(table.index)
    ids = table.index.tolist() if len(columns) == size else []
    if columns and (columns[0].unnamed or not columns[0].numeric):
        ids, columns = columns[0].distinct, columns[1:]
    names = [column.name for column in columns]
    if len(columns) < FEWEST_MATRIX_COLUMNS or (is_named(weight) and weight in names):
        return None
    if not all(column.numeric for column in columns) or _has_ends(names):
        return None
    if len(columns) != size or ids != list(range(size)) or table.crossed:
        return None
    entries = _entries(columns)
    if not _looks_like_matrix(entries):
        return None
    if all(DEFAULT_HEADER.fullmatch(str(name)) for name in names):
        return from_matrix(entries, None, weight)
    return from_matrix(*_arranged(_header_ids(columns), columns), weight)


def _is_misshapen(table: Table) -> bool:
    """Whether a table that is no matrix is still more like one than like a list of edges."""
    size = len(table.index)
    if len(table.columns) < FEWEST_MATRIX_COLUMNS or not size or _has_ends(table.names):
        return False
    if table.crossed or _heads_its_rows(table):
        return True
    first, *rest = table.columns
    columns = rest if first.unnamed or not first.numeric else table.columns
    if len(columns) < FEWEST_MATRIX_COLUMNS or not all(column.numeric for column in columns):
        return False
    return _is_wide(columns, size) or all(map(_is_binary, columns))


def _heads_its_rows(table: Table) -> bool:
    """Whether most of its headers are ids that also stand down its side."""
    if len(table.index) > 2 * len(table.columns):
        return False
    sides = [column.distinct for column in table.columns if not column.numeric]
    if table.index.tolist() != list(range(len(table.index))):
        sides.append(table.index.tolist())
    headers = {spelling(name) for name in table.names if isinstance(name, str)}
    shared = max((len(headers.intersection(map(spelling, side))) for side in sides), default=0)
    return shared > max(2, len(table.columns) / 2)


def _same_people(ids: list[Hashable], columns: list[Column]) -> bool:
    """A file's header is text, even where the same ids down its side are read as numbers."""
    return bool(ids) and set(map(spelling, ids)) == {spelling(c.name) for c in columns}


def _header_ids(columns: list[Column]) -> list[Hashable]:
    texts = [str(column.name) for column in columns]
    whole = all(map(WHOLE.fullmatch, texts))
    return [int(t) if whole else c.name for t, c in zip(texts, columns, strict=True)]


def _arranged(ids: list[Hashable], columns: list[Column]) -> tuple[np.ndarray, Sequence[Hashable]]:
    """The entries with both axes in the order of the people, and those. `ids` are the rows'."""
    labels, places = distinct_people(ids)
    by_name = {spelling(column.name): column for column in columns}
    return _entries([by_name[spelling(label)] for label in labels])[np.argsort(places)], labels


def _entries(columns: list[Column]) -> np.ndarray:
    return np.array([as_weights(column.array()) for column in columns]).T


def _has_ends(names: list[Hashable]) -> bool:
    """Ids can be a and b, or p1 and p2, but then others in the header go on from those."""
    stems = [words(name)[:-1] for name in names]
    return any(
        not is_vague(names[i]) and not (stems[i] and stems.count(stems[i]) > 2)
        for i, _ in named_ends(names)
    )


def _regularity(entries: np.ndarray) -> int:
    """How many it has of the marks of a matrix of contacts: an empty diagonal, and symmetry."""
    entries = np.nan_to_num(entries)
    return (not entries.diagonal().any()) + np.array_equal(entries, entries.T)


def _looks_like_matrix(entries: np.ndarray) -> bool:
    """Two or three edges can have one of those marks by chance."""
    if np.isin(entries, (0, 1)).all():
        return True
    if len(entries) < MOST_EDGE_COLUMNS:
        empty_diagonal = not np.nan_to_num(entries).diagonal().any()
        return len(entries) >= FEWEST_MATRIX_COLUMNS and empty_diagonal
    return _regularity(entries) > 0


def _is_binary(column: Column) -> bool:
    return bool(np.isin(column.array(), (0, 1)).all())


def _is_wide(columns: list[Column], rows: int) -> bool:
    """Whether it is too wide for edges, and either about square or mostly zeros."""
    if len(columns) <= MOST_EDGE_COLUMNS:
        return False
    filled = int(np.count_nonzero(np.nan_to_num(_entries(columns[:2]))))
    return abs(len(columns) - rows) <= 1 or filled < rows
