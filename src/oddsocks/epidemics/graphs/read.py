"""Tells which form a graph is in, and hands it to that form's reader."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oddsocks.epidemics.graphs.contacts import Contacts, Weight
from oddsocks.epidemics.graphs.edge_lists import from_pairs, from_table
from oddsocks.epidemics.graphs.libraries import NetworkxGraph, from_igraph, from_networkx, is_igraph
from oddsocks.epidemics.graphs.matrices import from_matrix, from_square_table
from oddsocks.epidemics.graphs.people import MOST_PEOPLE, check_size, numbered, ordered
from oddsocks.epidemics.graphs.table import as_table, is_table
from oddsocks.validation import whole_number

PAIRS = tuple, list, set, frozenset


def read_graph(graph: Any, weight: Weight) -> Contacts:
    """A graph that has no attributes ignores a named `weight`."""
    if isinstance(graph, np.ma.MaskedArray) and np.count_nonzero(graph.mask):
        raise ValueError(
            "graph has masked entries: if they are no contact, pass a matrix as graph.filled(0), "
            "and drop such rows from a list of edges"
        )
    if isinstance(graph, numbers.Real):
        return Contacts(range(whole_number("graph", graph, most=MOST_PEOPLE)), labelled=False)
    if isinstance(graph, range):
        return _from_range(graph)
    if isinstance(graph, set | frozenset):
        return Contacts(numbered(ordered(graph))[0])
    if isinstance(graph, NetworkxGraph):
        return from_networkx(graph, weight)
    if is_igraph(graph):
        return from_igraph(graph, weight)
    if is_table(graph):
        table = as_table(graph)
        return from_square_table(table, weight) or from_table(table, weight)
    if is_sparse(graph):
        return from_matrix(graph, None, weight)
    if isinstance(graph, np.ndarray):
        return _from_array(graph, weight)
    if isinstance(graph, list | tuple | Iterator):
        return _from_rows(list(graph), weight)
    if is_networkx_view(graph):
        raise TypeError(f"pass the networkx graph itself, and not its {type(graph).__name__}")
    raise TypeError(
        "graph must be a networkx or igraph graph, a matrix, a data frame of edges, a list of "
        f"pairs, a number of people or a dict of these, not {graph!r:.100}"
    )


def is_sparse(graph: object) -> bool:
    return hasattr(type(graph), "tocsr")


def is_networkx_view(graph: object) -> bool:
    """Such as `graph.edges` or `graph.adj`. A view of a subgraph is a graph."""
    return type(graph).__module__.startswith("networkx.") and not isinstance(graph, NetworkxGraph)


def are_pairs(items: Sequence[Any]) -> bool:
    if not items or not isinstance(items[0], PAIRS):
        return False
    held = all(issubclass(kind, PAIRS) for kind in set(map(type, items)))
    return held and set(map(len, items)) == {2}


def _from_range(people: range) -> Contacts:
    size = max(0, -((people.start - people.stop) // people.step))  # `len` can overflow
    counts = people == range(size)
    check_size(size, labelled=not counts)
    return Contacts(range(size) if counts else ordered(people))


def _from_rows(rows: list[Any], weight: Weight) -> Contacts:
    """Tuples are edges. Lists are the rows of a matrix, if they can be."""
    if not rows:
        raise ValueError("graph is an empty list: it needs at least one pair of people")
    could_be_matrix = len(rows) == 2 and isinstance(rows[0], list)
    if not could_be_matrix and are_pairs(rows):
        return from_pairs(rows)
    if isinstance(rows[0], tuple):
        odd = next(row for row in rows if not are_pairs([row]))
        raise TypeError(
            f"a list of edges holds pairs, not {odd!r:.100}: for weights, use a data frame"
        )
    if np.ndim(rows[0]) == 0:
        raise TypeError(
            f"graph lists {rows[0]!r:.100}, which is not a pair or a row of a matrix: pass people "
            "who mix freely as a set, and columns of edges as a data frame"
        )
    if len({np.shape(row) for row in rows}) > 1:
        raise ValueError("graph's rows differ in length: pass a square matrix, or pairs")
    return _from_array(np.array(rows), weight)


def _from_array(array: np.ndarray, weight: Weight) -> Contacts:
    if array.ndim != 2 or array.shape[1] != 2:
        return from_matrix(array, None, weight)
    if array.dtype.kind not in "biuf":
        return from_pairs(array)
    whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and not (array % 1 > 0).any())
    if len(array) != 2:
        return from_pairs(array) if whole else from_matrix(array, None, weight)
    if whole and array.max() > 1 and array.diagonal().any():
        raise ValueError(
            f"graph {array.tolist()} could be a matrix or two edges: pass edges as a list of "
            "tuples, and a matrix with zeros on its diagonal"
        )
    return from_matrix(array, None, weight)
