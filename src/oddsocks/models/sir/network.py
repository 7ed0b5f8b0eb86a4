"""Contact networks as people hold them, as arrays over one numbering of the people."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oddsocks.checks import listing, whole_number
from oddsocks.data.forms import is_pandas
from oddsocks.models.sir.epidemic import RUN_LENGTH

MOST_PEOPLE = 10**9


class Contacts(NamedTuple):
    """One graph as it was read. Without a matrix, its people mix freely."""

    labels: Sequence[Any]
    matrix: Any = None  # sparse rows: row infects column


class Layer(NamedTuple):
    """What the simulator reads. Every thread shares one copy."""

    size: int
    starts: np.ndarray | None = None
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None
    mixes: np.ndarray | None = None
    runs: np.ndarray | None = None  # the sum of each RUN_LENGTH weights
    strength: float = 1.0  # a typical case's total rate of contact, at beta = 1
    degree: float = 0.0


class Network:
    """People are numbered in the order of their labels, where those can be sorted."""

    def __init__(self, graph: Any, weight: Any) -> None:
        layered = isinstance(graph, Mapping)
        graphs = dict(graph) if layered else {None: graph}
        if not graphs or (layered and not all(isinstance(name, str) for name in graphs)):
            raise TypeError(
                "a dict for graph holds layers, as {name: graph}: "
                "for an adjacency dict pass networkx.Graph(graph)"
            )
        if isinstance(weight, Mapping) and (unknown := set(weight) - set(graphs)):
            raise ValueError(f"weight names {listing(unknown)}, which graph has no layer for")
        read = {}
        for name, one in graphs.items():
            try:
                read[name] = _read(one, _weight_for(weight, name, one, layered))
            except (TypeError, ValueError) as error:
                if not layered:
                    raise
                raise type(error)(f"layer {name!r}: {error}") from None
        if layered and isinstance(weight, str) and not any(map(_has_attributes, graphs.values())):
            raise ValueError(f"no layer has edges that could carry the weight {weight!r}")
        self.labels = _everyone(read, graphs)
        self.size = whole_number("the number of people", len(self.labels), most=MOST_PEOPLE)
        self.layers = {name: self._layer(contacts) for name, contacts in read.items()}

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def __contains__(self, label: Any) -> bool:
        return label in (self.labels if isinstance(self.labels, range) else self._numbers)

    def find(self, labels: Iterable[Any], who: str) -> np.ndarray:
        """The numbers of these people, in their order."""
        if isinstance(labels, str | bytes | Mapping) or not isinstance(labels, Iterable):
            raise TypeError(f"{who} must be a list of nodes, not {labels!r}")
        labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
        if labels and all(isinstance(label, bool | np.bool_) for label in labels):
            raise TypeError(f"{who} must list nodes, not flag them: use np.flatnonzero on a mask")
        if isinstance(self.labels, range):
            known = self.labels
            found = [
                int(x) if isinstance(x, numbers.Real) and x % 1 == 0 and int(x) in known else -1  # type: ignore[call-overload]
                for x in labels
            ]
        else:
            found = [self._numbers.get(label, -1) for label in labels]
        if -1 in found:
            unknown = [label for label, number in zip(labels, found, strict=True) if number < 0]
            raise ValueError(
                f"{who} has {listing(unknown, 5)}, not among the graph's nodes "
                f"({listing(self.labels[:3])}, ...)"
            )
        return np.array(found, np.int32)

    def _layer(self, contacts: Contacts) -> Layer:
        labels, matrix = contacts
        if matrix is None:
            if len(labels) == self.size:
                return Layer(self.size, degree=self.size)
            members, mixes = np.sort(self.find(labels, "a layer")), np.zeros(self.size, np.uint8)
            mixes[members] = 1
            return Layer(len(members), targets=members, mixes=mixes, degree=len(members))
        if labels is not self.labels and labels != self.labels:
            places, edges = self.find(labels, "a layer"), matrix.tocoo()
            matrix = _sparse(places[edges.row], places[edges.col], edges.data, self.size)
        if matrix.diagonal().any():  # no one infects themselves
            edges = matrix.tocoo()
            matrix = _sparse(edges.row, edges.col, edges.data * (edges.row != edges.col), self.size)
        matrix.eliminate_zeros()
        degrees, plain = np.diff(matrix.indptr).astype(float), (matrix.data == 1).all()
        strengths = degrees if plain else matrix @ np.ones(self.size)
        # People with many contacts are infected in proportion, so they count in proportion.
        shares = strengths / max(strengths.sum(), 1e-300)
        return Layer(
            self.size,
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False),
            None if plain else matrix.data,
            runs=None
            if plain
            else np.add.reduceat(matrix.data, np.arange(0, matrix.nnz, RUN_LENGTH)),
            strength=float((shares * strengths).sum()),
            degree=float((shares * degrees).sum()),
        )


def _has_attributes(graph: Any) -> bool:
    return hasattr(graph, "adjacency") or (is_pandas(graph, "DataFrame") and not _is_square(graph))


def _is_square(frame: Any) -> bool:
    """An adjacency matrix with labels, as opposed to a list of edges."""
    return (
        len(frame) == frame.shape[1]
        and set(map(str, frame.index)) == set(map(str, frame.columns))
        and (len(frame) > 3 or frame.columns.dtype.kind != "i")
    )


def _weight_for(weight: Any, name: str | None, graph: Any, layered: bool) -> Any:
    if isinstance(weight, Mapping):
        return weight.get(name)
    return None if layered and weight and not _has_attributes(graph) else weight


def _ordered(labels: Iterable[Any]) -> Sequence[Any]:
    listed = list(labels)
    try:
        listed = sorted(listed)
    except TypeError:
        listed = sorted(listed, key=repr) if isinstance(labels, Set) else listed
    return range(len(listed)) if listed == list(range(len(listed))) else listed


def _everyone(read: Mapping[Any, Contacts], graphs: Mapping[Any, Any]) -> Sequence[Any]:
    """The union of the layers' people. A layer without labels must not add people by accident."""
    if len(read) == 1:
        return next(iter(read.values())).labels
    counted = {
        n: c
        for n, c in read.items()
        if isinstance(graphs[n], numbers.Real) or _is_matrix(graphs[n])
    }
    named = dict.fromkeys(
        chain.from_iterable(c.labels for n, c in read.items() if n not in counted)
    )
    most = max((len(contacts.labels) for contacts in counted.values()), default=0)
    if all(isinstance(label, numbers.Integral) and 0 <= int(label) < most for label in named):
        return range(most)
    for name, (labels, matrix) in counted.items():
        everyone_mixes = matrix is None and len(labels) == len(named)
        if not everyone_mixes and not all(label in named for label in labels):
            raise ValueError(
                f"layer {name!r} has the nodes 0 to {len(labels) - 1}, but the other layers have "
                f"{len(named)} with labels such as {listing(list(named)[-3:])}: for free mixing "
                "pass the set of those who mix, and otherwise give the layer the same labels"
            )
    return _ordered(named)


