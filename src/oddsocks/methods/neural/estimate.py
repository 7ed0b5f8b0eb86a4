"""The blended networks as a likelihood, and the posterior that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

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

    def log_target(self, points: Points, observed: np.ndarray, power: float = 1) -> np.ndarray:
        """Of the prior times this power of the likelihood, as a ratio to the latent space's."""
        prior = self.training.prior
        blended, log_training = self._blended(points, observed)
        logs = prior.density.log_ratios(prior.space, points.latent) + power * blended
        return np.where(log_training > -np.inf, logs, -np.inf)

    def sampler(
        self, observed: np.ndarray, rng: np.random.Generator, power: float = 1
    ) -> Tempering:
        """Of that target."""
        network = self.network_proposal(observed, NETWORK_WIDENING)
        base = blend([(NETWORK_SHARE, network), (1 - NETWORK_SHARE, self.training.pooled)])
        log_target = partial(self.log_target, observed=observed, power=power)
        return Tempering(self.training.prior, base, log_target, rng)

    def network_proposal(self, observed: np.ndarray, widening: float) -> Proposal:
        """The posterior network's own answer."""
        shares, means, roots = (part[0] for part in self.blend.posteriors(observed[None]))
        return as_proposal(shares, means, widening * roots)

    def among_rows(self, rows: Points, observed: np.ndarray) -> tuple[Points, np.ndarray] | None:
        """A table's own rows, and weights from their likelihoods. None if too few have weight.

        Only its rows show every hole and constraint of a table's prior.
        """
        rows = rows.take(slice(MOST_ROWS))
        weights = normalised(self._blended(rows, observed)[0])
        if effective_size(weights) < FEWEST_EFFECTIVE_ROWS:
            return None
        kept = weights > NEGLIGIBLE / len(weights)
        return rows.take(kept), weights[kept] / weights[kept].sum()

    def _blended(self, points: Points, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `log_likelihoods`, for the members' weighted mean."""
        shares = self.blend.shares
        wanted = np.flatnonzero(shares).tolist()
        members, log_training = self.log_likelihoods(points, observed[None], wanted)
        return shares @ members, log_training
