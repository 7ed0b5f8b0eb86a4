"""Which built-in summary gives the most accurate epidemic fits.

Each fit keeps the 60 nearest of 60,000 simulations. Its error is the root mean square distance of
those draws from the truth, in prior standard deviations, over outbreaks that took off.
"""

import networkx as nx
import numpy as np
from measure import Row

import oddsocks as od

SUMMARIES = {"identity": lambda x: x, "sqrt": np.sqrt, "cumulative": lambda x: x.cumsum(axis=1)}


def errors(model, largest_beta, simulations):
    rng = np.random.default_rng(1)
    thetas = rng.uniform((0, 0.02), (largest_beta, 0.52), (simulations, 2))
    series = model.simulate(beta=thetas[:, 0], gamma=thetas[:, 1], seed=1).astype(float)
    thetas /= thetas.std(axis=0)
    truths = np.flatnonzero(series[:1000].sum(axis=1) > 200)[:300]
    for name, summary in SUMMARIES.items():
        observed, table = summary(series[truths]), summary(series[1000:])
        distances = (table**2).sum(axis=1) - 2 * observed @ table.T
        draws = thetas[1000:][np.argpartition(distances, 60, axis=1)[:, :60]]
        yield name, np.sqrt(np.mean((draws - thetas[truths, None]) ** 2))


def run(quick):
    if quick:
        return
    random = nx.fast_gnp_random_graph(2000, 10 / 2000, seed=1)
    cases = [
        ("random graph", random, 0.2, "incidence"),
        ("scale-free graph", nx.barabasi_albert_graph(2000, 3, seed=1), 0.2, "incidence"),
        ("small-world graph", nx.watts_strogatz_graph(2000, 10, 0.05, seed=1), 0.3, "incidence"),
        ("free mixing", 2000, 2, "incidence"),
        ("random graph", random, 0.2, "removals"),
        ("random graph", random, 0.2, "prevalence"),
    ]
    for label, graph, largest_beta, observe in cases:
        model = od.NetworkSIR(graph, range(1, 61), initial=5, observe=observe)
        found = dict(errors(model, largest_beta, 61_000))
        yield Row(
            f"Accuracy of the default summary, {observe}, {label}",
            "raw counts",
            found["identity"] / found[model.default_summary],
            None,
            "x",
            detail="errors: " + ", ".join(f"{name} {error:.3f}" for name, error in found.items()),
        )
