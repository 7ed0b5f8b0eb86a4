"""`neural` and `fit`, against exact posteriors.

Networks have an error of their own, which more draws do not shrink. So these tests ask for the
accuracy that the manual states, and the sampler's own tests are in Monte Carlo standard errors.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import assert_mean, slow
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutate, reseal
from scipy import stats

import oddsocks as od
from oddsocks.loops.proposal import PRIOR
from oddsocks.methods.neural.latent import latent_prior
from oddsocks.methods.neural.tempering import Tempering
from oddsocks.priors.prior import BoundPrior

SAVED = Path(__file__).parents[1] / "fixtures" / "format2" / "neural.finished.npz"
NORMAL = {"mu": stats.norm(0, 3)}


def sampler(simulate, observed, prior, seed=1, **options):
    return od.Sampler(od.Model(simulate, batch=True), observed, prior, seed=seed, **options)


def noisy(rng, mu):
    return rng.normal(mu[:, None], [1, 2, 2])


def is_near(values, mean, sd, shift=0.3, factor=1.25):
    return abs(values.mean() - mean) < shift * sd and 1 / factor < values.std() / sd < factor


def assert_near(values, mean, sd, **limits):
    assert is_near(values, mean, sd, **limits), (values.mean(), values.std(), mean, sd)
    assert not is_near(values, mean + sd, sd, **limits)


def moments(grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights))


def noisy_answer(observed):
    grid = np.linspace(-10, 10, 2001)
    terms = stats.norm.logpdf(observed, grid[:, None], [1, 2, 2])
    return moments(grid, NORMAL["mu"].logpdf(grid) + np.nansum(terms, axis=1))


class TestTempering:
    """On densities that are given, so that no network's error enters."""

    def draws(self, entries, log_likelihood, **rules):
        prior = latent_prior(BoundPrior(od.Prior(entries, **rules), {}, {}))
        rng = np.random.default_rng(1)
        return Tempering(prior, PRIOR, lambda p: log_likelihood(p.thetas), rng).draws(8000).thetas

    def test_narrow_modes_keep_their_shares(self):
        def log_likelihood(x):
            parts = stats.norm.logpdf(x[:, None], [[-2], [2]], [[0.01], [0.03]]).sum(axis=2)
            return np.logaddexp(*(parts + np.log([0.25, 0.75])).T)

        x = self.draws({"x": stats.uniform([-3, -3], 6)}, log_likelihood)
        assert_mean(x[:, 0] > 0, 0.75, near_miss=0.7)
        assert_mean((x[x[:, 0] > 0] - 2) ** 2 / 0.03**2, 1, near_miss=1.2)

    def test_a_restricted_prior_counts(self):
        entries = {"a": stats.expon(), "b": stats.expon()}
        x = self.draws(entries, lambda x: -x.sum(axis=1), where=lambda a, b: a < b)
        assert_mean(x, [1 / 4, 3 / 4], near_miss=[0.27, 0.8])


def test_fit_needs_no_settings(tmp_path):
    observed = [2.0, 3.5, 0.4]
    post = sampler(noisy, observed, NORMAL).fit()
    assert (post.method, post.simulations, len(post)) == ("neural", 20_000, 1000)
    assert_near(post["mu"], *noisy_answer(observed))
    assert post.check(seed=1).ok and post.predict(seed=1).shape == (1000, 3)
    post.save(tmp_path / "post")
    assert str(od.load(tmp_path / "post")) == str(post)


def test_fit_takes_a_likelihood_and_leaves_what_is_too_large_to_abc():
    assert od.Sampler(od.Socks(11), (11, 0), seed=1).fit().method == "metropolis"
    wide = sampler(lambda rng, mu: rng.normal(mu, 50, (2001, len(mu))).T, np.zeros(2001), NORMAL)
    with pytest.raises(ValueError, match="up to 2,000 numbers"):
        wide.neural(10, simulations=1000)
    with pytest.warns(od.SamplingWarning, match="only 15 of the 1,000 draws"):
        assert sampler(noisy, [0.1, 0, 0], NORMAL).fit(simulations=150).method == "smc"


