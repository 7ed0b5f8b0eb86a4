"""Particles from several proposals, pooled as draws from their mixture (Owen and Zhou 2000).

A particle's *exposure* is the sum over the batches of tries x proposal / prior. Its weight is the
kernel's value over that, so one that a poor proposal found by luck weighs no more than it would
had a better one found it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oddsocks.core.kernel import INCLUSIVE, Kernel, log_kernels
from oddsocks.core.prior import Space
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.proposal import Proposal, blend

CROWDED = 3  # times the particles that thinning leaves
NEGLIGIBLE = math.log(1e-8)  # a Gaussian kernel's value, against that of the nearest particle


@dataclass(frozen=True, eq=False)
class Batch:
    """The particles that one proposal gave."""

    proposal: Proposal
    simulations: int
    inside: float  # the proposal's mass within the prior. The rest is drawn again, at no cost
    particles: Particles

    @property
    def tries(self) -> float:
        """Draws from the proposal, with those that fell outside the prior."""
        return self.simulations / self.inside


@dataclass(frozen=True, eq=False)
class Population:
    particles: Particles
    log_exposure: np.ndarray
    log_survival: np.ndarray  # the chance that thinning has spared each particle
    mixture: Proposal  # of the batches' proposals, in proportion to their tries
    tries: float

    @classmethod
    def of(cls, space: Space, *batches: Batch) -> Population:
        particles = joined([batch.particles for batch in batches])
        tries = sum(batch.tries for batch in batches)
        mixture = blend((batch.tries / tries, batch.proposal) for batch in batches)
        log_exposure = math.log(tries) + mixture.log_ratios(space, particles.latent)
        return cls(particles, log_exposure, np.zeros(len(particles)), mixture, tries)

    def __len__(self) -> int:
        return len(self.particles)

    def __getitem__(self, chosen: np.ndarray) -> Population:
        return Population(
            self.particles[chosen],
            self.log_exposure[chosen],
            self.log_survival[chosen],
            self.mixture,
            self.tries,
        )

    def plus(self, space: Space, batch: Batch) -> Population:
        tries = self.tries + batch.tries
        mixture = blend([(self.tries / tries, self.mixture), (batch.tries / tries, batch.proposal)])
        added = math.log(batch.tries) + batch.proposal.log_ratios(space, self.particles.latent)
        earlier = np.logaddexp(self.log_exposure, added)
        later = math.log(tries) + mixture.log_ratios(space, batch.particles.latent)
        return Population(
            joined([self.particles, batch.particles]),
            np.concatenate([earlier, later]),
            np.concatenate([self.log_survival, np.zeros(len(later))]),
            mixture,
            tries,
        )

    def log_weights(self, kernel: Kernel, tolerance: float) -> np.ndarray:
        """Their exponentials sum to an estimate of the evidence, E[K] under the prior."""
        log_kernel = log_kernels(kernel, self.particles.distance, tolerance)
        return log_kernel - self.log_exposure - self.log_survival

    def weights(self, kernel: Kernel, tolerance: float) -> np.ndarray:
        """They sum to 1, unless all are 0."""
        return normalised(self.log_weights(kernel, tolerance))

    def stakes(self, kernel: Kernel, tolerance: float, power: int = 1) -> np.ndarray:
        """Weight x (1 + the mean squared z-score)^power.

        That is what a particle adds to the error of a mean for a power of 1, and of a variance for
        2. A faint tail or a small, far mode has little of the weight but much of the stake. The
        scores are of the latent point, where no prior has heavy tails.
        """
        weights = self.weights(kernel, tolerance)
        counted, squares, precisions = self.squared_deviations(weights)
        scores = (squares @ precisions).clip(max=1e100) / max(self.particles.dimensions, 1)
        weights[counted] *= (1 + scores) ** power
        return weights

    def squared_deviations(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The particles that have weight, their squared latent deviations, and 1 / variance."""
        counted = np.flatnonzero(weights)
        squares, weights = self.particles.latent_of(counted), weights[counted]
        squares -= weights @ squares
        squares *= squares
        return counted, squares, 1 / (weights @ squares + 1e-100)

    def bound(self, kernel: Kernel, tolerance: float) -> float:
        """The distance beyond which a particle has no weight, here or at any smaller tolerance."""
        if kernel != Kernel.GAUSSIAN or tolerance == 0:
            return tolerance
        nearest = self.particles.distance.min(initial=math.inf)
        return math.hypot(nearest, tolerance * math.sqrt(-2 * NEGLIGIBLE))

    def within(self, kernel: Kernel, tolerance: float) -> Population:
        near = self.particles.distance <= self.bound(kernel, tolerance) * INCLUSIVE
        return self if near.all() else self[near]

    def thinned(
        self, kernel: Kernel, tolerance: float, size: int, rng: np.random.Generator
    ) -> Population:
        """If it is crowded: about `size` particles by their stakes, and the `size` nearest.

        This is rejection control (Liu, Chen and Wong 1998): a survivor's weight rises to stand for
        those that were dropped. It bounds the memory that a plateau or a wide kernel would take.
        """
        if len(self) <= CROWDED * size:
            return self
        stakes, distance = self.stakes(kernel, tolerance), self.particles.distance
        survival = np.minimum(size * stakes / max(stakes.sum(), 1e-300), 1)
        survival[distance < np.partition(distance, size)[size]] = 1
        kept = rng.random(len(self)) < survival
        log_survival = self.log_survival[kept] + np.log(survival[kept])
        return Population(
            self.particles[kept], self.log_exposure[kept], log_survival, self.mixture, self.tries
        )


def pooled(space: Space, population: Population | None, batch: Batch) -> Population:
    return Population.of(space, batch) if population is None else population.plus(space, batch)


def normalised(log_weights: np.ndarray) -> np.ndarray:
    largest = log_weights.max(initial=-math.inf)
    if largest == -math.inf:
        return np.zeros(len(log_weights))
    weights = np.exp(log_weights - largest)
    return weights / weights.sum()


def log_sum(log_values: np.ndarray) -> float:
    largest = log_values.max(initial=-math.inf)
    if largest == -math.inf:
        return -math.inf
    return float(largest + math.log(np.exp(log_values - largest).sum()))
