"""Contact networks of several families, as sparse matrices."""

import networkx as nx
import numpy as np
from scipy.sparse import csr_array


def from_edges(size, sources, targets, weights=None, directed=False):
    edges = sources.astype(np.int32), targets.astype(np.int32)
    graph = csr_array((np.ones(len(sources)) if weights is None else weights, edges), (size, size))
    graph = graph if directed else graph + graph.T
    if weights is None:
        graph.data[:] = 1
    return graph


def random(size, degree=10, seed=0, weighted=False, directed=False):
    rng, count = np.random.default_rng(seed), size * degree // (1 if directed else 2)
    sources = rng.integers(size, size=count)
    targets = (sources + rng.integers(1, size, count)) % size
    weights = rng.lognormal(-0.5, 1, count) if weighted else None
    return from_edges(size, sources, targets, weights, directed)


def from_networkx(network):
    return from_edges(len(network), *np.array(network.edges).T)


def scale_free(size):
    return from_networkx(nx.barabasi_albert_graph(size, 5, seed=0))


def small_world(size):
    return from_networkx(nx.watts_strogatz_graph(size, 10, 0.1, seed=0))
