"""How the cost of a whole call grows with the parameters and the outputs."""

import time
import warnings

import numba
import numpy as np
from measure import agree, agree_weighted, duration, limit, require
from scipy import stats

import oddsocks as od

DRAWS = 5000
CORRELATION = 0.99
NOISE = 0.5
ONE_CORE = {"seed": 1, "workers": 1, "progress": False}


def timed(call, *arguments, **options):
    start = time.process_time()
    result = call(*arguments, **options)
    return result, time.process_time() - start


def correlated(observed, x):
    """An autoregression about `observed`, with an sd of 1."""
    misses = x - observed
    shocks = misses[1:] - CORRELATION * misses[:-1]
    return -0.5 * (misses[0] ** 2 + (shocks**2).sum() / (1 - CORRELATION**2))


def hierarchy(observed, mu, tau, x):
    misfit = ((x - mu) ** 2).sum() / tau**2 + ((observed - x) ** 2).sum() / NOISE**2
    return -0.5 * misfit - len(x) * np.log(tau)


def gaussian_job(size):
    observed = np.cos(np.arange(size))
    return observed, {"x": stats.uniform(np.full(size, -50), 100)}, "x", observed[0]


def hierarchy_job(size):
    observed = np.random.default_rng(1).normal(1, 1.5, size - 2)
    groups = stats.uniform(np.full(size - 2, -20), 40)
    prior = {"mu": stats.uniform(-10, 20), "tau": stats.uniform(0.5, 5), "x": groups}
    return observed, prior, "mu", observed.mean()


def chains(label, log_likelihood, job, size):
    observed, prior, name, exact = job(size)
    sampler = od.Sampler(od.Model(log_likelihood=log_likelihood), observed, prior, **ONE_CORE)
    with warnings.catch_warnings(action="ignore"):
        sampler.metropolis(1, warmup=0)  # compiles
    post, seconds = timed(sampler.metropolis, DRAWS)
    mean, sd, ess = (np.ravel(of(name))[0] for of in (post.mean, post.sd, post.ess))
    agree(label, mean, exact, sd / np.sqrt(ess))
    detail = f"{duration(seconds / ess)} an effective draw, {post.simulations:,} evaluations"
    return limit(f"metropolis, {size} parameters, {label}", seconds, None, "s", detail)


def sequential(size):
    model = od.Model(lambda rng, x: rng.normal(x[:, :2], NOISE), batch=True)
    sampler = od.Sampler(model, [1, 1], {"x": stats.norm(np.zeros(size))}, **ONE_CORE)
    post, seconds = timed(sampler.smc, 1000, epsilon=0.2, kernel="gaussian")
    agree_weighted("smc", post.particles["x"][:, 0], post.weights, 1 / (1 + NOISE**2 + 0.2**2))
    job = f"smc, {size:,} parameters of which the data inform 2"
    return limit(job, seconds, None, "s", f"{post.simulations:,} simulations")


def normal_sample(size, prior, **options):
    def simulate(rng, mu, sigma):
        return rng.normal(mu[:, None], sigma[:, None], (len(mu), size))

    observed = np.random.default_rng(1).normal(1, 2, size)
    model = od.Model(simulate, batch=True)
    return od.Sampler(model, observed, prior, **ONE_CORE, **options), observed


def require_near(what, post, observed):
    """The tolerance has an error of its own, so Monte Carlo errors are no measure."""
    require(abs(post.mean("mu") - observed.mean()) < 2 * post.sd("mu"), f"{what}: mu is off centre")


def adjustment(size):
    seconds = []
    for outputs in (size // 10, size):
        prior = {"mu": stats.norm(0, 3), "sigma": stats.uniform(1, 3)}
        sampler, observed = normal_sample(outputs, prior, scale=1)
        with warnings.catch_warnings(action="ignore"):  # it is too wide, until it is adjusted
            wide = sampler.rejection(1000, simulations=5000)
        post, taken = timed(wide.adjust)
        require_near("adjust", post, observed)
        seconds.append(taken)
    detail = f"{duration(seconds[1])} against {duration(seconds[0])}"
    job = f"adjust, {size:,} outputs over {size // 10:,}"
    return limit(job, seconds[1] / seconds[0], 15, "x", detail)


def learned_distance():
    prior = {"mu": stats.norm(0, 10), "sigma": stats.loguniform(0.1, 10)}
    sampler, observed = normal_sample(30, prior)
    laps = [timed(sampler.smc, 1000, simulations=30_000) for _ in range(3)]
    require_near("smc from a budget", laps[0][0], observed)
    job = "smc from a budget of 30,000, with a learned distance"
    return limit(job, min(seconds for _, seconds in laps), None, "s")


def run(quick):
    compiled = numba.njit(correlated)
    for size in (50,) if quick else (5, 50, 200):
        yield chains("correlated, in Numba", compiled, gaussian_job, size)
        yield chains("correlated, in Python", correlated, gaussian_job, size)
    for size in () if quick else (50, 200):
        yield chains("a hierarchy in Numba", numba.njit(hierarchy), hierarchy_job, size)
    for size in (100,) if quick else (100, 1000):
        yield sequential(size)
    yield adjustment(1000 if quick else 10_000)
    yield learned_distance()
