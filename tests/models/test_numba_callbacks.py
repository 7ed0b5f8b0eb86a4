"""A Numba summary, distance, `where` or `derive` needs no GIL, and gives what Python gives."""

import sys
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from harness import assert_same
from scipy import stats

import oddsocks as od
from oddsocks.core.columns import Columns
from oddsocks.core.model import NEVER, Watch
from oddsocks.data.forms import Form, Observation, form_of
from oddsocks.distances.metric import Metric
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.workers import Workers

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.slow  # each compiles

Ends = namedtuple("Ends", "first last")
RNG = np.random.default_rng(1)
COUNTS = RNG.poisson(5, (40, 6)).astype(float)
REALS = COUNTS + RNG.random(COUNTS.shape)
MIXED = np.vstack([COUNTS, REALS, np.full(6, np.nan)])


def metric_of(observed, summary="identity", distance="euclidean"):
    form = form_of(observed, "observed")
    return Metric(Observation(form, form.read(observed)), summary, distance)


def python_calls(function, *arguments):
    """How many calls the interpreter sees."""
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return events.count("call")


def as_number(x):
    return x.max() - x.min()


def as_tuple(x, *, factor=2):
    return Ends(x.ravel()[0] * factor, x.ravel()[-1])


def as_array(x):
    x += 1  # its own copy
    return x * x


def as_dict(x):
    return {"low": x.ravel()[:2], "high": x.ravel()[2:]}


@pytest.mark.parametrize(
    ("summary", "observed"),
    [
        (as_number, COUNTS[0].astype(int)),
        (as_tuple, REALS[0]),
        (as_array, COUNTS[0].astype(int).reshape(2, 3)),
        (as_dict, REALS[0]),
    ],
)
def test_a_summary_gives_what_python_gives(summary, observed):
    plain, jitted = (metric_of(observed, f) for f in (summary, numba.njit(summary)))
    assert jitted.compiled and not plain.compiled
    for _ in range(2):  # the first time, rows of a new kind go through Python
        np.testing.assert_array_equal(jitted.summarise(MIXED), plain.summarise(MIXED))
    assert python_calls(jitted._compile_summary().run, MIXED) < 5
    assert python_calls(plain._compile_summary().run, MIXED) > 80


