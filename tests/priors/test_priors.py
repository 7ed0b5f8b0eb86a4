import numpy as np
import pytest
from harness import assert_close, assert_expectation, assert_mean, assert_moments
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import oddsocks as od
from oddsocks.priors.prior import BoundPrior


class Parabola(stats.rv_continuous):
    def _pdf(self, x):
        return 3 * x**2


CONTINUOUS = {
    "uniform": stats.uniform(-2, 5),
    "loguniform": stats.loguniform(1e-9, 1e3),
    "normal": stats.norm(1e6, 1e-3),
    "lognormal": stats.lognorm(2, scale=3),
    "shifted lognormal": stats.lognorm(0.5, 7),
    "beta": stats.beta(15, 2),
    "u-shaped": stats.beta(0.5, 0.5),
    "gamma": stats.gamma(a=0.2, scale=4),
    "half-normal": stats.halfnorm(0, 3),
    "cauchy": stats.cauchy(),
    "truncated": stats.truncnorm(-1, 3),
    "kinked": stats.triang(0.3),
    "with a hole": stats.rv_histogram(([1, 0, 3], [0, 1, 2, 4]), density=False),
    "density only": Parabola(a=0, b=1),
    "vague": stats.gamma(0.02, scale=50),
    "periodic": stats.vonmises(2, loc=1),
    "spike and slab": stats.Mixture([stats.Normal(sigma=0.01), stats.Normal(sigma=3)]),
    "new normal": stats.Normal(mu=2, sigma=3),
    "new uniform": stats.Uniform(a=1, b=4),
    "new truncated": stats.truncate(stats.Normal(), 0, 2),
    "new mixture": stats.Mixture([stats.Normal(mu=-3), stats.Normal(mu=4)], weights=[0.3, 0.7]),
}
DISCRETE = {
    "randint": stats.randint(-3, 4),
    "huge randint": stats.randint(0, 10**12),
    "bernoulli": stats.bernoulli(0.3),
    "nbinom": stats.nbinom(4.6, 0.13),
    "shifted poisson": stats.poisson(3, loc=10),
    "wide poisson": stats.poisson(1e9),
    "wide geometric": stats.geom(1e-7),
    "two-sided": stats.skellam(3, 5),
    "uneven trials": stats.poisson_binom([0.1, 0.6, 0.7]),
    "listed": stats.rv_discrete(values=([2, 5, 11], [0.2, 0.5, 0.3])),
}
if hasattr(stats, "Binomial"):
    DISCRETE["new binomial"] = stats.Binomial(n=20, p=0.3)


def bound(distribution):
    return BoundPrior({"x": distribution}, {}, {})


def draws_of(distribution, count):
    prior = bound(distribution)
    return prior.columns.split(prior.sample(1, count))["x"]


def quantile(distribution, levels):
    return (getattr(distribution, "icdf", None) or distribution.ppf)(levels)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_quantile_function_is_right_to_one_in_a_million(name):
    law, space = CONTINUOUS[name], bound(CONTINUOUS[name]).space
    levels = np.random.default_rng(1).random(300)
    latent = levels if space.is_flat[0] else special.ndtri(levels)
    np.testing.assert_allclose(law.cdf(space.values(latent[:, None])[:, 0]), levels, atol=1e-6)


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_draws_follow_the_distribution(name):
    law = (CONTINUOUS | DISCRETE)[name]
    draws = draws_of(law, 100_000)
    assert draws.dtype.kind == ("i" if name in DISCRETE else "f")
    points = quantile(law, np.array([0.01, 0.1, 0.31, 0.6, 0.9, 0.99]))
    exact = law.cdf(points)
    assert_mean(draws[:, None] <= points, exact, near_miss=exact - 0.015)


def test_a_heavy_discrete_tail_is_kept():
    sizes = np.array([1, 10, 10**4, 10**7])
    exact = special.zeta(1.5, sizes + 1) / special.zeta(1.5)
    assert_mean(draws_of(stats.zipf(1.5), 500_000)[:, None] > sizes, exact, near_miss=1.05 * exact)


def test_listed_values_need_not_be_whole():
    draws = draws_of(stats.rv_discrete(values=([0.1, 0.5], [0.25, 0.75])), 20_000)
    assert set(draws) == {0.1, 0.5}
    assert_mean(draws == 0.1, 0.25, near_miss=0.28)


@pytest.mark.parametrize(
    "name",
    [
        "uniform",
        "lognormal",
        "beta",
        "kinked",
        pytest.param("new mixture", marks=pytest.mark.slow),
        "nbinom",
        "randint",
        "listed",
    ],
)
def test_a_users_proposal_is_scored_by_the_priors_density(name):
    law, whole = (CONTINUOUS | DISCRETE)[name], name in DISCRETE
    low, middle, high = quantile(law, np.array([0.2, 0.5, 0.8]))

    def proposal(rng, current):
        step = rng.normal(0, 2 * (high - low))
        return {"x": current["x"] + (round(step) if whole else step)}, 0.0

    model = od.Model(log_likelihood=lambda observed, x: 0.0)
    post = od.Sampler(model, None, {"x": law}, seed=1).metropolis(30_000, proposal=proposal)
    for point in (low, middle):
        assert_expectation(post, post["x"] <= point, law.cdf(point), law.cdf(point) + 0.08)


