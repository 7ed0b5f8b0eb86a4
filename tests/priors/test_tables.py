"""Distributions that are hard to tabulate, or that SciPy itself gets wrong on the way."""

import copy
import math
import pickle
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from harness import assert_expectation, assert_moments, assert_same, grid_moments
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import oddsocks as od
from oddsocks.priors.distribution import beta, negative_binomial
from oddsocks.priors.prior import BoundPrior

Z = np.linspace(-4.9, 4.9, 1001)
LEVELS = special.ndtr(Z)


def bound(law):
    return BoundPrior({"x": law}, {}, {})


def quantiles(law, z=Z):
    prior = law if isinstance(law, BoundPrior) else bound(law)
    return prior.space.values(z[:, None])[:, 0]


def subclass(base=stats.rv_continuous, /, *, a=None, b=None, **formulas):
    methods = {f"_{name}": staticmethod(formula) for name, formula in formulas.items()}
    bounds = {name: end for name, end in {"a": a, "b": b}.items() if end is not None}
    return type("Own", (base,), methods)(**bounds)


def made(low, high, pdf):
    if not hasattr(stats, "Binomial"):
        pytest.skip("make_distribution takes a class from SciPy 1.16 on")
    members = {
        "parameters": {"unused": {"endpoints": (0, 2)}},
        "support": {"endpoints": (low, high)},
        "pdf": lambda _, x, unused: pdf(x),
    }
    own = type("Own", (), members | {"__make_distribution_version__": "1.16.0"})
    return stats.make_distribution(own())(unused=1)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(300, 0.5),
        stats.cauchy(-2, 1e-3),
        stats.pareto(0.3),
        stats.gamma(0.3, scale=1e-6),
        stats.beta(0.5, 0.7),
        stats.trapezoid(0.2, 0.7, -4, 9),
        stats.rv_histogram(([1, 0, 3], [0, 1.1, 2.3, 4]), density=False),
    ],
)
@pytest.mark.parametrize("formulas", [["pdf"], ["logpdf"], ["cdf"], ["pdf", "cdf"], ["pdf", "ppf"]])
def test_any_formulas_give_the_same_table(law, formulas):
    low, high = law.support()
    own = subclass(a=low, b=high, **{name: getattr(law, name) for name in formulas})
    np.testing.assert_allclose(law.cdf(quantiles(own)), LEVELS, atol=1e-6)


@pytest.mark.parametrize(
    "style",
    [
        lambda pdf: subclass(pdf=pdf),
        lambda pdf: made(-9, 9, pdf),
        lambda pdf: 2 * made(-9, 9, lambda x: 2 * pdf(2 * x + 1)) + 1,
        lambda pdf: stats.Mixture(
            [made(-9, 9, pdf), made(0, 6, stats.trapezoid(0.1, 0.8, 2, 3).pdf)]
        ),
    ],
)
def test_a_density_alone_is_called_a_few_hundred_times(style):
    law, calls = stats.trapezoid(0.1, 0.8, 2, 3), []
    found = quantiles(style(lambda x: calls.append(None) or law.pdf(x)))
    np.testing.assert_allclose(law.cdf(found), LEVELS, atol=1e-6)
    assert len(calls) < 1000  # SciPy's own inverse makes more for a single value


@pytest.mark.parametrize("law", [stats.poisson(4), stats.poisson(3e5), stats.nbinom(2, 0.01)])
def test_masses_alone_give_the_same_table(law):
    own = subclass(stats.rv_discrete, pmf=lambda k: law.pmf(k))
    np.testing.assert_array_equal(quantiles(own), law.ppf(LEVELS))


