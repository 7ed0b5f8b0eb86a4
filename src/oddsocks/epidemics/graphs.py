"""Reads one graph, in any of the forms that people hold it in."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from oddsocks.data.values import is_pandas
from oddsocks.validation import listing, whole_number

if TYPE_CHECKING:
    from pandas import DataFrame
    from scipy.sparse import csr_array

MOST_PEOPLE = 10**9
MOST_EDGE_COLUMNS = 3  # in an edge list without names: two ends and a weight


Weight = Hashable  # the name of the edges' attribute, or True, False or None


@runtime_checkable
class NetworkxGraph(Protocol):
    def __iter__(self) -> Iterator[Hashable]: ...
    def adjacency(self) -> Iterable[tuple[Hashable, Mapping[Hashable, object]]]: ...
    def is_multigraph(self) -> bool: ...


@runtime_checkable
class SparseMatrix(Protocol):
    def tocsr(self) -> csr_array: ...


class Contacts(NamedTuple):
    """One graph as it was read. Without a matrix, its people mix freely."""

    labels: Sequence[Hashable]
    matrix: csr_array | None = None  # sparse rows: row infects column


def read_graph(graph: Any, weight: Weight) -> Contacts:
    if weight is True:
        weight = "weight" if has_attributes(graph) else None
    if weight not in (None, False) and not has_attributes(graph):
        raise ValueError(f"weight={weight!r} names an attribute, which only edges can carry")
    if isinstance(graph, numbers.Real):
        return Contacts(range(whole_number("graph", graph, most=MOST_PEOPLE)))
    if isinstance(graph, set | frozenset | range):
        return Contacts(ordered(graph))
    if isinstance(graph, NetworkxGraph):
        return _from_networkx(graph, weight)
    if is_pandas(graph, "DataFrame"):
        if not _is_square(graph):
            return _from_frame(graph, weight)
        labels = ordered(graph.index.tolist())
        square = graph.rename(columns=str).loc[list(labels), list(map(str, labels))]
        return Contacts(labels, _from_matrix(square.to_numpy(), weight).matrix)
    if is_matrix(graph):
        return _from_matrix(graph, weight)
    if isinstance(graph, list) and all(len(edge) == 2 for edge in graph):
        return _from_edges(*_number_ends([edge[0] for edge in graph] + [e[1] for e in graph]), None)
    raise TypeError(
        "graph must be a networkx graph, a matrix, a data frame of edges, a list of pairs, "
        f"a number of people or a dict of these, not {graph!r:.100}"
    )


def has_attributes(graph: object) -> bool:
    return isinstance(graph, NetworkxGraph) or (
        is_pandas(graph, "DataFrame") and not _is_square(graph)
    )


def is_matrix(graph: object) -> bool:
    return isinstance(graph, SparseMatrix | np.ndarray) or (
        isinstance(graph, list) and not any(isinstance(row, tuple) for row in graph[:1])
    )


def _is_square(frame: DataFrame) -> bool:
    """An adjacency matrix with labels, as opposed to a list of edges."""
    return (
        len(frame) == frame.shape[1]
        and set(map(str, frame.index)) == set(map(str, frame.columns))
        and (len(frame) > MOST_EDGE_COLUMNS or frame.columns.dtype.kind != "i")
    )


def ordered(labels: Iterable[Any]) -> Sequence[Hashable]:
    listed = list(labels)
    try:
        listed = sorted(listed)
    except TypeError:
        if isinstance(labels, Set):  # its own order changes from one run to the next
            listed = sorted(listed, key=repr)
    return range(len(listed)) if listed == list(range(len(listed))) else listed


def refuse_twins(one: Sequence[Hashable], other: Sequence[Hashable], where: str) -> None:
    """1426 in one place and "1426" in another are one person, read in two ways."""
    for texts, rest in ((one, other), (other, one)):
        if len(texts) and len(rest) and isinstance(texts[0], str) and not isinstance(rest[0], str):
            spelt = {x if isinstance(x, str) else None for x in texts} & set(map(str, rest))
            if spelt and not set(texts) & set(rest):
                raise ValueError(
                    f"{where} hold {spelt.pop()} both as a number and as text: give them one type"
                )


def adjacency(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> csr_array:
    from scipy import sparse

    return sparse.csr_array((weights, (rows, columns)), shape=(size, size))


def _checked_weights(weights: object, ends_of: Callable[[int], object]) -> np.ndarray:
    try:
        array = np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the weights must be numbers: {error}") from None
    if len(array) and not (array.min() >= 0 and array.max() < np.inf):
        bad = int(np.flatnonzero(~((array >= 0) & (array < np.inf)))[0])
        kind = "NaN" if np.isnan(array[bad]) else "infinite"
        if array[bad] < 0:
            kind = "negative"
        raise ValueError(f"edge {ends_of(bad)} has a {kind} weight, {array[bad]}")
    return array


def _ask_about_weight() -> ValueError:
    return ValueError(
        "the edges carry a 'weight': pass weight='weight' to multiply each rate by it, "
        "or weight=False to ignore it"
    )


def _from_matrix(graph: Any, weight: Weight) -> Contacts:
    from scipy import sparse

    shape = np.shape(graph)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"a matrix for graph must be square, not of shape {shape}: "
            "pass a list of edges as a data frame"
        )
    matrix = sparse.csr_array(
        graph if sparse.issparse(graph) else np.asarray(graph, float), dtype=float, copy=True
    )
    matrix.check_format()
    _checked_weights(matrix.data, lambda i: (int(matrix.tocoo().row[i]), int(matrix.indices[i])))
    matrix.sum_duplicates()
    if weight is False:
        matrix.data = (matrix.data > 0).astype(float)
    return Contacts(range(shape[0]), matrix)


def _from_networkx(graph: NetworkxGraph, weight: Weight) -> Contacts:
    labels = ordered(graph)
    number = {label: i for i, label in enumerate(labels)}
    rows_by_label = dict(graph.adjacency())
    neighbours = [rows_by_label[label] for label in labels]
    rows = np.repeat(np.arange(len(labels)), np.fromiter(map(len, neighbours), int, len(labels)))
    columns = np.fromiter(map(number.__getitem__, chain.from_iterable(neighbours)), int, len(rows))
    attributes: Iterable[Any] = chain.from_iterable(edges.values() for edges in neighbours)
    if graph.is_multigraph():  # parallel edges add their hazards
        bundles = list(attributes)
        rows, columns = (np.repeat(ends, list(map(len, bundles))) for ends in (rows, columns))
        attributes = chain.from_iterable(bundle.values() for bundle in bundles)

    def ends_of(i: int) -> tuple[Hashable, Hashable]:
        return labels[rows[i]], labels[columns[i]]

    if weight is None and any("weight" in edge for edge in filter(None, attributes)):
        raise _ask_about_weight()
    weights = np.ones(len(rows))
    if weight is not None and weight is not False:
        found = [edge.get(weight) for edge in attributes]
        if None in found:
            raise ValueError(f"edge {ends_of(found.index(None))} has no attribute {weight!r}")
        weights = _checked_weights(found, ends_of)
    return Contacts(labels, adjacency(rows, columns, weights, len(labels)))


def _from_frame(frame: DataFrame, weight: Weight) -> Contacts:
    import pandas as pd

    if frame.shape[1] < 2:
        raise ValueError(f"an edge list needs a column for each end, not {listing(frame.columns)}")
    if any(str(name).startswith("Unnamed:") for name in frame.columns[:2]):
        raise ValueError("the edge list begins with a saved index: read it with index_col=0")
    if frame.shape[1] > 2 and frame.columns.name is not None and frame.index.name is not None:
        raise ValueError(
            "graph looks like a cross-table, but its rows and columns have different labels: "
            "pass the edge list itself"
        )
    for ends_named in ({"source", "target"}, {"from", "to"}):
        if ends_named <= set(frame.columns) and ends_named != set(frame.columns[:2]):
            raise ValueError(
                f"an edge list's ends come first: move {listing(sorted(ends_named))} there"
            )
    if frame.dtypes.iloc[0] != frame.dtypes.iloc[1]:
        refuse_twins(frame.iloc[:, 0].unique(), frame.iloc[:, 1].unique(), "the two ends' columns")
    if weight is None and "weight" in frame.columns:
        raise _ask_about_weight()
    ends = pd.concat([frame.iloc[:, 0], frame.iloc[:, 1]], ignore_index=True)
    codes, found = pd.factorize(ends)
    if (codes < 0).any():
        row = frame.index[int(np.argmax(codes < 0)) % len(frame)]
        raise ValueError(f"row {row} of the edge list lacks an end")
    labels, places = _number_ends(found.tolist())
    weights = None
    if weight is not None and weight is not False:
        if weight not in frame.columns:
            raise ValueError(f"the edge list has no column {weight!r}: {listing(frame.columns)}")
        column = frame[weight].to_numpy(na_value=np.nan) if frame[weight].hasnans else frame[weight]
        weights = _checked_weights(column, lambda i: tuple(ends.iloc[[i, i + len(frame)]].tolist()))
    return _from_edges(labels, places[codes], weights)


def _number_ends(ends: list[Hashable]) -> tuple[Sequence[Hashable], np.ndarray]:
    labels = ordered(dict.fromkeys(ends))
    number = {label: i for i, label in enumerate(labels)}
    return labels, np.fromiter(map(number.__getitem__, ends), np.int64, len(ends))


def _from_edges(
    labels: Sequence[Hashable], ends: np.ndarray, weights: np.ndarray | None
) -> Contacts:
    """Rows that name the same two people, in either order, are one undirected edge."""
    left, right = ends.reshape(2, -1)
    pairs = np.minimum(left, right) * len(labels) + np.maximum(left, right)
    order = np.argsort(pairs)
    pairs = pairs[order]
    weights = np.ones(len(pairs)) if weights is None else weights[order]
    first = np.diff(pairs, prepend=-1) != 0
    low, high = np.divmod(pairs, max(len(labels), 1))
    clash = ~first & (weights != np.roll(weights, 1)) & (low != high)
    if clash.any():
        i = int(clash.argmax())
        raise ValueError(
            f"edge {(labels[low[i]], labels[high[i]])} is listed with different weights, "
            f"{weights[i - 1]:g} and {weights[i]:g}: keep one row a pair, such as their sum"
        )
    half = adjacency(low[first], high[first], weights[first], len(labels))
    return Contacts(labels, (half + half.T).tocsr())
