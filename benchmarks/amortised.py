"""The time that `learn_posterior` takes for each data set, and the coverage of its intervals."""

import time
import warnings

import numpy as np
from measure import Row, limit
from scipy import stats

import oddsocks as od

LEVEL = 0.9


def sample(rng, mu, sigma):
    return rng.normal(mu[:, None], sigma[:, None], (len(mu), 5))


PROBLEMS = {
    "Five normal values": (
        od.Model(sample, batch=True),
        {"mu": stats.norm(0, 3), "sigma": stats.loguniform(0.3, 3)},
    ),
    "An outbreak of 20 days": (
        od.NetworkSIR(500, times=range(1, 21), initial=2),
        {"beta": stats.uniform(0.3, 1.2), "gamma": stats.uniform(0.1, 0.4)},
    ),
}


def rows(job, model, prior, simulations, trials):
    start = time.process_time()
    network = od.learn_posterior(model, prior, simulations=simulations, seed=1, workers=1)
    seconds = time.process_time() - start
    yield limit(f"{job}: training", seconds, None, "s", f"{simulations:,} simulations")

    rng = np.random.default_rng(1)
    truths = {name: entry.rvs(trials, random_state=rng) for name, entry in prior.items()}
    laps, covered, passed = [], [], 0
    for trial, observed in enumerate(model.simulate(truths, seed=2)):
        start = time.process_time()
        try:
            with warnings.catch_warnings(action="ignore", category=od.SamplingWarning):
                post = network(observed, seed=trial)
        except ValueError:
            continue
        laps.append(time.process_time() - start)
        passed += not post.warnings
        for name, values in truths.items():
            low, high = post.interval(name, LEVEL)
            covered.append(low <= values[trial] <= high)

    yield limit(f"{job}: each data set", 1e3 * np.mean(laps), 50, "ms", "1,000 effective draws")
    coverage = 100 * np.mean(covered)
    detail = f"{coverage:.1f}% of {len(covered):,} intervals"
    most = 3 if trials >= 500 else None  # fewer cannot measure so small an error
    yield limit(f"{job}: error in 90% coverage", abs(coverage - 100 * LEVEL), most, "%", detail)
    yield Row(f"{job}: no warning or refusal", "", 100 * passed / trials, None, "%")


def run(quick):
    simulations, trials = (5000, 120) if quick else (20_000, 1000)
    for job, (model, prior) in PROBLEMS.items():
        yield from rows(job, model, prior, simulations, trials)
