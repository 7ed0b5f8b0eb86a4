import numpy as np
import pytest
from harness import assert_expectation, assert_moments, assert_same, grid_moments, slow
from scipy import stats

import oddsocks as od
from oddsocks.adaptation.mixtures import informed_coordinates
from oddsocks.adaptation.warmup import held_out_covariance
from oddsocks.methods import laplace_trial

pytestmark = pytest.mark.filterwarnings("error::oddsocks.SamplingWarning")


def series(size, correlation):
    """A sampler whose likelihood is Gaussian, and the mean and covariance of its posterior."""
    lags = abs(np.arange(size)[:, None] - np.arange(size))
    sds = np.geomspace(0.01, 1, size)
    precision = np.linalg.inv(correlation**lags * np.outer(sds, sds))
    observed = np.cos(np.arange(size))

    def log_likelihood(observed, x):
        return -0.5 * (x - observed) @ precision @ (x - observed)

    def sampler(**options):
        prior = {"x": stats.norm(np.zeros(size), 2)}
        return od.Sampler(od.Model(log_likelihood=log_likelihood), observed, prior, **options)

    covariance = np.linalg.inv(precision + np.eye(size) / 4)
    return sampler, covariance @ precision @ observed, covariance


@pytest.mark.parametrize("correlation", [0.0, 0.99])
@pytest.mark.parametrize("size", [12, *slow(200)])
def test_a_gaussian_of_many_parameters_needs_little_warm_up(size, correlation):
    sampler, mean, covariance = series(size, correlation)
    post = sampler(seed=1).metropolis(2000)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (post["x"] - mean).T)
    for j in (0, size // 2, size - 1):
        assert_expectation(post, white[j], 0, near_miss=0.15)
    assert_expectation(post, (white**2).mean(axis=0), 1, near_miss=0.95)
    assert post.ess("x").min() > 4000
    assert post.simulations < 15_000 + 200 * size + size**2


@pytest.mark.slow
@pytest.mark.parametrize("groups", [20, 120])
def test_a_hierarchy(groups):
    noise = 0.5
    observed = np.random.default_rng(1).normal(1, 1.5, groups)

    def log_likelihood(observed, mu, tau, x):
        misfit = (x - mu) @ (x - mu) / tau**2 + (observed - x) @ (observed - x) / noise**2
        return -0.5 * misfit - groups * np.log(tau)

    prior = {
        "mu": stats.uniform(-10, 20),
        "tau": stats.uniform(0.5, 5),
        "x": stats.uniform(np.full(groups, -20), 40),
    }
    model = od.Model(log_likelihood=log_likelihood)
    post = od.Sampler(model, observed, prior, seed=1).metropolis(20_000)
    taus = np.linspace(0.5, 5.5, 5001)
    variances = taus**2 + noise**2
    log_density = -0.5 * ((groups - 1) * np.log(variances) + groups * observed.var() / variances)
    density = np.exp(log_density - log_density.max())
    assert_moments(post, "tau", *grid_moments(taus, density))
    assert_moments(
        post, "mu", observed.mean(), np.average(variances / groups, None, density) ** 0.5
    )


@pytest.mark.slow
def test_a_mode_that_laplace_misses_keeps_its_share():
    def log_likelihood(observed, x):
        modes = [np.log(share) - 50 * (x - at) @ (x - at) for share, at in ((0.7, 1), (0.3, -1))]
        return np.logaddexp(*modes)

    sampler = od.Sampler(
        od.Model(log_likelihood=log_likelihood), None, {"x": stats.norm(np.zeros(10))}, seed=1
    )
    starts = [{"x": np.full(10, at)} for at in (1.0, 1.0, -1.0, -1.0)]
    post = sampler.metropolis(30_000, start=starts)
    assert_expectation(post, post["x"][:, 0] > 0, 0.7, near_miss=0.6)


@pytest.mark.slow
@pytest.mark.parametrize("size", [20, 110])
def test_a_posterior_with_no_curvature(size):
    """The rounds fit the proposal, or else the random walk takes its axes a few at a time."""
    model = od.Model(log_likelihood=lambda observed, x: -abs(x).sum())
    sampler = od.Sampler(model, None, {"x": stats.uniform(np.full(size, -50), 100)}, seed=1)
    post = sampler.metropolis(2000, thin=size)
    assert_expectation(post, abs(post["x"]).mean(axis=1), 1, near_miss=0.95)


def test_parameters_with_flat_priors_and_no_data_are_left_to_those():
    model = od.Model(log_likelihood=lambda observed, x: -0.5 * ((x[0] - 0.3) / 0.01) ** 2)
    post = od.Sampler(model, None, {"x": stats.uniform(np.zeros(15))}, seed=1).metropolis(2000)
    assert post.ess("x").min() > 3000
    assert_expectation(post, ((post["x"][:, 0] - 0.3) / 0.01) ** 2, 1, near_miss=0.8)
    assert_expectation(post, ((post["x"][:, 1:] - 0.5) ** 2).mean(axis=1), 1 / 12, 1 / 13)


@pytest.mark.parametrize("calls", [-100, -30, 500])
def test_a_fit_that_stops_at_any_point_of_the_trial_goes_on_alike(calls, tmp_path):
    """`calls` are counted from the end of the stencil, which has 66."""
    left = np.inf

    class Likelihood:
        def __call__(self, observed, x):
            nonlocal left
            left -= 1
            if left == 0:
                raise KeyboardInterrupt
            return -2 * x @ x

    model, prior = od.Model(log_likelihood=Likelihood()), {"x": stats.norm(np.zeros(10))}
    sampler = od.Sampler(model, None, prior, seed=1)
    whole = sampler.metropolis(500)
    left = whole.simulations - 4 * 500 - 9 * laplace_trial.STEPS + calls  # there are 9 explorers
    with pytest.raises(KeyboardInterrupt):
        sampler.metropolis(500, checkpoint=tmp_path / "fit")
    assert_same(sampler.metropolis(500, checkpoint=tmp_path / "fit"), whole)


@pytest.mark.slow
def test_workers_do_not_change_the_draws():
    sampler, _, _ = series(12, 0.9)
    assert_same(*(sampler(seed=1, workers=workers).metropolis(500) for workers in (1, 2)))


@pytest.mark.parametrize("size", slow(150, 1000))
def test_smc_finds_the_few_parameters_that_the_data_inform(size):
    model = od.Model(lambda rng, x: rng.normal(x[:, :2], 0.3), batch=True)
    sampler = od.Sampler(model, [1, 1], {"x": stats.norm(np.zeros(size))}, seed=1)
    post = sampler.smc(1500, epsilon=0.2, kernel="gaussian")
    variance = 1 / (1 + 1 / (0.3**2 + 0.2**2))
    x = post.particles["x"]
    assert_expectation(post, x[:, :2].mean(axis=1), 1 - variance, near_miss=0.95 - variance)
    assert_expectation(post, (x[:, 0] - x[:, 1]) ** 2 / 2, variance, near_miss=0.7 * variance)
    assert_expectation(post, (x[:, 2:] ** 2).mean(axis=1), 1, near_miss=0.97)


def test_chance_does_not_make_many_coordinates_look_informed():
    latent = np.random.default_rng(1).normal(size=(1000, 500))
    latent[:, 1] = 0.4 * latent[:, 0] + np.sqrt(1 - 0.4**2) * latent[:, 1]
    found = informed_coordinates(latent, np.ones(1000), np.zeros(500, bool), 1000)
    assert {0, 1} <= set(found)
    assert len(found) < 12


def test_a_held_out_covariance_sees_a_long_direction_and_not_the_noise():
    size = 100
    draws = np.random.default_rng(1).normal(size=(4, 100, size))
    draws[:, :, 0] *= 10
    variances = np.linalg.eigvalsh(held_out_covariance(draws, np.eye(size), within_chains=True))
    plain = np.linalg.eigvalsh(np.cov(draws.reshape(-1, size).T))
    assert variances[-1] == pytest.approx(100, rel=0.3)
    assert variances[-2] / variances[0] < 2 < 5 < plain[-2] / plain[0]
