"""A fit by networks keeps no outbreaks, so its forecast conditions new ones on the data."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import networkx as nx
import numpy as np
import pytest
from harness import LIMIT, assert_close, assert_mean, slow
from markov import SIX, series_law
from scipy import stats

import oddsocks as od
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import WeightedSample


def as_neural(model, observed, draws, seed=1):
    """A posterior like that of `neural`, with draws that are known to be right."""
    columns = np.broadcast_arrays(*(np.asarray(values, float) for values in draws.values()))
    sample = WeightedSample(dict(zip(draws, columns, strict=True)))
    context = Context(model, observation=model.observe(observed), workers=1)
    return od.Posterior(sample, About("neural", seed), None, context)


def next_count(beta, past, observe="incidence"):
    """The chances of `past`, in which NaN is a gap, together with each next count."""
    law = series_law({0: beta * SIX}, "ISSSSS", [0.5, 1, 2], 0.5, observe=(observe,))
    chances = np.zeros(7)
    for (*earlier, count), chance in law.items():
        chances[count] += chance * (np.isnan(past) | np.equal(earlier, past)).all()
    return chances


@pytest.mark.parametrize(
    ("past", "observe"),
    [([1, 1], "incidence"), ([np.nan, 2], "incidence"), ([2, np.nan], "prevalence")],
)
def test_each_draw_is_conditioned_and_keeps_its_weight(past, observe):
    model = od.NetworkSIR(SIX, [0.5, 1], initial=[0], observe=observe)
    post = as_neural(model, past, {"beta": np.repeat([0.3, 1.5], 5000), "gamma": 0.5})
    forecast = post.forecast([2])
    seen = ~np.isnan(past)
    assert (forecast.past[:, seen] == np.array(past)[seen]).mean() > 0.999

    joint = np.array([next_count(beta, past, observe) for beta in (0.3, 1.5)])
    within_draws = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    across_draws = joint.sum(axis=0) / joint.sum()  # which counts the data twice
    assert_mean(forecast == np.arange(7), within_draws, near_miss=across_draws)


GRAPH = nx.gnm_random_graph(200, 500, seed=1)
SETTINGS = {
    "plain": ({}, {}),
    "noisy": ({}, {"reporting": 0.7, "dispersion": 10}),
    "series": ({"observe": ["onsets", "prevalence"]}, {"sigma": 1}),
}


@pytest.mark.parametrize("name", slow(*SETTINGS))
def test_forecasts_cover_the_future_and_beat_fresh_outbreaks(name):
    """The parameters are known, so that all the work is the conditioning's."""
    options, more = SETTINGS[name]
    truth, trials, draws = {"beta": 0.15, "gamma": 0.2} | more, 150, 39
    nature, model = (
        od.NetworkSIR(GRAPH, range(1, days + 1), initial=3, **options) for days in (16, 12)
    )
    outbreaks = nature.simulate(truth, size=trials, seed=1).astype(float)
    outbreaks[:, [2, 9]] = np.nan
    fresh = nature.simulate(truth, size=(trials, draws), seed=2)[:, :, 12:]
    known = truth | {"beta": np.full(draws, truth["beta"])}
    forecasts = np.array(
        [
            as_neural(model, cases[:12], known, seed).forecast(range(13, 17))
            for seed, cases in enumerate(outbreaks)
        ]
    )
    actual = outbreaks[:, 12:].reshape(trials, 1, -1).sum(axis=2)
    totals, unconditioned = (x.reshape(trials, draws, -1).sum(axis=2) for x in (forecasts, fresh))

    rng = np.random.default_rng(1)  # to break ties
    ranks = (totals + rng.random(totals.shape) < actual + rng.random(actual.shape)).sum(axis=1)
    covered = (ranks >= 4) & (ranks < 36)
    assert_close(covered.mean(), 0.8, np.sqrt(0.8 * 0.2 / trials), near_miss=0.55)
    assert_mean(ranks, draws / 2, near_miss=0.7 * draws)
    # Fresh outbreaks cover too, but only by their width.
    gains = abs(unconditioned - actual).mean(axis=1) - abs(totals - actual).mean(axis=1)
    assert gains.mean() > LIMIT * stats.sem(gains)


