"""A Numba function gives what its Python function gives."""

import gc
import os
import subprocess
import sys
import weakref
from collections import namedtuple

import numpy as np
import pytest
from harness import assert_mean, assert_moments, assert_same
from scipy import stats

import oddsocks as od
from oddsocks.core.columns import Columns
from oddsocks.data.forms import form_of
from oddsocks.models._function import Compiled

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.slow  # each compiles

PRIOR = {"mu": stats.norm()}
COLUMNS = Columns([]).extend({"mu": 0.0})
Triple = namedtuple("Triple", "a b c")
Survey = namedtuple("Survey", "values sd")


def plain(rng, mu):
    return rng.normal(mu, 0.8)


JITTED = numba.njit(plain)


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_numba_gives_the_same_draws_as_python(method):
    samplers = [od.Sampler(f, 1.0, PRIOR, seed=1, workers=w) for f, w in [(plain, 1), (JITTED, 2)]]
    assert_same(*(getattr(s, method)(8000, epsilon=0.5, kernel="gaussian") for s in samplers))


def as_tuple(rng, n, v):
    return rng.binomial(n, 0.5), v[0] + v[1]


def as_matrix(rng, n, v):
    return np.outer(v, rng.random(3) * n)


@pytest.mark.parametrize("function", [as_tuple, as_matrix])
@pytest.mark.filterwarnings("ignore:the tolerance that the budget allowed")  # of only 500
def test_numba_takes_whole_and_vector_parameters(function):
    prior = {"n": stats.randint(1, 9), "v": stats.multivariate_normal([0, 0])}
    observed = function(np.random.default_rng(1), 4, np.ones(2))
    posts = [
        od.Sampler(f, observed, prior, seed=1).rejection(20, simulations=500)
        for f in (function, numba.njit(function))
    ]
    assert_same(*posts)
    assert posts[0].warnings == posts[1].warnings


def test_numba_binds_parameters_by_name():
    model = od.Model(
        numba.njit(lambda rng, a, b=7.0, c=0.0: (a, b, c)),
        log_likelihood=numba.njit(lambda observed, a, c: -0.5 * ((a - 3) ** 2 + (c + 3) ** 2)),
    )
    assert model.simulate(c=3.0, a=1.0, size=5).tolist() == [[1, 7, 3]] * 5
    prior = {"c": stats.uniform(-20, 40), "a": stats.uniform(-20, 40)}
    assert_moments(od.Sampler(model, (0, 0, 0), prior, seed=1).metropolis(3000), "a", 3, 1)


def test_numba_errors_and_likelihoods():
    @numba.njit
    def fussy(rng, mu):
        if mu > 2:
            raise ValueError("too large")
        return np.zeros(2 if mu > -2.5 else 3)

    with pytest.raises(ValueError, match="too large") as caught:
        od.Sampler(fussy, [0, 0], {"mu": stats.uniform(0, 3)}).rejection(1000)
    assert "'mu': 2." in caught.value.__notes__[0]
    with pytest.raises(ValueError, match="shape"):
        od.Sampler(fussy, [0, 0], {"mu": stats.uniform(-3, 3)}).rejection(1000)

    likelihood = numba.njit(lambda observed, mu: -0.5 * ((observed - mu) ** 2).sum())
    post = od.Sampler(od.Model(log_likelihood=likelihood), [1.0], PRIOR, seed=1).metropolis(5000)
    assert_moments(post, "mu", 0.5, np.sqrt(0.5))


def assert_like_python(function, observed, prior=PRIOR, **options):
    samplers = [
        od.Sampler(od.Model(f, **options), observed, prior, seed=1)
        for f in (function, numba.njit(function))
    ]
    assert_same(*(sampler.rejection(50, epsilon=2) for sampler in samplers))
    return samplers[1].model


def is_compiled(model, observed):
    return isinstance(model.simulator(COLUMNS, form_of(observed, "observed")), Compiled)


def test_a_named_tuple_is_matched_by_its_names():
    def simulate(rng, mu):
        return Triple(rng.normal(mu), 10 + rng.poisson(1), 20 - mu)

    for observed in ({"c": 20, "a": 0, "b": 11}, (0, 11, 20)):
        assert is_compiled(assert_like_python(simulate, observed), observed)
    with pytest.raises(ValueError, match=r"'[cd]'"):
        od.Sampler(numba.njit(simulate), {"a": 0, "b": 11, "d": 20}, PRIOR).rejection(5)


@pytest.mark.parametrize(
    "simulate",
    [
        lambda rng, *, mu: rng.normal(mu),
        lambda rng, shift=0.5, *, sd=0.25, mu, n=3: rng.normal(mu + shift * n, sd),
        lambda rng, sd=None, mu=0.0: rng.normal(mu) if sd is None else sd,
    ],
)
def test_keyword_only_arguments_and_defaults(simulate):
    model = assert_like_python(simulate, 1.0)
    assert is_compiled(model, 1.0)
    np.testing.assert_array_equal(
        *(m.simulate(mu=[1.0, 2], seed=1) for m in (model, od.Model(simulate)))
    )


def test_keyword_only_arguments_of_a_batch():
    assert_like_python(lambda rng, a=2.0, *, b=3.0, mu: a * mu + b, 1.0, batch=True)


def test_declared_types_are_kept():
    generator = numba.typeof(np.random.default_rng())
    halve = numba.njit(numba.float64(generator, numba.float64))(lambda rng, n: n / 2)
    assert od.Model(halve).simulate(n=[1, 2, 3]).tolist() == [0.5, 1, 1.5]
    assert len(halve.signatures) == 1


