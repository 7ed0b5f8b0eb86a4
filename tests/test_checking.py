"""`adjust`, `compare` and `calibrate`."""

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