def _is_matrix(graph: Any) -> bool:
    return (
        hasattr(graph, "tocsr")
        or isinstance(graph, np.ndarray)
        or (isinstance(graph, list) and not any(isinstance(row, tuple) for row in graph[:1]))
    )


def _read(graph: Any, weight: Any) -> Contacts:
    if weight is True:
        weight = "weight" if _has_attributes(graph) else None
    if weight not in (None, False) and not _has_attributes(graph):
        raise ValueError(f"weight={weight!r} names an attribute, which only edges can carry")
    if isinstance(graph, numbers.Real):
        return Contacts(range(whole_number("graph", graph, most=MOST_PEOPLE)))
    if isinstance(graph, set | frozenset | range):
        return Contacts(_ordered(graph))
    if hasattr(graph, "adjacency"):
        return _from_networkx(graph, weight)
    if is_pandas(graph, "DataFrame"):
        if not _is_square(graph):
            return _from_frame(graph, weight)
        labels = _ordered(graph.index.tolist())
        square = graph.rename(columns=str).loc[list(labels), list(map(str, labels))]
        return Contacts(labels, _from_matrix(square.to_numpy(), weight).matrix)
    if _is_matrix(graph):
        return _from_matrix(graph, weight)
    if isinstance(graph, list) and all(len(edge) == 2 for edge in graph):
        return _from_edges(*_number_ends([edge[0] for edge in graph] + [e[1] for e in graph]), None)
    raise TypeError(
        "graph must be a networkx graph, a matrix, a data frame or list of edges, a number of "
        f"people or a dict of these, not {graph!r:.100}"
    )


