"""A checkpoint is refused if its model's constants or data changed, and only then."""

import functools
import math
import types
from dataclasses import dataclass

import numpy as np
import pytest
from harness import assert_same
from mutations import read
from scipy import stats

import oddsocks as od
from oddsocks.checkpoints.constants import constants_of
from oddsocks.loops.witnesses import MOST_BATCHES, MOST_WITNESSES

pytestmark = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")

PRIOR = {"mu": stats.norm(0, 2)}
OWN_MOVES = {
    "start": {"mu": 0.5},
    "proposal": lambda rng, at: ({"mu": rng.normal(at["mu"])}, 0),
}
CALLS = {
    "rejection": {"draws": 200, "epsilon": 0.5},
    "rejection by budget": {"draws": 100, "simulations": 2000},
    "smc": {"draws": 200, "epsilon": 0.5},
    "mcmc": {"draws": 200, "epsilon": 0.5},
    "mcmc by own moves": {"draws": 200, "epsilon": 0.5, **OWN_MOVES},
    "metropolis": {"draws": 200},
    "metropolis from a start": {"draws": 200, "start": {"mu": 0.5}},
}
CAP = 100.0
CAPS = (100.0, "soft")
SETTINGS = types.SimpleNamespace(cap=100.0, note="unread")
calls = 0
normal = 1  # it shares only its name with rng.normal


def fit(model, path, call="rejection", seed=1, **options):
    sampler = od.Sampler(model, 1.5, PRIOR, seed=seed, **options)
    return getattr(sampler, call.split()[0])(**CALLS[call], checkpoint=path)


def capped(mu):
    return min(mu, CAP)


@dataclass(slots=True)
class Capped:
    cap: float = 100.0
    calls: int = 0

    def limit(self, mu):
        self.calls += 1
        return min(mu, self.cap)

    def __call__(self, rng, mu):
        return rng.normal(self.limit(mu))


def with_default(cap):
    return lambda rng, mu, cap=cap: rng.normal(min(mu, cap))


def with_closure(cap):
    return lambda rng, mu: rng.normal(min(mu, cap))


MAKERS = {
    "CAP": lambda cap: lambda rng, mu: rng.normal(min(mu, CAP)),
    "CAP in a helper": lambda cap: lambda rng, mu: rng.normal(capped(mu)),
    "CAP in a comprehension": lambda cap: lambda rng, mu: [rng.normal(min(m, CAP)) for m in [mu]],
    "CAPS": lambda cap: lambda rng, mu: rng.normal(min(mu, CAPS[0])),
    "SETTINGS.cap": lambda cap: lambda rng, mu: rng.normal(min(mu, SETTINGS.cap)),
    "cap by default": with_default,
    "cap in a closure": with_closure,
    "cap by partial": lambda cap: functools.partial(with_default(1), cap=cap),
    "self.cap": Capped,
    "self.cap of a method": lambda cap: Capped(cap).__call__,
}


@pytest.mark.parametrize("case", MAKERS)
def test_a_constant_that_no_replay_would_show_is_named(case, tmp_path, monkeypatch):
    path = tmp_path / "fit"
    assert_same(*(fit(MAKERS[case](100.0), path) for _ in range(2)))
    saved = path.read_bytes()
    monkeypatch.setitem(globals(), "CAP", 99.0)
    monkeypatch.setitem(globals(), "CAPS", (99.0, "soft"))
    monkeypatch.setattr(SETTINGS, "cap", 99.0)
    with pytest.raises(ValueError, match=f"another model, for .*{case.split()[0]} has changed"):
        fit(MAKERS[case](99.0), path)
    assert path.read_bytes() == saved


def test_an_edited_helper_is_named(tmp_path, monkeypatch):
    fit(MAKERS["CAP in a helper"](None), tmp_path / "fit")
    monkeypatch.setitem(globals(), "capped", lambda mu: min(mu, 2 * CAP))
    with pytest.raises(ValueError, match="capped has changed"):
        fit(MAKERS["CAP in a helper"](None), tmp_path / "fit")


