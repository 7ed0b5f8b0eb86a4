"""Fits a simulator written as a plain function: the g-and-k distribution, which has no density."""

import time

import numpy as np
from scipy import stats

import oddsocks as od

OCTILES = np.arange(1, 8) * 125


def g_and_k(rng, location, scale, skew, tails):
    z = rng.standard_normal(1000)
    return location + scale * (1 + 0.8 * np.tanh(skew * z / 2)) * z * (1 + z**2) ** tails


def robust_moments(sample):
    """Median, spread, skewness and kurtosis from the octiles (Drovandi and Pettitt 2011)."""
    e1, e2, e3, e4, e5, e6, e7 = np.sort(sample)[OCTILES]
    return e4, e6 - e2, (e6 + e2 - 2 * e4) / (e6 - e2), (e7 - e5 + e3 - e1) / (e6 - e2)


truth = {"location": 3.0, "scale": 1.0, "skew": 2.0, "tails": 0.5}
observed = od.Model(g_and_k).simulate(truth, seed=1)
prior = {
    "location": stats.uniform(0, 10),
    "scale": stats.loguniform(0.1, 100),
    "skew": stats.uniform(0, 5),
    "tails": stats.uniform(0, 2),
}

start = time.perf_counter()
sampler = od.Sampler(g_and_k, observed, prior, summary=robust_moments, seed=1)
post = sampler.fit()
seconds = time.perf_counter() - start
print(f"{post}\n({seconds:.1f} s)\n\nTrue values: {truth}")
