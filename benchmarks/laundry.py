"""The socks posterior by each method, against Numba, pyABC, ELFI and PyMC."""

from functools import partial

import numpy as np
import peers
from arviz_stats.base import array_stats
from baselines import socks_expert, socks_plain
from measure import agree, faster, limit, race, same_draws
from numpy.random import default_rng
from scipy import stats

import oddsocks as od

FLAT = {"n_socks": stats.randint(10, 200), "prop_pairs": stats.uniform(0.3, 0.7)}
REJECTION, METROPOLIS = "Socks rejection", "Socks exact Metropolis"


def sampler(seed, observed=(11, 0), prior=None, workers=1):
    model = od.Socks(picked=observed[0] + 2 * observed[1])
    return od.Sampler(model, observed, prior, seed=seed, workers=workers, progress=False)


def simulation_rate(who, laps, exact):
    """Each result is the accepted `n_socks` and the count of simulations."""
    draws = np.asarray(laps.results[0][0])
    agree(who, draws.mean(), exact.mean("n_socks"), exact.sd("n_socks") / np.sqrt(len(draws)))
    return laps.rate(lambda result: result[1])


def ess_rate(who, laps, exact):
    """Each result is `n_socks` as (chains, draws). One ESS a step serves every lap."""
    chains = np.asarray(laps.results[0], float)
    ess = float(array_stats.ess(chains, 0, 1))
    agree(who, chains.mean(), exact.mean("n_socks"), exact.sd("n_socks") / np.sqrt(ess))
    return ess * laps.rate()


def rejection(job, observed, prior, draws, others=()):
    def ours(seed):
        post = sampler(seed, observed, prior).rejection(draws)
        return post["n_socks"], post.simulations

    def plain(seed):
        draw = socks_plain.flat_prior if prior else socks_plain.default_prior
        return socks_plain.rejection(default_rng(seed), draw, *observed, draws)

    def expert(seed):
        return socks_expert.rejection(seed, tables, *observed, draws)

    tables = socks_expert.make_tables(*(prior or od.Socks(11).default_prior()).values())
    exact = sampler(1, observed, prior).exact()
    names = "oddsocks", "plain Numba", "expert Numba"
    laps = race(ours, plain, expert, laps=4)
    rates = [simulation_rate(*side, exact) for side in zip(names, laps, strict=True)]
    evidence = np.exp(exact.log_evidence)  # it checks the counts, which a peer rounds up to batches
    for who, side in zip(names, laps, strict=True):
        count = side.results[0][1]
        agree(f"{who}, evidence", draws / count, evidence, np.sqrt(evidence / count))
    yield faster(job, names[1], rates[0], rates[1], None, "a simulation")
    yield faster(job, names[2], rates[0], rates[2], 2, "a simulation")
    for peer in others:
        rate = partial(simulation_rate, exact=exact)
        yield peers.versus(job, peer, "socks", rates[0], rate, "a simulation")


def chains(draws, quick):
    exact, tables = sampler(1).exact(), socks_plain.make_tables(11)

    def ours(method):
        return lambda seed: getattr(sampler(seed), method)(draws).chains["n_socks"]

    def walk(score, simulate=False):
        return lambda seed: socks_plain.walk(
            default_rng(seed), score, simulate, 11, 0, draws, tables
        )

    sides = {
        "metropolis": ours("metropolis"),
        "lgamma": walk(socks_plain.score_by_lgamma),
        "tables": walk(socks_plain.score_by_tables),
        "mcmc": ours("mcmc"),
        "plain": walk(socks_plain.score_by_prior, simulate=True),
    }
    laps = zip(sides, race(*sides.values()), strict=True)
    rates, of = {who: ess_rate(who, lap, exact) for who, lap in laps}, "an effective draw"
    yield faster(METROPOLIS, "Numba with lgamma", rates["metropolis"], rates["lgamma"], 17, of)
    yield faster(METROPOLIS, "Numba with tables", rates["metropolis"], rates["tables"], None, of)
    if not quick:
        rate = partial(ess_rate, exact=exact)
        yield peers.versus(METROPOLIS, "PyMC", "socks", rates["metropolis"], rate, of)
    yield faster("Socks ABC-MCMC", "plain Numba", rates["mcmc"], rates["plain"], 10, of)


def threads(draws):
    two, one = race(*(lambda s, n=n: sampler(s, workers=n).rejection(draws) for n in (2, 1)))
    same_draws("two threads", two.results[0], one.results[0])
    yield faster(f"{REJECTION}, two threads", "one thread", two.rate(), one.rate(), 1.7, "a call")


def run(quick):
    size = 1 if quick else 8
    others = () if quick else ("ELFI", "pyABC")
    yield from rejection(REJECTION, (11, 0), None, 100_000 * size, others)
    yield from rejection(f"{REJECTION}, 4 pairs seen", (3, 4), None, 40_000 * size)
    yield from rejection(f"{REJECTION}, flat priors", (14, 3), FLAT, 40_000 * size)
    yield from chains(100_000 if quick else 1_000_000, quick)
    yield from threads(300_000 * size)
    [small] = race(lambda seed: sampler(seed, workers=None).rejection(1000), laps=100)
    yield limit("rejection(1000) with set-up, median", 1e3 * np.median(small.seconds), 2, "ms")
