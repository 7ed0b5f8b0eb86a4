"""Problems whose posteriors are known by algebra or by quadrature, with no help from oddsocks."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng
from scipy import stats


class Problem(NamedTuple):
    simulate: Callable  # in batches
    observed: object
    prior: dict
    call: dict  # with `epsilon`, the answer is that of the tolerance and not of the data alone
    answer: dict  # for each quantity: a function of the parameters, its mean and its sd


def answer(weights, quantities=None, **points):
    """From weighted points. The quantities are the parameters, unless others are given."""
    quantities = quantities or {name: (lambda p, name=name: p[name]) for name in points}
    found = {}
    for name, function in quantities.items():
        values = np.broadcast_to(function(points), weights.shape).astype(float)
        mean = np.average(values, weights=weights)
        found[name] = function, mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))
    return found


def by_quadrature(log_likelihood, prior, quantities=None, size=400, **ranges):
    axes = [low + (high - low) * (np.arange(size) + 0.5) / size for low, high in ranges.values()]
    points = dict(zip(ranges, np.meshgrid(*axes, indexing="ij"), strict=True))
    logs = log_likelihood(**{name: x[..., None] for name, x in points.items()}).sum(axis=-1)
    logs += sum(prior[name].logpdf(x) for name, x in points.items())
    return answer(np.exp(logs - logs.max()), quantities, **points)


def entry(name, i):
    return lambda p: p[name][:, i]


def budget(simulations, draws=1000):
    return {"draws": draws, "simulations": simulations}


def within(epsilon, centre, sd):
    """The chance that a normal output lies within epsilon of 0."""
    return stats.norm.cdf(epsilon, centre, sd) - stats.norm.cdf(-epsilon, centre, sd)


# From a budget


def vague_prior():
    """The mean and log sd of 40 normals, under a prior 3,000 times too wide."""

    def simulate(rng, mu, sigma):
        spread = sigma * np.sqrt(rng.chisquare(39, len(mu)) / 40)
        return np.c_[rng.normal(mu, sigma / 40**0.5), np.log(spread)]

    def log_likelihood(mu, sigma):
        return -40 * np.log(sigma) - 20 * (1.5**2 + (mu - 30) ** 2) / sigma**2

    prior = {"mu": stats.norm(0, 700), "sigma": stats.loguniform(0.05, 20)}
    exact = by_quadrature(log_likelihood, prior, mu=(28, 32), sigma=(0.7, 3.5))
    return Problem(simulate, [30, np.log(1.5)], prior, budget(20_000, 500), exact)


def raw_sample():
    y = default_rng(11).normal(-2, 1.3, 25)
    prior = {"mu": stats.norm(0, 5), "sigma": stats.uniform(0, 6)}
    exact = by_quadrature(
        lambda mu, sigma: stats.norm.logpdf(y, mu, sigma), prior, mu=(-5, 1), sigma=(0.3, 4)
    )

    def simulate(rng, mu, sigma):
        return rng.normal(mu, sigma, (25, len(mu))).T

    return Problem(simulate, y, prior, budget(50_000), exact)


def raw_counts():
    y = default_rng(12).negative_binomial(2, 2 / (2 + 3), 40)
    prior = {"mean": stats.expon(0, 20), "shape": stats.loguniform(0.2, 20)}

    def log_likelihood(mean, shape):
        return stats.nbinom.logpmf(y, shape, shape / (shape + mean))

    def simulate(rng, mean, shape):
        return rng.negative_binomial(shape, shape / (shape + mean), (40, len(mean))).T

    quantities = {"mean": lambda p: p["mean"], "log shape": lambda p: np.log(p["shape"])}
    exact = by_quadrature(log_likelihood, prior, quantities, mean=(1, 9), shape=(0.2, 20))
    return Problem(simulate, y, prior, budget(50_000), exact)


def heavy_tailed_sample():
    y = 3 + default_rng(13).standard_t(2, 8)
    prior = {"mu": stats.norm(0, 10)}
    exact = by_quadrature(lambda mu: stats.t.logpdf(y, 2, mu), prior, mu=(-5, 11))

    def simulate(rng, mu):
        return mu[:, None] + rng.standard_t(2, (len(mu), 8))

    return Problem(simulate, y, prior, budget(30_000), exact)


def bounded_sample():
    """All that it says of the bound lies in its largest value."""
    y = default_rng(23).uniform(0, 4, 20)
    prior = {"bound": stats.uniform(0, 50)}
    exact = by_quadrature(
        lambda bound: stats.uniform.logpdf(y, 0, bound), prior, size=4000, bound=(y.max(), 9)
    )

    def simulate(rng, bound):
        return rng.uniform(0, bound, (20, len(bound))).T

    return Problem(simulate, y, prior, budget(30_000), exact)


def sparse_counts():
    """Under this prior, 99% of the simulations are all zeros."""
    y, prior = [0, 2, 0, 0, 0, 1, 0, 0], {"rate": stats.gamma(0.001, scale=1000)}
    exact = by_quadrature(lambda rate: stats.poisson.logpmf(y, rate), prior, size=4000, rate=(0, 4))

    def simulate(rng, rate):
        return rng.poisson(rate, (8, len(rate))).T

    return Problem(simulate, y, prior, budget(100_000), exact)


def frequency():
    times = np.arange(25)
    y = default_rng(24).normal(np.cos(0.9 * times), 0.5)
    prior = {"omega": stats.uniform(0, 3)}

    def log_likelihood(omega):
        return stats.norm.logpdf(y, np.cos(omega * times), 0.5)

    def simulate(rng, omega):
        return rng.normal(np.cos(omega[:, None] * times), 0.5)

    exact = by_quadrature(log_likelihood, prior, size=10_000, omega=(0, 3))
    return Problem(simulate, y, prior, budget(50_000), exact)


def quantiles():
    """Five order statistics of 99 log-normals."""
    ranks = np.array([5, 25, 50, 75, 95])
    y = np.sort(default_rng(14).lognormal(1, 0.8, 99))[ranks - 1]
    between = np.diff(ranks, prepend=0, append=100)

    def simulate(rng, mu, sigma):
        shares = rng.dirichlet(between, len(mu)).cumsum(axis=1)[:, :-1]
        return np.exp(mu[:, None] + sigma[:, None] * stats.norm.ppf(shares))

    def log_likelihood(mu, sigma):
        gaps = np.diff(stats.norm.cdf(np.log(y), mu, sigma), prepend=0, append=1)
        terms = stats.norm.logpdf(np.log(y), mu, sigma), (between - 1) * np.log(gaps + 1e-300)
        return np.concatenate(terms, axis=-1)

    prior = {"mu": stats.uniform(-5, 10), "sigma": stats.uniform(0, 4)}
    exact = by_quadrature(log_likelihood, prior, mu=(0.3, 1.7), sigma=(0.3, 1.5))
    return Problem(simulate, y, prior, budget(30_000), exact)


TIMES = np.arange(12.0)


def growth(rate, ceiling):
    return ceiling / (1 + (ceiling / 0.05 - 1) * np.exp(-rate * TIMES))


def logistic_curve(noise_in_model=True):
    """Its first output is pure noise."""
    y = growth(0.6, 1.2) + default_rng(15).normal(0, 0.04, 12)
    prior = {"rate": stats.uniform(0, 3), "ceiling": stats.uniform(0.1, 5)}
    exact = by_quadrature(
        lambda rate, ceiling: stats.norm.logpdf(y, growth(rate, ceiling), 0.04),
        prior,
        rate=(0.4, 0.8),
        ceiling=(0.9, 1.6),
    )

    def simulate(rng, rate, ceiling):
        return rng.normal(growth(rate[:, None], ceiling[:, None]), 0.04 * noise_in_model)

    known_noise = {"draws": 1000, "epsilon": 0.04, "kernel": "gaussian"}
    return Problem(simulate, y, prior, budget(30_000) if noise_in_model else known_noise, exact)


def regression():
    """Four coefficients and 20 outputs, whose units run over six decades."""
    design, units = default_rng(16).normal(size=(20, 4)), np.geomspace(1e-3, 1e3, 20)
    y = design @ [1, -2, 0.5, 3] + default_rng(17).normal(size=20)
    covariance = np.linalg.inv(design.T @ design + np.eye(4) / 25)
    means, sds = covariance @ design.T @ y, np.sqrt(covariance.diagonal())

    def simulate(rng, b):
        return units * rng.normal(b @ design.T)

    exact = {f"b[{i}]": (entry("b", i), means[i], sds[i]) for i in range(4)}
    return Problem(simulate, units * y, {"b": stats.norm([0] * 4, 5)}, budget(100_000), exact)


def two_sided():
    """One output is the square of x, and six are noise."""

    def simulate(rng, x):
        return np.c_[rng.normal(x**2, 0.3), rng.normal(0, 50, (len(x), 6))]

    prior = {"x": stats.norm(0.5, 3)}
    quantities = {"x > 0": lambda p: p["x"] > 0, "|x|": lambda p: abs(p["x"])}
    exact = by_quadrature(
        lambda x: stats.norm.logpdf(4, x**2, 0.3), prior, quantities, 4000, x=(-4, 4)
    )
    return Problem(simulate, [4, 10, -60, 30, 0, 45, -20], prior, budget(30_000), exact)


def penalty():
    """99% of the prior gives one value."""

    def simulate(rng, x):
        return np.where(abs(x - 2) > 0.05, -999, rng.normal(x, 0.004))

    prior = {"x": stats.uniform(-5, 10)}
    exact = by_quadrature(lambda x: stats.norm.logpdf(2.02, x, 0.004), prior, x=(1.95, 2.05))
    return Problem(simulate, 2.02, prior, budget(40_000, 500), exact)


def small_budget():
    prior = {"x": stats.norm(0, 10)}
    exact = by_quadrature(lambda x: stats.norm.logpdf(4, x, 1), prior, x=(-3, 11))
    return Problem(lambda rng, x: rng.normal(x), 4.0, prior, budget(500, 100), exact)


def hierarchy():
    """Eighteen parameters are too many for the budget, so the fit has to say so."""
    y = 1 + default_rng(18).normal(0, np.hypot(2, 0.4), 16)
    prior = {"mu": stats.norm(0, 5), "tau": stats.halfnorm(0, 3), "z": stats.norm([0] * 16, 1)}

    def simulate(rng, mu, tau, z):
        return rng.normal(mu[:, None] + tau[:, None] * z, 0.4)

    def log_likelihood(mu, tau):
        return stats.norm.logpdf(y, mu, np.hypot(tau, 0.4))

    exact = by_quadrature(log_likelihood, prior, mu=(-4, 6), tau=(0, 7))
    return Problem(simulate, y, prior, budget(50_000), exact)


def autoregression():
    """All that the raw series says of its coefficient lies in the products of neighbours."""

    def simulate(rng, phi):
        series = rng.normal(size=(60, len(phi)))
        for t in range(1, 60):
            series[t] = phi * series[t - 1] + np.sqrt(1 - phi**2) * series[t]
        return series.T

    def log_likelihood(phi):
        return stats.norm.logpdf(y[1:], phi * y[:-1], np.sqrt(1 - phi**2))

    [y], prior = simulate(default_rng(19), np.array([0.5])), {"phi": stats.uniform(-0.95, 1.9)}
    exact = by_quadrature(log_likelihood, prior, phi=(-0.95, 0.95))
    return Problem(simulate, y, prior, budget(50_000), exact)


# At a tolerance


def narrow_mode():
    """The mode that ends with most of the mass has 1% of it at any wide tolerance."""

    def simulate(rng, x):
        return np.c_[np.where(x > 0, 80 * (x - 3), x + 6), rng.normal(0, np.where(x > 0, 0.004, 1))]

    # The first output is uniform across the ball, and the second must fall within its chord.
    chords = np.sqrt(0.01**2 - np.linspace(-0.01, 0.01, 2001)[1:-1] ** 2)
    masses = np.array([within(chords, 0, 1).sum(), within(chords, 0, 0.004).sum() / 80])
    exact = answer(masses, {"x > 0": lambda p: p["x"] > 0}, x=np.array([-6, 3]))
    call = {"draws": 1000, "epsilon": 0.01}
    return Problem(simulate, [0, 0], {"x": stats.uniform(-10, 20)}, call, exact)


def faint_tail(share=0.1):
    """This share of the simulations are a hundred times as noisy as the rest."""

    def simulate(rng, x):
        return rng.normal(x, np.where(rng.random(len(x)) < share, 1, 0.01))

    def log_likelihood(x):
        return np.log(share * within(0.005, x, 1) + (1 - share) * within(0.005, x, 0.01))

    prior = {"x": stats.uniform(-10, 20)}
    quantities = {"x": lambda p: p["x"], "tail": lambda p: abs(p["x"]) > 0.05}
    exact = by_quadrature(log_likelihood, prior, quantities, 120_000, x=(-6, 6))
    return Problem(simulate, 0.0, prior, {"draws": 1000, "epsilon": 0.005}, exact)


def student_tails():
    """Two degrees of freedom, under a prior 1,000 times too wide."""

    def log_likelihood(x):
        return np.log(stats.t.cdf(0.1, 2, x) - stats.t.cdf(-0.1, 2, x))

    def simulate(rng, x):
        return x + rng.standard_t(2, len(x))

    prior = {"x": stats.uniform(-1000, 2000)}
    # The variance is infinite but for the prior's bounds, so no sample shows that of x itself.
    quantities = {"x to 10": lambda p: p["x"].clip(-10, 10), "tail": lambda p: abs(p["x"]) > 4}
    exact = by_quadrature(log_likelihood, prior, quantities, 100_000, x=(-1000, 1000))
    return Problem(simulate, 0.0, prior, {"draws": 1000, "epsilon": 0.1}, exact)


def spike_and_slab():
    b = np.linspace(-60, 60, 240_001)
    on = np.array([[0], [1]])
    weights = stats.norm.pdf(b, 0, 10) * within(0.01, on * b - 0.25, 0.1)
    exact = answer(weights, on=on, b=b)
    prior = {"on": stats.bernoulli(0.5), "b": stats.norm(0, 10)}
    call = {"draws": 1000, "epsilon": 0.01}
    return Problem(lambda rng, on, b: rng.normal(on * b, 0.1), 0.25, prior, call, exact)


def thirty_parameters():
    """A linear model whose noise is the kernel, so that the data inform every parameter."""
    design = default_rng(20).normal(size=(40, 30)) / 3
    y = design @ default_rng(21).normal(size=30) + default_rng(22).normal(size=40)
    covariance = np.linalg.inv(design.T @ design + np.eye(30))
    means, sds = covariance @ design.T @ y, np.sqrt(covariance.diagonal())
    exact = {f"b[{i}]": (entry("b", i), means[i], sds[i]) for i in range(30)}
    call = {"draws": 500, "epsilon": 1, "kernel": "gaussian", "simulations": 1_000_000}
    return Problem(lambda rng, b: b @ design.T, y, {"b": stats.norm([0] * 30, 1)}, call, exact)


PROBLEMS = {
    "vague prior": vague_prior,
    "raw sample": raw_sample,
    "raw counts": raw_counts,
    "heavy-tailed sample": heavy_tailed_sample,
    "bounded sample": bounded_sample,
    "sparse counts": sparse_counts,
    "frequency": frequency,
    "quantiles": quantiles,
    "logistic curve": logistic_curve,
    "regression in mixed units": regression,
    "two-sided": two_sided,
    "penalty": penalty,
    "budget of 500": small_budget,
    "hierarchy": hierarchy,
    "raw autoregression": autoregression,
    "narrow mode": narrow_mode,
    "10% tail": faint_tail,
    "2% tail": lambda: faint_tail(0.02),
    "Student's tails": student_tails,
    "spike and slab": spike_and_slab,
    "known noise": lambda: logistic_curve(noise_in_model=False),
    "30 parameters": thirty_parameters,
}


@cache
def problem(name):
    return PROBLEMS[name]()
