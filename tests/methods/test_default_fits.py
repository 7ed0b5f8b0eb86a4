"""Fits with default settings, judged by the true posterior. benchmarks/battery.py has more."""

import numpy as np
import pytest
from harness import LIMIT, assert_close, assert_expectation, assert_moments, grid_moments
from scipy import stats

import oddsocks as od


def sampler(simulate, observed, prior, seed=1, **options):
    return od.Sampler(od.Model(simulate, batch=True), observed, prior, seed=seed, **options)


def is_near(post, name, mean, sd):
    """As near as a learned distance is meant to come."""
    return abs(post.mean(name) - mean) < 0.4 * sd and 0.8 < post.sd(name) / sd < 1.35


@pytest.mark.parametrize("method", ["smc", "mcmc"])
def test_a_vague_prior_does_not_set_the_scale(method):
    def simulate(rng, a, b):
        return np.c_[rng.normal(a, 0.3), rng.normal(b, 0.3)]

    fit = sampler(simulate, [5, 0], {"a": stats.norm(0, 3000), "b": stats.uniform(-3, 6)})
    post = getattr(fit, method)(500, simulations=40_000)
    assert is_near(post, "a", 5, 0.3)
    assert is_near(post, "b", 0, 0.3)


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_a_raw_sample_needs_no_summary(method):
    def simulate(rng, sigma):
        return rng.normal(0, sigma[:, None], (len(sigma), 30))

    y, grid = np.random.default_rng(3).normal(0, 2, 30), np.linspace(0.5, 5, 2000)
    exact = grid_moments(grid, stats.norm.pdf(y[:, None], 0, grid).prod(axis=0))
    prior = {"sigma": stats.uniform(0, 5)}
    post = getattr(sampler(simulate, y, prior), method)(500, simulations=20_000)
    assert is_near(post, "sigma", *exact)
    with pytest.warns(od.SamplingWarning, match="does not reproduce"):
        unlearned = sampler(simulate, y, prior, scale=1).smc(500, simulations=20_000)
    assert not is_near(unlearned, "sigma", *exact)


@pytest.mark.parametrize("method", ["smc", "mcmc"])
def test_a_raw_sample_is_read_by_its_order_statistics(method):
    def simulate(rng, bound):
        return rng.uniform(0, bound, (25, len(bound))).T

    y = np.random.default_rng(2).uniform(0, 7, 25)
    post = getattr(sampler(simulate, y, {"bound": stats.uniform(0, 100)}), method)(
        500, simulations=30_000
    )
    exact = stats.pareto(24, scale=y.max())
    assert is_near(post, "bound", exact.mean(), exact.std())


def test_sparse_counts_under_a_prior_of_nearly_all_zeros():
    def simulate(rng, rate):
        return rng.poisson(rate, (10, len(rate))).T

    fit = sampler(
        simulate, [0, 1, 0, 0, 2, 0, 0, 0, 1, 0], {"rate": stats.gamma(0.001, scale=1000)}
    )
    assert is_near(fit.smc(500, simulations=100_000), "rate", 0.4, 0.2)


def test_a_frequency_is_found():
    def simulate(rng, omega):
        return rng.normal(np.sin(omega[:, None] * np.arange(30)), 0.4)

    [y] = simulate(np.random.default_rng(1), np.array([2.1]))
    grid = np.linspace(0, 3, 30_000)
    exact = grid_moments(
        grid, stats.norm.pdf(y, np.sin(grid[:, None] * np.arange(30)), 0.4).prod(axis=1)
    )
    post = sampler(simulate, y, {"omega": stats.uniform(0, 3)}).smc(500, simulations=30_000)
    assert is_near(post, "omega", *exact)