@pytest.mark.slow
def test_a_long_series_is_as_sharp_as_its_hidden_state_allows():
    """Under free mixing the counts of the infectious and the infected are the whole state."""
    people, rates = 2000, {"beta": 0.4, "gamma": 0.2}
    model = od.NetworkSIR(people, range(1, 21), initial=5, observe=["incidence", "prevalence"])
    observed = model.simulate(rates, seed=1)
    infectious, infected = observed[-1, 1], 5 + observed[:, 0].sum()
    restarted = od.NetworkSIR(people, [5], initial=infectious, immune=range(infected - infectious))
    exact = restarted.simulate(rates, size=20_000, seed=1)[:, 0]

    post = as_neural(model, observed, rates | {"beta": np.full(1000, 0.4)})
    errors = (post.forecast([25])[:, 0, 0] - exact.mean()) / exact.std()
    assert_mean(errors, 0, near_miss=0.3)
    assert_mean(errors**2, 1, near_miss=1.5)


@pytest.mark.slow
def test_noisy_counts_give_the_forecast_that_their_likelihood_gives():
    rates, dispersion = {"beta": 0.5, "gamma": 0.2}, 4
    model, nature = (od.NetworkSIR(300, range(2, end, 2), initial=3) for end in (13, 15))
    observed = np.array([2, 1, 9, 4, 22, 15])
    means = nature.simulate(rates, size=50_000, seed=1)
    noise = stats.nbinom(dispersion, dispersion / (dispersion + means[:, :-1]))
    weights, later = noise.pmf(observed).prod(axis=1), means[:, -1]
    mean = np.average(later, weights=weights)
    variance = np.average((later - mean) ** 2 + later + later**2 / dispersion, weights=weights)

    post = as_neural(model, observed, rates | {"dispersion": np.full(3000, dispersion)})
    errors = (post.forecast([14]) - mean) / np.sqrt(variance)
    assert_mean(errors, 0, near_miss=0.2)
    assert_mean(errors**2, 1, near_miss=1.4)


@pytest.mark.slow
def test_a_neural_fit_forecasts_as_exact_rejection_does(tmp_path):
    model = od.NetworkSIR(60, [2, 4], initial=3)
    prior = {"beta": stats.uniform(0.1, 1), "gamma": 0.3}
    sampler = od.Sampler(model, [5, 9], prior, seed=1)
    post, exact = sampler.neural(1000, simulations=5000), sampler.rejection(10_000).forecast([6])
    forecast = post.forecast([6])
    errors = (forecast - exact.mean()) / exact.std()
    assert_mean(errors, 0, near_miss=0.3)
    assert_mean(errors**2, 1, near_miss=1.5)

    post.save(tmp_path / "post")
    np.testing.assert_array_equal(od.load(tmp_path / "post", model=model).forecast([6]), forecast)
    np.testing.assert_array_equal(od.load(tmp_path / "post").forecast([6], model=model), forecast)
    with pytest.raises(ValueError, match="not the one"):
        od.load(tmp_path / "post").forecast([6], model=od.NetworkSIR(61, [2, 4], initial=3))
    assert forecast.plot().axes


def small_posterior():
    model = od.NetworkSIR(200, [2, 4, 6], initial=5, groups={"a": range(50), "b": range(50, 200)})
    observed = [[1, np.nan], [3, np.nan], [5, np.nan]]
    return as_neural(model, observed, {"beta": np.linspace(0.4, 0.6, 200), "gamma": 0.2})


def test_it_repeats_unless_it_is_given_another_seed():
    post = small_posterior()
    forecast = post.forecast([8, 10])
    assert forecast.shape == (200, 2, 2) and forecast.past.shape == (200, 3, 2)
    np.testing.assert_array_equal(post.forecast([8, 10], seed=post.seed), forecast)
    assert not np.array_equal(post.forecast([8, 10], seed=2), forecast)
    post.context = post.context._replace(workers=2)
    np.testing.assert_array_equal(post.forecast([8, 10]), forecast)


@pytest.mark.slow
def test_it_runs_in_processes():
    post = small_posterior()
    expected = post.forecast([8])
    with ProcessPoolExecutor(2, get_context("spawn")) as workers:
        post.context = post.context._replace(workers=workers)
        np.testing.assert_array_equal(post.forecast([8]), expected)


@pytest.mark.parametrize("observed", [[5, 10, 150], [100, 0, 0]])
def test_it_warns_if_no_outbreak_comes_near(observed):
    model = od.NetworkSIR(500, [2, 4, 6], initial=5)
    post = as_neural(model, observed, {"beta": np.full(20, 0.4), "gamma": 0.2})
    with pytest.warns(od.SamplingWarning, match="100% of the draws, none of 1,000 outbreaks"):
        post.forecast([8])


def test_an_outbreak_that_is_over_stays_over():
    model = od.NetworkSIR(500, range(5, 45, 5), initial=1)
    post = as_neural(model, [1] + [0] * 7, {"beta": np.full(100, 0.6), "gamma": 0.3})
    assert not post.forecast([45, np.inf]).any()
