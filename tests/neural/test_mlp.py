"""The plain summary network, which needs no PyTorch, against exact posterior means."""

import numpy as np
import pytest
from harness import assert_mean
from scipy import stats

import oddsocks as od

NOISE = np.array([0.5, 1, 1, 2])
PRIOR = {"known": stats.uniform(), "mu": stats.norm()}


def readings(rng, known, mu):
    """One parameter is seen exactly, which must not take the training from the other."""
    return np.column_stack([rng.normal(mu[:, None], NOISE), known])


READINGS = od.Model(readings, batch=True)


@pytest.fixture(scope="module")
def summary():
    return od.learn_summary(READINGS, PRIOR, simulations=5000, network="mlp", seed=1)


@pytest.mark.parametrize("gaps", [[], [0], [0, 2, 3]])
def test_it_has_the_error_of_the_exact_posterior_mean(summary, gaps):
    rng = np.random.default_rng(2)
    known, mu = rng.random(4000), rng.normal(size=4000)
    data = readings(rng, known, mu)
    data[:, gaps] = np.nan
    precision = 1 + np.delete(NOISE**-2, gaps).sum()
    estimates = summary(data)
    assert_mean(precision * (estimates[:, 1] - mu) ** 2, 1, near_miss=1.2)
    assert np.corrcoef(estimates[:, 0], known)[0, 1] > 0.99


def test_it_survives_a_file(summary, tmp_path):
    summary.save(tmp_path / "summary")
    data = [1, np.nan, 0, 2, 0.5]
    np.testing.assert_array_equal(od.load(tmp_path / "summary")(data), summary(data))


def test_a_seed_repeats_the_training():
    one, same, other = (
        od.learn_summary(READINGS, PRIOR, simulations=100, network="mlp", seed=seed)(np.ones(5))
        for seed in (1, 1, 2)
    )
    assert (one == same).all() and (one != other).any()


def test_a_summary_estimates_each_entry_of_a_vector():
    prior = {"mu": stats.norm([0, 0])}
    summary = od.learn_summary(lambda rng, mu: mu, prior, simulations=100, network="mlp", seed=1)
    assert summary([0.5, -0.5]).shape == (2,)


def test_a_table_trains_a_summary():
    rng = np.random.default_rng(1)
    mu, sigma = rng.normal(size=3000), np.ones(3000)
    outputs = {"a": rng.normal(mu), "b": rng.normal(mu), "noise": rng.normal(size=3000)}
    order = np.argsort(mu)  # the held-out rows must not be the first ones
    table = od.Table({"sigma": sigma, "mu": mu[order]}, {k: v[order] for k, v in outputs.items()})
    summary = od.learn_summary(table, network="mlp", seed=1)
    assert summary.names == ("mu",)
    mu = rng.normal(size=4000)
    fresh = {"noise": rng.normal(size=4000), "b": rng.normal(mu), "a": rng.normal(mu)}
    assert_mean(3 * (summary(fresh)[:, 0] - mu) ** 2, 1, near_miss=1.25)
    observed = {"b": 2, "noise": 0, "a": 1}
    post = od.Sampler(table, observed, summary=summary, seed=1).rejection(200)
    assert_mean(post["mu"], 1, near_miss=0.7)
