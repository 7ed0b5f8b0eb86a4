import math
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from harness import assert_close, assert_expectation, assert_mean, assert_moments
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oddsocks as od
from oddsocks.core.model import NEVER, Watch
from oddsocks.models._socks import Urn


@cache
def chance(s, p, g, f):
    if p > g or s + 2 * p > 2 * g + f:
        return Fraction(0)
    ways = sum(math.comb(f, k) * math.comb(g - p, s - k) * 2 ** (s - k) for k in range(s + 1))
    return Fraction(math.comb(g, p) * ways, math.comb(2 * g + f, s + 2 * p))


def log_chance(*counts):
    if not (exact := chance(*counts)):
        return -math.inf
    with localcontext(prec=40):
        return float((Decimal(exact.numerator) / exact.denominator).ln())


def assert_accurate(value, exact):
    assert value == exact or abs(value - exact) < 1e-9 * max(1, abs(exact))


@pytest.mark.parametrize(
    ("counts", "exact"),
    [
        ((11, 0, 21, 3), -1.4805118244142088),
        ((7, 2, 7, 4), -0.93994692848632476),
        ((1, 5, 5, 1), 0),
        ((11, 0, 0, 11), 0),
        ((120, 40, 500, 40), -18.677119586016004),
        ((11, 0, 10**9, 10**6), -2.7472520755352061e-8),
        ((1, 100, 10**6, 1000), -1015.4795551780191),
        ((0, 0, 0, 0), 0),
        ((3, 0, 1, 1), -math.inf),
    ],
)
def test_likelihood_at_known_values(counts, exact):
    assert_accurate(log_chance(*counts), exact)
    assert_accurate(od.socks_log_likelihood(*counts), exact)


SIZES = st.one_of(st.integers(0, 60), st.integers(900, 1100), st.integers(0, 10**9))


@given(st.integers(0, 200), st.integers(0, 60), SIZES, SIZES)
def test_likelihood_matches_rational_arithmetic(s, p, g, f):
    assert_accurate(od.socks_log_likelihood(s, p, g, f), log_chance(s, p, g, f))


