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


def test_calibrate_passes_a_right_fit_and_catches_an_overconfident_one():
    right, narrow = (
        od.calibrate(noisy, NORMAL, normal_fit(sd), trials=600, seed=1) for sd in (1, 0.6)
    )
    stderr = np.sqrt(0.09 / 600)
    assert_close(right.coverage("mu", 0.9), 0.9, stderr, near_miss=0.8)
    # That fit's mean is x / 1.36, and its variance 0.36 / 1.36.
    error = np.hypot(0.36, 1) / 1.36
    exact = 2 * stats.norm.cdf(1.645 * np.sqrt(0.36 / 1.36) / error) - 1
    assert_close(
        narrow.coverage("mu", 0.9), exact, np.sqrt(exact * (1 - exact) / 600), near_miss=0.9
    )
    assert narrow.pvalue("mu") < 1e-5 < right.pvalue("mu")
    assert right.ranks["mu"].max() <= right.draws == 100


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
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
