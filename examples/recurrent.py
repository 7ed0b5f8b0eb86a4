"""Trains a summary and a surrogate, and compares their posteriors with plain ABC on one outbreak.

It needs PyTorch, and takes a minute or two. The fit on raw counts is too wide, and says so.
"""

import time

import numpy as np
from scipy import sparse, stats

import oddsocks as od

people = 2000
ends = np.random.default_rng(1).integers(people, size=(2, 5 * people))
contacts = sparse.coo_array((np.ones(5 * people), ends), shape=(people, people))
model = od.NetworkSIR(contacts + contacts.T, times=range(1, 61), initial=5, weight=False)
prior = {"beta": stats.uniform(0, 0.2), "gamma": stats.uniform(0.02, 0.5)}
truth = {"beta": 0.06, "gamma": 0.2}
cases = model.simulate(truth, seed=1)

start = time.perf_counter()
summary = od.learn_summary(model, prior, simulations=20_000, seed=1)
surrogate = od.learn_surrogate(model, prior, simulations=20_000, seed=1)
print(f"Trained both networks in {time.perf_counter() - start:.0f} s")

plain = od.Sampler(model, cases, prior, summary="identity", seed=1)
learned = od.Sampler(model, cases, prior, summary=summary, seed=1)
on_counts = plain.rejection(100, simulations=60_000)  # warns: times as wide
on_summary = learned.rejection(100, simulations=60_000)
fits = {
    "rejection on raw counts": on_counts,
    "rejection on the learned summary": on_summary,
    "mcmc on it, with a screen": learned.mcmc(1000, simulations=20_000, screen=surrogate),
    "the surrogate's likelihood": od.Sampler(surrogate, cases, prior, seed=1).metropolis(1000),
}

print(f"\n{cases.sum():,} cases from {truth}. Means and 90% intervals:")
for label, post in fits.items():
    cells = []
    for name in prior:
        low, high = post.interval(name, 0.9)
        cells.append(f"{name} {post.mean(name):.3f} ({low:.3f} to {high:.3f})")
    print(f"{label:34}", *cells, sep="  ")
