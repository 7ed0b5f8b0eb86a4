import _thread
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from harness import assert_mean, assert_same
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oddsocks as od
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.workers import Workers

PRIOR = {"mu": stats.norm()}
CALLS = {
    "rejection": lambda s: s.rejection(3000, epsilon=1, kernel="gaussian"),
    "rejection by budget": lambda s: s.rejection(300, simulations=20_000),
    "smc": lambda s: s.smc(2000, epsilon=1),
    "smc by budget": lambda s: s.smc(300, simulations=20_000),
    "mcmc": lambda s: s.mcmc(3000, epsilon=1, thin=2),
    "mcmc by budget": lambda s: s.mcmc(1000, simulations=20_000),
    "metropolis": lambda s: s.metropolis(3000),
}


def python_model(batch=False):
    return od.Model(
        lambda rng, mu: {"a": rng.normal(mu), "b": rng.normal(mu, 3)},
        log_likelihood=lambda observed, mu: -0.5 * (mu - observed["a"]) ** 2,
        batch=batch,
    )


def sampler_of(kind, workers=1):
    if kind == "socks":
        return od.Sampler(od.Socks(11), (9, 1), seed=1, workers=workers)
    return od.Sampler(
        python_model(kind == "batched"), {"a": 1, "b": 0}, PRIOR, seed=1, workers=workers
    )


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["socks", "python"])
def test_any_workers_give_the_same_draws(kind, call):
    expected = CALLS[call](sampler_of(kind))
    with ThreadPoolExecutor(5) as threads:
        for workers in (2, threads):
            assert_same(CALLS[call](sampler_of(kind, workers)), expected)


@pytest.mark.slow
@given(
    st.sampled_from(["socks", "python", "batched"]),
    st.sampled_from(list(CALLS)),
    st.integers(0, 1000),
)
def test_no_result_depends_on_how_the_work_is_cut(kind, call, seed):
    expected, rng = CALLS[call](sampler_of(kind)), np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(3) as threads:
        patch.setattr(Workers, "block_size", lambda self, left: int(rng.integers(1, 3000)))
        assert_same(CALLS[call](sampler_of(kind, threads)), expected)


@pytest.mark.parametrize("model", [od.Socks(11), od.NetworkSIR(300, range(1, 9), initial=3)])
def test_simulate_is_the_same_on_any_workers(model):
    parameters = (
        {"n_socks": 30, "prop_pairs": 0.8}
        if isinstance(model, od.Socks)
        else {"beta": 2, "gamma": 1}
    )
    one, many = (model.simulate(parameters, size=20_000, seed=1, workers=w) for w in (1, 3))
    np.testing.assert_array_equal(one, many)
    assert not np.array_equal(one, model.simulate(parameters, size=20_000, seed=2))


def test_an_unseeded_fit_reports_a_seed_that_repeats_it():
    first, second = (od.Sampler(od.Socks(11), (11, 0)).rejection(50) for _ in range(2))
    assert first.seed != second.seed
    assert_same(od.Sampler(od.Socks(11), (11, 0), seed=first.seed).rejection(50), first)


@pytest.mark.slow
def test_a_process_pool_of_the_users_own():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert_same(CALLS["smc"](sampler_of("python", pool)), CALLS["smc"](sampler_of("python")))


def test_the_model_reaches_each_process_once(tmp_path):
    def arrive():
        with open(tmp_path / "arrivals", "a") as log:
            print(os.getpid(), file=log)
        return lambda rng, mu: rng.normal(mu)

    class Simulator:
        def __call__(self, rng, mu):
            raise AssertionError("only the workers simulate")

        def __reduce__(self):
            return arrive, ()

    od.Sampler(Simulator(), 0.0, PRIOR, workers=2).smc(3000, epsilon=0.1)
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_do_not_repeat_numpys_global_stream():
    np.random.seed(1)  # noqa: NPY002
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        model = od.Model(lambda rng: time.sleep(0.001) or np.random.random())  # noqa: NPY002
        assert len(set(model.simulate(size=400, workers=pool))) == 400


