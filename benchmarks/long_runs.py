"""Costly simulators on processes, Dask and many workers, and the price of surviving a crash."""

import io
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client, LocalCluster
from measure import Row, faster, limit, race, same_draws
from scipy import stats

import oddsocks as od

CROWD = 32


def fit(simulate, workers, draws, seed=1, method="rejection"):
    prior = {"theta": stats.uniform(0, 1)}
    sampler = od.Sampler(simulate, 0.5, prior, seed=seed, workers=workers, progress=False)
    return getattr(sampler, method)(draws, epsilon=0.15)


def instant(rng, theta):
    return rng.normal(theta, 0.2)


def two_workers(draws):
    def costly(rng, theta):  # a local function travels by value, as one from a notebook does
        end = time.thread_time() + 1e-3
        while time.thread_time() < end:
            pass
        return rng.normal(theta, 0.2)

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    cluster = LocalCluster(n_workers=2, silence_logs=logging.ERROR, **local)
    with cluster, Client(cluster) as client:
        sides = {"one thread": 1, "two processes": 2, "two Dask workers": client}
        calls = [lambda seed, w=workers: fit(costly, w, draws, seed) for workers in sides.values()]
        one, *others = race(*calls, laps=2)  # the first lap starts the workers
    for name, laps in zip(list(sides)[1:], others, strict=True):
        same_draws(name, laps.results[0], one.results[0])
        rates = (side.rate(lambda post: post.simulations) for side in (laps, one))
        yield faster(f"1 ms simulator, {name}", "one thread", *rates, 1.8, "a simulation")


def uneven(method, slowest, draws):
    """Draws equal to those of an instant simulator show that slow values keep their share."""
    naps = []

    def sleepy(rng, theta):
        naps.append((time.perf_counter(), 1e-3 * (1e3 * slowest) ** theta))
        time.sleep(1e-3 * (1e3 * slowest) ** theta)
        return instant(rng, theta)

    with ThreadPoolExecutor(CROWD) as pool:
        start = time.perf_counter()
        post = fit(sleepy, pool, draws, method=method)
        end = time.perf_counter()
    same_draws(f"{method} on {CROWD} workers", post, fit(instant, 1, draws, method=method))
    busy = sum(max(min(nap, end - began), 0) for began, nap in naps) / (CROWD * (end - start))
    job = f"{method}, {CROWD} workers busy on calls of 1 ms to {slowest:g} s"
    detail = f"{post.simulations:,} of {len(naps):,} calls counted, in {end - start:.1f} s"
    return Row(job, "", 100 * busy, 85, "%", detail)


def safeguards(simulations):
    def call(seed, folder=None):
        sampler = od.Sampler(od.Socks(11), (11, 0), seed=seed, workers=1, progress=bool(folder))
        path = folder and Path(folder, f"{seed}.checkpoint")
        return sampler.rejection(10_000, simulations=simulations, checkpoint=path)

    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        guarded, plain = race(lambda seed: call(seed, folder), call)
    same_draws("checkpoints", guarded.results[0], plain.results[0])
    extra, detail = plain.rate() / guarded.rate() - 1, f"runs of {1 / plain.rate():.1f} s"
    return limit("Cost of checkpoints and the progress bar", 100 * extra, 2, "%", detail)


def run(quick):
    yield from two_workers(250 if quick else 6000)
    for method in ("rejection", "smc"):
        yield uneven(method, 0.05 if quick else 1, 1000 if quick else 1500)
    yield safeguards(5_000_000 if quick else 120_000_000)
