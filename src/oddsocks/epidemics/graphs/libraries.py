"""The graphs of networkx and igraph, read without importing either. Parallel edges add."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import numpy as np

from oddsocks.epidemics.graphs.contacts import (
    Contacts,
    Weight,
    adjacency,
    checked_weights,
    weight_name,
)
from oddsocks.epidemics.graphs.people import check_size, distinct_people, numbered

IGRAPH_IDS = "name", "_nx_name"  # the second is what Graph.from_networkx keeps them in


@runtime_checkable
class NetworkxGraph(Protocol):
    def __iter__(self) -> Iterator[Hashable]: ...
    def adjacency(self) -> Iterable[tuple[Hashable, Mapping[Hashable, object]]]: ...
    def is_multigraph(self) -> bool: ...


def is_igraph(graph: object) -> bool:
    return hasattr(type(graph), "get_edgelist") and hasattr(type(graph), "vcount")


def from_networkx(graph: NetworkxGraph, weight: Weight) -> Contacts:
    nodes = list(graph)
    labels, places = numbered(nodes)
    number = dict(zip(nodes, places.tolist(), strict=True))
    by_node = dict(graph.adjacency())
    neighbours = [_plain(by_node[node]) for node in nodes]
    rows = np.repeat(places, np.fromiter(map(len, neighbours), int, len(nodes)))
    columns = np.fromiter(map(number.__getitem__, chain.from_iterable(neighbours)), int, len(rows))
    edges: Iterable[Any] = chain.from_iterable(edges.values() for edges in neighbours)
    if graph.is_multigraph():
        bundles = list(map(_plain, edges))
        rows, columns = (np.repeat(ends, list(map(len, bundles))) for ends in (rows, columns))
        edges = chain.from_iterable(bundle.values() for bundle in bundles)
    if weight is False:
        return _contacts(labels, rows, columns, None, [])
    edges = list(edges)
    name = weight_name(weight, set(chain.from_iterable(filter(None, edges))))
    found = [] if name is None else [edge.get(name) for edge in edges]
    return _contacts(labels, rows, columns, name, found)


def _plain(mapping: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """A filtered view can have a `len` that counts what it hides."""
    return mapping if isinstance(mapping, dict) else {key: mapping[key] for key in mapping}


def from_igraph(graph: Any, weight: Weight) -> Contacts:
    size = graph.vcount()
    check_size(size)
    rows, columns = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T
    labels: Sequence[Hashable] = range(size)
    ids = next((key for key in IGRAPH_IDS if key in graph.vs.attributes()), None)
    if ids is not None:
        labels, places = distinct_people(graph.vs[ids])
        rows, columns = places[rows], places[columns]
    name = weight_name(weight, graph.es.attributes())
    found = graph.es[name] if name in graph.es.attributes() else [None] * len(rows)
    if not graph.is_directed():
        rows, columns, found = np.append(rows, columns), np.append(columns, rows), found * 2
    return _contacts(labels, rows, columns, name, found)._replace(labelled=ids is not None)


def _contacts(
    labels: Sequence[Hashable],
    rows: np.ndarray,
    columns: np.ndarray,
    name: Hashable | None,
    found: list[Any],
) -> Contacts:
    """`found` holds each edge's attribute `name`, if one is the weight."""

    def ends_of(i: int) -> tuple[Hashable, Hashable]:
        return labels[rows[i]], labels[columns[i]]

    if name is not None and None in found:
        raise ValueError(f"edge {ends_of(found.index(None))} has no attribute {name!r}")
    weights = np.ones(len(rows)) if name is None else checked_weights(found, ends_of)
    return Contacts(labels, adjacency(rows, columns, weights, len(labels)), has_attributes=True)
