"""Undirected graphs that are given as one row, or one pair, for each contact."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from oddsocks.epidemics.graphs.contacts import (
    Contacts,
    Weight,
    adjacency,
    checked_weights,
    weight_name,
)
from oddsocks.epidemics.graphs.ends import Ends, find_ends
from oddsocks.epidemics.graphs.people import numbered, ordered, present
from oddsocks.epidemics.graphs.table import Table
from oddsocks.validation import listing


def from_table(table: Table, weight: Weight) -> Contacts:
    name = weight_name(weight, table.names)
    ends = find_ends(table, name)
    labels, left, right = number_ends(ends, table.index)
    if name is None:
        return _unweighted(labels, left, right)._replace(has_attributes=True)
    if name not in table.names:
        raise ValueError(f"the edge list has no column {name!r}: {listing(table.names)}")

    def ends_of(row: int) -> tuple[Hashable, Hashable]:
        return labels[left[row]], labels[right[row]]

    weights = checked_weights(table.columns[table.names.index(name)].array(), ends_of)
    rows = np.flatnonzero((left != right) & (weights > 0))
    rows, repeat = _one_row_an_edge(rows, left, right, weights, len(labels))
    if repeat is not None:
        both = [end.name for end in ends]
        raise ValueError(
            f"edge {ends_of(repeat)} has several rows, which could be separate contacts or copies "
            f"of one. To add up their weights, use `edges[{both}] = np.sort(edges[{both}])` and "
            f"then `edges.groupby({both}, as_index=False)[{name!r}].sum()`. For copies, "
            "put `first` in place of `sum`"
        )
    contacts = _undirected(labels, left[rows], right[rows], weights[rows])
    return contacts._replace(has_attributes=True)


def from_pairs(pairs: Any) -> Contacts:
    """A sequence of pairs, or an array with two columns."""
    if isinstance(pairs, np.ndarray):
        ids = np.asarray(pairs).T.ravel().tolist()
    else:
        ids = list(chain.from_iterable(pairs))
        ids = ids[::2] + ids[1::2]
    labels, places = numbered(ids)
    kept, codes = present(labels)
    left, right = codes[places].reshape(2, -1)
    _refuse_lacking(left, right, range(len(pairs)))
    return _unweighted(labels if kept is labels else ordered(kept), left, right)


def _refuse_lacking(left: np.ndarray, right: np.ndarray, index: Any) -> None:
    lacking = (left < 0) | (right < 0)
    if lacking.any():
        raise ValueError(f"row {index[int(lacking.argmax())]} of the edge list lacks an end")


def number_ends(ends: Ends, index: Any) -> tuple[Sequence[Hashable], np.ndarray, np.ndarray]:
    """The people, and the numbers of the two in each row. `index` names the rows, for an error."""
    one, other = ends
    _refuse_lacking(one.codes, other.codes, index)
    labels, places = numbered(one.distinct + other.distinct)
    return labels, places[one.codes], places[len(one.distinct) :][other.codes]


def _pair_codes(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    return np.minimum(left, right) * size + np.maximum(left, right)


def _unweighted(labels: Sequence[Hashable], left: np.ndarray, right: np.ndarray) -> Contacts:
    """Rows that name the same two people, in either order, are one edge."""
    pairs = np.sort(_pair_codes(left, right, len(labels)))
    low, high = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], max(len(labels), 1))
    return _undirected(labels, low, high, np.ones(len(low)))


def _one_row_an_edge(
    rows: np.ndarray, left: np.ndarray, right: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, int | None]:
    """Those of `rows` to keep, and one that repeats another if that leaves its weight in doubt.

    There is no doubt if every edge is listed once in each direction, with the same weight.
    """
    pairs = _pair_codes(left[rows], right[rows], size)
    order = np.argsort(pairs)
    rows, again = rows[order], np.diff(pairs[order], prepend=-1) == 0
    if not again.any():
        return rows, None
    before = np.roll(rows, 1)
    mirrors = again & ~np.roll(again, 1) & (left[rows] == right[before])
    mirrors &= weights[rows] == weights[before]
    if 2 * mirrors.sum() == len(rows):
        return rows[~again], None
    doubtful = again & ~mirrors
    return rows, int(rows[(doubtful if doubtful.any() else again).argmax()])


def _undirected(
    labels: Sequence[Hashable], left: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> Contacts:
    half = adjacency(left, right, weights, len(labels))
    return Contacts(labels, (half + half.T).tocsr())
