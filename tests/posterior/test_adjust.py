import numpy as np
import pytest
from harness import assert_close, assert_expectation, assert_moments
from scipy import stats

import oddsocks as od

NORMAL = {"mu": stats.norm()}


def noisy(rng, mu):
    return rng.normal(mu)


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_adjust_recovers_the_posterior_of_a_linear_model(method):
    post = getattr(od.Sampler(noisy, 1.0, NORMAL, seed=1), method)(20_000, epsilon=2)
    before = post["mu"].copy()
    assert post.sd("mu") > 0.8
    adjusted = post.adjust()
    values = adjusted.particles["mu"]
    # The fitted line adds its own error at the observation, which lies within one sd of the rest.
    assert_close(
        adjusted.mean("mu"), 0.5, np.sqrt(2 * 0.5 / post.ess("mu")), near_miss=post.mean("mu")
    )
    assert_expectation(adjusted, (values - 0.5) ** 2, 0.5, near_miss=0.55)
    np.testing.assert_array_equal(post["mu"], before)


def test_adjust_is_not_narrowed_by_many_useless_summaries():
    def padded(rng, mu):
        return np.append(rng.normal(mu), rng.normal(size=150))

    sampler = od.Sampler(padded, np.zeros(151), NORMAL, seed=1)
    assert sampler.rejection(200, epsilon=np.inf).adjust().sd("mu") > np.sqrt(0.5)


def test_adjust_respects_bounds_whole_numbers_and_where():
    prior = od.Prior(
        {
            "p": stats.uniform(),
            "n": stats.randint(1, 30),
            "w": stats.dirichlet([1, 1]),
            "s": stats.expon(),
        },
        where=lambda p, n: n * p < 20,
        derive=lambda p, n: {"expected": n * p},
    )

    def simulate(rng, p, n, w, s):
        return (
            rng.binomial(n, p),
            n + rng.normal(),
            w[0] + rng.normal(0, 0.1),
            s + rng.normal(0, 0.1),
        )

    post = od.Sampler(simulate, [2, 2, 0, 0], prior, seed=1).rejection(2000, simulations=6000)
    adjusted = post.adjust()
    assert adjusted["n"].dtype.kind == "i"
    assert adjusted["n"].min() >= 1
    assert 0 < adjusted["p"].min() < adjusted["p"].max() < 1
    assert adjusted["s"].min() > 0
    np.testing.assert_allclose(adjusted["w"].sum(axis=1), 1)
    np.testing.assert_allclose(adjusted["expected"], adjusted["n"] * adjusted["p"])
    assert adjusted["expected"].max() < 20
    assert adjusted.mean("s") < 0.5 * post.mean("s")


def test_adjust_moves_socks_toward_the_exact_answer_and_leaves_a_match_alone():
    sampler = od.Sampler(od.Socks(11), (11, 0), seed=1)
    loose, matched = sampler.rejection(20_000, epsilon=5), sampler.rejection(100)
    adjusted = loose.adjust()
    assert abs(adjusted.mean("n_socks") - 46.34) < 0.25 * abs(loose.mean("n_socks") - 46.34)
    np.testing.assert_array_equal(adjusted["n_socks"], 2 * adjusted["n_pairs"] + adjusted["n_odd"])
    np.testing.assert_array_equal(matched.adjust()["n_socks"], matched["n_socks"])
    with pytest.raises(ValueError, match="no tolerance"):
        sampler.metropolis(10).adjust()


def test_adjust_compares_sorted_samples_under_the_wasserstein_distance():
    observed = [3.0, np.nan, -1.0, 1.0]
    sampler = od.Sampler(
        lambda rng, mu: rng.normal(mu, 1, 4), observed, NORMAL, distance="wasserstein", seed=1
    )
    adjusted = sampler.rejection(20_000, epsilon=2).adjust()
    assert_close(adjusted.mean("mu"), 0.75, 0.5 * np.sqrt(10 / 20_000), near_miss=0.65)


def test_adjust_on_a_table():
    rng = np.random.default_rng(1)
    mu = rng.normal(size=40_000)
    post = od.Sampler(od.Table({"mu": mu}, rng.normal(mu)), 1.0, seed=1).rejection(20_000)
    assert_moments(post.adjust(), "mu", 0.5, np.sqrt(0.5))
