"""Time to import and to set up, and memory."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import graphs
import numpy as np
from measure import Row, agree, duration, limit, race, require, skipped
from scipy.sparse import save_npz

import oddsocks as od

IMPORT = "from time import perf_counter as now; start = now(); {}; print(now() - start)"
# getrusage would report the peak of the parent, which a child inherits.
PROC = Path("/proc/self")
PEAK = """
import pathlib, re, oddsocks as od
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
LONG_FIT = """
post = od.Sampler(od.Socks(11), (11, 0), seed=1).rejection(1000, simulations={})
print(peak(), post.simulations, post.mean("n_socks"))
"""
ONE_THREAD = """
from scipy.sparse import load_npz
model = od.NetworkSIR(load_npz({!r}), range(1, 31), initial=10)
pathlib.Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
before = peak()
cases = model.simulate(beta=0.3, gamma=1, size=3, seed=1, workers=1).sum(axis=1).max()
print(peak() - before, cases)
"""


def fresh(program, **environment):
    """The numbers that a program prints in a new interpreter."""
    command = sys.executable, "-c", program
    return list(map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def imports(laps):
    jobs = {
        "import oddsocks": ("import oddsocks", 1.5),
        "import oddsocks, up to first use of od.Sampler": (
            "from oddsocks import Sampler",
            None,
        ),
    }
    programs = "import numpy", *(program for program, _ in jobs.values())
    timed = race(*(lambda _, p=p: fresh(IMPORT.format(p))[0] for p in programs), laps=laps)
    numpy, *ours = (min(side.results) for side in timed)
    for (job, (_, most)), seconds in zip(jobs.items(), ours, strict=True):
        detail = f"{duration(seconds)} against {duration(numpy)}"
        yield Row(f"Time to {job}", "import numpy", seconds / numpy, most, "x", detail, True)


def long_fit(simulations):
    job = f"Peak memory, {simulations:,} socks simulations"
    if not PROC.exists():
        return skipped(job, "", "needs Linux")
    peak, done, mean = fresh(PEAK + LONG_FIT.format(simulations))
    exact = od.Sampler(od.Socks(11), (11, 0)).exact()
    require(done == simulations, f"{job}: only {done:,.0f} were run")
    agree(job, mean, exact.mean("n_socks"), exact.sd("n_socks") / np.sqrt(1000))
    return limit(job, peak / 1e6, 200, "MB")


def large_graph(size=1_000_000):
    graph, name = graphs.random(size), f"SIR, {size:,} nodes"

    def outbreaks(model, beta, runs, seed=1):
        return model.simulate(beta=beta, gamma=1, size=runs, seed=seed, workers=1)

    def ready(seed):
        model = od.NetworkSIR(graph, range(1, 31), initial=1)
        outbreaks(model, 0, 1)
        return model

    [built] = race(ready, laps=2)
    yield limit(f"{name}: ready from a sparse matrix", 1 / built.rate(), 1, "s")

    model, runs = built.results[0], 20_000
    [brief] = race(lambda seed: outbreaks(model, 1e-3, runs, seed).sum(axis=1) > 0)
    spreads = 1 - np.mean(1 / (1 + 1e-3 * np.diff(graph.indptr)))
    agree("outbreaks that spread", brief.results[0].mean(), spreads, np.sqrt(spreads / runs))
    yield limit(f"{name}: an outbreak that dies at once", 1e6 / runs / brief.rate(), 10, "µs")

    yield thread_memory(f"{name}: memory for each thread", graph)


def thread_memory(job, graph):
    if not PROC.exists():
        return skipped(job, "", "needs Linux")
    with TemporaryDirectory() as folder:
        save_npz(path := f"{folder}/graph.npz", graph, compressed=False)
        # Large blocks go back to the system when freed, so that none is reused unseen.
        grown, cases = fresh(PEAK + ONE_THREAD.format(path), MALLOC_MMAP_THRESHOLD_="65536")
    require(cases > graph.shape[0] / 2, f"{job}: the outbreaks died out")
    return limit(job, grown / graph.shape[0], 64, "bytes a node")


def run(quick):
    yield from imports(2 if quick else 10)
    yield long_fit(20_000_000 if quick else 1_000_000_000)
    yield from large_graph()
