"""Learns the distance again from the latest batches, and measures their particles by it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from oddsocks.adaptation.population import Batch, Population
from oddsocks.adaptation.tolerances import RUNG, firmness, log_mass, widest_below
from oddsocks.core.kernel import Kernel
from oddsocks.core.prior import Space
from oddsocks.distances.metric import Metric
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.proposal import Proposal, log_prior

FAR = 0.12  # the share of the recent simulations that a distance is not learned from


def near_proposal(space: Space, proposal: Proposal, latent: np.ndarray) -> np.ndarray:
    """Which points to learn from. A few far ones, as between modes, would decide the regression."""
    log_densities = log_prior(space, latent) + proposal.log_ratios(space, latent)
    return log_densities >= np.quantile(log_densities, FAR)


def remeasured(metric: Metric, batch: Batch, scaling: Scaling) -> Batch:
    distances = metric.distances(batch.particles.summaries, scaling)
    return replace(batch, particles=batch.particles.with_distances(distances))


def matching_tolerance(population: Population, kernel: Kernel, mass: float, firm: float) -> float:
    """The tolerance that lets through this log mass of the prior, or more if that is not firm.

    Under a new distance a few heavy particles may hold all that mass, and no proposal fits those.
    """
    for level in np.arange(mass, log_mass(population, kernel, math.inf), RUNG / 2):
        tolerance = widest_below(population, kernel, level)
        if tolerance is not None and firmness(population, kernel, tolerance) >= firm:
            return tolerance
    return math.inf