def test_neural_needs_a_budget():
    with pytest.raises(TypeError, match="simulations=20_000"):
        sampler(noisy, [0, 0, 0], NORMAL).neural(100)


def test_gaps_and_labels():
    def simulate(rng, mu):
        return dict(zip("abc", noisy(rng, mu).T, strict=True))

    observed = pd.Series({"c": 5.0, "a": np.nan, "b": 3.0})
    post = sampler(simulate, observed, NORMAL).neural(1000, simulations=2500)
    assert_near(post["mu"], *noisy_answer([np.nan, 3, 5]))


def test_a_summary_comes_first():
    post = sampler(noisy, [2.0, 9, 9], NORMAL, summary=lambda x: x[0]).neural(
        1000, simulations=2500
    )
    assert_near(post["mu"], *noisy_answer([2, np.nan, np.nan]))


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_on_any_workers():
    def simulate(rng, mu):  # a worker process could not import this file
        return rng.normal(mu[:, None], [1, 2, 2])

    first, *others = (
        sampler(simulate, [1.0, 2, 3], NORMAL, workers=workers).neural(50, simulations=1000)["mu"]
        for workers in (1, None, 2)
    )
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.slow
def test_an_interrupted_fit_resumes_to_the_same_draws_and_can_be_given_more(tmp_path):
    calls = []

    def simulate(rng, mu):
        calls.append(mu)
        if len(calls) == 700:
            raise KeyboardInterrupt
        return rng.normal(mu, [1, 2, 2])

    fit = od.Sampler(simulate, [1.0, 2, 3], NORMAL, seed=1)
    with pytest.raises(KeyboardInterrupt):
        fit.neural(1000, simulations=1000, checkpoint=tmp_path / "fit")
    assert not fit.partial.complete
    resumed = fit.neural(1000, simulations=1000, checkpoint=tmp_path / "fit")
    assert len(calls) < 1100
    np.testing.assert_array_equal(resumed["mu"], fit.neural(1000, simulations=1000)["mu"])

    before = len(calls)
    more = fit.neural(1000, simulations=2500, checkpoint=tmp_path / "fit")
    assert more.simulations == 2500 and len(calls) - before < 1600
    assert_near(more["mu"], *noisy_answer([1, 2, 3]))


@pytest.mark.slow
def test_failures_count_against_their_parameters():
    def simulate(rng, mu):
        return np.where(rng.random(len(mu)) < stats.norm.cdf(mu), rng.normal(mu, 3), np.nan)

    grid = np.linspace(-12, 12, 2001)
    exact = stats.norm.logpdf(grid, 0, 3) + stats.norm.logpdf(-2, grid, 3) + stats.norm.logcdf(grid)
    with pytest.warns(od.SamplingWarning, match="gave NaN"):
        post = sampler(simulate, -2.0, NORMAL).neural(2000, simulations=8000)
    assert_near(post["mu"], *moments(grid, exact))


@pytest.mark.slow
def test_a_penalty_for_nearly_all_of_the_prior():
    def simulate(rng, x):
        return np.where(abs(x + 1) > 0.1, 1e6, rng.normal(x, 0.01))

    post = sampler(simulate, -0.97, {"x": stats.uniform(-5, 10)}).fit()
    assert_near(post["x"], -0.97, 0.01)


@pytest.mark.slow
def test_a_prior_ten_thousand_times_too_wide():
    post = sampler(lambda rng, x: rng.normal(x**3 + x, 1), 1010.0, {"x": stats.norm(0, 33)}).fit()
    assert_near(post["x"], 10, 1 / 301)


