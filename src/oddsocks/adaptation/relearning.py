"""Learns the distance again from the latest batches, and measures their particles by it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddsocks.adaptation.population import Batch, Population, pooled
from oddsocks.adaptation.tolerances import RUNG, firmness, log_mass, widest_below
from oddsocks.core.kernel import Kernel
from oddsocks.core.prior import Space
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import Proposal, log_prior

FAR = 0.12  # the share of the recent simulations that a distance is not learned from


def near_proposal(space: Space, proposal: Proposal, latent: np.ndarray) -> np.ndarray:
    """Which points to learn from. A few far ones, as between modes, would decide the regression."""
    log_densities = log_prior(space, latent) + proposal.log_ratios(space, latent)
    return log_densities >= np.quantile(log_densities, FAR)


def remeasured(problem: Problem, batches: Sequence[Batch], scaling: Scaling) -> Population:
    population = None
    for batch in batches:
        distances = problem.abc_metric.distances(batch.particles.summaries, scaling)
        batch = replace(batch, particles=batch.particles.with_distances(distances))
        population = pooled(problem.space, population, batch)
    assert population is not None
    return population


def matching_tolerance(population: Population, kernel: Kernel, mass: float, firm: float) -> float:
    """The tolerance that lets through this log mass of the prior, or more if that is not firm.

    Under a new distance a few heavy particles may hold all that mass, and no proposal fits those.
    """
    for level in np.arange(mass, log_mass(population, kernel, math.inf), RUNG / 2):
        tolerance = widest_below(population, kernel, level)
        if tolerance is not None and firmness(population, kernel, tolerance) >= firm:
            return tolerance
    return math.inf
