"""Network SIR on one core, against a binary heap in Numba, SciPy's Dijkstra and EoN."""

from functools import partial

import graphs
import networkx as nx
import numpy as np
from baselines import sir_heap, sir_libraries
from measure import Row, agree_samples, faster, race
from numpy.random import default_rng
from scipy import stats

import oddsocks as od

DAYS, INITIAL, BETA, GAMMA = 30, 10, 0.3, 1.0
TIMES = range(1, DAYS + 1)
HEAP = "Numba heap"


def features(laps):
    """The size and the mean day of each outbreak."""
    series = np.concatenate(laps.results)
    total = series.sum(axis=1)
    return np.column_stack([total, series @ TIMES / np.maximum(total, 1)])


def simulator(graph, runs, parameters, **options):
    model = od.NetworkSIR(graph, TIMES, initial=INITIAL, **options)
    return lambda seed: model.simulate(parameters, gamma=GAMMA, size=runs, seed=seed, workers=1)


def versus_heap(job, graph, runs, target, beta=BETA, more=None, libraries=(), **options):
    more = more or {}
    setting = sir_heap.prepare(graph, DAYS, INITIAL, **options, **more)
    rates = np.full(runs, beta), np.full(runs, GAMMA)
    sides = {HEAP: lambda seed: sir_heap.simulate(default_rng(seed), setting, *rates)}
    sides |= dict(libraries)
    ours, *others = race(simulator(graph, runs, {"beta": beta} | more, **options), *sides.values())
    for name, theirs in zip(sides, others, strict=True):
        agree_samples(f"{job}, {name}", features(ours), features(theirs))
        speeds = ours.rate(np.sum), theirs.rate(np.sum)
        yield faster(job, name, *speeds, target if name == HEAP else None, "a counted case")


def repeated(function, graph, runs, seed):
    rng = default_rng(seed)
    return np.array([function(rng, graph, DAYS, INITIAL, BETA, GAMMA) for _ in range(runs)])


def sizes(quick):
    for size, target in {1000: 2.8, 100_000: 4, 1_000_000: 4}.items():
        if quick and size > 100_000:
            continue
        graph, runs = graphs.random(size), (400_000 if quick else 2_000_000) // size
        dijkstra = partial(repeated, sir_libraries.by_dijkstra, graph, max(runs // 4, 1))
        libraries = {"SciPy Dijkstra": dijkstra}
        if size <= (1000 if quick else 100_000):
            network = nx.from_scipy_sparse_array(graph)
            libraries["EoN"] = partial(repeated, sir_libraries.by_eon, network, max(runs // 80, 1))
        yield from versus_heap(f"SIR, {size:,} nodes", graph, runs, target, libraries=libraries)


def variants(size, runs):
    plain = graphs.random(size)
    cases = {
        "scale-free graph": {"graph": graphs.scale_free(size)},
        "small-world graph": {"graph": graphs.small_world(size)},
        "dense graph": {"graph": graphs.random(1000, 500), "beta": 0.008},
        "weighted graph": {"graph": graphs.random(size, weighted=True)},
        "directed graph": {"graph": graphs.random(size, directed=True)},
        "free mixing": {"graph": size, "beta": 2.5},
        "high beta": {"beta": 3.0},
        "near the threshold": {"beta": 0.12},
        "latent stage": {"more": {"sigma": 2.0}},
        "gamma period": {"period": "gamma", "more": {"period_cv": 0.5}},
        "log-normal period": {"period": "lognormal", "more": {"period_cv": 0.5}},
        "fixed period": {"period": "fixed"},
        "under-reporting": {"more": {"reporting": 0.5}},
        "immune nodes": {"immune": range(0, size, 5)},
        "onsets": {"observe": "onsets", "more": {"sigma": 2.0}},
        "prevalence": {"observe": "prevalence"},
        "removals": {"observe": "removals"},
    }
    for name, case in cases.items():
        yield from versus_heap(f"SIR, {name}", runs=runs, target=1, **{"graph": plain} | case)


def layers(size, runs):
    """The change multiplies by 1, so that both sides have one answer."""
    parts = {name: graphs.random(size, 4, seed) for seed, name in enumerate("abc")}
    merged = sum(parts.values())
    rates = {f"beta_{name}": BETA for name in parts} | {"closure": 1.0}
    layered = simulator(parts, runs, rates, changes={"closure": 2.5})
    merged.data[:] = 1  # the few repeated edges would make it a weighted graph, which is slower
    three, one = race(layered, simulator(merged, runs, {"beta": BETA}))
    agree_samples("three layers", features(three), features(one))
    cost = one.rate(np.sum) / three.rate(np.sum)
    yield Row("SIR, cost of three layers and a change", "one layer", cost, 2, at_most=True)


def rejection_fit(simulations):
    graph, days, initial = graphs.random(2000), 60, 5
    model = od.NetworkSIR(graph, range(1, days + 1), initial=initial)
    setting = sir_heap.prepare(graph, days, initial)
    prior = {"beta": stats.uniform(0, 0.2), "gamma": stats.loguniform(0.02, 0.5)}
    observed = model.simulate(beta=0.05, gamma=0.15, seed=1)

    def distances(seed):
        rng = default_rng(seed)
        thetas = np.array([marginal.rvs(simulations, rng) for marginal in prior.values()])
        return thetas.T, np.linalg.norm(sir_heap.simulate(rng, setting, *thetas) - observed, axis=1)

    def theirs(seed):
        thetas, found = distances(seed)
        return thetas[found <= epsilon], simulations

    def ours(seed):
        sampler = od.Sampler(model, observed, prior, summary="identity", seed=seed, workers=1)
        post = sampler.rejection(simulations // 100, epsilon=epsilon)
        return np.column_stack([post[name] for name in prior]), post.simulations

    def outcomes(laps):
        """The accepted parameters, and whether each simulation was accepted."""
        thetas, counts = zip(*laps.results, strict=True)
        accepted = np.concatenate(thetas)
        return accepted, 1.0 * (np.arange(sum(counts)) < len(accepted))

    epsilon = np.quantile(distances(0)[1], 0.01)
    fits = race(ours, theirs)
    for mine, other in zip(*map(outcomes, fits), strict=True):
        agree_samples("rejection fit", mine, other)
    speeds = (laps.rate(lambda result: result[1]) for laps in fits)
    yield faster("SIR rejection fit, 1% accepted", HEAP, *speeds, 10, "a simulation")


def run(quick):
    yield from sizes(quick)
    yield from rejection_fit(2000 if quick else 10_000)
    yield from variants(10_000, 12 if quick else 100)
    yield from layers(10_000, 12 if quick else 100)
