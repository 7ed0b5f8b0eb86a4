import contextlib
import errno
import functools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from harness import assert_same
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from mutations import mutate, read
from scipy import stats

import oddsocks as od
from oddsocks.checkpoints import checkpoint
from oddsocks.loops.witnesses import MOST_WITNESSES

PRIOR = {"mu": stats.norm()}
CALLS = {
    "rejection": lambda s, **path: s.rejection(2000, epsilon=1, **path),
    "rejection by budget": lambda s, **path: s.rejection(100, simulations=12_000, **path),
    "smc": lambda s, **path: s.smc(1000, epsilon=0.5, **path),
    "smc by budget": lambda s, **path: s.smc(300, simulations=12_000, **path),
    "mcmc": lambda s, **path: s.mcmc(2000, epsilon=1, **path),
    "metropolis": lambda s, **path: s.metropolis(2000, **path),
}


class Interruptible:
    """A model that meets Ctrl-C at a chosen call."""

    def __init__(self, batch=False):
        self.calls, self.stop_at = [0], [None]
        self.model = od.Model(self.simulate, log_likelihood=self.score, batch=batch)

    def tick(self, count):
        self.calls[0] += count
        if self.stop_at[0] is not None and self.calls[0] >= self.stop_at[0]:
            self.stop_at[0] = None
            raise KeyboardInterrupt

    def simulate(self, rng, mu):
        self.tick(np.size(mu))
        return {"a": rng.normal(mu), "b": rng.normal(mu)}

    def score(self, observed, mu):
        self.tick(1)
        return -0.5 * (mu - observed["a"]) ** 2

    def sampler(self, seed):
        return od.Sampler(self.model, {"a": 1.0, "b": 0.5}, PRIOR, seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "batch"), [(1, False), (None, False), (1, True)])
@pytest.mark.parametrize("call", CALLS)
def test_an_interrupted_run_resumes_to_the_same_draws(call, seed, batch, tmp_path, monkeypatch):
    monkeypatch.setattr(
        os,
        "urandom",
        lambda count: (time.monotonic_ns() if (tmp_path / "fit").exists() else 2).to_bytes(count),
    )
    path, source = tmp_path / "fit", Interruptible(batch)
    for stop_at in (3, 700, 2500, 5000):
        source.stop_at[0] = stop_at + source.calls[0] * (stop_at == 3)
        with pytest.raises(KeyboardInterrupt):
            CALLS[call](source.sampler(seed), checkpoint=path)
    resumed = CALLS[call](source.sampler(seed), checkpoint=path)
    assert batch or source.calls[0] < resumed.simulations + 50 + 4 * MOST_WITNESSES
    assert_same(resumed, CALLS[call](source.sampler(resumed.seed)))
    assert_same(resumed, CALLS[call](source.sampler(seed), checkpoint=path))
    assert os.listdir(tmp_path) == ["fit"]


STOPS = st.lists(st.floats(0, 1), min_size=1, max_size=3)
SMALL_CALLS = {
    "rejection": {"draws": 100, "epsilon": 1, "kernel": "gaussian"},
    "rejection by budget": {"draws": 100, "simulations": 3000},
    "smc": {"draws": 200, "epsilon": 0.7, "kernel": "triangular"},
    "smc by budget": {"draws": 200, "simulations": 3000},
    "mcmc": {"draws": 200, "epsilon": 1, "thin": 2},
    "mcmc by budget": {"draws": 200, "simulations": 3000, "chains": 2},
    "metropolis": {"draws": 200, "warmup": 400},
}


def small_fit(call, source, **path):
    return getattr(source.sampler(5), call.split()[0])(**SMALL_CALLS[call], **path)