def test_counts_come_as_integers_and_nothing_else_does():
    @numba.njit
    def halved(x):
        y = x.copy()
        y[:] = x / 2  # this rounds integers down
        return y

    metric = metric_of(COUNTS[0].astype(int), halved)
    for _ in range(2):
        np.testing.assert_array_equal(metric.summarise(COUNTS), COUNTS // 2)
        np.testing.assert_array_equal(metric.summarise(REALS), REALS / 2)


def test_a_summary_may_compile_only_for_counts():
    tally = numba.njit(lambda x: np.bincount(x, minlength=30))
    metric = metric_of(COUNTS[0].astype(int), tally)
    assert metric.compiled
    np.testing.assert_array_equal(
        metric.summarise(COUNTS), [tally(row) for row in COUNTS.astype(int)]
    )


def test_a_summary_sees_the_gaps():
    metric = metric_of([1, np.nan, 3, 4, 5, 6], numba.njit(lambda x: np.isnan(x).argmax()))
    assert metric.compiled
    assert (metric.summarise(COUNTS) == 1).all()


def test_a_summary_takes_pandas_as_arrays_and_a_dict_in_python():
    series = metric_of(pd.Series(REALS[0], list("abcdef")), numba.njit(as_number))
    assert series.compiled
    np.testing.assert_array_equal(series.summarise(REALS)[:, 0], np.ptp(REALS, axis=1))
    keyed = metric_of({"a": REALS[0, :2], "b": REALS[0, 2:]}, numba.njit(lambda x: x["b"][0]))
    assert not keyed.compiled
    np.testing.assert_array_equal(keyed.summarise(REALS)[:, 0], REALS[:, 2])


def test_errors_of_a_summary_reach_the_caller():
    @numba.njit
    def faulty(x):
        if x[0] < 0:
            raise KeyError("negative")
        return x[: int(x[0])]

    metric = metric_of([2.0, 1.0, 1.0], faulty)
    with pytest.raises(KeyError, match="negative"):
        metric.summarise(np.array([[-1.0, 0, 0]]))
    with pytest.raises(ValueError, match="shape"):
        metric.summarise(np.array([[3.0, 0, 0]]))


def lopsided(simulated, observed, weight=2.0):
    return np.abs(weight * simulated - observed).max()


@pytest.mark.parametrize("observed", [COUNTS[0].astype(int), [1.5, np.nan, 3, 4, 5, 6]])
def test_a_distance_gives_what_python_gives(observed):
    plain, jitted = (metric_of(observed, distance=f) for f in (lopsided, numba.njit(lopsided)))
    assert jitted.compiled and not plain.compiled
    for units in (3.0, np.arange(1.0, 7)) * 2:
        scaling = plain.scaling(units)
        expected = plain.distances(MIXED, scaling)
        np.testing.assert_array_equal(jitted.distances(MIXED, scaling), expected)
    assert python_calls(jitted.compile_distance(scaling, jitted.observed).run, MIXED) < 5


def test_a_negative_distance_is_refused():
    metric = metric_of(1.0, distance=numba.njit(lambda simulated, observed: simulated - observed))
    assert metric.compiled
    with pytest.raises(ValueError, match=r"must not be negative, but returned -0\.5"):
        metric.distances(np.array([[0.5]]), metric.scaling())


def ordered(n, *, v, margin=0.1):
    return v[0] + margin < v[1] * n


def of_one_type(n, v):
    return {"total": v[0] + v[1], "half": n // 2}


def of_mixed_types(n, v):
    return {"half": n // 2, "total": v[0] + v[1], "outer": np.outer(v, v)}


@pytest.mark.parametrize("derive", [of_one_type, of_mixed_types])
@pytest.mark.parametrize("where", [ordered, lambda total: total > 0])
def test_rules_give_what_python_gives(where, derive):
    entries = {"n": stats.randint(1, 9), "v": stats.multivariate_normal([0, 0])}
    plain, jitted = (
        BoundPrior(od.Prior(entries, where=wrap(where), derive=wrap(derive)), {}, {})
        for wrap in (lambda function: function, numba.njit)
    )
    assert jitted.compiled and jitted.has_rules and not plain.compiled
    np.testing.assert_array_equal(jitted.sample(1, 500), plain.sample(1, 500))
    assert jitted.columns.places["half"].whole
    assert python_calls(jitted.sample, 1, 500) < 100


def test_a_derived_value_out_of_range_is_refused():
    derive = numba.njit(lambda x: {"prop_pairs": x})
    with pytest.raises(ValueError, match=r"prop_pairs must be .* but the prior gave"):
        od.Socks(picked=11).bind(od.Prior({"x": stats.norm()}, derive=derive))


def test_a_simulator_is_not_given_a_rounded_value():
    model = od.Model(numba.njit(lambda rng, n: n))
    simulator = model.simulator(Columns([]).extend({"n": 0}), Form(()))
    outputs = simulator.run(np.array([[2.0], [2.5]]), 1, np.arange(2), Watch(NEVER))
    assert outputs.ravel().tolist() == [2, 2.5]


@pytest.mark.parametrize("keys", [("2024-01-01", "2024-01-02"), ("2024/01/01", "2024/01/02")])
def test_a_simulator_may_return_a_dict(keys):
    def simulate(rng, mu):
        return {"2024-01-02": rng.normal(mu), "2024-01-01": rng.random()}

    form, columns = form_of(dict.fromkeys(keys, 0.5), "observed"), Columns([]).extend({"mu": 0.0})
    plain, jitted = (
        od.Model(f).outputs(columns, REALS[:, :1].copy(), 1, 1, form)[1]
        for f in (simulate, numba.njit(simulate))
    )
    np.testing.assert_array_equal(jitted, plain)


FUNCTIONS = {
    "summary": lambda x: (x[:4].sum(), x.max()),
    "distance": lambda simulated, observed: np.abs(simulated - observed).sum(),
    "where": lambda r0, gamma: r0 * gamma < 2,
    "derive": lambda r0, gamma: {"beta": r0 * gamma},
}
JITTED = {role: numba.njit(function) for role, function in FUNCTIONS.items()}


def epidemic_sampler(summary, distance, where, derive):
    model = od.NetworkSIR(100, np.arange(8), initial=5)
    entries = {"r0": stats.uniform(1, 3), "gamma": stats.uniform(0.3, 0.7)}
    prior = od.Prior(entries, where=where, derive=derive)
    observed = model.simulate(beta=1.2, gamma=0.5, seed=1)
    return od.Sampler(model, observed, prior, summary=summary, distance=distance, seed=1)


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")  # they are compared
def test_a_fit_is_the_same_and_may_use_threads(method, monkeypatch):
    choices = []

    def noting(shared, choice, compiled):
        choices.append(choice)
        return Workers(shared, choice, compiled)

    monkeypatch.setattr("oddsocks.loops.run.Workers", noting)
    plain, jitted = (
        getattr(epidemic_sampler(**functions), method)(400, epsilon=12)
        for functions in (FUNCTIONS, JITTED)
    )
    assert_same(plain, jitted)
    assert (plain.warnings, plain.log_evidence) == (jitted.warnings, jitted.log_evidence)
    assert choices == [1, None]