@pytest.mark.slow
def test_two_modes_keep_their_shares():
    def simulate(rng, x):
        return rng.normal(np.where(x > 0, x, -3 * x), 0.3)

    post = sampler(simulate, 6.0, {"x": stats.uniform(-10, 20)}).fit(4000)
    assert abs(np.mean(post["x"] < 0) - 0.25) < 0.06


@pytest.mark.slow
def test_a_raw_sample_with_heavy_tails():
    y, grid = 1 + np.random.default_rng(2).standard_cauchy(12), np.linspace(-10, 10, 4001)
    exact = NORMAL["mu"].logpdf(grid) + stats.cauchy.logpdf(y, grid[:, None]).sum(axis=1)
    post = sampler(lambda rng, mu: (mu + rng.standard_cauchy((12, len(mu)))).T, y, NORMAL).fit()
    assert_near(post["mu"], *moments(grid, exact))


@pytest.mark.slow
def test_a_change_point():
    days, before, after = np.arange(30), 2.0, 5.0

    def rates(change):
        return np.where(days < change[:, None], before, after)

    [y] = np.random.default_rng(3).poisson(rates(np.array([12])))
    exact = np.exp(stats.poisson.logpmf(y, rates(days)).sum(axis=1))
    prior = {"change": stats.randint(0, 30)}
    post = sampler(lambda rng, change: rng.poisson(rates(change)), y, prior).fit(20_000)
    found = np.bincount(post["change"], minlength=30) / len(post)
    assert abs(found - exact / exact.sum()).sum() / 2 < 0.05
    assert abs(np.roll(found, 1) - exact / exact.sum()).sum() / 2 > 0.05


@pytest.mark.slow
def test_the_socks_with_their_derived_values():
    socks = od.Sampler(od.Socks(11), (3, 4), seed=1)
    post, exact = socks.neural(4000, simulations=20_000), socks.exact()
    for name in exact.names:
        assert_near(post[name], exact.mean(name), exact.sd(name))


@pytest.mark.parametrize("correlation", slow(0, 0.9))
def test_a_table_is_its_own_prior(correlation):
    rng, covariance = np.random.default_rng(4), np.array([[1, correlation], [correlation, 1]])
    a, b = rng.multivariate_normal([0, 0], covariance, 10_000).T
    table = od.Table({"a": np.exp(a), "b": b, "fixed": 0 * b}, rng.normal(a, 0.1))
    post = od.Sampler(table, 1.0, seed=1).fit(2000)
    assert post.method == "neural" and not post["fixed"].any()
    assert_near(np.log(post["a"]), 1 / 1.01, 0.1 / 1.01**0.5)
    assert_near(post["b"], correlation / 1.01, np.sqrt(1 - correlation**2 / 1.01))


@pytest.mark.parametrize("kind", slow("model", "table"))
def test_data_that_the_model_cannot_produce_are_reported(kind):
    observed, rng = [8.0, -8, 8], np.random.default_rng(5)
    mu = rng.normal(0, 3, 4000)
    fit = sampler(noisy, observed, NORMAL)
    if kind == "table":
        fit = od.Sampler(od.Table({"mu": mu}, noisy(rng, mu)), observed, seed=1)
    with pytest.warns(od.SamplingWarning) as caught:
        fit.fit(simulations=4000)
    assert any("unlike the simulations" in str(warning.message) for warning in caught)


@pytest.mark.slow
def test_an_output_that_varies_only_near_the_posterior_is_read():
    def simulate(rng, a):
        return np.c_[rng.normal(a), a > 4]

    post = sampler(simulate, [6.0, 1], {"a": stats.norm()}).fit()
    exact = stats.truncnorm(2**0.5, np.inf, 3, 0.5**0.5)
    assert_near(post["a"], exact.mean(), exact.std(), shift=0.5, factor=1.5)


