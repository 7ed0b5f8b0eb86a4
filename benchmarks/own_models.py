"""What a whole fit costs for each call of the cheapest simulator that a user could write."""

import numpy as np
import peers
from measure import agree, faster, race
from numba import njit
from scipy import stats

import oddsocks as od

PRIOR = {"mu": stats.uniform(-5, 10), "sigma": stats.uniform(0.5, 0.5)}
EPSILON = 0.05
# The prior of mu is wide, so mu is the noise plus a uniform within the tolerance.
SQUARE = PRIOR["sigma"].moment(2) + EPSILON**2 / 3


def normal(rng, mu, sigma):
    return rng.normal(mu, sigma)


def bare(seed, calls=200_000):
    rng = np.random.default_rng(seed)
    for _ in range(calls):
        rng.normal(0.0, 1.0)
    return calls


def simulation_rate(who, laps):
    squares = np.square(laps.results[0][0])
    agree(who, squares.mean(), SQUARE, squares.std() / np.sqrt(len(squares)))
    return laps.rate(lambda result: result[1])


def run(quick):
    models = {
        "plain function": (od.Model(normal), 0.5),
        "batched function": (od.Model(normal, batch=True), 5),
        "Numba function": (od.Model(njit(normal)), 5),
    }
    for name, (model, target) in models.items():

        def ours(seed, model=model):
            sampler = od.Sampler(model, 0.0, PRIOR, seed=seed, workers=1, progress=False)
            post = sampler.rejection(3000 if quick else 20_000, epsilon=EPSILON)
            return post["mu"], post.simulations

        fits, calls = race(ours, bare, laps=4)
        job, rate = f"Own model, {name}", simulation_rate(name, fits)
        yield faster(job, "a bare rng.normal call", rate, calls.rate(int), target, "a simulation")
        if target < 1 and not quick:
            yield peers.versus(job, "pyABC", "normal", rate, simulation_rate, "a simulation")
