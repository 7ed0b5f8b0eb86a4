"""Draws from a density that is cheap for many points at once, by tempered sequential Monte Carlo.

The particles pass through base^(1 - power) x target^power as the power rises from 0 to 1 (Del Moral
et al. 2006). Each step reweighs, resamples and moves them. Every density here is a ratio to that of
the latent space.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddsocks.adaptation.population import normalised
from oddsocks.adaptation.warmup import STRIDE
from oddsocks.loops.proposal import Proposal, log_prior
from oddsocks.methods.base import NoDraws
from oddsocks.methods.neural.latent import LatentPrior, fitted_proposal
from oddsocks.neural.density.encodings import Points
from oddsocks.posterior.weights import effective_size, resample

PARTICLES = 1000
FIRST_DRAWS = 4 * PARTICLES
LEAST_EFFECTIVE = 0.4 * PARTICLES  # that a step of the power leaves
MOST_POWERS = 60
BISECTIONS = 12
SWEEPS = 2  # at each power
WIDENING = 1.1
GOOD_ACCEPTANCE = 0.3  # of independence proposals, below which a random walk helps them
SHORTEST_STEP = 2  # as minus the log of its ratio to the longest
RENEWED_SHARE = 0.995  # of the draws, which must have jumped since they were resampled
MOST_SWEEPS = 25


class Cloud(NamedTuple):
    latent: np.ndarray
    thetas: np.ndarray
    log_base: np.ndarray
    log_target: np.ndarray

    def take(self, rows: np.ndarray) -> Cloud:
        return Cloud(*(array[rows] for array in self))


@dataclass(frozen=True, eq=False)
class Tempering:
    prior: LatentPrior
    base: Proposal
    log_target: Callable[[Points], np.ndarray]
    rng: np.random.Generator

    def particles(self) -> tuple[Cloud, np.ndarray, Proposal]:
        """Of the target: points, their weights, and a proposal that is near them."""
        cloud = self._scored(self.prior.draw(self.base, FIRST_DRAWS, self.rng))
        if not np.isfinite(cloud.log_target).any():
            raise NoDraws("the networks give observed no likelihood: check the model and the prior")
        power = 0.0
        for _ in range(MOST_POWERS):
            rise = _largest_rise(cloud, 1 - power)
            weights = _weights(cloud, rise)
            proposal = self._fitted(cloud, weights)
            if rise == 1 - power:
                return cloud, weights, proposal
            power += rise
            cloud = cloud.take(resample(weights, PARTICLES, self.rng))
            for _ in range(SWEEPS):
                self._sweep(cloud, power, proposal)
        return cloud, _weights(cloud, 1 - power), proposal

    def draws(self, count: int) -> Points:
        """Equally weighted, and moved until nearly all are new."""
        cloud, weights, proposal = self.particles()
        cloud = cloud.take(resample(weights, count, self.rng))
        renewed = np.zeros(count, bool)
        for _ in range(MOST_SWEEPS):
            renewed |= self._sweep(cloud, 1, proposal)
            if renewed.mean() >= RENEWED_SHARE:
                break
        return Points(cloud.latent, cloud.thetas)

    def _fitted(self, cloud: Cloud, weights: np.ndarray) -> Proposal:
        rows, counts = np.unique(resample(weights, PARTICLES, self.rng), return_counts=True)
        return fitted_proposal(cloud.latent[rows], counts.astype(float), self.rng, WIDENING)

    def _scored(self, points: Points, held: np.ndarray | None = None) -> Cloud:
        log_target = np.full(len(points.latent), -np.inf)
        rows = slice(None) if held is None else held
        if held is None or held.any():
            log_target[rows] = self.log_target(points.take(rows))
        return Cloud(*points, self.base.log_ratios(self.prior.space, points.latent), log_target)

    def _sweep(self, cloud: Cloud, power: float, proposal: Proposal) -> np.ndarray:
        """Metropolis-Hastings moves, in place. Returns which took an independence proposal."""
        space, count = self.prior.space, len(cloud.latent)
        moved = self._scored(self.prior.draw(proposal, count, self.rng))
        ratios = proposal.log_ratios(space, cloud.latent) - proposal.log_ratios(space, moved.latent)
        jumped = self._accept(cloud, moved, power, ratios)
        if jumped.mean() < GOOD_ACCEPTANCE:
            moved = self._scored(*self.prior.at(cloud.latent + self._steps(proposal, count)))
            ratios = log_prior(space, moved.latent) - log_prior(space, cloud.latent)
            self._accept(cloud, moved, power, ratios)
        return jumped

    def _steps(self, proposal: Proposal, count: int) -> np.ndarray:
        """Of many lengths, each in the shape of one of the proposal's Gaussians."""
        steps = self.rng.standard_normal((count, self.prior.space.dimensions))
        picks = self.rng.choice(len(proposal.shares), count, p=proposal.shares)
        for k, gaussian in enumerate(proposal.gaussians):
            steps[picks == k] = steps[picks == k] @ gaussian.root.T
        longest = STRIDE / math.sqrt(steps.shape[1])
        return steps * longest * np.exp(-SHORTEST_STEP * self.rng.random((count, 1)))

    def _accept(self, cloud: Cloud, moved: Cloud, power: float, ratios: np.ndarray) -> np.ndarray:
        gains = power * (moved.log_target - cloud.log_target)
        gains += (1 - power) * (moved.log_base - cloud.log_base)
        accepted = -self.rng.exponential(size=len(gains)) < gains + ratios
        for old, new in zip(cloud, moved, strict=True):
            old[accepted] = new[accepted]
        return accepted


def _weights(cloud: Cloud, rise: float) -> np.ndarray:
    return normalised(rise * (cloud.log_target - cloud.log_base))


def _largest_rise(cloud: Cloud, most: float) -> float:
    """Found by its logarithm, since the first may be tiny."""
    possible = np.isfinite(cloud.log_target).sum()
    wanted = min(LEAST_EFFECTIVE, possible / 2)
    if effective_size(_weights(cloud, most)) >= wanted:
        return most
    low, high = 1e-30, most
    for _ in range(BISECTIONS):
        middle = math.sqrt(low * high)
        if effective_size(_weights(cloud, middle)) >= wanted:
            low = middle
        else:
            high = middle
    return low
