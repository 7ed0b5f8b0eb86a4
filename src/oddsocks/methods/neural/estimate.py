"""The blended networks as a likelihood, and the posterior that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsocks.adaptation.population import normalised
from oddsocks.loops.proposal import Proposal, blend
from oddsocks.methods.neural.latent import as_proposal
from oddsocks.methods.neural.rounds import TrainingDensity
from oddsocks.methods.neural.tempering import Tempering
from oddsocks.neural.density.blend import Blend
from oddsocks.neural.density.encodings import Points
from oddsocks.posterior.weights import effective_size

NETWORK_SHARE = 0.7  # of the sampler's first draws. The rest come as the training set did
NETWORK_WIDENING = 1.15
MOST_ROWS = 100_000
FEWEST_EFFECTIVE_ROWS = 50
NEGLIGIBLE = 1e-6  # a weight, against the mean one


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

    def among_rows(self, rows: Points, observed: np.ndarray) -> tuple[Points, np.ndarray] | None:
        """A table's own rows, and weights from their likelihoods. None if too few have weight.

        Only its rows show every hole and constraint of a table's prior.
        """
        rows, shares = rows.take(slice(MOST_ROWS)), self.blend.shares
        members, _ = self.log_likelihoods(rows, observed[None], np.flatnonzero(shares).tolist())
        weights = normalised(shares @ members)
        if effective_size(weights) < FEWEST_EFFECTIVE_ROWS:
            return None
        kept = weights > NEGLIGIBLE / len(weights)
        return rows.take(kept), weights[kept] / weights[kept].sum()

    def _base(self, observed: np.ndarray) -> Proposal:
        shares, means, roots = (part[0] for part in self.blend.posteriors(observed[None]))
        network = as_proposal(shares, means, NETWORK_WIDENING * roots)
        return blend([(NETWORK_SHARE, network), (1 - NETWORK_SHARE, self.training.pooled)])
