"""Workers in other processes run the model as it is now, each with noise of its own."""

import importlib
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from harness import assert_moments, assert_same
from numpy.random import standard_normal
from scipy import stats

import oddsocks as od

PRIOR = {"mu": stats.norm()}
NOISES = {
    "scipy": stats.norm.rvs,
    "frozen": stats.norm(0, 1).rvs,
    "multivariate": stats.multivariate_normal(0, 1).rvs,
    "imported from numpy": standard_normal,
    "imported from random": random.gauss,
    "a Generator": np.random.default_rng(1).normal,
    "a RandomState": np.random.RandomState(1).normal,
    "a Random": random.Random(1).gauss,
}


def assert_no_draw_repeats(model):
    draws = [model.simulate(size=300, seed=1, workers=2) for _ in range(2)]
    assert len(np.unique(draws)) == 600


@pytest.mark.parametrize("source", NOISES)
def test_noise_from_elsewhere_than_rng_is_never_replayed(source):
    noise = NOISES[source]
    assert_no_draw_repeats(od.Model(lambda rng: noise()))


def test_seeding_the_global_state_from_rng_repeats_on_any_workers():
    frozen = stats.norm()

    def simulate(rng, mu):
        np.random.seed(rng.integers(2**32))  # noqa: NPY002
        return mu + frozen.rvs()

    posts = [
        od.Sampler(simulate, 1.0, PRIOR, seed=1, workers=w).rejection(
            2000, epsilon=1, kernel="gaussian"
        )
        for w in (1, 2)
    ]
    assert_same(*posts)
    assert_moments(posts[1], "mu", 1 / 3, np.sqrt(2 / 3), miss=0.2)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes and imports, or reloads, a module of the user's own."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        names.add(name)
        return importlib.reload(importlib.import_module(name))

    yield write
    for name in names:
        del sys.modules[name]


def results(simulate, workers=2):
    return set(od.Model(simulate).simulate(size=200, workers=workers))


@pytest.mark.slow
def test_a_modules_own_generator_differs_between_processes(write_module):
    text = "import numpy\nRNG = numpy.random.default_rng(1)\ndef simulate(rng): return RNG.random()"
    assert_no_draw_repeats(od.Model(write_module("seeded", text).simulate))


@pytest.mark.slow
@pytest.mark.parametrize("own_executor", [False, True])
def test_reloaded_modules_reach_the_processes(write_module, own_executor):
    outer = "from helper import VALUE\ndef simulate(rng): return VALUE"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for value in (1, 20, 300):  # within a second, Python tells a file's edits by its length
            write_module("helper", f"VALUE = {value}")
            simulate = write_module("outer", outer).simulate
            assert results(simulate, pool if own_executor else 2) == {value}


@pytest.mark.slow
def test_an_edited_file_counts_only_once_it_is_followed(write_module, monkeypatch):
    module = write_module("edited", "def simulate(rng): return 1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert results(module.simulate, pool) == {1}
        Path(module.__file__).write_text("def simulate(rng): return 20")
        os.utime(module.__file__, (1, 1))
        assert results(module.simulate, pool) == {1}
        # As IPython's autoreload does it.
        monkeypatch.setitem(sys.modules, "IPython.extensions.autoreload", ModuleType("autoreload"))
        module.simulate.__code__ = (lambda rng: 20).__code__
        assert results(module.simulate, pool) == {20}


@pytest.mark.slow
def test_the_processes_follow_the_working_directory(tmp_path, monkeypatch):
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        monkeypatch.chdir(tmp_path / str(value))
        np.save("value", value)
        assert results(lambda rng: np.load("value.npy")) == {value}


def test_the_processes_are_kept_while_nothing_changes():
    pids = [results(lambda rng: os.getpid()) - {os.getpid()} for _ in range(4)]
    assert 1 <= len(set.union(*pids)) <= 2


FORKING = """
import multiprocessing, os, sys
import oddsocks as od

def total(_=None):
    return od.Model(lambda rng: rng.random()).simulate(size=500, seed=1, workers=2).sum()

def check():
    assert total() == expected

expected = total()
if not (pid := os.fork()):
    check()
    sys.exit()
assert os.waitpid(pid, 0)[1] == 0
context = multiprocessing.get_context("fork")
child = context.Process(target=check)
child.start()
child.join()
assert child.exitcode == 0
with context.Pool(1) as pool:
    assert pool.map(total, [0]) == [expected]
check()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_children_can_use_workers_too():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=200)


def local_cluster(**options):
    distributed = pytest.importorskip("distributed")
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    return distributed.LocalCluster(processes=False, protocol="tcp", **settings, **options)


@pytest.mark.parametrize(
    "kind", ["threads", *(pytest.param(k, marks=pytest.mark.slow) for k in ("processes", "dask"))]
)
def test_a_posterior_outlives_its_executor(kind):
    def fit(workers):
        prior = {"beta": stats.uniform(0, 2), "gamma": 0.3}
        return od.Sampler(model, observed, prior, seed=1, workers=workers).rejection(50, epsilon=20)

    model = od.NetworkSIR(200, range(1, 6), initial=3)
    observed = model.simulate(beta=1, gamma=0.3, seed=1)
    if kind == "dask":
        with local_cluster(n_workers=1) as cluster, cluster.get_client() as client:
            post = fit(client)
    else:
        spawn = multiprocessing.get_context("spawn")
        with ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(1, spawn) as pool:
            post = fit(pool)
    expected = fit(1)
    np.testing.assert_array_equal(post.predict(seed=1), expected.predict(seed=1))
    np.testing.assert_array_equal(post.forecast([6, 7]), expected.forecast([6, 7]))
    assert post.check(seed=1).pvalue == expected.check(seed=1).pvalue


def test_predict_uses_an_executor_that_is_still_open():
    def on_a_worker(rng, mu):
        return float(threading.current_thread().name.startswith("mine"))

    with ThreadPoolExecutor(2, "mine") as threads:
        post = od.Sampler(on_a_worker, 1.0, PRIOR, workers=threads).rejection(20)
        assert post.predict().all()


@pytest.mark.slow
@pytest.mark.parametrize("adaptive", [True, False])
def test_a_cluster_with_no_worker_starts_and_then_grows(adaptive, tmp_path):
    def simulate(rng):
        """Slow until three workers have run it, so a fit that keeps to fewer shows as such."""
        from distributed import get_worker

        (tmp_path / get_worker().id).touch()
        time.sleep(0.1 * (len(os.listdir(tmp_path)) < 3))
        return rng.random()

    with local_cluster(n_workers=0) as cluster, cluster.get_client() as client:
        if adaptive:
            cluster.adapt(minimum=0, maximum=4, interval="200ms")
        else:
            threading.Timer(0.5, cluster.scale, [1]).start()
            threading.Timer(2, cluster.scale, [4]).start()
        sampler = od.Sampler(lambda rng, mu: simulate(rng), 0.0, PRIOR, seed=1, workers=client)
        post = sampler.rejection(600, epsilon=1)
    assert len(os.listdir(tmp_path)) >= 3
    alone = od.Sampler(lambda rng, mu: rng.random(), 0.0, PRIOR, seed=1)
    assert_same(post, alone.rejection(600, epsilon=1))
