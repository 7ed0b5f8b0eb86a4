import adjust_problems as problems
import numpy as np
import pytest
from harness import LIMIT, assert_close, assert_expectation, assert_moments
from scipy import stats

import oddsocks as od

# The fits are loose on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")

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

    samplers = [od.Sampler(padded, np.zeros(151), NORMAL, seed=seed) for seed in range(12)]
    sds = [sampler.rejection(200, epsilon=np.inf).adjust().sd("mu") for sampler in samplers]
    assert_close(np.mean(sds), np.sqrt(0.5), np.sqrt(0.5 / (2 * 200 * 12)), near_miss=0.62)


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


def over_seeds(problem, seeds, *measures):
    """Each measure of the fit and of its adjustment, as (measures, 2, seeds)."""
    cases = [problem(seed) for seed in range(seeds)]
    pairs = [(case.post, case.post.adjust()) for case in cases]
    return np.array(
        [
            [
                [measure(case, post) for post in pair]
                for case, pair in zip(cases, pairs, strict=True)
            ]
            for measure in measures
        ]
    ).transpose(0, 2, 1)


def assert_solved(problem, seeds):
    places, distances = over_seeds(problem, seeds, problems.place, problems.distance)
    assert_close(places[1].mean(), 0.5, stats.sem(places[1]))
    # 50 exact draws, the fewest that a window has, lie 0.87 / sqrt(50) from their distribution.
    assert distances[1].mean() < 0.87 / np.sqrt(50) + LIMIT * stats.sem(distances[1])
    if problem is not problems.already_right:
        assert distances[1].mean() < 0.4 * distances[0].mean()


@pytest.mark.parametrize(
    "problem", [problems.piled_on_a_bound, problems.under_where, problems.fine_grid]
)
def test_adjust_is_right_beside_a_bound_under_where_and_on_a_grid(problem):
    assert_solved(problem, 10)


@pytest.mark.slow
@pytest.mark.parametrize("problem", problems.SOLVED)
def test_adjust_finds_the_exact_posterior(problem):
    assert_solved(problem, 20)


@pytest.mark.slow
@pytest.mark.parametrize("problem", problems.NEARLY_SOLVED)
def test_adjust_comes_within_a_tenth_of_an_sd(problem):
    ((_, places),) = over_seeds(problem, 40, problems.place)
    # A shift of a normal by d sds makes that measure Phi(d / sqrt(2)).
    assert abs(np.sqrt(2) * stats.norm.ppf(places.mean())) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("problem", problems.SOLVED + problems.NEARLY_SOLVED + problems.IMPROVED)
def test_adjust_keeps_its_coverage_and_does_no_harm(problem):
    coverages, distances = over_seeds(problem, 20, problems.coverage, problems.distance)
    assert coverages[1].mean() > 0.9 - LIMIT * stats.sem(coverages[1])
    harm = distances[1] - distances[0]
    assert harm.mean() <= LIMIT * stats.sem(harm)


@pytest.mark.slow
def test_intervals_cover_with_many_summaries_for_the_draws():
    problem = problems.summaries_100_draws_200_in_their_own_units
    ((_, covered),) = over_seeds(problem, 150, problems.coverage)
    assert_close(covered.mean(), 0.9, stats.sem(covered), near_miss=0.82)


def test_the_units_of_the_summaries_do_not_matter():
    post = problems.mean_of_unknown_spread(1).post
    matches = post.matches._replace(offsets=post.matches.offsets * [2.0**40, 2.0**-40])
    rescaled = od.Posterior(post.sample, post.about, matches, post.context)
    np.testing.assert_allclose(rescaled.adjust()["x"], post.adjust()["x"])


def test_chains_that_lose_rows_keep_their_shape_and_show_the_loss():
    post = problems.from_chains(1).post
    adjusted = post.adjust()
    assert adjusted.sample.rows < 0.6 * post.sample.rows
    assert adjusted.chains["x"].shape == post.chains["x"].shape
    assert adjusted.ess("x") < post.ess("x")


TIMES = np.linspace(1, 10, 10)
RATES = {"a": stats.uniform(), "b": stats.uniform()}


def curve(rng, a, b):
    return a / (a + b) * (1 - np.exp(-(a + b) * TIMES))


def fit_curve(simulate, **options):
    observed = simulate(np.random.default_rng(1), 0.2, 0.3)
    return od.Sampler(simulate, observed, RATES, seed=1, **options).rejection(400, epsilon=0.3)


@pytest.mark.parametrize(
    "simulate",
    [curve, lambda rng, a, b: np.append(curve(rng, a, b), rng.normal(a, 0.1))],
    ids=["wholly", "partly"],
)
def test_adjust_refuses_a_deterministic_simulator_even_from_a_file(simulate, tmp_path):
    post = fit_curve(simulate)
    post.save(tmp_path / "post")
    for one in (post, od.load(tmp_path / "post")):
        with pytest.raises(ValueError, match="deterministic"):
            one.adjust()


def test_adjust_refuses_deterministic_steps():
    with pytest.raises(ValueError, match="deterministic"):
        fit_curve(lambda rng, a, b: curve(rng, a, b).round(1)).adjust()


def test_a_little_noise_is_not_taken_for_none(tmp_path):
    post = fit_curve(lambda rng, a, b: rng.normal(curve(rng, a, b), 0.003))
    post.save(tmp_path / "post")
    for one in (post, od.load(tmp_path / "post")):
        assert 0 < one.adjust().sd("a") < 0.2 * post.sd("a")


def test_a_rare_event_is_not_taken_for_determinism():
    fit = problems.sampler(lambda rng, x: rng.poisson(x), 0, {"x": stats.expon(scale=1e-3)}, 1)
    post = fit.rejection(10_000, epsilon=1)
    assert post.matches.offsets.any()
    assert_moments(post.adjust(), "x", 1 / 1001, 1 / 1001)


def test_adjust_refuses_to_extrapolate_far():
    post = od.Sampler(noisy, 30.0, NORMAL, seed=1).rejection(500, epsilon=31)
    with pytest.raises(ValueError, match="too far outside"):
        post.adjust()


def test_adjust_needs_some_draws():
    with pytest.raises(ValueError, match="at least 10 distinct draws"):
        od.Sampler(noisy, 0.0, NORMAL, seed=1).rejection(5, epsilon=1).adjust()
