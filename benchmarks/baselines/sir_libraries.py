"""Daily incidence of one SIR outbreak from SciPy's Dijkstra, and from EoN."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra


def daily(times, days):
    times = times[(times > 0) & (times <= days)]
    return np.bincount(np.ceil(times).astype(int) - 1, minlength=days)


def by_dijkstra(rng, graph, days, initial, beta, gamma):
    """Infection times are shortest paths over the delays that come before recovery."""
    size = graph.shape[0]
    delays = rng.exponential(1 / beta, graph.nnz)
    used = np.flatnonzero(delays < rng.exponential(1 / gamma, size).repeat(np.diff(graph.indptr)))
    starts = np.searchsorted(used, graph.indptr).astype(np.int32)
    passes = csr_array((delays[used], graph.indices[used], starts), graph.shape)
    cases = rng.choice(size, initial, replace=False)
    return daily(dijkstra(passes, indices=cases, min_only=True, limit=days), days)


def by_eon(rng, network, days, initial, beta, gamma):
    import EoN

    cases = rng.choice(len(network), initial, replace=False).tolist()
    times, susceptible, *_ = EoN.fast_SIR(
        network, beta, gamma, initial_infecteds=cases, tmax=days, rng=rng
    )
    return daily(times[1:][np.diff(susceptible) < 0], days)
