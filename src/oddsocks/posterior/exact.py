"""A posterior found by summation."""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsocks.posterior.posterior import About, Context, Posterior, resample

DRAWS = 10_000


class ExactPosterior(Posterior):
    """Its statistics are exact. `post[name]` is a sample of 10,000, for plots and `predict`."""

    _marginals: dict[str, np.ndarray]

    @classmethod
    def from_enumeration(cls, enumeration: Any, context: Context, seed: int) -> ExactPosterior:
        values, weights, marginals, log_evidence = enumeration
        assert context.model is not None
        about = About("exact", seed, log_evidence=log_evidence)
        picks = resample(weights, DRAWS, np.random.default_rng(seed))
        post = cls(values | context.model.derived(values), about, weights, picks, context=context)
        post._marginals = marginals
        return post

    def _marginal(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        return (self._marginals[name], None) if name in self._marginals else super()._marginal(name)

    def ess(self, name: str) -> Any:
        return np.inf

    def pmf(self, name: str) -> np.ndarray:
        """The probability of each value 0, 1, 2, ... of a whole-number parameter."""
        if self.particles[name].dtype.kind != "i":
            raise ValueError(f"{name} is not a whole number, so it has no pmf: use quantile")
        return np.bincount(self.particles[name], self.weights)
