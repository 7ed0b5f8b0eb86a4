"""Judges the networks by how well they tell a held-out simulation's parameters from rivals.

The rivals are drawn from the posterior network. By Bayes' rule, the chance that a candidate is the
true one is in proportion to its posterior density over that network's.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from oddsocks.methods.neural.estimate import Estimate
from oddsocks.neural.density.blend import MIXTURE, POSTERIOR

CANDIDATES = 32  # for each simulation, with the truth
SHARE_STEPS = 10  # the members' shares are so many-ths
LARGEST_GAP = 40  # in log-likelihood from the truth, so that no wild estimate decides alone
NUMBERS_AT_ONCE = 2**19  # in the covariances of one of the posterior network's components


@dataclass(frozen=True, eq=False)
class Rivals:
    """The last two axes are the simulations and their candidates. Any truth is the first."""

    log_likelihoods: np.ndarray  # by member
    log_training: np.ndarray  # -inf where the prior or the training set has no mass

    @classmethod
    def of(
        cls,
        estimate: Estimate,
        outputs: np.ndarray,
        truths: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Rivals:
        prior = estimate.training.prior
        dimensions = prior.space.dimensions
        parts = np.array_split(outputs, len(outputs) * dimensions**2 // NUMBERS_AT_ONCE + 1)
        latent = np.vstack([estimate.blend.posteriors(x).sample(CANDIDATES, rng) for x in parts])
        if truths is not None:
            latent[:, 0] = truths
        points, held = prior.at(latent.reshape(-1, dimensions))
        members, log_training = estimate.log_likelihoods(points, outputs)
        shape = len(outputs), CANDIDATES
        return cls(
            members.reshape(-1, *shape), np.where(held, log_training, -np.inf).reshape(shape)
        )

    def _log_odds(self, log_likelihoods: np.ndarray) -> np.ndarray:
        """Up to a constant for each simulation."""
        odds = log_likelihoods - self.log_likelihoods[POSTERIOR]
        return np.where(self.log_training > -np.inf, odds, -np.inf)

    def best_shares(self) -> np.ndarray:
        """Those under which the truths are likeliest."""
        gaps = self.log_likelihoods - self.log_likelihoods[..., :1]
        gaps = gaps.clip(-LARGEST_GAP, LARGEST_GAP)
        gaps = (gaps - gaps[POSTERIOR]).astype(np.float32)
        possible = self.log_training > -np.inf
        possible[:, 0] = True
        counts = product(range(SHARE_STEPS + 1), repeat=len(gaps))
        choices = np.array([c for c in counts if sum(c) == SHARE_STEPS]) / SHARE_STEPS
        losses = [
            np.log((np.exp(np.tensordot(shares, gaps, 1)) * possible).sum(axis=1)).sum()
            for shares in choices.astype(np.float32)
        ]
        return choices[np.argmin(losses)]

    def levels(self, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each truth, the posterior mass of higher density, which should be uniform."""
        blended = np.tensordot(shares, self.log_likelihoods, 1)
        odds = self._log_odds(blended)
        chances = np.exp(odds - odds.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        density = blended + self.log_training
        higher = (chances * (density > density[:, :1])).sum(axis=1)
        return higher + rng.random(len(higher)) * chances[:, 0]

    def log_evidences(self) -> np.ndarray:
        """The log density of each one's outputs among the training set's, up to a constant."""
        return np.logaddexp.reduce(self._log_odds(self.log_likelihoods[MIXTURE])[:, 1:], axis=1)