@pytest.mark.slow
def test_a_raw_series_shows_its_dependence():
    def simulate(rng, theta):  # a moving average of constant variance
        shocks = rng.normal(size=(len(theta), 81))
        return (shocks[:, 1:] + theta[:, None] * shocks[:, :-1]) / np.hypot(1, theta[:, None])

    [y] = simulate(np.random.default_rng(1), np.array([-0.5]))
    post = sampler(simulate, y, {"theta": stats.uniform(-1, 2)}).smc(500, simulations=60_000)
    assert post.quantile("theta", 0.975) < 0


@pytest.mark.slow
def test_a_learned_distance_makes_no_false_mode_between_two_true_ones():
    def simulate(rng, x):
        return np.c_[rng.normal(x**2, 0.4), rng.normal(size=(len(x), 4))]

    grid = np.linspace(0, 6, 3000)
    mean, sd = grid_moments(grid, stats.norm.pdf(grid, 0, 3) * stats.norm.pdf(9, grid**2, 0.4))
    for seed in range(25):
        fit = sampler(simulate, [9, 0.3, -1, 0.5, 0], {"x": stats.norm(0, 3)}, seed)
        post = fit.smc(1000, simulations=30_000)
        assert post.weights @ (abs(abs(post.particles["x"]) - mean) > 5 * sd) < 0.01
        assert_expectation(post, post.particles["x"] > 0, 0.5, near_miss=0.65)


def narrow_mode(rng, x):
    """At a wide tolerance the right mode has 2% of the mass."""
    return np.c_[np.where(x > 0, 50 * (x - 4), x + 4), rng.normal(0, np.where(x > 0, 0.002, 1))]


