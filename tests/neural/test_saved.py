"""Saved networks, which need no PyTorch. Every later release must open these two files.

Both were trained on `outbreak()` and PRIOR.
"""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import assert_close, assert_same, expectation
from scipy import stats

import oddsocks as od
from oddsocks.distances.metric import Metric
from oddsocks.files.archive import read_archive, write_archive
from oddsocks.files.fingerprint import digest

FIXTURES = Path(__file__).parents[1] / "fixtures"
DAYS = np.arange("2024-03-01", "2024-03-09", dtype="datetime64[D]")
PRIOR = {"beta": stats.uniform(0, 2), "gamma": stats.uniform(0.1, 0.5), "reporting": 0.8}
SERIES = np.array([[3, 6, 9, np.nan, 20, 22, 19, 14], [1, 2, 3, 5, np.nan, 12, 15, 16]]).T
summary, surrogate = (od.load(FIXTURES / f"{role}-v1.npz") for role in ("summary", "surrogate"))


def outbreak(graph=200, days=DAYS):
    return od.NetworkSIR(graph, days, initial=5, observe=["incidence", "removals"])


def outputs(summary=summary, surrogate=surrogate):
    return (
        summary(SERIES).tolist(),
        surrogate.log_likelihood(SERIES, beta=[0.5, 1], gamma=0.25).tolist(),
        surrogate.simulate(beta=1, gamma=0.25, seed=1).T.tolist(),
    )


def test_version_1_gives_what_it_gave():
    estimates, likelihoods, simulation = outputs()
    # The last digits of exp and log vary between C libraries.
    assert estimates == pytest.approx([0.864122203, 0.309104518], rel=1e-6)
    assert likelihoods == pytest.approx([-40.9399018, -30.4608843], rel=1e-6)
    assert simulation == [[2, 14, 19, 29, 23, 23, 15, 5], [0, 2, 11, 9, 10, 16, 16, 19]]


def test_files_and_pickles_keep_a_network(tmp_path):
    for name, network in {"summary": summary, "surrogate": surrogate}.items():
        network.save(tmp_path / name)
        for copy in od.load(tmp_path / name), pickle.loads(pickle.dumps(network)):
            assert outputs(**{name: copy}) == outputs()
            assert digest(copy) == digest(network)
    assert digest(summary) != digest(surrogate)


@pytest.mark.parametrize("role", ["summary", "surrogate"])
def test_a_file_whose_arrays_disagree_is_refused(role, tmp_path):
    header, arrays = read_archive(FIXTURES / f"{role}-v1.npz", {"network": lambda *parts: parts})
    for name, array in arrays.items():
        for damaged in array[..., 1:], np.full_like(array, np.nan, float):
            write_archive(tmp_path / "bad", "network", header, arrays | {name: damaged})
            with pytest.raises(ValueError, match="damaged"):
                od.load(tmp_path / "bad")