@pytest.mark.filterwarnings("ignore:.*check the prior's scale")
@pytest.mark.parametrize(
    ("law", "observed", "mean", "variance"),
    [
        (stats.norm(), 30, 30 / 1.01, 0.01 / 1.01),
        (stats.halfnorm(), 50, 50 / 1.01, 0.01 / 1.01),
        (stats.truncnorm(0, np.inf), 10, 10 / 1.01, 0.01 / 1.01),
        (stats.truncate(stats.Normal(), -np.inf, 1), -20, -20 / 1.01, 0.01 / 1.01),
        (stats.expon(), 1000, 999.99, 0.01),
    ],
)
def test_a_posterior_far_in_the_priors_tail(law, observed, mean, variance):
    model = od.Model(log_likelihood=lambda observed, x: -50 * (x - observed) ** 2)
    post = od.Sampler(model, observed, {"x": law}, seed=1).metropolis(4000)
    assert_moments(post, "x", mean, np.sqrt(variance))


def test_a_posterior_far_toward_a_bound():
    # The prior's density is proportional to x^2, so the posterior is a gamma of shape 3.
    model = od.Model(log_likelihood=lambda observed, x: -1e12 * x)
    post = od.Sampler(model, None, {"x": stats.beta(3, 1)}, seed=1).metropolis(5000)
    assert_moments(post, "x", 3e-12, np.sqrt(3) * 1e-12)


def test_a_discrete_prior_reaches_far_and_warns_at_its_end():
    model = od.Model(log_likelihood=lambda observed, x: -50 * (x - observed) ** 2)
    assert set(od.Sampler(model, 90, {"x": stats.poisson(3)}, seed=1).metropolis(300)["x"]) == {90}
    with pytest.warns(od.SamplingWarning, match="prior's scale"):
        od.Sampler(model, 900, {"x": stats.poisson(3)}, seed=1).metropolis(300)


def test_vector_priors():
    covariance = np.array([[2, 0.9], [0.9, 1]])
    normal = draws_of(stats.multivariate_normal([1, -1], covariance), 50_000) - [1, -1]
    assert_mean(normal[:, :, None] * normal[:, None], covariance, near_miss=1.05 * covariance)
    law = stats.dirichlet([0.5, 2, 4])
    shares = draws_of(law, 50_000)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert_mean(
        shares**2, law.var() + law.mean() ** 2, near_miss=1.05 * (law.var() + law.mean() ** 2)
    )
    assert_mean(draws_of(stats.norm([0, 5], [1, 2]), 50_000), [0, 5], near_miss=[0, 5.1])


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_dirichlet_multinomial_posterior(method):
    prior = {"p": stats.dirichlet([1, 2, 3])}
    sampler = od.Sampler(lambda rng, p: rng.multinomial(4, p), [3, 1, 0], prior, seed=1)
    post, exact = (
        getattr(sampler, method)(40_000 if method == "mcmc" else 3000),
        stats.dirichlet([4, 3, 3]),
    )
    assert post["p"].shape[1:] == (3,)
    for j in range(3):
        assert_expectation(post, post.particles["p"][:, j], exact.mean()[j], exact.mean()[j] + 0.04)


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_where_renormalises_and_costs_no_simulation(method):
    def coin(rng, a, b):
        assert a < b
        return int(rng.random() < b)

    prior = od.Prior({"a": stats.uniform(), "b": stats.uniform()}, where=lambda a, b: a < b)
    post = getattr(od.Sampler(coin, 1, prior, seed=1), method)(20_000)
    assert_moments(post, "b", 3 / 4, np.sqrt(3 / 80))  # the density is 3 b^2
    if method != "mcmc":
        assert_close(post.log_evidence, np.log(2 / 3), np.sqrt(1 / 20_000), near_miss=np.log(0.6))


def test_derived_values_reach_the_model_and_the_posterior():
    prior = od.Prior(
        {"odds": stats.betaprime(1, 1), "n": 5},
        derive=lambda odds: {"p": odds / (1 + odds)},
        where=lambda p: p < 2,
    )
    post = od.Sampler(lambda rng, n, p: rng.binomial(n, p), 4, prior, seed=1).rejection(10_000)
    assert post.names == ("odds", "n", "p")
    assert post["n"].dtype.kind == "i"
    assert_moments(post, "p", stats.beta(5, 2).mean(), stats.beta(5, 2).std())


def test_a_derived_value_replaces_a_default_prior():
    prior = od.Prior({"odd": stats.beta(2, 15)}, derive=lambda odd: {"prop_pairs": 1 - odd})
    post = od.Sampler(od.Socks(11), (11, 0), prior, seed=1).rejection(10_000)
    assert_moments(post, "n_socks", 46.3406, 14.7557)


def test_a_derived_value_that_is_sometimes_whole_is_not_truncated():
    prior = od.Prior({"x": stats.norm(-1)}, derive=lambda x: {"y": max(0, x)})
    post = od.Sampler(lambda rng, y: 0, 0, prior, seed=1).rejection(200)
    np.testing.assert_array_equal(post["y"], np.maximum(post["x"], 0))


@given(st.floats(0.3, 50), st.floats(0.3, 50), st.floats(0.001, 0.999))
def test_locate_inverts_the_transform(a, b, level):
    prior, value = bound(stats.beta(a, b)), stats.beta(a, b).ppf(level)
    found = prior.space.values(prior.locate(np.array([value]))[None])[0, 0]
    assert found == pytest.approx(value, rel=1e-9)
