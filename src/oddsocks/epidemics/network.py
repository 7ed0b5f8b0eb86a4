"""A contact network's layers, as arrays over one numbering of the people."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsocks.epidemics.epidemic import RUN_LENGTH
from oddsocks.epidemics.graphs.contacts import Contacts, Weight, adjacency
from oddsocks.epidemics.graphs.layers import everyone, read_layers
from oddsocks.epidemics.graphs.people import MOST_PEOPLE, stripped
from oddsocks.float_errors import lenient
from oddsocks.validation import listing, whole_number

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEAST_STRENGTH = 1e-300  # for a layer without edges


class Edges(NamedTuple):
    """One layer, as the simulator reads it. Every thread shares one copy.

    Person i meets targets[starts[i]:starts[i + 1]]. Without `starts` the `size` people in
    `targets` mix freely, and without `targets` too, everyone does.
    """

    size: int
    starts: np.ndarray | None = None
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None
    mixes: np.ndarray | None = None  # for each person, whether they are among those who mix freely
    runs: np.ndarray | None = None  # the sum of each RUN_LENGTH weights
    strength: float = 1.0  # a typical case's total rate of contact, at beta = 1
    degree: float = 0.0  # and their count of neighbours

    def identity(self) -> object:
        return self.size, self.starts, self.targets, self.weights, self.mixes


class ContactNetwork:
    """People are numbered in the order of their labels, where those can be sorted."""

    @lenient
    def __init__(self, graph: object, weight: Weight | Mapping[str, Weight]) -> None:
        read = read_layers(graph, weight)
        self.labels = everyone(read)
        self.size = whole_number("the number of people", len(self.labels), most=MOST_PEOPLE)
        self.layers = {name: self._edges(contacts) for name, contacts in read.items()}

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def find(self, nodes: object, who: str) -> np.ndarray:
        """The numbers of these people, in their order."""
        if isinstance(nodes, str | bytes | Mapping) or not isinstance(nodes, Iterable):
            raise TypeError(f"{who} must be a list of nodes, not {nodes!r}")
        labels = nodes.tolist() if hasattr(nodes, "tolist") else list(nodes)
        if self._are_flags(labels):
            raise TypeError(
                f"{who} must list nodes, not flag them: pass the ids of those who are flagged, as "
                "ids[flags == 1], or np.flatnonzero(flags) if the ids are 0, 1, 2, ... in order"
            )
        if isinstance(self.labels, range):
            found = [self._own_number(label) for label in labels]
        else:
            found = [self._numbers.get(stripped(label), -1) for label in labels]
        if -1 in found:
            unknown = [label for label, number in zip(labels, found, strict=True) if number < 0]
            raise ValueError(
                f"{who} has {listing(unknown, 5)}, not among the graph's nodes "
                f"({listing(self.labels[:3])}, ...)"
            )
        return np.array(found, np.int32)

    def _are_flags(self, labels: list[Any]) -> bool:
        """A 0 or a 1 for most people is a column of flags, and not two ids many times over."""
        if labels and all(isinstance(label, bool | np.bool_) for label in labels):
            return True
        many = len(labels) > max(2, self.size // 2)
        return many and all(isinstance(x, numbers.Real) and x in (0, 1) for x in labels)

    def _own_number(self, label: Any) -> int:
        """For people who are labelled 0, 1, 2, ..."""
        whole = isinstance(label, numbers.Real) and float(label) % 1 == 0
        return int(label) if whole and 0 <= label < self.size else -1

    def _edges(self, contacts: Contacts) -> Edges:
        labels, matrix = contacts.labels, contacts.matrix
        if matrix is None:
            if len(labels) == self.size:
                return Edges(self.size, degree=self.size)
            members = np.sort(self.find(labels, "a layer"))
            mixes = np.zeros(self.size, np.uint8)
            mixes[members] = 1
            return Edges(len(members), targets=members, mixes=mixes, degree=len(members))
        if labels is not self.labels and labels != self.labels:
            places = self.find(labels, "a layer")
            edges = matrix.tocoo()
            matrix = adjacency(places[edges.row], places[edges.col], edges.data, self.size)
        if matrix.diagonal().any():  # no one infects themselves
            edges = matrix.tocoo()
            matrix = adjacency(
                edges.row, edges.col, edges.data * (edges.row != edges.col), self.size
            )
        matrix.eliminate_zeros()
        return _listed_edges(matrix)


def _listed_edges(matrix: csr_array) -> Edges:
    size = matrix.shape[0]
    degrees = np.diff(matrix.indptr).astype(float)
    weights = runs = None
    strengths = degrees
    if (matrix.data != 1).any():
        weights = matrix.data
        runs = np.add.reduceat(weights, np.arange(0, matrix.nnz, RUN_LENGTH))
        strengths = matrix @ np.ones(size)
    # People with many contacts are infected in proportion, so they count in proportion.
    shares = strengths / max(strengths.sum(), LEAST_STRENGTH)
    return Edges(
        size,
        starts=matrix.indptr.astype(np.int64),
        targets=matrix.indices.astype(np.int32, copy=False),
        weights=weights,
        runs=runs,
        strength=float((shares * strengths).sum()),
        degree=float((shares * degrees).sum()),
    )