def test_an_observed_value_that_no_simulation_gave_is_reported():
    with pytest.warns(od.SamplingWarning, match="unlike the simulations"):
        sampler(lambda rng, mu: np.c_[rng.normal(mu), 0 * mu], [1.0, 7], NORMAL).fit(
            simulations=800
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_a_simulator_without_noise_gives_its_ridge():
    post = sampler(lambda rng, a, b: a + b, 1.0, {"a": stats.norm(), "b": stats.norm()}).fit()
    assert_near(post["a"], 0.5, 0.5**0.5, shift=0.5, factor=1.5)


@pytest.mark.slow
def test_a_rare_binary_outcome():
    def simulate(rng, p):
        return 1.0 * (rng.random(len(p)) < p)

    model, prior = od.Model(simulate, batch=True), {"p": stats.uniform(0, 0.08)}
    network = od.learn_posterior(model, prior, simulations=20_000, seed=1)
    for post in sampler(simulate, 1.0, prior).fit(), network(1.0, seed=1):
        assert_near(post["p"], 0.08 * 2 / 3, 0.08 / 18**0.5)


@pytest.mark.slow
def test_a_hole_in_the_prior_of_a_table_stays_empty():
    rng = np.random.default_rng(6)
    m = rng.random(8000) + 2 * rng.integers(2, size=8000)
    table, grid = od.Table({"m": m}, rng.normal(m, 0.3)), np.r_[0:1:500j, 2:3:500j]
    exact = moments(grid, stats.norm.logpdf(1.45, grid, 0.3))
    network = od.learn_posterior(table, seed=1)
    for post in od.Sampler(table, 1.45, seed=1).fit(), network(1.45, seed=1):
        assert not ((post["m"] > 1) & (post["m"] < 2)).any()
        assert_near(post["m"], *exact)


@pytest.mark.slow
def test_two_outputs_that_differ_by_a_millionth():
    def simulate(rng, mu):
        start = rng.uniform(0, 1e6, len(mu))
        return np.c_[start, start + rng.normal(mu, 1)]

    post = sampler(simulate, [40_000.0, 40_002.0], NORMAL).fit(simulations=5000)
    assert_near(post["mu"], *noisy_answer([2, np.nan, np.nan]))


def test_a_fraction_for_a_count_is_reported():
    prior = {"p": stats.uniform()}
    network = od.learn_posterior(lambda rng, p: rng.binomial(20, p), prior, simulations=800, seed=1)
    with pytest.warns(od.SamplingWarning, match="unlike the simulations"):
        network(0.4)


def test_a_model_that_always_fails_is_named_as_the_cause():
    with pytest.raises(RuntimeError, match="0 of 400 could be used"):
        sampler(lambda rng, mu: mu * np.nan, 1.0, NORMAL).neural(10, simulations=400)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_seconds_alone_are_a_budget():
    post = sampler(noisy, [1.0, 2, 3], NORMAL).fit(seconds=8)
    assert post.method == "neural"
    assert_near(post["mu"], *noisy_answer([1, 2, 3]), shift=0.45, factor=1.5)


def saved_fit(path, simulations=1500):
    socks = od.Sampler(od.Socks(11), (3, 4), seed=1)
    return socks.neural(1000, simulations=simulations, checkpoint=path)


def test_a_checkpoint_of_format_2_goes_on(tmp_path):
    """`saved_fit` wrote it. It stands for users' files, so never write it again."""
    path, exact = shutil.copy(SAVED, tmp_path), od.Sampler(od.Socks(11), (3, 4)).exact()
    for simulations in 1500, 2900:
        post = saved_fit(path, simulations)
        assert post.simulations == simulations
        assert_near(post["n_socks"], exact.mean("n_socks"), exact.sd("n_socks"))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=25)
@given(data=st.data())
def test_a_damaged_checkpoint_is_refused_or_harmless(tmp_path_factory, data):
    path = shutil.copy(SAVED, tmp_path_factory.mktemp("damaged"))
    mutate(path, data)
    reseal(path)
    try:
        assert len(saved_fit(path))
    except (ValueError, RuntimeError) as error:
        assert str(error)
