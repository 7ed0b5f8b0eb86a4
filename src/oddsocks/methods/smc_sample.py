"""The weighted sample of sequential ABC, and the posterior that it gives."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oddsocks.adaptation.exposures import Source
from oddsocks.adaptation.population import Population, log_sum, normalised
from oddsocks.adaptation.tolerances import candidates, first_where
from oddsocks.core.kernel import INCLUSIVE, Kernel
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import as_epsilon
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import PRIOR
from oddsocks.loops.run import Run
from oddsocks.methods.base import Result
from oddsocks.methods.pilots.state import Goal, Pilots, StageRecord
from oddsocks.methods.results import about_run, about_target, budget_gave, matches_of, values_of
from oddsocks.posterior.sample import WeightedSample, side_by_side
from oddsocks.posterior.weights import effective_size, effective_sizes, resample


@dataclass(frozen=True, eq=False)
class Inherited:
    """Particles that were accepted from a proposal which is not known, as in a file of format 1."""

    particles: Particles
    log_ratios: np.ndarray  # prior / proposal, up to a constant
    tolerance: float  # they are a sample at this one, and at any smaller


@dataclass(frozen=True, eq=False)
class SmcSample:
    population: Population | None = None
    simulations: int = 0
    inherited: Inherited | None = None
    ceiling: float = math.inf  # the widest tolerance at which no particle is missing
    sources: tuple[Source, ...] = ()  # of the population

    @property
    def is_empty(self) -> bool:
        return not self.population and self.inherited is None

    @property
    def tolerances_seen(self) -> np.ndarray:
        parts = [] if self.population is None else [self.population.particles.distance]
        if self.inherited is not None:
            parts.append(self.inherited.particles.least_tolerance)
        return np.concatenate(parts)

    def weighted(self, kernel: Kernel, tolerance: float) -> tuple[Particles, np.ndarray]:
        """The particles that count at this tolerance, and weights that sum to 1."""
        parts = []
        if self.population is not None:
            near = self.population.within(kernel, tolerance)
            parts.append((near.particles, near.weights(kernel, tolerance)))
        if self.inherited is not None:
            particles = self.inherited.particles
            within = particles.least_tolerance <= tolerance * INCLUSIVE
            within &= tolerance <= self.inherited.tolerance * INCLUSIVE
            parts.append((particles[within], normalised(self.inherited.log_ratios[within])))
        # Independent samples are best mixed in proportion to their effective sizes.
        weights = np.concatenate([effective_size(weights) * weights for _, weights in parts])
        particles = joined([particles for particles, _ in parts])
        if not weights.all():
            particles, weights = particles[weights > 0], weights[weights > 0]
        return particles, weights / weights.sum()

    def acceptance_rate(self, kept: int, kernel: Kernel, tolerance: float) -> float | None:
        """The share of the simulations that count: those `kept`, and those lost to thinning."""
        count = float(kept)
        if self.population is not None:
            count += np.expm1(-self.population.within(kernel, tolerance).log_survival).sum()
        return min(count / self.simulations, 1.0) if self.simulations else None

    def worth(self, problem: Problem, kernel: Kernel, tolerance: float) -> float:
        """The least effective size of any parameter."""
        return 0.0 if self.is_empty else _worth(problem, *self.weighted(kernel, tolerance))


def _worth(problem: Problem, particles: Particles, weights: np.ndarray) -> float:
    if not len(particles):
        return 0.0
    parameters = side_by_side(values_of(problem, [particles]).values())
    return float(effective_sizes(parameters, weights).min())


def smc_result(run: Run, goal: Goal, pilots: Pilots, sample: SmcSample, draws: int) -> Result:
    problem, spent = run.problem, pilots.spent
    tolerance = _final_tolerance(run, goal, pilots, sample)
    particles, weights = sample.weighted(goal.kernel, tolerance)
    piloted = sum(stage.simulations for stage in pilots.history)
    last = StageRecord(
        tolerance, spent.simulations - piloted, len(weights), effective_size(weights)
    )

    about = about_run(problem, "smc", spent)
    about = about_target(about, problem, goal.target, pilots.scaling, tolerance)
    about = about._replace(
        acceptance_rate=sample.acceptance_rate(len(weights), goal.kernel, tolerance),
        log_evidence=_log_evidence(problem, sample, goal.kernel, tolerance, spent.next_index),
        history=[describe(problem, pilots.scaling, stage) for stage in (*pilots.history, last)],
    )

    warning = None
    reached = _worth(problem, particles, weights)
    outcome = f"gave an effective sample of {reached:,.0f} for the {draws:,} wanted"
    if goal.target.tolerance is not None and tolerance > goal.floor:
        outcome += ", at a wider tolerance than epsilon (see post.epsilon)"
        warning = budget_gave(run, spent, outcome)
    elif reached < draws:
        warning = budget_gave(run, spent, outcome)

    picks = resample(weights, draws, generator(problem.seed, Purpose.RESAMPLING))
    values = WeightedSample(values_of(problem, [particles]), weights, picks)
    return Result(values, about, matches_of(problem, [particles], tolerance), warning)


def _final_tolerance(run: Run, goal: Goal, pilots: Pilots, sample: SmcSample) -> float:
    """The smallest at which the sample is worth the goal's ESS, or else the widest."""
    draws = run.budget.draws_in_time(goal.ess, sample.simulations)

    def is_enough(tolerance: float) -> bool:
        return sample.worth(run.problem, goal.kernel, tolerance) >= draws

    if pilots.tolerance <= goal.floor or is_enough(goal.floor):
        return goal.floor
    tolerances = candidates(sample.tolerances_seen, goal.kernel, sample.ceiling)
    place = min(first_where(tolerances, is_enough), len(tolerances) - 1)
    return max(goal.floor, float(tolerances[place]))


def _log_evidence(
    problem: Problem, sample: SmcSample, kernel: Kernel, tolerance: float, index: int
) -> float | None:
    if sample.population is None:
        return None
    # Under `where`, the prior is what is left of the distributions, scaled up.
    inside = problem.mass_inside(PRIOR, len(sample.population), index)
    return log_sum(sample.population.log_weights(kernel, tolerance)) - math.log(inside)


def describe(problem: Problem, scaling: Scaling, stage: StageRecord) -> dict[str, object]:
    epsilon: float | np.ndarray = stage.tolerance  # if the distance is learned, on that stage's own
    if scaling.projection is None:
        epsilon = as_epsilon(stage.tolerance, scaling, problem.abc_metric)
    return {
        "epsilon": epsilon,
        "simulations": stage.simulations,
        "particles": stage.particles,
        "ess": stage.ess,
    }