@pytest.mark.slow
def test_only_training_a_gru_needs_pytorch():
    script = f"""
import sys
sys.modules["torch"] = None
import oddsocks as od
od.load({str(FIXTURES / "surrogate-v1.npz")!r}).simulate(beta=1, gamma=0.2)
od.load({str(FIXTURES / "summary-v1.npz")!r})([[1, 1]] * 8)
del sys.modules["torch"]
import scipy.stats
od.Socks(11).default_prior()
sys.modules["torch"] = None
print(od.learn_summary(od.Socks(11), simulations=100, network="mlp"))
od.learn_summary(od.Socks(11), simulations=10**6)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "learned MLP" in run.stdout
    assert 'ImportError: this needs torch: run `pip install ".[learn]"`' in run.stderr


def test_networks_read_what_the_model_reads():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(SERIES, DAYS, ["incidence", "removals"])
    frame.iloc[0] = 0
    frame = frame.iloc[::-1, ::-1].drop(DAYS[1])
    flat = outbreak().observe(frame).flat
    np.testing.assert_array_equal(surrogate.observe(frame).flat, flat)
    np.testing.assert_array_equal(summary(frame), summary(flat.reshape(8, 2)))
    np.testing.assert_array_equal(summary([SERIES] * 3), [summary(SERIES)] * 3)


def test_workers_and_early_stopping_change_no_draw(monkeypatch):
    def fit(model, workers, **more):
        sampler = od.Sampler(model, SERIES, PRIOR, seed=1, workers=workers, **more)
        return sampler.rejection(50, simulations=5000)

    assert_same(fit(outbreak(), 1, summary=summary), fit(outbreak(), 3, summary=summary))
    assert_same(post := fit(surrogate, 1), fit(surrogate, 3))
    assert post.predict(seed=1).shape == (50, 8, 2)
    monkeypatch.setattr(Metric, "stop_early", False)
    assert_same(post, fit(surrogate, 1))


@pytest.mark.slow
@pytest.mark.parametrize("people", [200, 120], ids=["right network", "wrong network"])
def test_a_screen_gives_the_posterior_of_rejection(people):
    sampler = od.Sampler(outbreak(people), SERIES, PRIOR, summary="cumulative", seed=1)
    exact = sampler.rejection(10_000, epsilon=60)
    post = sampler.mcmc(40_000, epsilon=60, screen=surrogate)
    for name in "beta", "gamma":
        centre, sd = exact.mean(name), exact.sd(name)
        for power, miss in (1, 0.1), (2, -0.2):
            (found, one), (expected, other) = (
                expectation(p, ((p.particles[name] - centre) / sd) ** power) for p in (post, exact)
            )
            assert_close(found, expected, np.hypot(one, other), expected + miss)


@pytest.mark.filterwarnings("ignore:the tolerance that the budget allowed")
def test_a_screen_keeps_to_a_budget_and_resumes(tmp_path):
    sampler = od.Sampler(outbreak(), SERIES, PRIOR, seed=1)
    call = {"simulations": 40_000, "screen": surrogate, "checkpoint": tmp_path / "fit"}
    post = sampler.mcmc(1000, **call)
    assert post.simulations <= 40_000
    assert_same(post, sampler.mcmc(1000, **call))


WIDER = PRIOR | {"beta": stats.uniform(0, 2.1)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: od.Sampler(surrogate, SERIES, WIDER), "trained on"),
        (lambda: od.Sampler(surrogate, SERIES, PRIOR | {"reporting": 0.5}), "fixed at 0.8"),
        (lambda: od.Sampler(surrogate, SERIES, PRIOR | {"sigma": 1}), "has 'sigma'"),
        (lambda: od.Sampler(surrogate, SERIES[1:], PRIOR), "shape"),
        (lambda: od.Sampler(surrogate, SERIES.T, PRIOR), "shape"),
        (lambda: od.Sampler(surrogate, SERIES / 2, PRIOR), "whole numbers"),
        (lambda: od.Sampler(surrogate, -SERIES, PRIOR), "at least 0"),
        (lambda: surrogate.simulate(beta=3, gamma=0.2), "beta"),
        (lambda: surrogate.simulate(beta=1, gamma=0.2, reporting=1), "fixed at 0.8"),
        (lambda: od.Sampler(outbreak(), SERIES, WIDER, summary=summary), "trained on"),
        (lambda: od.Sampler(outbreak(days=DAYS[1:]), SERIES[1:], PRIOR, summary=summary), "shape"),
        (lambda: summary(SERIES[1:]), "shape"),
        (lambda: summary(SERIES.T), "shape"),
        (lambda: summary(SERIES * np.inf), "infinity"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_data_far_outside_the_training_are_refused():
    for call in (
        lambda: summary(10 * SERIES),
        lambda: summary([SERIES, 10 * SERIES]),
        lambda: surrogate.log_likelihood(10 * SERIES, beta=1, gamma=0.2),
        lambda: od.Sampler(surrogate, 10 * SERIES, PRIOR),
        lambda: od.Sampler(outbreak(10**5), 10 * SERIES, PRIOR, summary=summary),
    ):
        with pytest.raises(ValueError, match="far outside the 0 to"):
            call()


def test_a_stray_among_many_data_sets_gets_a_warning():
    with pytest.warns(od.SamplingWarning, match="far outside the 0 to"):
        assert len(summary([SERIES] * 200 + [10 * SERIES])) == 201


SWAPPED = od.NetworkSIR(200, DAYS, initial=5, observe=["removals", "incidence"])
WEEKLY = outbreak(days=range(7, 57, 7))


def test_a_model_with_other_outputs_or_times_is_refused():
    for model, message in (SWAPPED, "other outputs"), (WEEKLY, "times"):
        with pytest.raises(ValueError, match=message):
            od.Sampler(model, SERIES, PRIOR, summary=summary)


@pytest.mark.parametrize(
    ("model", "observed", "prior", "reason"),
    [
        (outbreak(), SERIES, WIDER, "outside the prior"),
        (outbreak(2000), 10 * SERIES, PRIOR, "far outside"),
        (SWAPPED, SERIES, PRIOR, "other outputs"),
        (WEEKLY, SERIES, PRIOR, "times"),
    ],
)
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_a_fit_goes_on_without_a_screen_that_does_not_suit_it(model, observed, prior, reason):
    sampler = od.Sampler(model, observed, prior, seed=1)
    with pytest.warns(od.SamplingWarning, match=f"without its screen, because .*{reason}"):
        post = sampler.mcmc(50, simulations=2000, screen=surrogate)
    assert_same(post, sampler.mcmc(50, simulations=2000))
