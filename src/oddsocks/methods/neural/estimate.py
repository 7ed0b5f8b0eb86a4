"""The blended networks as a likelihood, and the posterior that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsocks.loops.proposal import Proposal, blend
from oddsocks.methods.neural.latent import as_proposal
from oddsocks.methods.neural.rounds import TrainingDensity
from oddsocks.methods.neural.tempering import Tempering
from oddsocks.neural.density.blend import Blend
from oddsocks.neural.density.encodings import Points

NETWORK_SHARE = 0.7  # of the sampler's first draws. The rest come as the training set did
NETWORK_WIDENING = 1.15


@dataclass(frozen=True, eq=False)
class Estimate:
    blend: Blend
    training: TrainingDensity

    def log_likelihoods(
        self, points: Points, outputs: np.ndarray, wanted: Sequence[int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each member's, as in `Blend`, and the log density of the training set at the points."""
        log_training = self.training.log_density(points.latent)
        wanted = range(len(self.blend)) if wanted is None else wanted
        reached = np.where(log_training > -np.inf, log_training, 0)
        return self.blend.log_likelihoods(points, outputs, reached, wanted), log_training

    def sampler(
        self, observed: np.ndarray, rng: np.random.Generator, power: float = 1
    ) -> Tempering:
        """Of the prior times this power of the likelihood."""
        prior, shares = self.training.prior, self.blend.shares
        wanted = np.flatnonzero(shares).tolist()

        def log_target(points: Points) -> np.ndarray:
            members, log_training = self.log_likelihoods(points, observed[None], wanted)
            logs = prior.density.log_ratios(prior.space, points.latent) + power * (shares @ members)
            return np.where(log_training > -np.inf, logs, -np.inf)

        return Tempering(prior, self._base(observed), log_target, rng)

    def _base(self, observed: np.ndarray) -> Proposal:
        shares, means, roots = (part[0] for part in self.blend.posteriors(observed[None]))
        network = as_proposal(shares, means, NETWORK_WIDENING * roots)
        return blend([(NETWORK_SHARE, network), (1 - NETWORK_SHARE, self.training.pooled)])
