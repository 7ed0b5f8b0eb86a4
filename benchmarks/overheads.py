"""What is paid beside the model: for Numba callbacks, many layers, many outputs and lone calls."""

import warnings
from functools import partial

import numpy as np
from measure import duration, faster, limit, race, require, same_draws
from numba import njit
from scipy import sparse, stats

import oddsocks as od

PEOPLE, EDGES = 2000, 10_000
OUTPUTS = 10_000
NOISE = np.random.default_rng(0).normal(size=2 * OUTPUTS)
CALLBACKS = {
    "summary": lambda counts: (counts[:4].sum(), counts.max()),
    "distance": lambda simulated, observed: np.abs(simulated - observed).sum(),
    "where": lambda r0, gamma: r0 * gamma < 2,
    "derive": lambda r0, gamma: {"beta": r0 * gamma},
}


def callbacks(quick):
    model = od.NetworkSIR(30, np.arange(8), initial=2)
    observed = model.simulate(beta=1.2, gamma=0.5, seed=1)
    distributions = {"r0": stats.uniform(0, 4), "gamma": stats.uniform(0.3, 0.7)}
    simulations = 30_000 if quick else 200_000

    def fit(seed, where, derive, **metric):
        prior = od.Prior(distributions, where=where, derive=derive)
        sampler = od.Sampler(model, observed, prior, seed=seed, workers=1, progress=False, **metric)
        return sampler.rejection(100, simulations=simulations)

    jitted = {role: njit(function) for role, function in CALLBACKS.items()}
    ours, plain = race(partial(fit, **jitted), partial(fit, **CALLBACKS))  # the first lap compiles
    same_draws("Numba callbacks", ours.results[-1], plain.results[-1])
    rates = (laps.rate(lambda post: post.simulations) for laps in (ours, plain))
    job = "Numba summary, distance, where and derive"
    return faster(job, "the same in Python", *rates, 3, "a simulation")


def layered(count, size):
    """Simulations of one random graph, whose edges are dealt among so many layers."""
    ends = np.random.default_rng(0).integers(PEOPLE, size=(2, EDGES))
    graph = {}
    for layer in range(count):
        own = ends[:, layer::count]
        one_way = sparse.csr_array((np.ones(own.shape[1]), own), (PEOPLE, PEOPLE))
        graph[str(layer)] = one_way + one_way.T
    model = od.NetworkSIR(graph, np.arange(30), initial=10)
    parameters = {f"beta_{name}": 0.1 for name in graph} | {"gamma": 0.3}
    return lambda seed: model.simulate(parameters, size=size, seed=seed, workers=1).sum(axis=1)


def layers(quick):
    size = 20 if quick else 100
    few, many = race(layered(10, size), layered(1000, size))
    chance = stats.ttest_ind(np.ravel(few.results), np.ravel(many.results)).pvalue
    require(chance > 1e-5, "the layers change the size of an outbreak")
    detail = " against ".join(duration(1 / laps.rate(len)) for laps in (many, few))
    job = "SIR in 1,000 layers, over the same in 10"
    return limit(job, few.rate() / many.rate(), 25, "x", f"{detail} a simulation")


def wide(rng, mu):
    start = int(rng.random() * OUTPUTS)
    return NOISE[start : start + OUTPUTS] + mu


def many_outputs(quick):
    rng, calls = np.random.default_rng(0), 2000
    [own] = race(lambda seed: [wide(rng, 0.0)[0] for _ in range(calls)])
    goals = {
        "at a tolerance": {"epsilon": 1.01 * np.sqrt(2 * OUTPUTS)},
        "from a budget": {"simulations": 2000 if quick else 20_000},
    }
    prior = {"mu": stats.uniform(-5, 10)}
    for method in "rejection", "smc":
        for name, goal in goals.items():

            def fit(seed, method=method, goal=goal):
                sampler = od.Sampler(wide, NOISE[:OUTPUTS], prior, seed=seed, progress=False)
                return getattr(sampler, method)(100, **goal)

            [fits] = race(fit, laps=1 if quick and "simulations" in goal else 3)
            draws = fits.results[0]["mu"]
            require(draws.min() < 0 < draws.max() < 1, f"{method} {name} misses mu = 0")
            beyond = 1 / fits.rate(lambda post: post.simulations) - 1 / own.rate(len)
            job = f"10,000 outputs, {method} {name}"
            yield limit(job, 1e6 * beyond, None, "µs", "a simulation, beyond the model's own")


def lone_calls(quick):
    models = {
        "Socks": (od.Socks(picked=11), {"n_socks": 40, "prop_pairs": 0.9}),
        "NetworkSIR": (od.NetworkSIR(50, np.arange(10)), {"beta": 0.1, "gamma": 1.0}),
        "own model": (od.Model(lambda rng, mu: rng.normal(mu, 1, 5)), {"mu": 0.0}),
    }
    calls = range(300 if quick else 3000)
    for name, (model, parameters) in models.items():
        simulate = partial(model.simulate, **parameters)
        [laps] = race(lambda seed, simulate=simulate: [simulate(seed=i) for i in calls])
        yield limit(f"A lone simulate, {name}", 1e6 / laps.rate(len), 50, "µs")


def run(quick):
    with warnings.catch_warnings(action="ignore", category=od.SamplingWarning):  # of small budgets
        yield callbacks(quick)
        yield layers(quick)
        yield from many_outputs(quick)
        yield from lone_calls(quick)