@pytest.mark.parametrize("seeds", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_a_mode_that_starts_small_is_kept(seeds):
    chords = np.sqrt(0.01**2 - np.linspace(-0.01, 0.01, 1001)[1:-1] ** 2)
    left, right = ((2 * stats.norm.cdf(chords / sd) - 1).sum() for sd in (1, 0.002))
    share = right / 50 / (left + right / 50)
    for seed in range(seeds):
        fit = sampler(narrow_mode, [0, 0], {"x": stats.uniform(-10, 20)}, seed)
        post = fit.smc(1000, epsilon=0.01)
        assert_expectation(post, post.particles["x"] > 0, share, near_miss=share - 0.15)


@pytest.mark.slow
def test_a_faint_tail_is_kept_and_the_effective_size_is_honest():
    def simulate(rng, x):
        return rng.normal(x, np.where(rng.random(len(x)) < 0.08, 2, 0.02))

    prior = {"x": stats.uniform(-15, 30)}
    posts = [sampler(simulate, 0.0, prior, seed).smc(1000, epsilon=0.01) for seed in range(40)]
    tails = np.array([post.weights @ (abs(post.particles["x"]) > 0.2) for post in posts])
    exact = 0.08 * 2 * stats.norm.sf(0.1)
    assert tails.min() > exact / 3
    assert_close(tails.mean(), exact, tails.std() / np.sqrt(40), near_miss=0.8 * exact)
    errors = [post.mean("x") ** 2 * post.ess("x") / post.sd("x") ** 2 for post in posts]
    assert np.sqrt(np.mean(errors)) < 1.5


@pytest.mark.parametrize("distance", ["euclidean", lambda a, b: abs(a - b)])
def test_a_penalty_over_most_of_the_prior_is_left_behind(distance):
    def simulate(rng, x):
        return np.where(abs(x) > 0.05, 1e6, rng.normal(x, 0.005))

    fit = sampler(simulate, 0.01, {"x": stats.uniform(-4, 8)}, distance=distance)
    post = fit.smc(1500, simulations=30_000)
    assert_moments(post, "x", 0.01, np.hypot(0.005, post.epsilon / np.sqrt(3)), miss=0.25)
    assert post.epsilon < 0.004


@pytest.mark.parametrize("call", [{"epsilon": 0.02}, {"simulations": 200_000}])
def test_a_spike_and_slab(call):
    prior = {"on": stats.bernoulli(0.5), "b": stats.norm(0, 10)}
    post = sampler(lambda rng, on, b: rng.normal(on * b, 0.1), 0.3, prior).smc(1000, **call)
    spike, slab = (
        np.ptp(stats.norm.cdf(0.3 + post.epsilon * np.array([-1, 1]), 0, sd))
        for sd in (0.1, np.hypot(10, 0.1))
    )
    exact = slab / (spike + slab)
    assert_expectation(post, post.particles["on"], exact, near_miss=exact + 0.15)


@pytest.mark.parametrize("count", [2, pytest.param(30, marks=pytest.mark.slow)])
def test_known_gaussian_noise_costs_few_simulations(count):
    y = np.linspace(-1, 1, count)
    fit = sampler(lambda rng, b: b, y, {"b": stats.norm(np.zeros(count), 1)})
    post = fit.smc(1000, epsilon=0.5, kernel="gaussian")
    assert post.ess("b").min() >= 1000
    assert post.simulations < 5000 * count
    scores = (post.particles["b"] - 0.8 * y) / np.sqrt(0.2)
    assert (abs(post.weights @ scores) < LIMIT * np.sqrt(1.25 / 1000)).all()
    assert_expectation(post, (scores**2).mean(axis=1), 1, near_miss=0.8)
    evidence = stats.norm.logpdf(y, 0, np.sqrt(1.25)).sum() + count * np.log(
        0.5 * np.sqrt(2 * np.pi)
    )
    assert_close(post.log_evidence, evidence, 1 / np.sqrt(1000), near_miss=evidence + 0.3)


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_a_budget_of_500_beats_rejection():
    fits = [
        sampler(lambda rng, x: rng.normal(x), 4.0, {"x": stats.norm(0, 20)}, s) for s in range(12)
    ]
    smc, rejection = (
        np.mean([getattr(fit, method)(100, simulations=500).sd("x") for fit in fits])
        for method in ("smc", "rejection")
    )
    assert smc < 0.6 * rejection


@pytest.mark.slow
def test_a_hierarchy_that_the_budget_cannot_fit_says_so():
    def simulate(rng, tau, z):
        return rng.normal(tau[:, None] * z, 0.5)

    y = np.random.default_rng(1).normal(0, 1.6, 18)
    prior = {"tau": stats.halfnorm(0, 2), "z": stats.norm(np.zeros(18), 1)}
    with pytest.warns(od.SamplingWarning) as said:
        sampler(simulate, y, prior).smc(500, simulations=50_000)
    assert any("times as wide" in str(warning.message) for warning in said)


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_distances_belong_to_the_draws(method):
    fit = sampler(lambda rng, x: x, 1.0, {"x": stats.norm()})
    post = getattr(fit, method)(500, epsilon=0.5)
    np.testing.assert_allclose(post.distances, abs(post["x"] - 1))


def test_a_budget_prints_no_evidence():
    fit = sampler(lambda rng, x: rng.normal(x), 1.0, {"x": stats.norm()})
    post = fit.smc(200, simulations=5000)
    assert post.log_evidence < 0
    assert "evidence" not in str(post)
    assert "evidence" in str(fit.smc(200, epsilon=post.epsilon))


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_an_infinite_tolerance_gives_the_prior(method):
    fit = sampler(lambda rng, x: rng.normal(x), 1.0, {"x": stats.norm()})
    assert_moments(getattr(fit, method)(4000, epsilon=np.inf), "x", 0, 1)


@pytest.mark.parametrize("method", ["smc", "mcmc"])
def test_known_noise_on_many_outputs_is_no_hopeless_search(method):
    # The kernel is about exp(-30) at best, so rejection would never accept anything.
    y = np.random.default_rng(0).normal(0.5, 1, 60)
    fit = sampler(lambda rng, x: np.tile(x, (60, 1)).T, y, {"x": stats.norm()})
    post = getattr(fit, method)(3000, epsilon=1, kernel="gaussian")
    assert_moments(post, "x", y.sum() / 61, np.sqrt(1 / 61), miss=0.2)
