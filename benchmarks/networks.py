"""Learned summaries and surrogates: accuracy, speed, and what a screen saves.

The outbreaks have 5 index cases on a random graph of mean degree 10, and 60 days of incidence.
An error is the root mean square over truths from the prior, in prior standard deviations.
"""

import sys
import time
import warnings
from unittest.mock import patch

import numpy as np
from scipy import sparse, stats

import oddsocks as od

PRIOR = {"beta": stats.uniform(0, 0.2), "gamma": stats.uniform(0.02, 0.5)}
SPREADS = np.array([law.std() for law in PRIOR.values()])


def outbreaks(people):
    ends = np.random.default_rng(0).integers(people, size=(2, 5 * people))
    contacts = sparse.coo_array((np.ones(5 * people), ends), shape=(people, people))
    return od.NetworkSIR(contacts + contacts.T, range(1, 61), initial=5, weight=False)


def draw(model, count, seed):
    rng = np.random.default_rng(seed)
    truths = np.column_stack([law.rvs(count, random_state=rng) for law in PRIOR.values()])
    return truths, model.simulate(beta=truths[:, 0], gamma=truths[:, 1], seed=seed, workers=1)


def timed(function, *arguments, **keywords):
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def errors(estimates, truths):
    return np.sqrt(np.mean((estimates - truths) ** 2, axis=0)) / SPREADS


def by_rejection(model, simulations, series):
    """The mean of the 100 simulations whose raw counts are nearest."""
    thetas, counts = draw(model, simulations, seed=2)
    squares = (counts**2).sum(axis=1) - 2.0 * series @ counts.T
    return thetas[np.argpartition(squares, 100)[:, :100]].mean(axis=1)


def by_likelihood(surrogate, truths, series):
    """Posterior means, and how often the central 90% intervals cover."""
    means, covered = [], []
    for seed, (truth, cases) in enumerate(zip(truths, series, strict=True)):
        sampler = od.Sampler(surrogate, cases, PRIOR, seed=seed, workers=1)
        # A few of so many short chains mix poorly. They stay in, and count against the coverage.
        with warnings.catch_warnings(action="ignore", category=od.SamplingWarning):
            post = sampler.metropolis(500, chains=1, warmup=600)
        means.append([post.mean(name) for name in PRIOR])
        low, high = np.transpose([post.interval(name, 0.9) for name in PRIOR])
        covered.append((low <= truth) & (truth <= high))
    return np.array(means), np.mean(covered, axis=0)


def accuracy(model, summary, surrogate, simulations, trials):
    truths, series = draw(model, trials, seed=1)
    baseline = errors(by_rejection(model, simulations, series), truths)
    means, coverage = by_likelihood(surrogate, truths, series)
    for i, name in enumerate(PRIOR):
        against = f"rejection on raw counts, error {baseline[i]:.3f}"
        error = errors(summary(series), truths)[i]
        yield f"GRU estimate of {name}, error {error:.3f}", against, baseline[i] / error, 1.0, "x"
        error = errors(means, truths)[i]
        job = f"surrogate's {name}, error {error:.3f}, 90% intervals cover {coverage[i]:.0%}"
        yield job, against, baseline[i] / error, 1.0, "x"


def against_pytorch(model, summary, surrogate):
    import torch

    from oddsocks.neural import modules

    def restored(module, network):
        module.load_state_dict({k: torch.tensor(network.arrays[k]) for k in module.state_dict()})
        return module.requires_grad_(False)

    def seconds(function):
        return min(timed(lambda: [function() for _ in range(20)])[1] for _ in range(5))

    torch.set_num_threads(1)
    theta = np.array([[0.06, 0.2]])
    flat = model.simulate(beta=0.06, gamma=0.2, seed=1, size=1).astype(float)
    series = flat[:, :, None]

    module = restored(modules.SummaryModule(summary.arrays, 60), summary)
    evaluator = summary.evaluator(model.form)
    centre, unit, mean, sd = summary.arrays["parameter_scales"].T[:4]
    expected = centre + unit * np.sinh(mean + sd * module.estimate(series).numpy())
    np.testing.assert_allclose(evaluator.run(flat), expected, rtol=1e-4)
    ratio = seconds(lambda: module.estimate(series)) / seconds(lambda: evaluator.run(flat))
    yield "summary of one series", "PyTorch", ratio, 10.0, "x"

    module = restored(modules.SurrogateModule(surrogate.arrays, 60, np.zeros(1)), surrogate)
    scorer = surrogate.likelihood(surrogate.bind(PRIOR).columns, surrogate.observe(flat[0]))
    np.testing.assert_allclose(scorer.run(theta), -module(theta, series), rtol=1e-4)
    ratio = seconds(lambda: module(theta, series)) / seconds(lambda: scorer.run(theta))
    yield "surrogate's likelihood of one series", "PyTorch", ratio, 10.0, "x"


