"""Posteriors that other samplers get wrong, each by every method."""

import math

import numpy as np
import pytest
from harness import (
    LIMIT,
    assert_close,
    assert_expectation,
    assert_mean,
    assert_moments,
    grid_moments,
)
from scipy import stats

import oddsocks as od
from oddsocks.posterior.weights import DELTA_ALLOWANCE

every_method = pytest.mark.parametrize("method", ["rejection", "mcmc", "smc", "metropolis"])


def fit(method, mean_of, observed, prior, sd):
    """Data are mean_of(parameters) + N(0, sd^2). ABC gets half of that variance from its kernel."""
    half = sd / math.sqrt(2)
    model = od.Model(
        lambda rng, **theta: mean_of(**theta) + half * rng.standard_normal(),
        log_likelihood=lambda observed, **theta: -0.5 * ((observed - mean_of(**theta)) / sd) ** 2,
    )
    sampler = od.Sampler(model, observed, prior, seed=1)
    if method == "metropolis":
        return sampler.metropolis(10_000)
    return getattr(sampler, method)(
        60_000 if method == "mcmc" else 8000, epsilon=half, kernel="gaussian"
    )


@every_method
@pytest.mark.parametrize("law", [stats.bernoulli(0.8), stats.randint(0, 3)])
@pytest.mark.parametrize("alone", [True, False])
def test_a_parameter_with_two_or_three_values(method, law, alone):
    prior = {"k": law, "x": 0 if alone else stats.norm(0, 0.5)}
    post = fit(method, lambda k, x: k + x, 0.2, prior, 0.7)
    exact = law.pmf(range(3)) * stats.norm.pdf(0.2, range(3), math.hypot(0.7, 0 if alone else 0.5))
    exact /= exact.sum()
    for k in np.flatnonzero(exact):
        assert_expectation(post, post.particles["k"] == k, exact[k], exact[k] + 0.05)


@every_method
@pytest.mark.parametrize("law", [stats.uniform(0, 1), stats.halfnorm(), stats.beta(1, 3)])
def test_a_posterior_pressed_against_a_bound(method, law):
    def inside(x):
        assert law.support()[0] <= x <= high
        return x

    high, grid = law.support()[1], (np.arange(20_000) + 0.5) / 20_000
    post = fit(method, lambda x: x if 0 <= x <= high else inside(x), -0.1, {"x": law}, 0.1)
    assert_moments(
        post, "x", *grid_moments(grid, law.pdf(grid) * stats.norm.pdf(grid, -0.1, 0.1)), miss=0.2
    )
    assert np.isfinite(post.weights).all()


@every_method
def test_a_log_uniform_prior_over_twenty_decades(method):
    post = fit(
        method, lambda rate: math.log10(rate), -9.0, {"rate": stats.loguniform(1e-15, 1e5)}, 0.5
    )
    logs = np.log10(post.particles["rate"])
    assert_expectation(post, logs, -9, near_miss=-8.93)
    assert_expectation(post, (logs + 9) ** 2, 0.25, near_miss=0.2)


@every_method
def test_two_separated_modes_keep_their_shares(method):
    # The left mode is three times as steep, so it has a third of the right one's mass.
    post = fit(method, lambda x: x if x > 0 else -3 * x, 6.0, {"x": stats.uniform(-10, 20)}, 0.3)
    assert_expectation(post, post.particles["x"] < 0, 0.25, near_miss=0.29)


def mixture(rng, theta):
    return theta + np.where(rng.random((len(theta), 1)) < 0.5, 1, 0.1) * rng.standard_normal(
        theta.shape
    )


@pytest.mark.parametrize(
    ("method", "draws"),
    [("rejection", 10_000), pytest.param("mcmc", 150_000, marks=pytest.mark.slow), ("smc", 60_000)],
)
def test_heavy_tails_are_kept(method, draws):
    model = od.Model(mixture, batch=True)
    if method == "mcmc":
        model = lambda rng, theta: theta + rng.normal(0, 1 if rng.random() < 0.5 else 0.1, 2)  # noqa: E731
    sampler = od.Sampler(model, [1, -2], {"theta": stats.uniform([-10, -10], 20)}, seed=1)
    post, variance = getattr(sampler, method)(draws, epsilon=0.5), 0.505 + 0.5**2 / 4
    squares = ((post.particles["theta"] - [1, -2]) ** 2).mean(axis=1)
    assert_expectation(
        post, squares, variance, near_miss=(0.8 if method == "mcmc" else 0.9) * variance
    )


def test_metropolis_keeps_heavy_tails():
    model = od.Model(log_likelihood=lambda observed, x: -2 * math.log1p(x * x / 3))
    post = od.Sampler(model, None, {"x": stats.uniform(-1000, 2000)}, seed=1).metropolis(50_000)
    tail = 2 * stats.t(3).sf(4)
    assert_expectation(post, abs(post["x"]) > 4, tail, near_miss=0.8 * tail)


@pytest.mark.slow
def test_smc_is_as_precise_as_it_claims_and_no_narrower():
    model = od.Model(lambda rng, theta: theta + 0.5 * rng.standard_normal(theta.shape), batch=True)
    prior, variance = {"theta": stats.uniform([-10] * 4, 20)}, 0.25 + 0.5**2 / 6
    posts = [od.Sampler(model, [0] * 4, prior, seed=s).smc(1000, epsilon=0.5) for s in range(40)]
    assert all(len(post["theta"]) == 1000 for post in posts)
    sizes = np.array([post.ess("theta") for post in posts])
    assert sizes.min() >= 1000
    squares = [post.weights @ (post.particles["theta"] ** 2).mean(axis=1) for post in posts]
    assert_mean(np.array(squares) * 100, 100 * variance, near_miss=95 * variance)
    # A mean's variance is variance / ESS, up to the allowance in that size.
    errors = np.array([post.mean("theta") for post in posts]) ** 2 * sizes / variance
    assert errors.mean() < DELTA_ALLOWANCE * (1 + LIMIT * math.sqrt(2 / errors.size))
    evidence = math.pi**2 / 2 * 0.5**4 / 20**4
    ratios = np.exp([post.log_evidence for post in posts]) / evidence
    assert_close(ratios.mean(), 1, ratios.std() / math.sqrt(40), near_miss=1.05)


def test_smc_leaves_uninformed_parameters_to_the_prior():
    model = od.Model(
        lambda rng, theta: theta[:, 0] + 0.05 * rng.standard_normal(len(theta)), batch=True
    )
    post = od.Sampler(model, 0.5, {"theta": stats.uniform([0] * 30, 1)}, seed=1).smc(
        4000, epsilon=0.02
    )
    assert post.simulations < 100_000  # what rejection needs
    assert_expectation(
        post, (post.particles["theta"][:, 1:] - 0.5).var(axis=1, ddof=1), 1 / 12, 0.08
    )


def test_smc_history():
    post = od.Sampler(lambda rng, x: rng.normal(x), 0.0, {"x": stats.norm(0, 30)}, seed=1).smc(
        500, epsilon=0.1
    )
    tolerances = [stage["epsilon"] for stage in post.history]
    assert tolerances == sorted(tolerances, reverse=True)
    assert tolerances[-1] == 0.1
    assert sum(stage["simulations"] for stage in post.history) == post.simulations
    assert set(post["x"]) <= set(post.particles["x"])
    assert post.weights.sum() == pytest.approx(1)
