import numpy as np
import pytest
from harness import assert_close
from scipy import stats

import oddsocks as od


def coins(observed=8, **options):
    def flips(rng, p):
        return rng.binomial(10, p)

    priors = {"fair": 0.5, "any": stats.uniform()}
    return {name: od.Sampler(flips, observed, {"p": p}, **options) for name, p in priors.items()}


@pytest.mark.parametrize("options", [{}, {"epsilon": 0}, {"prior": {"any": 1, "fair": 3}}])
def test_compare_finds_the_exact_odds(options):
    result = od.compare(coins(), simulations=200_000, seed=1, **options)
    fair = stats.binom.pmf(8, 10, 0.5) * (3 if "prior" in options else 1)
    exact = fair / (fair + 1 / 11)
    assert_close(result["fair"], exact, result.stderr["fair"], near_miss=exact + 0.04)
    assert (result.epsilon, sum(result.values())) == (0, pytest.approx(1))
    assert "identity summary" in str(result)


def test_compare_uses_one_tolerance_and_reports_its_true_error():
    def spread(rng, sd):
        return {"x": rng.normal(0, sd), "junk": 1e6 * rng.normal(size=np.shape(sd))}

    samplers = {
        sd: od.Sampler(od.Model(spread, batch=True), {"x": 0.0, "junk": 0.0}, {"sd": sd})
        for sd in (1.0, 3.0)
    }
    results = [od.compare(samplers, simulations=100_000, seed=seed) for seed in range(60)]
    errors = np.array([(result[1.0] - 0.75) / result.stderr[1.0] for result in results])
    assert_close(errors.mean(), 0, 1 / np.sqrt(60), near_miss=1.5)
    assert_close(errors.std(), 1, 1 / np.sqrt(120), near_miss=2)
    assert results[0].epsilon[1] > 1e5 * results[0].epsilon[0]


@pytest.mark.parametrize(
    ("other", "trait"),
    [
        ({"observed": 7}, "observed"),
        ({"distance": "manhattan"}, "distance"),
        ({"summary": np.sqrt}, "summary"),
        ({"scale": 2}, "scale"),
    ],
)
def test_compare_refuses_samplers_that_differ(other, trait):
    with pytest.raises(ValueError, match=trait):
        od.compare({"a": coins()["fair"], "b": coins(**other)["any"]}, simulations=1000)
