"""A posterior found by summation."""

from __future__ import annotations

import numpy as np

from oddsocks.models.protocols import Enumeration
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import ExactSample
from oddsocks.posterior.weights import resample

DRAWS = 10_000


class ExactPosterior(Posterior):
    """Its statistics are exact. `post[name]` is a sample of 10,000, for plots and `predict`."""

    @classmethod
    def from_enumeration(
        cls, enumeration: Enumeration, context: Context, seed: int
    ) -> ExactPosterior:
        values, weights, marginals, log_evidence = enumeration
        assert context.model is not None
        picks = resample(weights, DRAWS, np.random.default_rng(seed))
        sample = ExactSample(values | context.model.derived(values), weights, picks, marginals)
        return cls(sample, About("exact", seed, log_evidence=log_evidence), None, context)

    def pmf(self, name: str) -> np.ndarray:
        """The probability of each value 0, 1, 2, ... of a whole-number parameter."""
        if self.particles[name].dtype.kind != "i":
            raise ValueError(f"{name} is not a whole number, so it has no pmf: use quantile")
        return np.bincount(self.particles[name], self.weights)
