"""Loose ABC fits whose exact posteriors are known, by conjugacy or by quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

import oddsocks as od


class Case(NamedTuple):
    post: od.Posterior
    value: Callable  # from the particles to the one number that is judged
    cdf: Callable  # its exact distribution


def sampler(simulate, observed, prior, seed, **options):
    model = od.Model(simulate, batch=True)
    return od.Sampler(model, observed, prior, seed=seed, workers=1, **options)


def x_of(particles):
    return particles["x"]


def summed(points, masses):
    """The distribution function of weighted points."""
    order = np.argsort(points, axis=None)
    points, shares = points.ravel()[order], np.append(0, masses.ravel()[order].cumsum())
    return lambda x: shares[np.searchsorted(points, x, side="right")] / shares[-1]


def mesh(*ranges):
    return np.meshgrid(*(np.linspace(low, high, 500) for low, high in ranges))


# Bounds


def _counts(prior, seed):
    fit = sampler(lambda rng, x: rng.poisson(10 * x), 2, {"x": prior}, seed)
    return fit.rejection(2000, epsilon=3)


def piled_on_a_bound(seed):
    return Case(_counts(stats.gamma(0.1, scale=10), seed), x_of, stats.gamma(2.1, 0, 1 / 10.1).cdf)


def log_uniform(seed):
    return Case(_counts(stats.loguniform(1e-6, 100), seed), x_of, stats.gamma(2, 0, 0.1).cdf)


def no_successes(seed):
    fit = sampler(lambda rng, x: rng.binomial(50, x), 0, {"x": stats.uniform()}, seed)
    return Case(fit.rejection(2000, epsilon=12), x_of, stats.beta(1, 51).cdf)


def _beside_zero(prior, observed, seed):
    fit = sampler(lambda rng, x: rng.normal(x, 0.1), observed, prior, seed)
    exact = stats.truncnorm(-observed / 0.1, np.inf, observed, 0.1)
    return Case(fit.rejection(1000, simulations=10_000), x_of, exact.cdf)


def on_a_bound(seed):
    return _beside_zero({"x": stats.uniform(0, 10)}, 0.0, seed)


def beyond_a_bound(seed):
    return _beside_zero({"x": stats.uniform(0, 10)}, -0.1, seed)


def under_where(seed):
    return _beside_zero(od.Prior({"x": stats.uniform(-10, 20)}, where=lambda x: x > 0), 0.0, seed)


def ordered_pair(seed):
    prior = od.Prior({"a": stats.norm(0, 3), "b": stats.norm(0, 3)}, where=lambda a, b: a < b)
    fit = sampler(lambda rng, a, b: rng.normal(np.c_[a, b], 0.3), [0.5, 0.5], prior, seed)
    gap = stats.halfnorm(0, np.sqrt(2 / (1 / 9 + 1 / 0.09)))
    return Case(fit.rejection(2000, simulations=20_000), lambda p: p["b"] - p["a"], gap.cdf)


def within_a_disc(seed):
    square = {"a": stats.uniform(-1, 2), "b": stats.uniform(-1, 2)}
    prior = od.Prior(square, where=lambda a, b: a**2 + b**2 < 1)
    fit = sampler(lambda rng, a, b: rng.normal(np.c_[a, b], 0.1), [0.7, 0.7], prior, seed)
    a, b = mesh((0, 1), (0, 1))
    masses = stats.norm.pdf(0.7, a, 0.1) * stats.norm.pdf(0.7, b, 0.1) * (np.hypot(a, b) < 1)
    post = fit.rejection(2000, simulations=20_000)
    return Case(post, lambda p: np.hypot(p["a"], p["b"]), summed(np.hypot(a, b), masses))


def shares(seed):
    prior = {"w": stats.dirichlet([1, 1, 1])}
    fit = sampler(lambda rng, w: rng.multinomial(60, w), [2, 18, 40], prior, seed)
    post = fit.rejection(2000, simulations=10_000)
    return Case(post, lambda p: p["w"][:, 0], stats.beta(3, 60).cdf)


def uniform_maximum(seed):
    def simulate(rng, x):
        return x * rng.beta(10, 1, len(x))

    fit = sampler(simulate, 2.0, {"x": stats.loguniform(0.1, 100)}, seed)
    return Case(fit.rejection(2000, epsilon=1.5), x_of, stats.pareto(10, scale=2).cdf)


# Discrete parameters


def _on_grid(grid, seed):
    prior = {"x": stats.rv_discrete(values=(grid, np.full(len(grid), 1 / len(grid))))}
    post = sampler(lambda rng, x: rng.binomial(20, x), 6, prior, seed).rejection(2000, epsilon=5)
    return Case(post, x_of, summed(grid, stats.binom.pmf(6, 20, grid)))


def fine_grid(seed):
    return _on_grid(np.linspace(0, 1, 101), seed)


def uneven_grid(seed):
    return _on_grid(np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9]), seed)


def few_whole_numbers(seed):
    fit = sampler(lambda rng, x: rng.normal(x, 0.5), 10.2, {"x": stats.randint(0, 30)}, seed)
    grid = np.arange(30)
    return Case(fit.rejection(2000, epsilon=5), x_of, summed(grid, stats.norm.pdf(10.2, grid, 0.5)))


# Many summaries


def _repeated_measures(count, draws, seed, **options):
    def simulate(rng, x):
        return rng.normal(x[:, None], 1, (len(x), count))

    rng = np.random.default_rng(seed)
    observed = rng.normal(rng.normal(), 1, count)
    fit = sampler(simulate, observed, {"x": stats.norm()}, seed, **options)
    post = fit.rejection(draws, simulations=5000)
    return Case(post, x_of, stats.norm(observed.sum() / (count + 1), (count + 1) ** -0.5).cdf)


def summaries_100_draws_200(seed):
    return _repeated_measures(100, 200, seed)


def summaries_100_draws_200_in_their_own_units(seed):
    return _repeated_measures(100, 200, seed, scale=1)


def summaries_100_draws_1000(seed):
    return _repeated_measures(100, 1000, seed)


def summaries_20_draws_100(seed):
    return _repeated_measures(20, 100, seed)


def one_summary_among_noise(seed):
    """The distance ignores all but one summary, and the others have wild scales."""
    units = np.logspace(-6, 6, 150)

    def simulate(rng, x):
        return np.c_[rng.normal(x, 0.3), units * rng.normal(size=(len(x), 150))]

    observed = np.append(0.5, units * np.random.default_rng(seed).normal(size=150))
    fit = sampler(simulate, observed, {"x": stats.norm()}, seed)
    post = fit.rejection(300, epsilon=np.append(1.5, 1e6 * units))
    return Case(post, x_of, stats.norm(0.5 / 1.09, np.sqrt(0.09 / 1.09)).cdf)


def eight_slopes(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(40, 8))
    observed = rng.normal(design @ rng.normal(size=8))
    prior = {f"x{i}": stats.norm() for i in range(8)}

    def simulate(rng, **slopes):
        return rng.normal(np.column_stack([slopes[name] for name in prior]) @ design.T)

    covariance = np.linalg.inv(design.T @ design + np.eye(8))
    exact = stats.norm((covariance @ design.T @ observed)[0], np.sqrt(covariance[0, 0]))
    post = sampler(simulate, observed, prior, seed).rejection(500, simulations=5000)
    return Case(post, lambda p: p["x0"], exact.cdf)


def sum_of_two(seed):
    """Only the sum is known well, so the parameters must move together."""

    def simulate(rng, a, b):
        return rng.normal((a + b)[:, None], 1, (len(a), 60))

    observed = np.random.default_rng(seed).normal(1, 1, 60)
    fit = sampler(simulate, observed, {"a": stats.norm(), "b": stats.norm()}, seed)
    exact = stats.norm(observed.sum() / 60.5, 60.5**-0.5)
    return Case(fit.rejection(500, simulations=2000), lambda p: p["a"] + p["b"], exact.cdf)


def variance_of_raw_data(seed):
    def simulate(rng, x):
        return rng.normal(0, np.sqrt(x)[:, None], (len(x), 20))

    observed = np.random.default_rng(seed).normal(0, 1.3, 20)
    post = sampler(simulate, observed, {"x": stats.invgamma(3, scale=3)}, seed).rejection(
        2000, simulations=6000
    )
    return Case(post, x_of, stats.invgamma(13, scale=3 + observed @ observed / 2).cdf)


def _among(noise, count, simulate, observed, prior, epsilon, seed):
    """One summary that the distance reads, and `count` that it does not."""

    def padded(rng, x):
        return np.c_[simulate(rng, x), noise.rvs((len(x), count), random_state=rng)]

    # `adjust` rightly refuses an observation that lies beyond all 2,000 simulations.
    observed = np.append(observed, noise.rvs(count, random_state=seed).clip(*noise.interval(0.999)))
    fit = sampler(padded, observed, {"x": prior}, seed)
    return fit.rejection(2000, epsilon=[epsilon] + [1e30] * count)


def _rate_among(noise, count, seed):
    prior = stats.gamma(0.1, scale=10)
    post = _among(noise, count, lambda rng, x: rng.poisson(10 * x), 2, prior, 3, seed)
    return Case(post, x_of, stats.gamma(2.1, 0, 1 / 10.1).cdf)


def curve_among_a_little_noise(seed):
    return _rate_among(stats.norm(), 4, seed)


def curve_among_wild_noise(seed):
    return _rate_among(stats.cauchy(), 3, seed)


def curve_among_much_wild_noise(seed):
    return _rate_among(stats.cauchy(), 30, seed)


def two_sided_among_noise(seed):
    prior, grid = stats.uniform(-5, 10), np.linspace(-5, 5, 20_001)
    post = _among(stats.norm(), 20, lambda rng, x: rng.normal(x**2, 0.3), 2, prior, 2, seed)
    return Case(post, x_of, summed(grid, stats.norm.pdf(2, grid**2, 0.3)))


def heavy_tailed_scale(seed):
    def simulate(rng, x):
        return rng.normal(np.log(x)[:, None], 2, (len(x), 30))

    observed = np.random.default_rng(seed).normal(0, 2, 30)
    post = sampler(simulate, observed, {"x": stats.lognorm(3)}, seed).rejection(1000, epsilon=1e9)
    precision = 30 / 4 + 1 / 9
    exact = stats.lognorm(precision**-0.5, scale=np.exp(observed.sum() / 4 / precision))
    return Case(post, x_of, exact.cdf)


# Curves, tails and modes


def exponential_rate(seed):
    fit = sampler(lambda rng, x: rng.gamma(20, 1 / x), 10.0, {"x": stats.expon(scale=5)}, seed)
    return Case(fit.rejection(2000, epsilon=8), x_of, stats.gamma(21, 0, 1 / 10.2).cdf)


def mean_of_unknown_spread(seed):
    def simulate(rng, x, sd):
        data = rng.normal(x[:, None], sd[:, None], (len(x), 15))
        return np.c_[data.mean(axis=1), data.std(axis=1, ddof=1)]

    prior = {"x": stats.uniform(-10, 20), "sd": stats.loguniform(0.05, 20)}
    post = sampler(simulate, [1.0, 1.0], prior, seed).rejection(2000, simulations=20_000)
    return Case(post, x_of, stats.t(14, 1, 15**-0.5).cdf)


def _by_quadrature(mean, noise, observed, epsilon, seed):
    def simulate(rng, x):
        return mean(x) + noise.rvs(len(x), random_state=rng)

    fit = sampler(simulate, observed, {"x": stats.uniform(-5, 10)}, seed)
    grid = np.linspace(-5, 5, 20_001)
    exact = summed(grid, noise.pdf(observed - mean(grid)))
    return Case(fit.rejection(2000, epsilon=epsilon), x_of, exact)


def two_sided(seed):
    return _by_quadrature(np.square, stats.norm(0, 0.3), 2.0, 2, seed)


def two_unequal_modes(seed):
    return _by_quadrature(lambda x: np.maximum(x, -3 * x), stats.norm(0, 0.2), 2.0, 1.5, seed)


def saturating(seed):
    return _by_quadrature(np.tanh, stats.norm(0, 0.05), 0.8, 0.5, seed)


def cauchy_noise(seed):
    return _by_quadrature(np.asarray, stats.cauchy(0, 0.2), 1.0, 2, seed)


def already_right(seed):
    return _by_quadrature(np.asarray, stats.laplace(0, 0.5), 4.0, 0.05, seed)


def product_of_two(seed):
    prior = {"a": stats.uniform(0, 3), "b": stats.uniform(0, 3)}
    fit = sampler(lambda rng, a, b: rng.normal(a * b, 0.1), 1.0, prior, seed)
    a, b = mesh((0, 3), (0, 3))
    exact = summed(a * b, stats.norm.pdf(1, a * b, 0.1))
    return Case(fit.rejection(2000, epsilon=0.5), lambda p: p["a"] * p["b"], exact)


def noisy_curve(seed):
    times = np.linspace(1, 10, 10)

    def curve(a, b):
        return a[..., None] * (1 - np.exp(-b[..., None] * times))

    observed = np.random.default_rng(seed).normal(curve(np.array(1.0), np.array(0.4)), 0.05)
    prior = {"a": stats.uniform(0, 3), "b": stats.uniform(0, 2)}
    fit = sampler(lambda rng, a, b: rng.normal(curve(a, b), 0.05), observed, prior, seed)
    a, b = mesh((0.7, 1.5), (0.1, 0.9))
    exact = summed(b, np.exp(-((curve(a, b) - observed) ** 2).sum(axis=-1) / 0.005))
    return Case(fit.rejection(1000, simulations=20_000), lambda p: p["b"], exact)


# Unequal weights


def _weighted(method, seed):
    fit = sampler(lambda rng, x: rng.poisson(5 * x), 4, {"x": stats.gamma(0.5, scale=4)}, seed)
    post = getattr(fit, method)(4000, epsilon=4, kernel="gaussian")
    return Case(post, x_of, stats.gamma(4.5, 0, 1 / 5.25).cdf)


def from_smc(seed):
    return _weighted("smc", seed)


def from_chains(seed):
    return _weighted("mcmc", seed)


# The adjusted posterior is exact, up to Monte Carlo error.
SOLVED = [
    piled_on_a_bound, log_uniform, no_successes, on_a_bound, beyond_a_bound, under_where,
    uniform_maximum, fine_grid, uneven_grid,
    few_whole_numbers, summaries_100_draws_1000, one_summary_among_noise,
    curve_among_a_little_noise, curve_among_wild_noise, curve_among_much_wild_noise,
    heavy_tailed_scale, exponential_rate, mean_of_unknown_spread, two_sided, two_unequal_modes,
    saturating, cauchy_noise, already_right, from_smc, from_chains,
]  # fmt: skip
# A bias remains, of under a tenth of an sd.
NEARLY_SOLVED = [ordered_pair, shares, within_a_disc]
# The draws are too few to show the whole regression, so it stays somewhat wide.
IMPROVED = [
    summaries_100_draws_200, summaries_100_draws_200_in_their_own_units, summaries_20_draws_100,
    eight_slopes, sum_of_two, variance_of_raw_data, two_sided_among_noise, product_of_two,
    noisy_curve,
]  # fmt: skip


def place(case, post):
    """The exact distribution function's mean over the draws: 1/2 if they are right."""
    values = case.value(post.particles)
    return post.weights @ (case.cdf(values) + case.cdf(np.nextafter(values, -np.inf))) / 2


def distance(case, post):
    """Kolmogorov's, from the exact distribution."""
    values, places = np.unique(case.value(post.particles), return_inverse=True)
    return abs(np.bincount(places, post.weights).cumsum() - case.cdf(values)).max()


def coverage(case, post):
    """The exact posterior's mass in the central 90% interval."""
    values = case.value(post.particles)
    low, high = np.quantile(values, [0.05, 0.95], weights=post.weights, method="inverted_cdf")
    return case.cdf(high) - case.cdf(np.nextafter(low, -np.inf))