def test_a_function_compiled_in_object_mode_runs_in_the_interpreter():
    model = od.Model(numba.jit(forceobj=True)(plain))
    np.testing.assert_array_equal(
        *(m.simulate(mu=0.0, size=5, seed=1) for m in (model, od.Model(plain)))
    )


def test_axes_of_length_one_and_strides_need_no_interpreter():
    def simulate(rng, mu):
        return (rng.normal(mu, 0.1, (3, 1, 2)) + np.arange(2)).T

    observed = np.zeros((2, 3)) + np.arange(2)[:, None]
    assert is_compiled(assert_like_python(simulate, observed), observed)


@pytest.mark.parametrize(
    ("log_likelihood", "observed"),
    [
        (lambda x, mu: -0.5 * np.sum((x - mu) ** 2), np.ma.masked_less([1.0, -9, 2], 0)),
        (lambda x, mu: -np.sum((x[0] - mu) ** 2), (np.ma.masked_less([1.0, -9], 0), 2)),
        (lambda x, mu: -np.sum((x[0] - mu) ** 2) - (x[1][2] - mu) ** 2, [np.ones(2), np.ones(3)]),
        (lambda x, mu: -np.sum((x.values - mu) ** 2) / x.sd, Survey(np.ones(3), 2)),
        (lambda x, mu: -((x[1][0][1] - mu) ** 2), (1.0, ([0, 3], np.ones((2, 2))))),
        (lambda x, mu: -((x["y"] - mu) ** 2), {"y": 2.0}),
        (lambda x, mu: -((x[39][0, 0, 0] - mu) ** 2), (np.ones((1, 1, 1)),) * 40),
    ],
)
def test_a_likelihood_reads_any_data_as_python_does(log_likelihood, observed):
    python, jitted = (
        od.Sampler(od.Model(log_likelihood=f), observed, PRIOR, seed=1).metropolis(2000)
        for f in (log_likelihood, numba.njit(log_likelihood))
    )
    np.testing.assert_allclose(jitted["mu"], python["mu"])


def test_the_data_live_exactly_as_long_as_their_slot():
    from oddsocks.jit.slot import Slot

    data = np.ones(3)
    before = sys.getrefcount(data)
    slot = Slot(data, numba.typeof(data))
    assert sys.getrefcount(data) == before + 2  # one for Numba, and one for the finalizer
    alive = weakref.ref(data)
    del data, slot
    gc.collect()
    assert alive() is None


SHIFT = 0.0


@pytest.mark.parametrize(("batch", "workers"), [(False, 1), (True, 2)])
def test_recompile_is_followed(batch, workers, monkeypatch):
    shifted = numba.njit(lambda rng, mu: mu + SHIFT)
    model = od.Model(shifted, batch=batch)
    for shift in (1.0, 5.0):
        monkeypatch.setitem(globals(), "SHIFT", shift)
        shifted.recompile()
        assert set(model.simulate(mu=0.0, size=10_000, workers=workers)) == {shift}


@pytest.mark.parametrize("kind", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("method", ["rejection", "metropolis"])
def test_what_object_mode_raises_arrives(kind, method):
    calls = []

    def raise_once():
        calls.append(1)
        if len(calls) == 50:
            raise kind

    @numba.njit
    def function(first, mu):
        with numba.objmode():
            raise_once()
        return 0.0

    model = od.Model(function, log_likelihood=function)
    with pytest.raises(kind):
        getattr(od.Sampler(model, 0.0, PRIOR, seed=1, workers=1), method)(500)
    assert len(calls) == 50


def test_a_failure_is_not_replaced_by_a_second_attempt():
    @numba.njit
    def flaky(rng, mu):
        chance = np.random.random()  # noqa: NPY002
        if mu > 1 and chance < 0.01:
            raise ValueError("unlucky", mu)
        return np.full(1, np.nan) if chance < 0.3 else np.zeros(2)

    model = od.Model(flaky)
    assert_mean(np.isnan(model.simulate(mu=0.0, size=4000)[:, 0]), 0.3, near_miss=0.09)
    with pytest.raises(ValueError, match=r"unlucky', 2\.0"):
        model.simulate(mu=[0.0] * 100 + [2.0] * 5000, workers=2)


PARALLEL = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numba, numpy as np, oddsocks as od
from scipy import stats

@numba.njit(parallel=True, cache=True)
def spread(mu):
    total = 0.0
    for i in numba.prange(2000):
        total += np.tanh(mu + i)
    return mu + 0 * total

one = numba.njit(lambda first, mu: -spread(mu) ** 2)
many = numba.njit(lambda rng, mu: mu + spread(0.0), nogil=True)
model, prior = od.Model(one, log_likelihood=one), {"mu": stats.norm()}
for workers in (4, ThreadPoolExecutor(4)):
    for _ in range(5):
        od.Sampler(model, 0.0, prior, workers=workers).rejection(30, epsilon=0.1)
        spread(0.0)  # no abandoned block may still be running
    od.Sampler(model, 0.0, prior, workers=workers).metropolis(20)
od.Model(many, batch=True).simulate(mu=0.0, size=200_000, workers=workers)
"""


def test_parallel_loops_never_run_on_two_threads_at_once(tmp_path):
    (tmp_path / "script.py").write_text(PARALLEL)
    for _ in ("compiled", "from the cache"):
        environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2"}
        subprocess.run([sys.executable, tmp_path / "script.py"], env=environment, check=True)
