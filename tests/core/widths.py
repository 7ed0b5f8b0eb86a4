"""Prints the build that it ran on, and a digest of results from every vector loop."""

import hashlib
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import oddsocks as od
from oddsocks.core import prior
from oddsocks.core.vector.maths import exps, logs

PRIOR = {
    "mu": stats.multivariate_normal(np.zeros(6), np.eye(6) + 1),
    "sigma": stats.loguniform(0.1, 10),
    "shares": stats.dirichlet([1, 2, 3]),
}


def simulate(rng, mu, sigma, shares):
    return rng.normal(mu[:, :1] + shares[:, :1], sigma[:, None], (len(mu), 70))


def results():
    grid = np.linspace(-750, 750, 10_001)
    yield from (exps(grid), logs(abs(grid)))
    socks = od.Sampler(od.Socks(11), (3, 4), seed=1)
    own = partial(od.Sampler, od.Model(simulate, batch=True), np.linspace(-1, 2, 70), PRIOR, seed=1)
    for post in (
        socks.rejection(300, epsilon=1, kernel="gaussian"),
        socks.smc(300),
        socks.mcmc(300),
        socks.metropolis(300),
        own().smc(100, simulations=20_000),
        own(distance="wasserstein").rejection(100, simulations=3000),
        own(scale=1).rejection(100, simulations=3000),
    ):
        yield from (post.weights, *post.particles.values())
    surrogate = od.load(Path(__file__).parents[1] / "fixtures" / "surrogate-v1.npz")
    yield surrogate.log_likelihood(np.arange(16).reshape(8, 2), beta=[0.5, 1], gamma=0.25)


if __name__ == "__main__":
    warnings.simplefilter("ignore", od.SamplingWarning)
    print(Path(prior.__file__).parent.name)
    for result in results():
        print(hashlib.sha256(np.ascontiguousarray(result)).hexdigest())
