"""pyABC on one core, with its database in memory."""

import json
import logging
import sys
import time

import numpy as np
import pyabc
from problems import PROBLEMS

rng = np.random.default_rng(1)


def fit(simulate, priors, observed, particles, epsilon, final, generations, transitions=None):
    abc = pyabc.ABCSMC(
        lambda theta: {"x": simulate(theta)},
        pyabc.Distribution(**priors),
        lambda one, other: float(np.linalg.norm(one["x"] - other["x"])),
        population_size=particles,
        eps=epsilon,
        transitions=transitions,
        sampler=pyabc.SingleCoreSampler(),
    )
    abc.new("sqlite://", {"x": np.array(observed, float)})
    history = abc.run(minimum_epsilon=final, max_nr_populations=generations)
    return *history.get_distribution(), history.total_nr_simulations


def rejection(simulate, priors, observed, particles, epsilon, name):
    fixed = pyabc.ConstantEpsilon(epsilon)
    draws, _, simulations = fit(simulate, priors, observed, particles, fixed, epsilon, 1)
    return draws[name].tolist(), simulations


def socks():
    def pick(theta):
        n = int(theta["n_socks"])
        paired = 2 * min(round(n * theta["prop_pairs"] / 2), n // 2)
        hand = rng.permutation(n)[:11].tolist()
        pairs = len(hand) - len({sock // 2 if sock < paired else sock for sock in hand})
        return np.array([len(hand) - 2 * pairs, pairs])

    n_socks = pyabc.RV("nbinom", 30**2 / (15**2 - 30), 30 / 15**2)
    priors = {"n_socks": n_socks, "prop_pairs": pyabc.RV("beta", 15, 2)}
    return rejection(pick, priors, (11, 0), 1000, 0, "n_socks")


def normal():
    priors = {"mu": pyabc.RV("uniform", -5, 10), "sigma": pyabc.RV("uniform", 0.5, 0.5)}
    return rejection(lambda at: rng.normal(at["mu"], at["sigma"], 1), priors, [0], 150, 0.05, "mu")


class MedianDownTo(pyabc.MedianEpsilon):
    """The default schedule would overshoot the last tolerance, and pay for more than was asked."""

    def __init__(self, final):
        super().__init__()
        self.final = final

    def __call__(self, t):
        return max(super().__call__(t), self.final)


def sequential(name, kernel):
    problem = PROBLEMS[name]
    draws, weights, simulations = fit(
        lambda theta: problem.simulate(rng, np.array([theta[n] for n in problem.names])),
        {n: pyabc.RV("uniform", -problem.bound, 2 * problem.bound) for n in problem.names},
        np.zeros(problem.width),
        200,
        MedianDownTo(problem.epsilon),
        problem.epsilon,
        50,
        pyabc.LocalTransition() if kernel == "local" else None,
    )
    return draws[problem.names].to_numpy().tolist(), weights.tolist(), simulations


if __name__ == "__main__":
    logging.disable(logging.INFO)
    np.random.seed(1)  # noqa: NPY002 (pyABC draws from the global state)
    job = {"socks": socks, "normal": normal}.get(sys.argv[1])
    start = time.perf_counter()
    result = job() if job else sequential(*sys.argv[1:])
    print(json.dumps([time.perf_counter() - start, result]))
