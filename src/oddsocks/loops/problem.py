"""What a worker needs to run any block of a fit. It crosses to each worker once."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsocks.core.candidates import Candidates, Drawn, Listed
from oddsocks.core.model import Likelihood
from oddsocks.core.prior import Space
from oddsocks.core.scorer import LikelihoodScorer, Scorer
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Observation
from oddsocks.distances.metric import Metric
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.proposal import Proposal
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import GivesOutputs, HasLikelihood, Screens, require
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.outputs import batch_size

CANDIDATES_AT_ONCE = 256
FEWEST_PROBES = 1000
MOST_PROBE_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Problem:
    model: BaseModel
    prior: BasePrior
    observation: Observation
    metric: Metric | None  # None scores candidates by the model's likelihood
    seed: int
    user_move: Callable[..., object] | None = None
    surrogate: Screens | None = None

    def key(self, purpose: Purpose) -> int:
        return stream_key(self.seed, purpose)

    @property
    def bound_prior(self) -> BoundPrior:
        """For the methods that propose, which only models that simulate anew can reach."""
        assert isinstance(self.prior, BoundPrior)
        return self.prior

    @property
    def space(self) -> Space:
        return self.bound_prior.space

    @property
    def abc_metric(self) -> Metric:
        assert self.metric is not None
        return self.metric

    @property
    def compiled(self) -> bool:
        """Whether all but the model runs without the interpreter."""
        metric_compiled = self.metric is None or self.metric.compiled
        return self.prior.compiled and metric_compiled and self.user_move is None

    @property
    def batch(self) -> int:
        """Simulations that share one call and one stream, and so count whole or not at all."""
        return batch_size(self.observation.form) if self.model.batch and self.metric else 1

    def likelihood(self) -> Likelihood:
        """For one thread."""
        return require(self.model, HasLikelihood).likelihood(self.prior.columns, self.observation)

    def scorer(self, scaling: Scaling | None) -> Scorer:
        """For one thread."""
        if scaling is None:
            return LikelihoodScorer(self.likelihood())
        columns = self.prior.columns
        simulator = require(self.model, GivesOutputs).simulator(columns, self.observation.form)
        return self.abc_metric.scorer(simulator, scaling)

    def candidates(self, proposal: Proposal) -> Candidates:
        """For one thread."""
        count = self.batch if self.model.batch and self.metric else CANDIDATES_AT_ONCE
        if isinstance(self.prior, BoundPrior):
            return Drawn(proposal.compile(self.space), self.key(Purpose.CANDIDATES), count)
        return Listed(self._listed, 0, count)

    def mass_inside(self, proposal: Proposal, particles: int, index: int) -> float:
        """The share of a proposal that the prior holds, well enough to weigh so many particles."""
        crosses_bounds = self.space.is_flat.any() and bool(proposal.gaussians)
        if not self.prior.has_rules and not crosses_bounds:
            return 1.0
        count = int(np.clip(2 * particles, FEWEST_PROBES, MOST_PROBE_NUMBERS // self.space.width))
        return proposal.compile(self.space).sample(self.key(Purpose.MASS_INSIDE), count, index)[1]

    def log_ratios_inside(self, proposal: Proposal, latent: np.ndarray) -> np.ndarray:
        """log(proposal / prior) at each point, once draws outside the prior are drawn again."""
        return proposal.log_ratios(self.space, latent) - math.log(self.mass_inside(proposal, 0, 0))

    @cached_property
    def _listed(self) -> np.ndarray:
        """A prior with only so many draws gives them in turn. The order is that of format 1."""
        return self.prior.sample(self.key(Purpose.FIT), int(self.prior.size))