@pytest.mark.parametrize("picked", [30_000, 5 * 10**8, 10**9 - 7])
def test_likelihood_sums_to_one_for_a_billion_socks(picked):
    n_pairs, n_odd = 5 * 10**8 - 20, 40
    middle = int(n_pairs * (picked / 1e9) ** 2)
    pairs = np.arange(max(middle - 60_000, 0), min(middle + 60_000, picked // 2 + 1))
    total = np.exp(od.socks_log_likelihood(picked - 2 * pairs, pairs, n_pairs, n_odd)).sum()
    assert abs(total - 1) < 1e-9


def test_likelihood_broadcasts():
    values = od.socks_log_likelihood([[11], [7]], [[0], [2]], [21, 7, 2], 4)
    assert values.shape == (2, 3)
    assert_accurate(values[1, 1], log_chance(7, 2, 7, 4))


@pytest.mark.parametrize(
    ("picked", "n", "share"), [(11, 45, 0.93), (11, 7, 0.6), (40, 270, 0.8), (30, 254, 1)]
)
def test_simulator_draws_without_replacement(picked, n, share):
    drawn, g = min(picked, n), min(round(n * share / 2), n // 2)
    singles, pairs = od.Socks(picked).simulate(n_socks=n, prop_pairs=share, size=400_000, seed=1).T
    assert (singles + 2 * pairs == drawn).all()
    counts = np.arange(min(drawn // 2, 4) + 1)
    exact, near_miss = (
        [float(chance(drawn - 2 * p, p, whole, n - 2 * whole)) for p in counts.tolist()]
        for whole in (g, g - 1 - g // 30)
    )
    assert_mean(pairs[:, None] == counts, exact, near_miss)


@pytest.mark.parametrize("picked", [11, 64, 3000])
def test_a_wash_gives_the_same_draw_alone_as_in_any_batch(picked):
    rng = np.random.default_rng(picked)
    sizes = np.exp(rng.uniform(0, 9, 600)).astype(int)
    washes = np.column_stack([sizes, rng.random(600)])
    urn = Urn(picked, True, 0, 1)

    def in_batches_of(size):
        batches = np.split(np.arange(600), range(size, 600, size))
        return np.concatenate([urn.run(washes[rows], 5, rows, Watch(NEVER)) for rows in batches])

    for size in 7, 40, 600:
        np.testing.assert_array_equal(in_batches_of(size), in_batches_of(1))


def test_simulate_broadcasts():
    model = od.Socks(4)
    assert model.simulate({"n_socks": 2, "prop_pairs": 1}).tolist() == [0, 1]
    assert model.simulate(n_socks=[[9], [8]], prop_pairs=[0, 0.5, 1]).shape == (2, 3, 2)
    assert model.simulate(n_socks=9, prop_pairs=0, size=0).shape == (0, 2)


@pytest.mark.parametrize(
    ("observed", "rounding", "evidence", "means"),
    [
        ((11, 0), "nearest", 0.11146773913, (46.3406, 20.1361, 6.0685)),
        ((11, 0), "floor", 0.11489555198, (46.0127, 19.7732, 6.4663)),
        ((3, 4), "nearest", 0.09117886786, (17.0209, 7.6553, 1.7103)),
    ],
)
def test_exact_posterior(observed, rounding, evidence, means):
    post = od.Sampler(od.Socks(11, rounding), observed).exact()
    assert math.exp(post.log_evidence) == pytest.approx(evidence, abs=1e-10)
    for name, mean in zip(("n_socks", "n_pairs", "n_odd"), means, strict=True):
        assert post.mean(name) == pytest.approx(mean, abs=6e-5)
        assert post.pmf(name) @ np.arange(len(post.pmf(name))) == pytest.approx(mean, abs=6e-5)


def test_exact_quantiles():
    post = od.Sampler(od.Socks(11), {"pairs": 0, "singles": 11}).exact()
    assert post.quantile("n_socks", [0.025, 0.5, 0.975]).tolist() == [25, 44, 81]
    assert post.interval("n_pairs") == (10, 36)
    assert post.sd("n_odd") == pytest.approx(4.2889, abs=6e-5)


CASES = {
    "laundry": ((11, 0), {}),
    "many pairs": ((3, 4), {}),
    "a gap": ((np.nan, 1), {}),
    "flat priors": (
        (9, 1),
        {"n_socks": stats.randint(0, 200), "prop_pairs": stats.uniform(0.2, 0.7)},
    ),
    "a fixed share": ((7, 2), {"n_socks": stats.poisson(25), "prop_pairs": 0.8}),
    "listed shares": ((7, 2), {"prop_pairs": stats.rv_discrete(values=([0.3, 0.9], [0.5, 0.5]))}),
}


@pytest.mark.parametrize("method", ["rejection", "mcmc", "metropolis", "smc"])
@pytest.mark.parametrize("case", CASES)
def test_every_method_finds_the_exact_posterior(case, method):
    sampler = od.Sampler(od.Socks(11), *CASES[case], seed=1)
    exact, post = sampler.exact(), getattr(sampler, method)(200_000 if method == "mcmc" else 50_000)
    for name in exact.names:
        if exact.sd(name) > 1e-9:
            assert_moments(post, name, exact.mean(name), exact.sd(name), miss=0.1)
    assert post["n_socks"].dtype == np.int64
    np.testing.assert_array_equal(post["n_socks"], 2 * post["n_pairs"] + post["n_odd"])
    if post.log_evidence is not None:
        stderr = np.sqrt(1.3 / 50_000)
        assert_close(post.log_evidence, exact.log_evidence, stderr, exact.log_evidence + 0.05)


@pytest.mark.parametrize("method", ["rejection", "mcmc", "metropolis", "smc", "exact"])
def test_a_wash_that_ran_out_has_a_known_size(method):
    fit = getattr(od.Sampler(od.Socks(11), (1, 4), seed=1), method)
    assert set((fit() if method == "exact" else fit(5000))["n_socks"]) == {9}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_an_asymmetric_proposal_needs_and_gets_its_correction(method):
    def proposal(rng, current, corrected=True):
        step = int(rng.integers(1, 12)) * (1 if rng.random() < 0.6 else -1)
        candidate = {"n_socks": current["n_socks"] + step, "prop_pairs": rng.beta(15, 2)}
        old, new = current["prop_pairs"], candidate["prop_pairs"]
        log_ratio = 14 * math.log(old / new) + math.log((1 - old) / (1 - new))
        return candidate, log_ratio + corrected * math.log(0.4 / 0.6) * np.sign(step)

    fit = getattr(od.Sampler(od.Socks(11), (11, 0), seed=1), method)
    post = fit(50_000, proposal=proposal, start={"n_socks": 40, "prop_pairs": 0.9})
    assert_expectation(post, post["n_socks"], 46.3406, near_miss=53)
    wrong = fit(20_000, proposal=lambda rng, current: proposal(rng, current, corrected=False))
    assert wrong.mean("n_socks") > 53
