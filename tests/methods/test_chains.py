import numpy as np
import pytest
from harness import assert_expectation, assert_moments, slow
from scipy import stats

import oddsocks as od


def socks(**options):
    return od.Sampler(od.Socks(11), (11, 0), seed=1, **options)


def gaussian(mean, covariance):
    precision = np.linalg.inv(covariance)
    return od.Model(log_likelihood=lambda observed, x: -0.5 * (x - mean) @ precision @ (x - mean))


@pytest.mark.parametrize("family", ["uniform", *slow("norm")])
def test_correlated_and_badly_scaled_parameters_need_no_tuning(family):
    sds, mean = np.array([1e-6, 1, 1e3]), np.array([0.3, -20, 5e3])
    correlation = np.array([[1, 0.999, 0], [0.999, 1, 0], [0, 0, 1]])
    prior = {"x": getattr(stats, family)([-1, -1e4, -1e7], [2e3, 2e4, 2e7])}
    model = gaussian(mean, correlation * np.outer(sds, sds))
    post = od.Sampler(model, None, prior, seed=1).metropolis(5000)
    white = (post["x"] - mean) / sds
    assert post.ess("x").min() > 5000
    for j in range(3):
        assert_expectation(post, white[:, j] ** 2, 1, near_miss=0.85)
    assert_expectation(post, (white[:, 0] - white[:, 1]) ** 2, 0.002, near_miss=0.0017)


@pytest.mark.slow
def test_thirty_parameters():
    rng = np.random.default_rng(1)
    root = rng.normal(size=(30, 30)) / 6 + np.eye(30)
    sampler = od.Sampler(
        gaussian(np.ones(30), root @ root.T), None, {"x": stats.uniform([-50] * 30, 100)}, seed=1
    )
    post = sampler.metropolis(10_000)
    assert_expectation(post, (np.linalg.solve(root, (post["x"] - 1).T) ** 2).mean(axis=0), 1, 0.95)


def test_a_curved_ridge():
    model = od.Model(log_likelihood=lambda observed, x, y: -0.5 * ((y - x * x) / 0.1) ** 2)
    post = od.Sampler(
        model, None, {"x": stats.norm(), "y": stats.uniform(-5, 50)}, seed=1
    ).metropolis(160_000)
    assert_moments(post, "x", 0, 1)


def test_the_independence_proposal_beats_a_random_walk():
    assert socks().metropolis(20_000).ess("n_socks") > 0.5 * 80_000


@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_shapes_and_thinning(method):
    every = getattr(socks(), method)(6000, chains=3, warmup=500)
    thinned = getattr(socks(), method)(2000, chains=3, warmup=500, thin=3)
    assert every["n_odd"].shape == (18_000,)
    np.testing.assert_array_equal(every.chains["prop_pairs"][:, 2::3], thinned.chains["prop_pairs"])
    np.testing.assert_array_equal(every.chains["n_socks"].ravel(), every["n_socks"])


@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_each_chain_begins_at_its_start_and_a_stuck_one_warns(method):
    starts = [{"n_socks": n, "prop_pairs": 0.8} for n in (30, 60)]
    with pytest.warns(od.SamplingWarning, match="disagree about n_socks.*proposal"):
        post = getattr(socks(), method)(
            500, chains=2, start=starts, proposal=lambda rng, x: (x, 0.0)
        )
    assert post.chains["n_socks"][:, -1].tolist() == [30, 60]


def test_a_chain_that_never_moves_warns():
    with pytest.warns(od.SamplingWarning, match="stuck.*step size"):
        socks().metropolis(500, proposal=lambda rng, x: (x | {"prop_pairs": 2.0}, 0.0))


@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_a_start_is_forgotten(method):
    post = getattr(socks(), method)(40_000, start={"n_socks": 200, "prop_pairs": 0.2})
    assert_moments(post, "n_socks", 46.3406, 14.7557)


def test_starts_are_found_where_little_of_the_prior_is_possible():
    model = od.Model(log_likelihood=lambda observed, x: 0.0 if 0.5 < x < 0.5001 else -np.inf)
    post = od.Sampler(model, None, {"x": stats.uniform()}, seed=1).metropolis(5000)
    assert_moments(post, "x", 0.50005, 1e-4 / np.sqrt(12))


@pytest.mark.parametrize(
    "options", [{"warmup": 0}, {"warmup": 1}, {"warmup": 7, "chains": 1}, {"chains": 40}]
)
@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_tiny_runs_work(method, options):
    post = getattr(socks(), method)(1, **options)
    assert post.chains["n_socks"].shape == (options.get("chains", 4), 1)
    assert "n_socks" in str(post)