def test_a_rounded_constant_is_put_right():
    own = subclass(pdf=lambda x: 0.399 * np.exp(-x * x / 2))
    np.testing.assert_allclose(quantiles(own(loc=5, scale=2)), 5 + 2 * Z, atol=1e-5)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda: subclass(a=0, pdf=lambda x: np.exp(-4 * x)), "integrates to 0.25,"),
        (lambda: subclass(pdf=lambda x: np.exp(-abs(x))), "integrates to 2,"),
        (lambda: made(0, 3, lambda x: x * x), "integrates to 9,"),
        (lambda: subclass(a=0, b=1, pdf=lambda x: x, cdf=lambda x: x * x / 2), "integrates to 0.5"),
        (lambda: subclass(pdf=lambda x: (1 + np.cos(x)) / (2 * np.pi)), "bounds within which"),
        (lambda: subclass(a=0, cdf=lambda x: x / (2 + 2 * x)), "integrates to 0.5,"),
        (lambda: subclass(a=0, b=1, cdf=lambda x: 3 * x), "integrates to 3,"),
        (lambda: subclass(a=0, b=1, pdf=lambda x: 2 * x, ppf=lambda q: q), "disagree"),
        (lambda: subclass(a=0, b=1, cdf=lambda x: x**2, ppf=lambda q: q**0.501), "disagree"),
        (lambda: subclass(a=0, pdf=lambda x: math.exp(-x)), "on an array.*np.exp"),
        (lambda: subclass(a=0, b=2, pdf=lambda x: x if x < 1 else 2 - x), "np.where"),
        (lambda: subclass(rvs=lambda size, random_state: 0), "neither a density"),
        (lambda: subclass(stats.rv_discrete, pmf=lambda k: 0.1 * 0.5**k), "sum to 0.2,"),
        (lambda: subclass(stats.rv_discrete, b=5, pmf=lambda k: k), "sum to 15,"),
        (
            lambda: subclass(stats.rv_discrete, b=3, pmf=lambda k: k / 6, cdf=lambda k: k / 3),
            "disagree",
        ),
    ],
)
def test_what_is_not_a_distribution_is_refused(law, message):
    with pytest.raises((TypeError, ValueError), match=f"prior of 'x'.*{message}"):
        od.Prior({"x": law()})


def test_a_prior_from_another_library_is_pointed_to_scipy():
    class Foreign:
        def icdf(self, level):
            return level

        rvs = cdf = support = dist = icdf

    with pytest.raises(TypeError, match="give a SciPy distribution"):
        od.Prior({"x": Foreign()})


class Decay(stats.rv_continuous):
    def __init__(self, rate=1.0, **options):
        super().__init__(**options)
        self.rate = rate

    def _pdf(self, x):
        return self.rate * np.exp(-self.rate * x)


def test_a_subclass_keeps_its_own_arguments_even_when_they_change():
    law = Decay(rate=7.0, a=0)
    np.testing.assert_allclose(-np.expm1(-7 * quantiles(law)), LEVELS, atol=1e-6)
    law.rate = 0.2
    np.testing.assert_allclose(-np.expm1(-0.2 * quantiles(law)), LEVELS, atol=1e-6)


@pytest.mark.parametrize("again", [copy.deepcopy, lambda law: pickle.loads(pickle.dumps(law))])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda law: law,
        lambda law: stats.truncate(law, -9),
        lambda law: stats.Mixture([2 * law, stats.Normal()]),
    ],
)
def test_a_copied_normal_keeps_its_parameters(wrap, again):
    law = wrap(stats.Normal(mu=-7, sigma=0.5))
    for copied in (again(law), again(bound(law))):
        np.testing.assert_allclose(law.cdf(quantiles(copied)), LEVELS, atol=1e-6)


def test_a_pickled_prior_holds_its_tables():
    law = Decay(rate=3.0, a=0)
    law.lock = threading.Lock()  # so that it cannot be pickled itself
    laws = {"a": law, "b": stats.dirichlet([1, 2, 3]), "c": stats.poisson([4, 9]), "d": [1, 2]}
    prior = BoundPrior(laws, {"e": stats.loguniform(1, 9)}, {})
    copied = pickle.loads(pickle.dumps(prior))
    np.testing.assert_array_equal(copied.sample(1, 1000), prior.sample(1, 1000))


def test_a_pickled_sampler_still_sums_exactly():
    share = stats.truncate(stats.Normal(mu=0.9, sigma=0.1), 0, 1)
    sampler = od.Sampler(od.Socks(5), (3, 1), {"prop_pairs": share}, seed=1)
    assert_same(pickle.loads(pickle.dumps(sampler)).exact(), sampler.exact())


@pytest.mark.filterwarnings("ignore:.*check the prior's scale")
@pytest.mark.parametrize(("kappa", "centre", "seen"), [(60, 2, 0.7), (200, -1, 0), (3, 0, 2.5)])
def test_a_periodic_prior_has_one_period(kappa, centre, seen):
    model = od.Model(log_likelihood=lambda observed, x: 500 * np.cos(x - observed))
    post = od.Sampler(model, seen, {"x": stats.vonmises(kappa, centre)}, seed=1).metropolis(3000)
    x = centre + np.linspace(-np.pi, np.pi, 20_001)
    log_density = kappa * np.cos(x - centre) + 500 * np.cos(x - seen)
    assert_moments(post, "x", *grid_moments(x, np.exp(log_density - log_density.max())))


