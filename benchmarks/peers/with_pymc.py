"""The exact socks posterior by PyMC's Metropolis, without the time that it takes to compile."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt

SINGLES = 11


def log_choose(n, k):
    ways = pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(pt.maximum(n - k, 0) + 1)
    return pt.switch(k <= n, ways, -np.inf)


if __name__ == "__main__":
    with pm.Model():
        n_socks = pm.NegativeBinomial("n_socks", mu=30, alpha=30**2 / (15**2 - 30), initval=40)
        share = pm.Beta("share", 15, 2)
        whole, odd = pt.minimum(pt.round(n_socks * share / 2), n_socks // 2), np.arange(SINGLES + 1)
        ways = log_choose(n_socks - 2 * whole, odd) + log_choose(whole, SINGLES - odd)
        chance = pt.logsumexp(ways + (SINGLES - odd) * np.log(2)) - log_choose(n_socks, SINGLES)
        pm.Potential("hand", pt.switch(n_socks >= SINGLES, chance, -np.inf))
        quiet = {"progressbar": False, "compute_convergence_checks": False}
        trace = pm.sample(5000, step=pm.Metropolis(), chains=4, cores=1, random_seed=1, **quiet)
    draws = trace.posterior
    print(json.dumps([draws.attrs["sampling_time"], draws["n_socks"].to_numpy().tolist()]))