@functools.cache
def unbroken(call, batch):
    source = Interruptible(batch)
    return small_fit(call, source), source.calls[0]


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize("call", SMALL_CALLS)
@settings(max_examples=4)
@given(batch=st.booleans(), stops=STOPS)
@example(batch=False, stops=[0.02, 0.2, 0.98])  # while learning, in warm-up and in the check
def test_a_run_resumes_alike_wherever_it_was_stopped(tmp_path_factory, call, batch, stops):
    path, source = tmp_path_factory.mktemp("stopped") / "fit", Interruptible(batch)
    expected, calls = unbroken(call, batch)
    for stop in sorted(stops):
        source.stop_at[0] = int(stop * calls)
        with contextlib.suppress(KeyboardInterrupt):
            small_fit(call, source, checkpoint=path)
    source.stop_at[0] = None
    resumed = small_fit(call, source, checkpoint=path)
    assert_same(resumed, expected)
    assert resumed.warnings == expected.warnings


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize("call", SMALL_CALLS)
def test_saves_come_every_two_seconds_and_a_kill_resumes_from_any(call, tmp_path, monkeypatch):
    path, source, saves = tmp_path / "fit", Interruptible(), []
    write = checkpoint.write_archive

    def write_and_keep(*arguments):
        write(*arguments)
        saves.append((time.monotonic(), path.read_bytes()))

    with monkeypatch.context() as patch:
        for clock in ("monotonic", "perf_counter"):  # a simulation takes 5 ms
            patch.setattr(time, clock, lambda: source.calls[0] / 200)
        patch.setattr(checkpoint, "write_archive", write_and_keep)
        expected = small_fit(call, source, checkpoint=path)
    gaps = np.diff([moment for moment, _ in saves])
    assert gaps.max() < 2.5
    assert len(gaps) <= gaps.sum() / 2 + 2
    for _, content in saves[1:-1:2]:
        path.write_bytes(content)
        assert_same(small_fit(call, source, checkpoint=path), expected)


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize("call", ["rejection by budget", "smc by budget", "mcmc", "metropolis"])
def test_a_damaged_checkpoint_is_refused(call, tmp_path):
    path, source = tmp_path / "fit", Interruptible()
    source.stop_at[0] = int(0.8 * unbroken(call, False)[1])
    with pytest.raises(KeyboardInterrupt):
        small_fit(call, source, checkpoint=path)
    sound, before = path.read_bytes(), contents_of(path)

    @settings(max_examples=15)
    @given(st.data())
    def refuses(data):
        path.write_bytes(sound)
        mutate(path, data)
        damaged = path.read_bytes()
        assume(contents_of(path) != before)
        with pytest.raises(ValueError, match=r"damaged|upgrade oddsocks|not a checkpoint"):
            small_fit(call, source, checkpoint=path)
        assert path.read_bytes() == damaged

    refuses()


def contents_of(path):
    header, arrays = read(path)
    return header, {name: (array.shape, array.tobytes()) for name, array in arrays.items()}


@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_chains_from_given_starts_notice_another_model(method, tmp_path):
    sd = [1.0]
    model = od.Model(
        lambda rng, mu: rng.normal(mu, sd[0]),
        log_likelihood=lambda observed, mu: -0.5 * ((observed - mu) / sd[0]) ** 2,
    )
    call = {"start": {"mu": 0.5}, "proposal": lambda rng, at: ({"mu": rng.normal(at["mu"])}, 0)}
    if method == "mcmc":
        call["epsilon"] = 1
    fit = getattr(od.Sampler(model, 1.0, PRIOR), method)
    assert_same(*(fit(10, **call, checkpoint=tmp_path / "fit") for _ in range(2)))
    sd[0] = 1.1
    with pytest.raises(ValueError, match="another model"):
        fit(10, **call, checkpoint=tmp_path / "fit")


def test_another_runs_checkpoint_is_refused_and_left_alone(tmp_path):
    settings = {"sd": 1}

    def fit(
        model=lambda rng, mu: rng.normal(mu, settings["sd"]),
        observed=1.0,
        prior=PRIOR,
        seed=1,
        draws=20,
        epsilon=1,
        summary=None,
    ):
        sampler = od.Sampler(model, observed, prior, seed=seed, summary=summary)
        return sampler.rejection(draws, epsilon=epsilon, checkpoint=tmp_path / "fit")

    fit()
    saved = (tmp_path / "fit").read_bytes()
    others = {
        "model": lambda rng, mu: rng.normal(mu, 2),
        "observed": 1.5,
        "prior": {"mu": stats.norm(0, 1.01)},
        "seed": 2,
        "draws": 19,
        "epsilon": 1.1,
        "summary": "sqrt",
    }
    for name, other in others.items():
        with pytest.raises(ValueError, match=f"another {name}"):
            fit(**{name: other})
    settings["sd"] = 1.1  # the same code, reading other data
    with pytest.raises(ValueError, match="another model"):
        fit()
    assert (tmp_path / "fit").read_bytes() == saved


