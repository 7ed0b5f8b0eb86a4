"""Signs that the networks' posterior may be wrong."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from oddsocks.adaptation.population import normalised
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.methods.neural.latent import fitted_proposal
from oddsocks.methods.neural.learning import Learned
from oddsocks.methods.neural.rivals import Rivals
from oddsocks.neural.density.encodings import Points
from oddsocks.posterior.weights import effective_size

LEVEL = 0.9
LEAST_COVERAGE = 0.85
COVERAGE_ERRORS = 2.5  # standard errors, by which it must fall short of that too
LARGEST_DISAGREEMENT = 0.75  # for each parameter. Theirs add as squares
ONE_SD_AROUND = 0.16, 0.84  # the median
FEWEST_NEAR = 25  # for each parameter, and as many again
REPEATS = 8  # of the estimate of the observation's evidence
CLEAR_MARGIN = 1.0  # in log evidence, below that of every held-out simulation
STRANGEST = 0.002  # the quantile of those that stands for their least
FEWEST_DISTINCT = 0.5  # as a share of the draws
UNLIKE = (
    "observed is unlike the simulations, so the networks' answer for it means little: check its "
    "units, and that the model and prior can produce it"
)
CURE = "raise simulations, narrow the prior, or pass a summary of fewer numbers"


class Doubts(NamedTuple):
    coverage: float  # of the held-out truths, by regions of probability LEVEL
    truths: int
    dimensions: int
    disagreement: float  # the sd, over the posterior, of the closest two networks' log ratio
    near: float  # the effective number of simulations near the posterior
    strangeness: float  # how far the observation's log evidence lies below all the held-out ones'

    @classmethod
    def of(
        cls,
        learned: Learned,
        estimate: Estimate,
        observed: np.ndarray,
        draws: Points,
        simulated: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Doubts:
        """`simulated` are the latent points of the simulations that succeeded, if in rounds."""
        repeated = np.tile(observed, (REPEATS, 1))
        log_evidence = np.median(Rivals.of(estimate, repeated, None, rng).log_evidences())
        # An evidence is 0 where every rival fell outside the prior or the training set.
        least = np.sort(learned.log_evidences)[int(STRANGEST * len(learned.log_evidences))]
        strangeness = float(least - log_evidence) if least > -np.inf else -np.inf
        scale = estimate.blend.output_scale
        if (observed[scale.columns[scale.whole > 0]] % 1).any():  # a fraction for a count
            strangeness = np.inf
        return cls(
            float(np.mean(learned.levels < LEVEL)),
            len(learned.levels),
            draws.latent.shape[1],
            _disagreement(estimate, observed, draws),
            np.inf if simulated is None else _near(estimate, draws, simulated, rng),
            strangeness,
        )

    def warning(self) -> str | None:
        if self.strangeness > CLEAR_MARGIN:
            return UNLIKE
        if self.near < FEWEST_NEAR * (self.dimensions + 1):
            return f"only about {self.near:.0f} simulations lie near the posterior: {CURE}"
        if self.disagreement > LARGEST_DISAGREEMENT * np.sqrt(self.dimensions):
            return (
                "the networks disagree about the posterior, so it may be wrong (the closest two "
                f"typically differ by a factor of {np.exp(min(self.disagreement, 50)):.2g}): {CURE}"
            )
        error = np.sqrt(LEVEL * (1 - LEVEL) / self.truths)
        if self.coverage < min(LEAST_COVERAGE, LEVEL - COVERAGE_ERRORS * error):
            return (
                f"the networks are too confident: their {LEVEL:.0%} regions hold the truth for "
                f"{self.coverage:.0%} of the held-out simulations: {CURE}"
            )
        return None


def impossible(observed: np.ndarray, outputs: np.ndarray) -> str | None:
    """The networks do not read an output that never varied."""
    differs = (np.ptp(outputs, axis=0) == 0) & (observed != outputs[0])
    return UNLIKE if differs.any() else None


def stuck(draws: Points) -> str | None:
    distinct = len(np.unique(draws.latent, axis=0)) / len(draws.latent)
    if distinct >= FEWEST_DISTINCT:
        return None
    return (
        f"the networks' posterior is so thin that only {distinct:.0%} of its draws are distinct: "
        "check that the simulator has all of the data's noise"
    )


def _disagreement(estimate: Estimate, observed: np.ndarray, draws: Points) -> float:
    """By quantiles, so that a few wild estimates do not decide it."""
    members, _ = estimate.log_likelihoods(draws, observed[None])
    ratios = [one - other for one, other in combinations(members, 2)]
    low, high = np.quantile(ratios, ONE_SD_AROUND, axis=1)
    return float((high - low).min() / 2)


def _near(
    estimate: Estimate, draws: Points, simulated: np.ndarray, rng: np.random.Generator
) -> float:
    """The simulations' effective size, as an importance sample of the posterior."""
    space = estimate.training.prior.space
    posterior = fitted_proposal(draws.latent, np.ones(len(draws.latent)), rng)
    logs = posterior.log_ratios(space, simulated)
    logs -= estimate.training.pooled.log_ratios(space, simulated)
    return effective_size(normalised(logs))