def _checked_weights(weights: Any, describe: Any) -> np.ndarray:
    try:
        array = np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the weights must be numbers: {error}") from None
    if len(array) and not (array.min() >= 0 and array.max() < np.inf):
        bad = int(np.flatnonzero(~((array >= 0) & (array < np.inf)))[0])
        kind = "negative" if array[bad] < 0 else "NaN" if np.isnan(array[bad]) else "infinite"
        raise ValueError(f"edge {describe(bad)} has a {kind} weight, {array[bad]}")
    return array


def _sparse(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> Any:
    from scipy import sparse

    return sparse.csr_array((weights, (rows, columns)), shape=(size, size))


def _from_matrix(graph: Any, weight: Any) -> Contacts:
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


def _ask_about_weight() -> ValueError:
    return ValueError(
        "the edges carry a 'weight': pass weight='weight' to multiply each rate by it, "
        "or weight=False to ignore it"
    )


def _from_networkx(graph: Any, weight: Any) -> Contacts:
    labels = _ordered(graph)
    number = {label: i for i, label in enumerate(labels)}
    adjacency = dict(graph.adjacency())
    neighbours = [adjacency[label] for label in labels]
    rows = np.repeat(np.arange(len(labels)), np.fromiter(map(len, neighbours), int, len(labels)))
    columns = np.fromiter(map(number.__getitem__, chain.from_iterable(neighbours)), int, len(rows))
    attributes: Iterable[Any] = chain.from_iterable(edges.values() for edges in neighbours)
    if graph.is_multigraph():  # parallel edges add their hazards
        bundles = list(attributes)
        rows, columns = (np.repeat(ends, list(map(len, bundles))) for ends in (rows, columns))
        attributes = chain.from_iterable(bundle.values() for bundle in bundles)

    def describe(i: int) -> tuple[Any, Any]:
        return labels[rows[i]], labels[columns[i]]

    if weight is None and any("weight" in edge for edge in filter(None, attributes)):
        raise _ask_about_weight()
    weights = np.ones(len(rows))
    if weight is not None and weight is not False:
        found = [edge.get(weight) for edge in attributes]
        if None in found:
            raise ValueError(f"edge {describe(found.index(None))} has no attribute {weight!r}")
        weights = _checked_weights(found, describe)
    return Contacts(labels, _sparse(rows, columns, weights, len(labels)))


def _from_frame(frame: Any, weight: Any) -> Contacts:
    import pandas as pd

    if frame.shape[1] < 2:
        raise ValueError(f"an edge list needs a column for each end, not {listing(frame.columns)}")
    if any(str(name).startswith("Unnamed:") for name in frame.columns[:2]):
        raise ValueError("the edge list begins with a saved index: read it with index_col=0")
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


def _number_ends(ends: list[Any]) -> tuple[Sequence[Any], np.ndarray]:
    labels = _ordered(dict.fromkeys(ends))
    number = {label: i for i, label in enumerate(labels)}
    return labels, np.fromiter(map(number.__getitem__, ends), np.int64, len(ends))


def _from_edges(labels: Sequence[Any], ends: np.ndarray, weights: np.ndarray | None) -> Contacts:
    """Rows that name the same two people, in either order, are one undirected edge."""
    left, right = ends.reshape(2, -1)
    pairs = np.minimum(left, right) * len(labels) + np.maximum(left, right)
    order = np.argsort(pairs)
    pairs, weights = pairs[order], np.ones(len(pairs)) if weights is None else weights[order]
    first = np.diff(pairs, prepend=-1) != 0
    low, high = np.divmod(pairs, max(len(labels), 1))
    if (clash := ~first & (weights != np.roll(weights, 1)) & (low != high)).any():
        i = int(clash.argmax())
        raise ValueError(
            f"edge {(labels[low[i]], labels[high[i]])} is listed with different weights, "
            f"{weights[i - 1]:g} and {weights[i]:g}: keep one row a pair, such as their sum"
        )
    half = _sparse(low[first], high[first], weights[first], len(labels))
    return Contacts(labels, (half + half.T).tocsr())
