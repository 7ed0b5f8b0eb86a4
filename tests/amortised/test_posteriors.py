"""`learn_posterior`, against exact posteriors and by the coverage of its intervals.

Networks have an error of their own, which more draws do not shrink. So a single posterior is held
to a share of its sd, and the sampler and the coverage to Monte Carlo standard errors.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from harness import assert_close, assert_expectation, assert_mean, assert_same, grid_moments, slow
from scipy import stats

import oddsocks as od
from oddsocks.amortised import draws as sampling
from oddsocks.amortised.training import Simulated
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.posterior.weights import effective_size

NORMAL = {"mu": stats.norm(0, 3)}
NOISE = np.array([1, 2, 2])


def noisy(rng, mu):
    return dict(zip("abc", rng.normal(mu, NOISE), strict=True))


def noisy_answer(observed):
    seen = ~np.isnan(observed)
    precision = 1 / 9 + (1 / NOISE[seen] ** 2).sum()
    return (np.array(observed) / NOISE**2)[seen].sum() / precision, precision**-0.5


@cache
def noisy_network():
    return od.learn_posterior(noisy, NORMAL, simulations=3000, seed=1)


def is_near(post, name, mean, sd):
    return abs(post.mean(name) - mean) < 0.3 * sd and 0.8 < post.sd(name) / sd < 1.25


def assert_near(post, name, mean, sd):
    assert is_near(post, name, mean, sd), (post.mean(name), post.sd(name), mean, sd)
    assert not is_near(post, name, mean + 0.7 * sd, sd)


@pytest.mark.parametrize("observed", [[2, 3.5, 0.4], [-4, -1, -6], [0, 0, 0]])
def test_it_gives_an_ordinary_posterior(observed, tmp_path):
    post = noisy_network()(observed, seed=1)
    assert_near(post, "mu", *noisy_answer(observed))
    assert (post.method, len(post), post.simulations, post.seed) == ("neural", 1000, 3000, 1)
    assert post.ess("mu") > 900 and "Neural inference" in str(post)
    assert post.check(seed=1).ok and post.predict(seed=1)["a"].shape == (1000,)
    post.save(tmp_path / "post")
    assert_same(post, od.load(tmp_path / "post", model=noisy))


def test_seeds_decide_everything():
    network = noisy_network()
    again = od.learn_posterior(noisy, NORMAL, simulations=3000, seed=1, workers=1)
    post = network([1, 2, 3], 7)
    assert len(post) == 7
    assert_same(post, again([1, 2, 3], 7, post.seed))
    assert post["mu"][0] != network([1, 2, 3], 7)["mu"][0]


def test_labels_are_matched():
    network = noisy_network()
    for observed in {"c": 3, "a": 1, "b": 2}, pd.Series([3, 2, 1], list("cba")):
        assert_same(network(observed, seed=1), network([1, 2, 3], seed=1))


def test_a_pattern_of_gaps_is_trained_for_once(monkeypatch):
    network = noisy_network()
    assert_near(network([np.nan, 4, 6], seed=1), "mu", *noisy_answer([np.nan, 4, 6]))
    monkeypatch.delattr(Simulated, "train")
    assert_near(network([np.nan, -3, 0], seed=1), "mu", *noisy_answer([np.nan, -3, 0]))


@pytest.mark.parametrize("efficiency", [0, 2], ids=["importance sampling", "tempering"])
def test_the_draws_are_those_of_the_networks(efficiency, monkeypatch):
    monkeypatch.setattr(sampling, "LEAST_EFFICIENCY", efficiency)
    network, observed = noisy_network(), np.array([5.0, 1, 8])
    estimate = Estimate(network.trained.learned.blend, network.simulated.density)
    z = np.linspace(-5, 5, 4001)
    points, _ = network.simulated.density.prior.at(z[:, None])
    logs = estimate.sampler(observed, None).log_target(points) - z**2 / 2
    mean, sd = grid_moments(3 * z, np.exp(logs))

    post = network(observed, 20_000, seed=1)
    assert effective_size(post.weights) >= 20_000
    assert_expectation(post, post.particles["mu"], mean, mean + 0.06 * sd)
    assert_expectation(post, (post.particles["mu"] - mean) ** 2, sd**2, 1.1 * sd**2)


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        ([1, 2, 60], "60, far outside"),
        ([np.nan, 2, -1e300], "far outside"),
        ([1, 2], "shape"),
        ({"a": 1, "b": 2, "d": 3}, "'d'"),
        ([1, 2, np.inf], "infinity"),
        ([np.nan] * 3, "all gaps"),
    ],
)
def test_it_refuses_other_data(observed, message):
    with pytest.raises(ValueError, match=message):
        noisy_network()(observed)


def test_it_doubts_data_that_are_in_range_but_unlike_the_simulations():
    with pytest.warns(od.SamplingWarning, match="unlike the simulations") as caught:
        post = noisy_network()([-7, 8, 8], seed=1)
    assert list(post.warnings) == [str(caught[0].message)]


@pytest.mark.parametrize(
    ("model", "prior", "simulations", "message"),
    [
        (noisy, NORMAL, None, "needs simulations"),
        (noisy, NORMAL, 100, "simulations must be"),
        (noisy, NORMAL, 10**8, "at most 25,000,000"),
        (noisy, {"mu": 1}, 1000, "fixes every parameter"),
        (noisy, {"mu": stats.norm(np.zeros(101))}, 1000, "100 parameters"),
        (lambda rng, mu: np.zeros(2001), NORMAL, 1000, "2,000 numbers"),
        (lambda rng, mu: np.nan, NORMAL, 200, "0 of 200 could be used"),
        (lambda rng, mu: 1, NORMAL, 200, "the same result"),
        (od.Table(np.arange(50), np.arange(50)), None, None, "200 rows"),
    ],
)
def test_training_refuses(model, prior, simulations, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        od.learn_posterior(model, prior, simulations=simulations)


@pytest.mark.slow
def test_piles_and_failures_count():
    def fragile(rng, p):
        """Its second output never has a value, and `p` is the chance of a pile at 0."""
        if rng.random() < p**2:
            return np.nan
        return [0 if rng.random() < p else rng.normal(p, 0.5), np.nan]

    with pytest.warns(od.SamplingWarning, match="of 8,000 simulations gave NaN"):
        network = od.learn_posterior(fragile, {"p": stats.uniform()}, simulations=8000, seed=1)
    p = np.linspace(0, 1, 2001)
    post = network([0, np.nan], seed=1)
    mean, sd = grid_moments(p, (1 - p**2) * p)
    assert_expectation(post, post.particles["p"], mean, mean + 0.25 * sd)
    assert_close(post.failures, 8000 / 3, np.sqrt(8000 * 2 / 9))
    density = (1 - p**2) * (1 - p) * stats.norm.pdf(0.8, p, 0.5)
    assert_near(network([0.8, np.nan], seed=1), "p", *grid_moments(p, density))
    with pytest.raises(ValueError, match=r"output\[1\] was NaN or infinite in every simulation"):
        network([0.8, 1])


@pytest.mark.slow
def test_the_socks_have_their_exact_posterior():
    model = od.Socks(11)
    network = od.learn_posterior(model, simulations=10_000, seed=1)
    for observed in (11, 0), (7, 2), (3, 4):
        post, exact = network(observed, seed=1), od.Sampler(model, observed).exact()
        assert post.names == exact.names
        for name in post:
            assert_near(post, name, exact.mean(name), exact.sd(name))
    with pytest.raises(ValueError, match="only 11 were picked"):
        network((11, 1))


@pytest.mark.slow
def test_a_table_with_dependent_columns():
    rng = np.random.default_rng(1)
    a = rng.normal(size=5000)
    b = rng.normal(a, 0.5)
    network = od.learn_posterior(od.Table({"a": a, "b": b}, rng.normal(a)), seed=1)
    post = network(1.5, seed=1)
    assert_near(post, "a", 0.75, np.sqrt(0.5))
    assert_near(post, "b", 0.75, np.sqrt(0.75))


def lifetimes(rng, scale, shape):
    return np.sort(scale * rng.weibull(shape, 8)).clip(max=10)


def doses(rng, slope, middle):
    return rng.binomial(20, 1 / (1 + np.exp(-slope * (np.arange(-2, 3) - middle))))


def wild(rng, centre):
    return centre + rng.standard_cauchy(3)


PROBLEMS = {
    "lifetimes": (
        lifetimes,
        {"scale": stats.lognorm(0.5, scale=4), "shape": stats.uniform(0.7, 3)},
    ),
    "doses": (doses, {"slope": stats.gamma(2), "middle": stats.norm()}),
    "wild": (wild, {"centre": stats.uniform(-5, 10)}),
}


@pytest.mark.parametrize("name", slow(*PROBLEMS))
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_intervals_cover_and_ordinary_data_pass(name):
    simulate, prior = PROBLEMS[name]
    network = od.learn_posterior(simulate, prior, simulations=10_000, seed=1)
    rng, trials = np.random.default_rng(2), 3000
    misses, troubled = [], 0  # from the middle of each interval, in its half-widths
    for trial in range(trials):
        truth = {key: entry.rvs(random_state=rng) for key, entry in prior.items()}
        try:
            post = network(simulate(rng, **truth), 500, trial)
        except ValueError:
            troubled += 1
            continue
        troubled += bool(post.warnings)
        low, high = np.transpose([post.quantile(key, [0.05, 0.95]) for key in truth])
        misses.append(abs(2 * np.array([*truth.values()]) - low - high) / (high - low))
    covered = np.array(misses) <= 1
    assert_mean(covered, 0.9, near_miss=0.83)
    assert (abs(covered.mean(axis=0) - 0.9) <= 0.03).all()
    assert (np.mean(np.array(misses) <= 0.8, axis=0) < 0.87).all()
    assert troubled <= 0.01 * trials
