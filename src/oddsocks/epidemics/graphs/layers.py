"""Reads a graph or a dict of them, and finds everyone who is in any."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

from oddsocks.epidemics.graphs.contacts import Contacts, Weight, is_named
from oddsocks.epidemics.graphs.people import check_size, numbered, tidied
from oddsocks.epidemics.graphs.read import are_pairs, is_networkx_view, is_sparse, read_graph
from oddsocks.validation import listing

Layers = dict[str | None, Contacts]  # a lone graph has the name None


def read_layers(graph: object, weight: Weight | Mapping[str, Weight]) -> Layers:
    graphs: dict[Any, object] = {None: graph}
    if isinstance(graph, Mapping) and not is_networkx_view(graph) and not is_sparse(graph):
        graphs = dict(graph)
        if not graphs or not all(isinstance(name, str) for name in graphs):
            raise TypeError(
                "a dict for graph holds layers, as {name: graph}: "
                "for an adjacency dict pass networkx.Graph(graph)"
            )
    weights = weight if isinstance(weight, Mapping) else dict.fromkeys(graphs, weight)
    if unknown := set(weights) - set(graphs):
        raise ValueError(f"weight names {listing(unknown)}, which graph has no layer for")
    shared = None not in graphs and weights is not weight  # by the layers that can carry it
    layers = {}
    for name, one in graphs.items():
        try:
            layers[name] = read_graph(one, weights.get(name))
            if not shared and is_named(weights.get(name)) and not layers[name].has_attributes:
                raise ValueError(
                    f"weight={weights[name]!r} names an attribute, which only edges can carry"
                )
        except (TypeError, ValueError) as error:
            if name is None:
                raise
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"layer {name!r}: {error}") from None
    if shared and is_named(weight) and not any(c.has_attributes for c in layers.values()):
        raise ValueError(f"no layer has edges that could carry the weight {weight!r}")
    _refuse_sets_of_pairs(layers)
    return layers


def _refuse_sets_of_pairs(layers: Layers) -> None:
    """Pairs can be people's ids, as on a grid, but only another layer's edges can show that."""
    linked = [contacts.labels for contacts in layers.values() if contacts.matrix is not None]
    for name, contacts in layers.items():
        members = contacts.labels
        if contacts.matrix is not None or not are_pairs(members):
            continue
        if all(set(members).isdisjoint(labels) for labels in linked):
            raise TypeError(
                f"{'graph' if name is None else f'layer {name!r}'} is a set of pairs, and a set "
                "holds people who mix freely. If these are edges, pass them as a list, and if "
                "they are people, give them ids that are not pairs"
            )


def everyone(layers: Layers) -> Sequence[Hashable]:
    """The union of the layers' people, in order."""
    if len(layers) == 1:
        return tidied(next(iter(layers.values())).labels)
    if all(isinstance(contacts.labels, range) for contacts in layers.values()):
        return range(max(len(contacts.labels) for contacts in layers.values()))
    return _union(layers)


def _union(layers: Layers) -> Sequence[Hashable]:
    """A layer without labels must not add people by accident."""
    labelled = [contacts.labels for contacts in layers.values() if contacts.labelled]
    check_size(max(map(len, labelled)), labelled=True)
    named = tidied(numbered(list(chain.from_iterable(labelled)))[0])
    counted = {name: contacts for name, contacts in layers.items() if not contacts.labelled}
    most = max((len(contacts.labels) for contacts in counted.values()), default=0)
    if all(isinstance(label, numbers.Integral) and 0 <= int(label) < most for label in named):
        return range(most)
    known = set(named) if counted else set()
    for name, contacts in counted.items():
        everyone_mixes = contacts.matrix is None and len(contacts.labels) == len(named)
        if not everyone_mixes and not all(label in known for label in contacts.labels):
            raise ValueError(
                f"layer {name!r} has the nodes 0 to {len(contacts.labels) - 1}, but the other "
                f"layers have {len(named)} with labels such as {listing(named[-3:])}: for free "
                "mixing pass the set of those who mix, and otherwise give the layer the same labels"
            )
    return named
