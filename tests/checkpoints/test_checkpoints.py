import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from harness import assert_same
from scipy import stats

import oddsocks as od
from oddsocks.checkpoints import checkpoint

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
    assert batch or source.calls[0] < resumed.simulations + 50
    assert_same(resumed, CALLS[call](source.sampler(resumed.seed)))
    assert_same(resumed, CALLS[call](source.sampler(seed), checkpoint=path))
    assert os.listdir(tmp_path) == ["fit"]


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


FIT_ON_A_CLUSTER = """
import os, sys, time
from dask.distributed import Client
from scipy import stats
import oddsocks as od

def simulate(rng, mu):
    time.sleep(float(os.environ.get("SIMULATION_SECONDS", 0)))
    return rng.normal(mu)

address, checkpoint, result = sys.argv[1:]
workers = Client(address) if address else 1
sampler = od.Sampler(simulate, 1.0, {"mu": stats.norm()}, seed=1, workers=workers)
sampler.smc(600, epsilon=0.3, checkpoint=checkpoint).save(result)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_cluster_fit_survives_a_lost_worker_and_its_own_death(tmp_path):
    distributed = pytest.importorskip("distributed")
    path, result = tmp_path / "fit", tmp_path / "post"

    def launch(address, checkpoint):
        return subprocess.Popen(
            [sys.executable, "-c", FIT_ON_A_CLUSTER, address, checkpoint, result]
        )

    def wait_for_a_save(fit):
        before, deadline = path.stat().st_mtime_ns if path.exists() else None, time.monotonic() + 60
        while not path.exists() or path.stat().st_mtime_ns == before:
            assert fit.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)

    cluster = distributed.LocalCluster(
        n_workers=3,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"SIMULATION_SECONDS": "0.02"},
    )
    with cluster, distributed.Client(cluster) as client:
        fit = launch(cluster.scheduler_address, path)
        try:
            wait_for_a_save(fit)
            wait_for_a_save(fit)
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
            wait_for_a_save(fit)
            wait_for_a_save(fit)
        finally:
            fit.kill()
        assert fit.wait() == -signal.SIGKILL
        with np.load(path) as saved:
            assert len(saved["1.rows"]) > 10
        client.wait_for_workers(3)
        client.run(lambda: os.environ.update(SIMULATION_SECONDS="0"))
        assert launch(cluster.scheduler_address, path).wait(120) == 0
    resumed = od.load(result)
    assert launch("", tmp_path / "unbroken").wait(120) == 0
    assert_same(resumed, od.load(result))
