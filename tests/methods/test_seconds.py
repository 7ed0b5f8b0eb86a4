"""`seconds=`, on a clock that only simulations advance."""

import time

import numpy as np
import pytest
from harness import assert_moments, assert_same
from scipy import stats

import oddsocks as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
PRIOR = {"mu": stats.norm(0, 2)}
MEAN, SD = 0.8, np.sqrt(0.8)


class Timed:
    def __init__(self, monkeypatch, cost):
        self.now, self.cost = 0.0, cost
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)
        model = od.Model(self.simulate, log_likelihood=self.log_likelihood)
        self.sampler = od.Sampler(model, 1.0, PRIOR, seed=1, workers=1)

    def simulate(self, rng, mu):
        self.now += self.cost
        return rng.normal(mu)

    def log_likelihood(self, observed, mu):
        self.now += self.cost
        return -0.5 * (observed - mu) ** 2


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_seconds_alone_are_a_budget(method, monkeypatch):
    timed = Timed(monkeypatch, 1e-4)
    post = getattr(timed.sampler, method)(4000, seconds=10)
    assert 7.5 < timed.now <= 10
    assert post.simulations == round(timed.now / timed.cost)
    assert post.complete
    assert not post.warnings
    assert post.epsilon < 0.3
    assert_moments(post, "mu", MEAN, SD, miss=0.2)


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc", "metropolis"])
def test_time_that_runs_out_gives_the_draws_so_far(method, monkeypatch):
    timed = Timed(monkeypatch, 1e-4)
    tolerance = {} if method == "metropolis" else {"epsilon": 0.2}
    post = getattr(timed.sampler, method)(1_000_000, seconds=5, **tolerance)
    assert timed.now <= 5
    assert "raise seconds" in post.warnings[0]
    assert_moments(post, "mu", MEAN, SD, miss=0.25)


@pytest.mark.parametrize("method", ["rejection", "smc"])
def test_a_slow_simulator_gets_fewer_draws_and_not_the_prior(method, monkeypatch):
    timed = Timed(monkeypatch, 0.1)
    post = getattr(timed.sampler, method)(1000, seconds=60)
    assert timed.now <= 60
    assert post.epsilon < 0.6
    assert "raise seconds" in post.warnings[0]


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc", "metropolis"])
def test_time_to_spare_changes_nothing(method, monkeypatch):
    fit = getattr(Timed(monkeypatch, 1e-6).sampler, method)
    tolerance = {} if method == "metropolis" else {"epsilon": 0.5}
    assert_same(fit(500, seconds=1e4, **tolerance), fit(500, **tolerance))


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, "5", True])
def test_bad_seconds_are_refused(seconds):
    with pytest.raises((TypeError, ValueError), match="seconds must be"):
        od.Sampler(od.Socks(11), (11, 0)).smc(10, seconds=seconds)