@pytest.mark.parametrize("law", [stats.jf_skew_t(8, 4), stats.gamma(0.1), stats.invgamma(0.1)])
def test_far_tails_keep_their_relative_accuracy(law):
    z = np.array([4.3, 5.5, 7, 8.5])
    tails = [law.cdf(quantiles(law, -z)), law.sf(quantiles(law, z))]
    np.testing.assert_allclose(tails, [special.ndtr(-z)] * 2, rtol=0.01)


@settings(max_examples=15)
@given(st.floats(-3, 1))
def test_a_vague_prior_is_tabulated_wherever_doubles_reach(power):
    law = stats.gamma(10**power, scale=10**-power)
    held = law.cdf(1e-290) < LEVELS
    np.testing.assert_allclose(law.cdf(quantiles(law))[held], LEVELS[held], atol=1e-6)


def test_a_table_never_calls_its_distribution_again():
    law, calls = stats.gamma(0.004), []

    def counted(name):
        return lambda x: calls.append(name) or getattr(law, name)(x)

    prior = bound(subclass(a=0, **{n: counted(n) for n in ("logpdf", "cdf", "ppf", "isf")}))
    calls.clear()
    values = quantiles(prior, np.linspace(-12, 12, 10_001))
    assert prior.space.holds(values[:, None].copy()).all()
    assert not calls


@pytest.mark.parametrize("own_proposal", [False, True])
def test_a_vague_prior_gives_the_conjugate_posterior(own_proposal):
    def proposal(rng, current):
        step = rng.normal()
        return {"x": current["x"] * np.exp(step)}, step

    model = od.Model(log_likelihood=lambda observed, x: special.xlogy(3, x) - 1e40 * x)
    sampler = od.Sampler(model, None, {"x": stats.gamma(0.002)}, seed=1)
    post = sampler.metropolis(5000, start={"x": 1e-40}, proposal=proposal if own_proposal else None)
    assert_expectation(post, 1e40 * post["x"], 3.002, near_miss=3.3)


def test_a_hole_has_no_draws_and_no_density():
    prior = bound(stats.rv_histogram(([1, 0, 2], [0, 1, 2, 3]), density=False))
    values = quantiles(prior, special.ndtri(1 / 3) + np.linspace(-1e-4, 1e-4, 100_001))
    assert not ((values > 1) & (values < 2)).any()
    points = np.array([[-0.1], [0], [0.999], [1.5], [2.001], [2.999], [3.1]])
    assert prior.space.holds(points).tolist() == [False, True, True, False, True, True, False]


def test_building_tables_leaves_warnings_and_numpy_alone(monkeypatch):
    laws = {"a": stats.gamma(0.0123), "b": stats.nbinom(3.21, 0.1), "c": Decay(2.5, a=0)}
    monkeypatch.delattr(warnings, "catch_warnings")  # it is not safe among threads
    try:
        with np.errstate(all="raise"):
            assert np.isfinite(BoundPrior(laws, {}, {}).sample(1, 10)).all()
    finally:
        monkeypatch.undo()


@pytest.mark.parametrize(
    "entries",
    [
        {"x": stats.gamma(np.arange(1, 10**6))},
        {"x": stats.norm(np.zeros((40, 1)), np.ones(26))},
        {"x": stats.dirichlet(np.ones(10**5))},
        dict.fromkeys(map(str, range(1001)), stats.expon()),
    ],
)
def test_too_many_values_are_refused_before_any_table(entries, monkeypatch):
    monkeypatch.delattr("oddsocks.priors.prior.compile_marginal")
    with pytest.raises(ValueError, match="1,000 free values"):
        od.Prior(entries)


def test_the_packages_own_families_are_scipys():
    for own, law in (
        (beta(15, 2), stats.beta(15, 2)),
        (negative_binomial(4.6, 0.1), stats.nbinom(4.6, 0.1)),
    ):
        np.testing.assert_allclose(quantiles(own), quantiles(law), rtol=1e-12)
        points = np.append(law.ppf(LEVELS), -1)
        for name, at in ("cdf", points), ("sf", points), ("ppf", LEVELS), ("isf", LEVELS):
            np.testing.assert_allclose(getattr(own, name)(at), getattr(law, name)(at), rtol=1e-9)


def test_the_default_socks_need_no_scipy_stats():
    script = """
import sys, oddsocks as od
sampler = od.Sampler(od.Socks(11), (11, 0))
print(sampler.rejection(100), sampler.exact())
assert "scipy.stats" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
