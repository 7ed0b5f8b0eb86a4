"""Pooled weights and thinning, where the evidence is known."""

import numpy as np
from harness import assert_close
from scipy import stats

from oddsocks.adaptation.population import Batch, pooled
from oddsocks.adaptation.tolerances import rung_below
from oddsocks.core.kernel import Kernel
from oddsocks.loops.particles import unscored
from oddsocks.loops.proposal import PRIOR, Gaussian, Proposal
from oddsocks.priors.prior import BoundPrior

SPACE = BoundPrior({"x": stats.norm()}, {}, {}).space
MASS = stats.norm.cdf(2.5) - stats.norm.cdf(1.5)  # within 0.5 of 2


def batch(rng, size, mean=0.0, sd=1.0, distance=lambda x: abs(x - 2)):
    gaussian = Gaussian(np.arange(1), np.array([mean]), np.array([[sd]]))
    proposal = PRIOR if (mean, sd) == (0, 1) else Proposal((gaussian,), (1.0,))
    x = rng.normal(mean, sd, (size, 1))
    return Batch(proposal, size, 1.0, unscored(x, x, 0, distance(x[:, 0])))


def test_pooling_and_thinning_keep_the_evidence_unbiased():
    rng, whole, thinned = np.random.default_rng(0), [], []
    for _ in range(400):
        population = None
        for mean, sd in (0, 1), (3.0, 0.3), (1.8, 0.6):
            population = pooled(SPACE, population, batch(rng, 400, mean, sd))
        population = population.within(Kernel.UNIFORM, 1.0)
        fewer = population.thinned(Kernel.UNIFORM, 1.0, 50, rng)
        assert len(fewer) < len(population) / 3
        whole.append(np.exp(population.log_weights(Kernel.UNIFORM, 0.5)).sum())
        thinned.append(np.exp(fewer.log_weights(Kernel.UNIFORM, 0.5)).sum())
    for masses in whole, thinned:
        assert_close(np.mean(masses), MASS, stats.sem(masses), near_miss=0.9 * MASS)


def test_a_rung_halves_the_mass_and_steps_off_a_plateau():
    rng = np.random.default_rng(0)
    smooth = pooled(SPACE, None, batch(rng, 4000, distance=abs))
    rung = rung_below(smooth, Kernel.UNIFORM, np.inf)
    assert_close(2 * stats.norm.cdf(rung) - 1, 0.5, 0.5 / np.sqrt(4000), near_miss=0.6)

    plateau = batch(rng, 4000, distance=lambda x: np.where(abs(x) < 0.05, abs(x), 99))
    assert 0.04 < rung_below(pooled(SPACE, None, plateau), Kernel.UNIFORM, 99) < 0.05
