"""`post.check()`, and the warnings of a fit from a budget."""

import pickle

import numpy as np
import pytest
from harness import LIMIT
from scipy import stats

import oddsocks as od

quiet = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
PRIOR = {"mu": stats.norm(0, 2)}


def sampler(simulate, observed, prior=PRIOR, seed=1, **options):
    return od.Sampler(od.Model(simulate, batch=True), observed, prior, seed=seed, **options)


def sample_of(size):
    return lambda rng, mu: rng.normal(mu[:, None], 1, (len(mu), size))


NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape),
    "rare counts": lambda rng, shape: rng.poisson(0.05, shape),
    "wide counts": lambda rng, shape: rng.negative_binomial(0.5, 0.02, shape),
}


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISE)
def test_right_fits_seldom_fail(noise):
    # Data that say nothing of the parameter are the hardest case: the fit cannot lean toward them.
    def simulate(rng, mu):
        return NOISE[noise](rng, (len(mu), 12))

    data = NOISE[noise](np.random.default_rng(1), (1500, 12))
    posts = (sampler(simulate, y).rejection(20, epsilon=np.inf) for y in data)
    pvalues = np.array([post.check(seed).pvalue for seed, post in enumerate(posts)])
    for level in 0.02, 0.2:
        assert np.mean(pvalues <= level) < level + LIMIT * np.sqrt(level * (1 - level) / 1500)
    assert np.mean(pvalues <= 0.6) > 0.3  # ties among counts raise a p-value, but not always to 1


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_a_fit_from_a_budget_names_the_output_that_it_misses(method):
    def simulate(rng, mu):
        return {
            "level": rng.normal(mu),
            "rest": rng.normal(size=(len(mu), 30)),
            "odd": rng.normal(0 * mu),
        }

    observed = {"level": 1.0, "rest": np.random.default_rng(0).normal(size=30), "odd": 7.0}
    with pytest.warns(od.SamplingWarning, match=r"does not reproduce.*: odd[^;]* is 7, against"):
        post = getattr(sampler(simulate, observed), method)(200, simulations=20_000)
    check = post.check(seed=1)
    assert not check.ok
    assert check.pvalue <= 0.02
    assert str(check).splitlines()[3].split()[0] == "odd"
    assert any("does not reproduce" in warning for warning in post.warnings)