def test_another_network_is_refused(tmp_path):
    def fit(graph):
        sampler = od.Sampler(od.NetworkSIR(graph, [1]), [1], {"beta": stats.uniform(), "gamma": 1})
        return sampler.rejection(5, checkpoint=tmp_path / "fit")

    assert_same(fit([(0, 1), (1, 2)]), fit([(1, 2), (1, 0)]))
    with pytest.raises(ValueError, match="another model"):
        fit([(0, 1), (0, 2)])


def test_a_simulator_that_ignores_rng_can_resume(tmp_path):
    sampler = od.Sampler(lambda rng, mu: np.random.normal(mu), 1.0, PRIOR)  # noqa: NPY002
    first, again = (sampler.rejection(20, epsilon=1, checkpoint=tmp_path / "fit") for _ in range(2))
    assert_same(first, again)


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    sampler = od.Sampler(od.Socks(11), (11, 0))
    (tmp_path / "thesis").write_text("precious")
    sampler.rejection(5).save(tmp_path / "post")
    for name, message in [
        ("thesis", "not an oddsocks file"),
        ("post", "holds a posterior"),
        ("no/fit", "folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            sampler.rejection(5, checkpoint=tmp_path / name)
    assert (tmp_path / "thesis").read_text() == "precious"


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    path, source = tmp_path / "fit", Interruptible()
    source.stop_at[0] = 1000
    with pytest.raises(KeyboardInterrupt):
        CALLS["rejection"](source.sampler(1), checkpoint=path)
    good = path.read_bytes()

    def full(file, **arrays):
        file.write(b"PK half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    with pytest.warns(od.SamplingWarning, match="No space left"):
        post = CALLS["rejection"](source.sampler(1), checkpoint=path)
    assert_same(post, CALLS["rejection"](source.sampler(1)))
    assert path.read_bytes() == good
    assert os.listdir(tmp_path) == ["fit"]


# A process dies at a set simulation: first a worker, and then the fit itself.
FIT_ON_A_CLUSTER = """
import os, signal, sys
from dask.distributed import Client
from scipy import stats
import oddsocks as od
from oddsocks.checkpoints.checkpoint import Checkpoint

address, checkpoint, result, fate = sys.argv[1:]

def simulate(rng, mu):
    output = rng.normal(mu)
    if mu > 2 and os.path.exists(bullet := os.environ.get("BULLET", "")):
        try:
            os.remove(bullet)
        except FileNotFoundError:  # another worker took it
            return output
        os.kill(os.getpid(), signal.SIGKILL)
    return output

def save_and_die(self, run, state):
    if state.total_spent.simulations > 2500:
        self.save(run, state)
        os.kill(os.getpid(), signal.SIGKILL)

if fate == "die":
    Checkpoint.save_if_due = save_and_die
workers = Client(address) if address else 1
sampler = od.Sampler(simulate, 1.0, {"mu": stats.norm()}, seed=1, workers=workers)
sampler.smc(1500, epsilon=0.3, checkpoint=checkpoint).save(result)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_cluster_fit_survives_a_lost_worker_and_its_own_death(tmp_path):
    distributed = pytest.importorskip("distributed")
    path, result, bullet = tmp_path / "fit", tmp_path / "post", tmp_path / "bullet"

    def launch(address, checkpoint, fate="live"):
        command = [sys.executable, "-c", FIT_ON_A_CLUSTER, address, checkpoint, result, fate]
        return subprocess.run(command).returncode

    bullet.touch()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"BULLET": str(bullet)},
    )
    with cluster:
        assert launch(cluster.scheduler_address, path, "die") == -signal.SIGKILL
        assert not bullet.exists()
        assert read(path)[0]["state"]["pilots"]["spent"]["simulations"] > 0
        assert launch(cluster.scheduler_address, path) == 0
    resumed = od.load(result)
    assert launch("", tmp_path / "unbroken") == 0
    assert_same(resumed, od.load(result))
