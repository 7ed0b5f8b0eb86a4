"""Kernels, tolerances and budgets, on targets that are known exactly."""

import numpy as np
import pytest
from harness import assert_close, assert_expectation, assert_moments, grid_moments
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oddsocks as od

METHODS = ["rejection", "mcmc", "smc"]
KERNELS = {
    "uniform": lambda d: 1.0 * (d <= 1),
    "gaussian": lambda d: np.exp(-0.5 * d**2),
    "epanechnikov": lambda d: np.maximum(1 - d**2, 0),
    "triangular": lambda d: np.maximum(1 - d, 0),
}
PRIOR = {"mu": stats.norm(0, 2)}


def fit(sampler, method, draws=10_000, **options):
    return getattr(sampler, method)(draws, **options)


def noisy(rng, mu):
    return mu + 0.5 * rng.standard_normal()


def exact_for(kernel, epsilon, observed=1.0):
    grid, noise = np.linspace(-9, 9, 1801), stats.norm.ppf((np.arange(2000) + 0.5) / 2000, 0, 0.5)
    chance = KERNELS[kernel](abs(grid[:, None] + noise - observed) / epsilon).mean(axis=1)
    density = PRIOR["mu"].pdf(grid) * chance
    return *grid_moments(grid, density), density.sum() * (grid[1] - grid[0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel_gives_its_own_target(kernel, method):
    post = fit(od.Sampler(noisy, 1.0, PRIOR, seed=1), method, 40_000, epsilon=1.2, kernel=kernel)
    mean, sd, evidence = exact_for(kernel, 1.2)
    assert_moments(post, "mu", mean, sd, miss=0.06)
    if method != "mcmc":
        assert_close(post.log_evidence, np.log(evidence), 0.005, np.log(evidence) + 0.05)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kernel", ["uniform", "gaussian"])
def test_a_budget_alone_reports_the_tolerance_that_it_sampled(kernel, method):
    calls = []

    def counted(rng, mu):
        calls.append(mu)
        return noisy(rng, mu)

    post = fit(
        od.Sampler(counted, 1.0, PRIOR, seed=1), method, 8000, simulations=60_000, kernel=kernel
    )
    assert len(calls) == post.simulations <= 60_000
    assert_moments(post, "mu", *exact_for(kernel, post.epsilon)[:2])


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@given(
    st.sampled_from(METHODS),
    st.integers(1, 60),
    st.integers(0, 400),
    st.sampled_from([None, 2.0]),
    st.booleans(),
)
def test_any_small_budget_is_kept_and_gives_draws_or_a_reason(method, draws, spare, epsilon, batch):
    calls = []

    def counted(rng, mu):
        calls.append(np.size(mu))
        return {"a": rng.normal(mu), "b": rng.normal(mu)}

    sampler = od.Sampler(od.Model(counted, batch=batch), {"a": 0.0, "b": 1.0}, PRIOR, seed=1)
    try:
        post = fit(sampler, method, draws, epsilon=epsilon, simulations=draws + spare)
    except RuntimeError as error:
        assert "budget" in str(error)
    else:
        assert np.isfinite(post["mu"]).all()
    assert sum(calls) <= draws + spare


def test_rejection_keeps_the_nearest_simulations():
    seen = {}

    def logged(rng, mu):
        return seen.setdefault(mu, noisy(rng, mu))

    post = od.Sampler(logged, 1.0, PRIOR, seed=1).rejection(50, simulations=5000)
    nearest = sorted(seen, key=lambda mu: abs(seen[mu] - 1))[:50]
    assert sorted(post["mu"]) == sorted(nearest)
    assert post.epsilon == abs(seen[nearest[-1]] - 1)
    assert len(seen) == 4750  # the check spends the other 5%, on parameters that it has seen
    assert post.log_evidence == pytest.approx(np.log(50 / 4750))


def test_ties_break_by_index_and_all_count_in_the_evidence():
    sampler = od.Sampler(od.Socks(11), (11, 0), seed=1)
    post = sampler.rejection(100, simulations=1_000_000)
    assert (post.epsilon, post.simulations) == (0, 1_000_000)
    assert_close(np.exp(post.log_evidence), 0.11146773913, 0.00032, near_miss=0.114)
    np.testing.assert_array_equal(post["prop_pairs"], sampler.rejection(100)["prop_pairs"])


@pytest.mark.parametrize("method", METHODS)
def test_a_spent_budget_returns_a_valid_posterior_with_a_warning(method):
    with pytest.warns(od.SamplingWarning, match="budget"):
        post = fit(
            od.Sampler(noisy, 1.0, PRIOR, seed=1), method, 10**6, epsilon=0.3, simulations=90_000
        )
    assert post.simulations <= 90_000
    assert post.epsilon == 0.3
    assert post.ess("mu") < 90_000
    assert_moments(post, "mu", *exact_for("uniform", 0.3)[:2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("simulations", "message"),
    [(10_000, "does not reproduce the data.*output is 10,"), (2900, "outside the accepted")],
    ids=["checked", "too few to check"],
)
def test_a_budget_alone_warns_of_an_observation_out_of_reach(simulations, message, method):
    sampler = od.Sampler(noisy, 10.0, {"mu": stats.uniform()}, seed=1)
    with pytest.warns(od.SamplingWarning, match=message):
        fit(sampler, method, simulations // 30, simulations=simulations)


def test_smc_reports_a_wider_tolerance_if_the_budget_cannot_reach_epsilon():
    with pytest.warns(od.SamplingWarning, match="wider tolerance"):
        post = od.Sampler(noisy, 1.0, PRIOR, seed=1).smc(1000, epsilon=1e-7, simulations=5000)
    assert post.epsilon > 1e-4
    assert post.ess("mu") >= 50
    assert_expectation(
        post, post.particles["mu"], exact_for("uniform", post.epsilon)[0], near_miss=0
    )


@pytest.mark.parametrize("method", METHODS)
def test_exact_matching_of_whole_numbers(method):
    sampler = od.Sampler(lambda rng, rate: rng.poisson(rate), 4, {"rate": stats.gamma(2)}, seed=1)
    assert_moments(
        fit(sampler, method, 40_000 if method == "mcmc" else 6000, epsilon=0),
        "rate",
        3,
        np.sqrt(1.5),
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("observed", [1, 1.3])
def test_exact_matching_of_real_numbers_is_refused_at_once(method, observed):
    calls = []
    sampler = od.Sampler(
        lambda rng, mu: calls.append(mu) or noisy(rng, mu), observed, PRIOR, seed=1
    )
    with pytest.raises(ValueError, match=r"epsilon.*simulations.*smallest distance"):
        fit(sampler, method)
    assert len(calls) <= 8
