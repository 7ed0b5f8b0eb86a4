"""How near `compare` comes to the exact probabilities of three models (Pudlo et al. 2016).

The data are 20 exponential, log-normal or gamma values. Their three sums are sufficient across the
models, and each model's evidence has a closed form.
"""

import warnings

import numpy as np
from measure import Row, limit
from scipy import stats
from scipy.special import gammaln, softmax

import oddsocks as od

SIZE = 20
MODELS = {
    "exponential": (stats.expon(), lambda rng, t, shape: rng.exponential(1 / t, shape)),
    "log-normal": (stats.norm(), lambda rng, t, shape: rng.lognormal(t, 1, shape)),
    "gamma": (stats.expon(), lambda rng, t, shape: rng.gamma(2, 1 / t, shape)),
}


def simulator(draw):
    def simulate(rng, theta):
        values = draw(rng, theta[:, None], (len(theta), SIZE))
        logs = np.log(values)
        return np.column_stack([values.sum(axis=1), logs.sum(axis=1), (logs**2).sum(axis=1)])

    return simulate


def exact(total, logs, squares):
    exponential = gammaln(SIZE + 1) - (SIZE + 1) * np.log1p(total)
    quadratic = squares - logs**2 / (SIZE + 1)
    log_normal = -logs - (SIZE * np.log(2 * np.pi) + np.log(SIZE + 1) + quadratic) / 2
    gamma = logs + gammaln(2 * SIZE + 1) - (2 * SIZE + 1) * np.log1p(total)
    return softmax([exponential, log_normal, gamma])


def trial(seed, simulations):
    """The error and the stderr of each probability, and whether it warned, on the seed's data."""
    rng = np.random.default_rng(seed)
    prior, draw = list(MODELS.values())[seed % len(MODELS)]
    observed = simulator(draw)(rng, prior.rvs(1, random_state=rng))[0]
    samplers = {
        name: od.Sampler(od.Model(simulator(draw), batch=True), observed, {"theta": prior})
        for name, (prior, draw) in MODELS.items()
    }
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        result = od.compare(samplers, simulations=simulations, seed=seed)
    errors = abs(list(result.values()) - exact(*observed))
    return errors, list(result.stderr.values()), bool(said)


def run(quick):
    seeds = range(12 if quick else 150)
    for simulations, target in ((1000, None), (30_000, 0.05)):
        trials = [trial(seed, simulations) for seed in seeds]
        errors, stderrs, warned = map(np.array, zip(*trials, strict=True))
        job = f"Three models, {simulations:,} simulations"
        detail = f"{len(seeds)} data sets, of which {warned.sum()} gave a warning"
        yield limit(f"{job}: mean error of a probability", errors.mean(), target, "", detail)
        covered = 100 * np.mean(errors <= 2 * stderrs)
        yield Row(f"{job}: within two stderr of the exact answer", "", covered, None, "%")
