"""How close `neural` comes to sbibm's reference posteriors, and how quickly, beside sbi."""

import json
import time
import warnings

import numpy as np
import peers
from measure import DATA, Row, duration, limit, require, skipped
from problems import TASKS
from scipy import stats
from sequential import c2st

import oddsocks as od

BUDGET, LARGEST_C2ST = 10_000, 0.56
SLCP_TARGETS = {1000: 0.78, 100_000: 0.53}


def read(name, kind, number):
    return np.loadtxt(DATA / "sbibm" / name / f"{kind}_{number}.csv", delimiter=",", skiprows=1)


def fit(name, number, simulations, draws):
    """The draws for that observation, and the processor's seconds."""
    simulate, scale, centre = TASKS[name]
    prior = stats.uniform(np.negative(scale), np.multiply(2, scale))
    if centre is not None:
        prior = stats.lognorm(scale, scale=np.exp(centre))
    model, start = od.Model(simulate, batch=True), time.process_time()
    sampler = od.Sampler(
        model, read(name, "observation", number), {"theta": prior}, seed=number, progress=False
    )
    with warnings.catch_warnings(action="ignore", category=od.SamplingWarning):
        post = sampler.neural(draws, simulations=simulations)
    return post["theta"], time.process_time() - start


def accuracy(name, simulations, most):
    scores, seconds = [], []
    for number in 1, 2, 3:
        reference = read(name, "reference", number)
        draws, taken = fit(name, number, simulations, len(reference))
        scores.append(c2st(reference, draws))
        seconds.append(taken)
    job = f"C2ST of neural, {name.replace('_', ' ')}, {simulations:,} simulations"
    each = ", ".join(f"{score:.3f}" for score in scores)
    detail = f"{duration(np.median(seconds))} a fit; by observation: {each}"
    return limit(job, np.mean(scores), most, "", detail)


def beside_sbi(name):
    job, reference = f"neural, {name.replace('_', ' ')}", read(name, "reference", 1)
    observed = json.dumps(read(name, "observation", 1).tolist())
    if (laps := peers.ask("sbi", name, str(BUDGET), str(len(reference)), observed)) is None:
        return skipped(job, "sbi", peers.ABSENT)
    [theirs], [draws] = laps
    _, ours = fit(name, 1, BUDGET, len(reference))
    detail = (
        f"{duration(ours)} against {duration(theirs)}; sbi's C2ST is {c2st(reference, draws):.3f}"
    )
    return Row(job, "sbi", theirs / ours, 10, detail=detail)


def spreads(name):
    """A quick stand-in for C2ST, which takes minutes."""
    reference = read(name, "reference", 1)
    draws, seconds = fit(name, 1, BUDGET, 1000)
    ratios = draws.std(axis=0) / reference.std(axis=0)
    require(
        np.all(abs(np.log(ratios)) < np.log(2)), f"{name}: the sds are {ratios} of the right ones"
    )
    return limit(f"neural, {name.replace('_', ' ')}", seconds, None, "s")


def run(quick):
    if not (DATA / "sbibm").exists():
        yield skipped("C2ST of neural", "", "needs sbibm in ../shared/data")
        return
    if quick:
        yield from map(spreads, TASKS)
        return
    for name in TASKS:
        yield accuracy(name, BUDGET, LARGEST_C2ST)
        yield beside_sbi(name)
    for simulations, most in SLCP_TARGETS.items():
        yield accuracy("slcp", simulations, most)