def against_adam(model, surrogate, simulations):
    """SOAP is Adam if it turns no side of any matrix. Both are judged on the same held-out rows."""
    from oddsocks.neural import soap, training

    steps = 2 * surrogate.about["steps"]
    with patch.object(soap, "WIDEST", 0), patch.object(training, "_planned_steps", lambda _: steps):
        adam, seconds = timed(
            od.learn_surrogate, model, PRIOR, simulations=simulations, seed=1, workers=1
        )
    ratio = np.exp(adam.about["loss"] - surrogate.about["loss"])
    against = f"Adam with twice the steps, {seconds:.0f} s"
    yield "surrogate's held-out likelihood, trained by SOAP", against, ratio, 1.0, "x"


def against_simulator(model, surrogate, label):
    (_, true), slow = timed(draw, model, 400, seed=3)
    (_, fake), fast = timed(draw, surrogate, 20_000, seed=4)
    assert stats.ks_2samp(true.sum(axis=1), fake.sum(axis=1)).pvalue > 1e-5
    yield f"surrogate's simulation, {label}", "NetworkSIR", slow / 400 / (fast / 20_000), 200.0, "x"


def screened(model, surrogate, label):
    cases = model.simulate(beta=0.06, gamma=0.2, seed=3)
    for share in (0.6, 0.15):
        epsilon, costs, posts = share * cases.sum(), [], []
        for screen in (None, surrogate):
            sampler = od.Sampler(model, cases, PRIOR, summary="cumulative", seed=1, workers=1)
            post, seconds = timed(sampler.mcmc, 2500, epsilon=epsilon, screen=screen)
            costs.append(seconds / min(post.ess(name) for name in PRIOR))
            posts.append(post)
            print(f"  {post.simulations:,} simulations, {seconds:.0f} s, {costs[-1]:.3f} s a draw")
        for name in PRIOR:
            stderr = np.hypot(*(post.sd(name) / np.sqrt(post.ess(name)) for post in posts))
            assert abs(posts[0].mean(name) - posts[1].mean(name)) < 4.5 * stderr
        job = f"effective draws with screen=, epsilon {epsilon:,.0f}, {label}"
        yield job, "mcmc without", costs[0] / costs[1], 2.0, "x"


def run(quick):
    """Yields (job, baseline, measured, target, unit)."""
    model, simulations = outbreaks(2000), 300 if quick else 20_000
    networks = []
    for learn in (od.learn_summary, od.learn_surrogate):
        network, seconds = timed(learn, model, PRIOR, simulations=simulations, seed=1, workers=1)
        networks.append(network)
        job = f"{learn.__name__} on {simulations:,} simulations, {seconds:.0f} s"
        yield job, "one minute", 60 / seconds, 1.0, "x"
    yield from against_pytorch(model, *networks)
    if quick:
        return
    yield from accuracy(model, *networks, simulations, trials=1000)
    yield from against_adam(model, networks[1], simulations)

    model = outbreaks(100_000)
    surrogate, seconds = timed(od.learn_surrogate, model, PRIOR, simulations=5000, seed=1)
    label = f"100,000 people ({seconds:.0f} s to train on 5,000 simulations)"
    yield from against_simulator(model, surrogate, label)
    yield from screened(model, surrogate, label)


if __name__ == "__main__":
    for job, baseline, measured, target, unit in run(quick="--quick" in sys.argv):
        print(f"{job}: {measured:.3g}{unit} against {baseline} (target {target})", flush=True)