def test_an_error_in_a_process_arrives_with_its_traceback():
    def fragile(rng, mu):
        return {}["missing"] if mu > 2 else mu

    with pytest.raises(KeyError, match="missing") as caught:
        od.Sampler(fragile, 0.0, PRIOR, workers=2).rejection(1000, epsilon=1)
    assert "in fragile" in caught.value.__notes__[-1]
    assert "'mu': " in caught.value.__notes__[0]


@pytest.mark.parametrize("method", ["rejection", "smc"])
def test_slow_parameter_values_keep_their_share(method):
    def uneven(rng, mu):
        time.sleep(0.01 * (mu > 0))
        return 0

    with ThreadPoolExecutor(32) as threads:
        post = getattr(od.Sampler(uneven, 0, PRIOR, seed=1, workers=threads), method)(1500)
    assert_mean(post["mu"] > 0, 0.5, near_miss=0.38)


LONG_CALLS = {
    "rejection": lambda s: s.rejection(10**7, simulations=10**11, epsilon=0),
    "mcmc": lambda s: s.mcmc(10**5, thin=1000),
    "smc": lambda s: s.smc(10**7, simulations=10**11, epsilon=0),
    "metropolis": lambda s: s.metropolis(10**5, thin=1000),
}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_keeps_what_was_sampled(call, workers, monkeypatch):
    sampler = sampler_of("socks", workers)
    timer = threading.Timer(0.05, _thread.interrupt_main)  # so that it lands within a block

    def start_timer(self, label, fraction, *figures):
        has_draws = label.startswith(("rejection", "sampling", "smc")) and fraction > 1e-4
        if has_draws and timer.ident is None:
            timer.start()

    monkeypatch.setattr(Progress, "update", start_timer)
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[call](sampler)
    assert not sampler.partial.complete
    assert len(sampler.partial) > 0
    assert "INCOMPLETE" in sampler.partial.summary().heading[0]
    if call == "rejection":
        np.testing.assert_array_equal(
            sampler.partial["prop_pairs"][:100], sampler.rejection(100)["prop_pairs"]
        )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_follows_the_draws_and_not_the_simulations():
    script = """
import oddsocks as od
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
sampler = od.Sampler(od.Socks(11), (11, 0), workers=2)
sampler.rejection(1000, simulations=10**7)
before = peak()
sampler.rejection(1000, simulations=10**8)
print(peak() - before)
"""
    growth = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert int(growth) < 100_000  # kB. Keeping every match would take 600 MB.


def test_importing_the_sampler_loads_no_heavy_library():
    script = "import sys, oddsocks; oddsocks.Sampler; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"scipy", "pandas", "numba", "torch", "matplotlib", "tqdm", "loky"} & set(loaded)


def test_progress_is_silent_off_a_terminal_and_informative_when_asked(capsys, monkeypatch):
    monkeypatch.setattr("oddsocks.runtime.progress.QUIET_SECONDS", 0)
    od.Sampler(od.Socks(11), (11, 0)).rejection(1000)
    assert capsys.readouterr() == ("", "")
    od.Sampler(od.Socks(11), (11, 0), progress=True).rejection(1000, epsilon=2)
    shown = capsys.readouterr().err
    assert all(word in shown for word in ("100%", "accepted", "tolerance 2", "left"))


@pytest.mark.parametrize("call", CALLS)
def test_every_method_runs_under_the_bar(call, capsys):
    shown = sampler_of("python")
    shown.progress = True
    assert_same(CALLS[call](shown), CALLS[call](sampler_of("python")))
    assert "accepted" in capsys.readouterr().err


@pytest.mark.slow
def test_a_fit_outlives_all_of_its_dask_workers(monkeypatch):
    distributed = pytest.importorskip("distributed")

    def kill_all_once(self, label, fraction, *figures):
        if fraction > 0.02 and not killed:
            killed.extend(client.run(os.getpid).values())
            for pid in killed:
                os.kill(pid, 9)

    killed, expected = [], sampler_of("python").rejection(20_000, epsilon=1)
    monkeypatch.setattr(Progress, "update", kill_all_once)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, **options) as client:
        assert_same(sampler_of("python", client).rejection(20_000, epsilon=1), expected)
    assert len(killed) == 2
