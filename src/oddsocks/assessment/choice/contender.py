"""One model in a comparison: its simulations, its proposal and its ladder of tolerances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oddsocks.adaptation import importance_proposal
from oddsocks.adaptation.distance import FEWEST_ROWS, most_rows
from oddsocks.adaptation.population import Batch, Population
from oddsocks.adaptation.relearning import matching_tolerance, near_proposal, remeasured
from oddsocks.adaptation.schedule import LEAST_BATCH, LEAST_FIRM, Schedule
from oddsocks.adaptation.tolerances import RUNG, log_mass
from oddsocks.core.kernel import Kernel
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, finish
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run
from oddsocks.models.protocols import Simulates

HASTY_RUNGS = 3  # after one batch of a small budget, which has few rounds
UNIFORM = Kernel.UNIFORM
WINDOW = 3  # recent batches that the pilots read
PRIOR_PROBES = 50_000  # particles that the prior's mass under `where` is good enough for


@dataclass(eq=False)
class Contender:
    """One model's part in a comparison."""

    run: Run
    odds: float
    spent: Spent = field(default_factory=Spent)
    closest: float = math.inf
    proposal: Proposal = PRIOR
    recent: tuple[Batch, ...] = ()
    tolerance: float = math.inf
    posterior: Population | None = None  # the recent particles within `tolerance`

    def __post_init__(self) -> None:
        problem = self.run.problem
        self.simulates = isinstance(problem.model, Simulates)  # or else it is a reference table
        self.prior_inside = problem.mass_inside(PRIOR, PRIOR_PROBES, 0) if self.simulates else 1.0

    @property
    def rows_left(self) -> float:
        return self.run.problem.prior.size - self.spent.simulations

    @property
    def schedule(self) -> Schedule:
        dimensions = self.run.problem.space.dimensions if self.simulates else 0
        return Schedule(self.run.budget.simulations, dimensions)

    @property
    def firm(self) -> float:
        """The effective size that the recent particles must have at a tolerance."""
        return max(self.schedule.least_firmness / WINDOW, LEAST_FIRM)

    def simulate(self, label: str, scaling: Scaling, count: int, bound: float) -> Batch:
        """The next simulations of the proposal, of which it keeps those within `bound`."""
        stage = ImportanceStage(label, scaling, self.proposal)
        accepted = finish(self.run, stage, StoppingRule(count, bound), self.spent.next_index)
        self.spent = accepted.added_to(self.spent)
        self.closest = min(self.closest, accepted.closest)
        inside = 1.0
        if self.proposal.gaussians:
            mass = self.run.problem.mass_inside(self.proposal, 2 * accepted.held, accepted.origin)
            inside = mass / self.prior_inside
        return Batch(self.proposal, accepted.done, inside, accepted.particles)

    def log_weights(self, particles: Particles) -> np.ndarray:
        """Of prior odds x prior / proposal, for particles of the present proposal."""
        log_weights = np.full(len(particles), math.log(self.odds))
        if self.proposal.gaussians:
            log_weights -= self.proposal.log_ratios(self.run.problem.space, particles.latent)
        return log_weights

    def simulate_pilot(self, scaling: Scaling, allowance: int) -> None:
        spent, schedule = self.spent.simulations, self.schedule
        count = schedule.later_batch(spent) if self.recent else schedule.first_batch
        most = most_rows(self.run.problem.abc_metric)
        room = allowance - spent if self.simulates else min(allowance, WINDOW * most) - spent
        count = int(min(count, most, room, self.rows_left))
        if count > 0:
            self.recent = (*self.recent, self.simulate("pilot", scaling, count, math.inf))
        if self.simulates:  # a table's rows do not go stale
            self.recent = self.recent[-WINDOW:]

    def rows_to_learn_from(self, scaling: Scaling) -> Particles:
        """The recent simulations near the posterior. Far ones would decide the regression."""
        particles = joined([batch.particles for batch in self.recent])
        if not self.posterior or self.tolerance == math.inf:
            return particles
        if particles.dimensions:
            return particles[near_proposal(self.run.problem.space, self.proposal, particles.latent)]
        distances = self.run.problem.abc_metric.distances(particles.summaries, scaling)
        return particles[np.argsort(distances)[: max(2 * len(self.posterior), FEWEST_ROWS)]]

    def measured(self, scaling: Scaling) -> Population:
        """All the recent particles, under this distance."""
        problem = self.run.problem
        if self.simulates:
            recent = [remeasured(problem.abc_metric, batch, scaling) for batch in self.recent]
            return Population.of(problem.space, *recent)
        rows = joined([batch.particles for batch in self.recent])
        rows = rows.with_distances(problem.abc_metric.distances(rows.summaries, scaling))
        count = sum(batch.simulations for batch in self.recent)
        return Population(
            rows, np.full(len(rows), math.log(count)), np.zeros(len(rows)), PRIOR, count
        )

    def descend(self, population: Population, shared: float) -> None:
        """Takes the next rung down toward the shared tolerance, and refits the proposal there."""
        if not population:  # every simulation has failed
            return
        schedule = self.schedule
        rungs = 1 if schedule.least_batch >= LEAST_BATCH else HASTY_RUNGS
        mass = log_mass(self.posterior or population, UNIFORM, math.inf) - rungs * RUNG
        self.tolerance = max(shared, matching_tolerance(population, UNIFORM, mass, self.firm))
        self.posterior = population.within(UNIFORM, self.tolerance)
        if self.simulates:
            problem, stakes = self.run.problem, self.posterior.stakes(UNIFORM, self.tolerance)
            self.proposal = importance_proposal.refit(
                self.proposal,
                problem.space,
                self.posterior.particles.latent,
                stakes,
                np.zeros(len(stakes)),
                generator(problem.seed, Purpose.CLUSTERING, self.spent.next_index),
            )


def total_spent(contenders: Sequence[Contender]) -> int:
    return sum(contender.spent.simulations for contender in contenders)
