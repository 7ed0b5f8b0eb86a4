import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import assert_close
from scipy import stats

import oddsocks as od

NORMAL = {"mu": stats.norm()}


def noisy(rng, mu):
    return rng.normal(mu)


def normal_fit(sd):
    model, seeds = od.Model(lambda rng, mu: rng.normal(mu, sd), batch=True), iter(range(10**6))
    return lambda observed: od.Sampler(model, observed, NORMAL, seed=next(seeds)).rejection(
        100, simulations=10_000
    )


@pytest.mark.slow
def test_calibrate_passes_a_right_fit_and_catches_an_overconfident_one():
    right, narrow = (
        od.calibrate(noisy, NORMAL, normal_fit(sd), trials=1000, seed=1) for sd in (1, 0.6)
    )
    stderr = np.sqrt(0.09 / 1000)
    assert_close(right.coverage("mu", 0.9), 0.9, stderr, near_miss=0.8)
    # That fit's mean is x / 1.36, and its variance 0.36 / 1.36.
    error = np.hypot(0.36, 1) / 1.36
    exact = 2 * stats.norm.cdf(1.645 * np.sqrt(0.36 / 1.36) / error) - 1
    assert_close(
        narrow.coverage("mu", 0.9), exact, np.sqrt(exact * (1 - exact) / 1000), near_miss=0.9
    )
    assert narrow.pvalue("mu") < 1e-5 < right.pvalue("mu")
    assert right.ranks["mu"].max() <= right.draws == 100


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.slow
def test_calibrate_thins_chains_and_breaks_ties_at_random():
    model, prior, seeds = (
        lambda rng, k: k + rng.integers(2),
        {"k": stats.randint(0, 3)},
        iter(range(10**6)),
    )

    def fit(observed):
        return od.Sampler(model, observed, prior, seed=next(seeds)).mcmc(100, chains=2)

    result = od.calibrate(model, prior, fit, trials=300, seed=1)
    assert result.draws < 100
    assert stats.chisquare(np.bincount(result.ranks["k"], minlength=result.draws + 1)).pvalue > 1e-5
    assert_close(result.coverage("k", 0.5), 0.5, np.sqrt(0.25 / 300), near_miss=0.8)
    assert "k" in str(result)


def fails_above(limit):
    """The chance of failure depends on mu, so redrawing the data alone would be wrong."""

    def simulate(rng, mu):
        return np.where(rng.normal(mu, 0.3) > limit, np.nan, rng.normal(mu))

    return od.Model(simulate, batch=True)


def test_failed_simulations_are_redrawn_and_the_fits_warnings_counted():
    model, seeds = fails_above(0), iter(range(10**6))

    def fit(observed):
        sampler = od.Sampler(model, observed, NORMAL, seed=next(seeds))
        return sampler.rejection(100, epsilon=0.3 + 0.3 * abs(observed))

    result = od.calibrate(model, NORMAL, fit, trials=400, seed=1)
    assert_close(result.places["mu"].mean(), 0.5, np.sqrt(1 / 12 / 400), near_miss=0.6)
    # Half of them fail, so the count is negative binomial.
    assert_close(result.failures, 400, np.sqrt(2 * 400), near_miss=200)
    (message,) = (text for text in result.warnings if "NaN" in text)
    assert result.warnings[message] == 400
    assert f"{result.failures} simulations failed" in str(result)
    assert f"400 of 400 fits gave a warning such as: {message}" in str(result)


def any_fit(seen):
    post = od.Sampler(noisy, 0.0, NORMAL, seed=1).rejection(20, epsilon=1)
    return lambda observed: seen.append(observed) or post


@pytest.mark.parametrize("failure", [np.nan, [1, np.inf, np.nan], [np.nan, 1, np.nan]])
def test_a_gap_stays_and_any_kind_of_failure_goes(failure):
    def simulate(rng, mu):
        return failure if rng.random() < 0.9 else [mu, 1.0, np.nan]

    seen = []
    result = od.calibrate(simulate, NORMAL, any_fit(seen), trials=3, seed=1)
    assert np.isfinite(seen).tolist() == [[True, True, False]] * 3
    assert result.failures > 0


def test_calibrate_gives_up_if_nearly_all_fail():
    with pytest.raises(RuntimeError, match="gave NaN or infinity"):
        od.calibrate(fails_above(-3.5), NORMAL, any_fit([]), trials=50, seed=1)


def short_fit(observed):
    """Its budget runs out, so it warns."""
    return od.Sampler(noisy, observed, NORMAL, seed=1).rejection(900, epsilon=3, simulations=500)


def test_other_warnings_pass_and_the_filters_are_never_touched():
    def fit(observed):
        assert (warnings.filters, warnings.showwarning) == before
        warnings.warn("mine", DeprecationWarning, stacklevel=1)
        return short_fit(observed)

    with warnings.catch_warnings(record=True, action="always") as shown:
        before = list(warnings.filters), warnings.showwarning
        result = od.calibrate(noisy, NORMAL, fit, trials=5, seed=1)
    assert [str(one.message) for one in shown] == ["mine"] * 5
    assert list(result.warnings.values()) == [5]


def test_fits_outside_a_calibration_still_warn():
    def fit(observed):
        with ThreadPoolExecutor(1) as elsewhere, pytest.raises(od.SamplingWarning):
            elsewhere.submit(short_fit, 0.0).result()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        od.calibrate(noisy, NORMAL, fit, trials=5, seed=1)
    with pytest.warns(od.SamplingWarning) as shown:
        short_fit(0.0)
    assert shown[0].filename == __file__
