"""The rounds of simulations, as one weighted training set."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsocks.loops.proposal import Proposal, blend, log_prior
from oddsocks.methods.neural.latent import LatentPrior

# A simulation weighs the latest proposal over the pooled one, within these bounds. Far ones keep
# some weight, since they hold the networks in check. Those that are out of the latest proposal's
# reach would only set the networks' scales, so they are dropped and the posterior keeps out too.
LOG_LEAST_WEIGHT = math.log(0.02)
LOG_OUT_OF_REACH = -20


@dataclass(frozen=True, eq=False)
class Round:
    proposal: Proposal
    mass_inside: float  # the share of the proposal that the prior holds
    simulations: int


@dataclass(frozen=True, eq=False)
class TrainingDensity:
    """Of the latent points of the weighted simulations."""

    prior: LatentPrior
    rounds: Sequence[Round]

    @property
    def pooled(self) -> Proposal:
        """Cut to the prior, this is the mixture of all the rounds."""
        tries = [r.simulations / r.mass_inside for r in self.rounds]
        return blend(
            zip(np.divide(tries, sum(tries)), (r.proposal for r in self.rounds), strict=True)
        )

    def log_weights(self, latent: np.ndarray) -> np.ndarray:
        """Of simulations at these points, and -inf where they are out of reach."""
        return self._logs(latent)[0]

    def log_density(self, latent: np.ndarray) -> np.ndarray:
        """Up to a constant, and -inf out of reach."""
        log_weights, log_pooled = self._logs(latent)
        return log_prior(self.prior.space, latent) + log_pooled + log_weights

    def _logs(self, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the weights, and of the pooled density over the prior's.

        That ratio is the sum over the rounds of share x proposal / (prior x mass inside).
        """
        space, latest = self.prior.space, self.rounds[-1]
        tries = sum(r.simulations / r.mass_inside for r in self.rounds)
        log_pooled = self.pooled.log_ratios(space, latent)
        log_pooled += math.log(tries / sum(r.simulations for r in self.rounds))
        ratios = latest.proposal.log_ratios(space, latent) - math.log(latest.mass_inside)
        ratios -= log_pooled
        log_weights = np.where(ratios > LOG_OUT_OF_REACH, ratios.clip(LOG_LEAST_WEIGHT, 0), -np.inf)
        return log_weights, log_pooled