def test_counters_scratch_space_and_what_is_not_read_are_no_reason(tmp_path, monkeypatch):
    seen, tally, scratch, count, source = [], {"calls": 0}, np.zeros(1), 0, Capped()

    def simulate(rng, mu):
        global calls
        nonlocal count
        calls, count = calls + 1, count + 1
        seen.append(mu)
        tally["calls"] += 1
        scratch[0] = min(source.limit(mu), SETTINGS.cap)
        return rng.normal(scratch[0])

    first = fit(simulate, tmp_path / "fit")
    monkeypatch.setitem(globals(), "normal", 2)
    monkeypatch.setattr(SETTINGS, "note", "still unread")
    assert_same(fit(simulate, tmp_path / "fit"), first)
    assert count == first.simulations + MOST_WITNESSES


def test_libraries_are_not_looked_into():
    socks = od.Socks(11)
    found = constants_of([lambda rng: stats.sem(np.full(3, math.pi)) + socks.simulate()])
    assert list(found) == ["math.pi"]


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("call", CALLS)
def test_changed_data_are_seen_though_few_simulations_show_them(call, batch, seed, tmp_path):
    """A quarter of the posterior lies in the stripes, which 8 replays would miss 1 time in 10."""
    shifts = np.zeros(4)

    def mean(mu):
        return mu + shifts[np.floor(1000 * mu).astype(int) % 4]

    model = od.Model(
        lambda rng, mu: rng.normal(mean(mu)),
        log_likelihood=lambda observed, mu: -0.5 * (observed - mean(mu)) ** 2,
        batch=batch,
    )
    path = tmp_path / "fit"
    assert_same(*(fit(model, path, call, seed) for _ in range(2)))
    assert MOST_WITNESSES / 2 < len(read(path)[0]["contents"]["witnesses"]) <= MOST_WITNESSES
    shifts[3] = 0.01
    with pytest.raises(ValueError, match="another model"):
        fit(model, path, call, seed)


def test_the_latest_simulations_are_witnesses_too(tmp_path):
    """The posterior is so narrow that hardly any of the first simulations lie in it."""
    shift = np.zeros(1)
    model = od.Model(
        log_likelihood=lambda observed, mu: (
            -5e9 * (observed - mu) ** 2 + shift[0] * (abs(observed - mu) < 1e-4)
        )
    )
    fit(model, tmp_path / "fit", "metropolis")
    shift[0] = 1
    with pytest.raises(ValueError, match="another model"):
        fit(model, tmp_path / "fit", "metropolis")


def test_only_a_few_batches_are_kept(tmp_path):
    model = od.Model(lambda rng, mu: rng.normal(mu), batch=True)
    od.Sampler(model, 1.5, PRIOR, seed=1).rejection(60, epsilon=1e-3, checkpoint=tmp_path / "fit")
    assert (
        sum(name.endswith(".thetas") and "witnesses" in name for name in read(tmp_path / "fit")[1])
        <= MOST_BATCHES
    )


@pytest.mark.parametrize("model", ["socks", "outbreak"])
def test_the_data_of_a_summary_beside_a_built_in_model_count(model, tmp_path):
    weights = np.array([1.0, 2.0])
    given = (od.Socks(11), (9, 1))
    if model == "outbreak":
        given = od.NetworkSIR(30, [1, 2]), (1, 2), {"beta": stats.uniform(0, 2), "gamma": 0.3}

    def fit_weighted():
        sampler = od.Sampler(*given, summary=lambda x: weights * x, seed=1)
        return sampler.rejection(50, epsilon=5, checkpoint=tmp_path / "fit")

    assert_same(fit_weighted(), fit_weighted())
    weights[1] = 2.1
    with pytest.raises(ValueError, match=r"another (model|summary)"):
        fit_weighted()
