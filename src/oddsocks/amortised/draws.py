"""Draws from the networks' posterior, in as few evaluations of them as it takes.

The posterior network was trained on the prior, so its own answer is close to that of the blend.
Importance sampling from it then costs about a fifth as much as tempering, which is the fallback.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsocks.adaptation.population import normalised
from oddsocks.loops.proposal import blend
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.neural.density.encodings import Points
from oddsocks.posterior.weights import effective_size

PRIOR_SHARE = 0.05  # of the proposal, which bounds the weights
WIDENING = 1.05
LEAST_EFFICIENCY = 0.15  # effective draws for each evaluation, below which tempering is cheaper
SPARE = 1.1  # a batch is this much more than seems needed, so that it is likely the last


class Weighted(NamedTuple):
    points: Points
    weights: np.ndarray  # they sum to 1


def weighted_draws(
    estimate: Estimate, observed: np.ndarray, effective: int, rng: np.random.Generator
) -> Weighted:
    """With an effective size of at least `effective`."""
    prior, network = estimate.training.prior, estimate.network_proposal(observed, WIDENING)
    proposal = blend([(1 - PRIOR_SHARE, network), (PRIOR_SHARE, prior.density)])

    batches, logs, count = [], np.empty(0), effective
    while True:
        batches.append(batch := prior.draw(proposal, count, rng))
        log_proposal = proposal.log_ratios(prior.space, batch.latent)
        logs = np.append(logs, estimate.log_target(batch, observed) - log_proposal)
        weights = normalised(logs)
        reached = effective_size(weights)
        if reached >= effective:
            points = Points(*map(np.vstack, zip(*batches, strict=True)))
            return Weighted(points, weights)
        if reached < LEAST_EFFICIENCY * len(logs):
            points = estimate.sampler(observed, rng).draws(effective)
            return Weighted(points, np.full(effective, 1 / effective))
        count = math.ceil(len(logs) * (SPARE * effective / reached - 1))
