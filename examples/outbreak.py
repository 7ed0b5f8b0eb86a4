"""Fits the rates of an epidemic on 10,000 people to its daily cases, by ABC-MCMC and by SMC."""

import time

import numpy as np
from scipy import sparse, stats

import oddsocks as od

people = 10_000
ends = np.random.default_rng(1).integers(people, size=(2, 5 * people))
contacts = sparse.coo_array((np.ones(5 * people), ends), shape=(people, people))
model = od.NetworkSIR(contacts + contacts.T, times=range(1, 61), initial=10, weight=False)

truth = {"beta": 0.05, "gamma": 0.2}
cases = model.simulate(truth, seed=1)
print(f"{cases.sum():,} cases in 60 days, with a peak of {cases.max()} on day {cases.argmax() + 1}")

prior = {"beta": stats.uniform(0, 0.2), "gamma": stats.loguniform(0.02, 0.5)}
# On a summary of our own the fit learns its distance, which makes it far narrower here.
sampler = od.Sampler(model, observed=cases, prior=prior, summary=np.cumsum, seed=1)
for method in (sampler.mcmc, sampler.smc):
    start = time.perf_counter()
    post = method(500, simulations=25_000)
    seconds = time.perf_counter() - start
    print(f"\n{post}\n({seconds:.1f} s)")
    for name, value in truth.items():
        low, high = post.interval(name)
        print(f"{name}: true value {value}, 95% interval {low:.3f} to {high:.3f}")