@quiet
@pytest.mark.parametrize(
    ("change", "ok"),
    [
        (lambda cases: cases, True),
        (lambda cases: cases[::-1], False),
        (lambda cases: (cases + np.roll(cases, 9)) // 2, False),
    ],
)
def test_a_reversed_curve_and_a_second_wave_fail(change, ok):
    model = od.NetworkSIR(900, range(1, 21), initial=10)
    prior = {"beta": stats.uniform(0.3, 1.5), "gamma": stats.uniform(0.1, 0.4)}
    cases = change(model.simulate(beta=1.1, gamma=0.25, seed=1))
    post = od.Sampler(model, cases, prior, seed=1).smc(200, simulations=6000)
    assert post.check(seed=1).ok == ok


def test_a_pattern_fails_though_no_output_is_extreme():
    def simulate(rng, mu):  # the outputs move together
        return rng.normal(rng.normal(mu)[:, None], 0.05, (len(mu), 6))

    checks = [
        sampler(simulate, observed).rejection(300, epsilon=6).check(seed=1)
        for observed in ([1, -1, 1, -1, 1, -1], [1, 1.05, 0.95, 1, 1.02, 1])
    ]
    assert [check.ok for check in checks] == [False, True]


@quiet
def test_a_sample_that_is_too_regular_fails():
    def simulate(rng, mu):
        return rng.poisson(np.exp(mu), (30, len(mu))).T

    checks = [
        sampler(simulate, observed, summary=np.sum).rejection(100, epsilon=3).check(seed=1)
        for observed in ([9, 10] * 15, np.random.default_rng(0).poisson(9.5, 30))
    ]
    assert [check.ok for check in checks] == [False, True]


def test_a_users_summary_is_checked_too():
    def correlation(x):
        return np.mean(x), np.corrcoef(x[1:], x[:-1])[0, 1]

    smooth = np.sqrt(2) * np.sin(np.arange(200) / 3)
    post = sampler(sample_of(200), smooth, summary=correlation).rejection(50, epsilon=2)
    assert post.check(seed=1).misses[0].name == "summary: output[1]"
    assert not post.check(seed=1)
    assert pickle.loads(pickle.dumps(post.check(seed=1))) == post.check(seed=1)


def test_a_gaussian_kernel_counts_as_the_noise_of_the_data():
    def line(rng, mu):
        return mu[:, None] * np.arange(10.0)

    observed = 0.5 * np.arange(10) + np.random.default_rng(0).normal(0, 0.3, 10)
    fit = sampler(line, observed).smc
    assert fit(300, epsilon=0.3, kernel="gaussian").check(seed=1).ok
    assert not fit(300, epsilon=0.1, kernel="gaussian").check(seed=1).ok
    with pytest.warns(od.SamplingWarning, match="all of the data's noise"):
        fit(300, simulations=10_000)


def test_gaps_and_failures_are_left_out():
    def simulate(rng, mu):
        return np.where(rng.random((len(mu), 1)) < 0.5, np.nan, sample_of(3)(rng, mu))

    with pytest.warns(od.SamplingWarning, match="post.failed"):
        post = sampler(simulate, [1, np.nan, 0.5]).rejection(100, epsilon=1)
    check = post.check(seed=1)
    assert check.ok
    assert abs(check.replicates - 150) < LIMIT * np.sqrt(75)
    assert {miss.name for miss in check.misses} == {"output[0]", "output[2]"}
    assert len(post.failed["mu"]) == 100


@quiet
@pytest.mark.parametrize(
    ("call", "replicates"),
    [
        ({"simulations": 2999}, 0),
        ({"simulations": 3000}, 150),
        ({"simulations": 20_000}, 300),
        ({"simulations": 20_000, "epsilon": 0.001}, 0),
    ],
)
def test_the_check_is_paid_for_from_the_budget(call, replicates):
    seen = []
    model = od.Sampler(lambda rng, mu: seen.append(mu) or rng.normal(mu), 1.0, PRIOR, seed=1)
    post = model.rejection(100, **call)
    assert len(seen) == post.simulations == call["simulations"]
    assert len(seen) - len(set(seen)) == replicates  # a replicate repeats a draw's parameters


def test_without_a_simulator_there_is_no_check():
    rows = np.random.default_rng(0).normal(size=(2, 5000))
    table = od.Table({"mu": rows[0]}, rows.sum(axis=0))
    with pytest.raises(TypeError, match="cannot simulate"):
        od.Sampler(table, 0.5).rejection(100).check()
    with pytest.warns(od.SamplingWarning, match="outside the accepted"):
        od.Sampler(table, 30.0).rejection(100)


@pytest.mark.parametrize(
    ("draws", "warns"), [(1000, False), (2000, False), (4000, True), (8000, True)]
)
def test_a_tolerance_that_widens_the_posterior_by_half_is_named(draws, warns, recwarn):
    # A tolerance h adds a variance of h^2 / 3 to the noise's, which is 1.
    prior = {"mu": stats.uniform(-30, 60), "other": stats.norm()}
    fit = sampler(lambda rng, mu, other: rng.normal(mu), 0.0, prior)
    post = fit.rejection(draws, simulations=40_000)
    ratio = np.sqrt(1 + post.epsilon**2 / 3)
    assert (ratio > 1.5) == warns == bool(post.warnings)
    if warns:
        said = post.warnings[0].split("posterior of mu about ")[1].split()[0]
        assert float(said) == pytest.approx(ratio, rel=0.1)


@quiet
def test_a_check_whose_replicates_fail_does_not_pass():
    def simulate(rng, mu):
        return np.where(rng.random(len(mu)) < 0.95, np.nan, rng.normal(mu))

    check = sampler(simulate, 1.0).rejection(50, epsilon=1).check(seed=1)
    assert not check.ok
    assert str(check).startswith("Too few replicates")


@quiet
def test_seconds_to_spare_leave_the_check_in():
    post = sampler(lambda rng, mu: rng.normal(mu), 50.0).smc(100, simulations=3000, seconds=1e5)
    assert post.simulations == 3000
    assert "does not reproduce" in post.warnings[-1]
