"""Population Monte Carlo for several models at once, on one distance (after Toni and Stumpf 2010).

Each model has its own proposal, and its own ladder of tolerances. The ladders end at the shared
tolerance: the smallest that the rest of the budget can fill. A model far from the data stays above
it. The pilots' particles enter no estimate, since the proposals were fitted to them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oddsocks.adaptation import importance_proposal
from oddsocks.adaptation.distance import FEWEST_ROWS, learn_distance, moment_targets, most_rows
from oddsocks.adaptation.population import Batch, Population
from oddsocks.adaptation.relearning import matching_tolerance, near_posterior, remeasured
from oddsocks.adaptation.schedule import LEAST_FIRM, Schedule
from oddsocks.adaptation.tolerances import RUNG, log_mass
from oddsocks.core.kernel import Kernel
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target
from oddsocks.loops.accepted import StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, finish
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run
from oddsocks.models.protocols import Simulates

UNIFORM = Kernel.UNIFORM
PILOT_SHARE = 0.35  # of the budget, at most
WINDOW = 3  # recent batches that the pilots read
SETTLING_ROUNDS = 3  # at the shared tolerance, for the distance and the proposals to settle in
SMOOTHNESS = 3  # the order of the regression's bias in the tolerance
LEAST_GROWTH = 0.7
MOST_EFFECTIVE, MOST_EFFECTIVE_SHARE = 10_000, 0.2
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
        return max(self.schedule.firm / WINDOW, LEAST_FIRM)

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
            stakes = self.posterior.stakes(UNIFORM, self.tolerance)
            return particles[near_posterior(particles.latent, self.posterior, stakes)]
        distances = self.run.problem.abc_metric.distances(particles.summaries, scaling)
        return particles[np.argsort(distances)[: max(2 * len(self.posterior), FEWEST_ROWS)]]

    def measured(self, scaling: Scaling) -> Population:
        """All the recent particles, under this distance."""
        problem = self.run.problem
        if self.simulates:
            return remeasured(problem, self.recent, scaling)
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
        mass = log_mass(self.posterior or population, UNIFORM, math.inf) - schedule.rungs * RUNG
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


def run_pilots(
    contenders: Sequence[Contender], target: Target, budget: int
) -> tuple[Scaling, float]:
    """Leaves each contender with its proposal. Returns the shared distance and tolerance."""
    allowance = int(PILOT_SHARE * budget / len(contenders))
    scaling, tolerance, settled = target.scaling, math.inf, 0
    while settled < SETTLING_ROUNDS:
        before = total_spent(contenders)
        for contender in contenders:
            contender.simulate_pilot(scaling, allowance)
        if total_spent(contenders) == before:
            break
        if target.learns_distance:
            scaling = _shared_distance(contenders, scaling)
        populations = [contender.measured(scaling) for contender in contenders]
        tolerance, is_final = target.tolerance or 0.0, True
        if target.tolerance is None:
            tolerance, is_final = _shared_tolerance(contenders, populations, budget)
        for contender, population in zip(contenders, populations, strict=True):
            contender.descend(population, tolerance)
        arrived = is_final and all(contender.tolerance <= tolerance for contender in contenders)
        settled = settled + 1 if arrived else 0
    return scaling, tolerance


def _shared_distance(contenders: Sequence[Contender], scaling: Scaling) -> Scaling:
    """It is to tell which model made a simulation, and with which of that model's parameters."""
    from scipy.linalg import block_diag

    found = [contender.rows_to_learn_from(scaling) for contender in contenders]
    found = [rows for rows in found if len(rows) > 1]
    if not found:
        return scaling
    targets = [np.column_stack([np.ones(len(rows)), moment_targets(rows.latent)]) for rows in found]
    summaries = np.concatenate([rows.summaries for rows in found])
    return learn_distance(contenders[0].run.problem.abc_metric, summaries, block_diag(*targets))


def _shared_tolerance(
    contenders: Sequence[Contender], populations: Sequence[Population], budget: int
) -> tuple[float, bool]:
    """The smallest at which the particles are firm, and the budget can give the sample wanted.

    Also whether more pilots have no smaller one to show.
    """
    share = (budget - total_spent(contenders)) / len(contenders)
    log_weights, dilutions = [], []
    for contender, population in zip(contenders, populations, strict=True):
        log_weights.append(math.log(contender.odds) + population.log_weights(UNIFORM, math.inf))
        so_far = sum(batch.simulations for batch in contender.recent)
        to_come = min(share, contender.run.problem.prior.size)
        dilutions.append(np.full(len(population), so_far / to_come))
    distances = np.concatenate([population.particles.distance for population in populations])
    if not len(distances):
        return math.inf, False
    order = np.argsort(distances)
    log_weight = np.concatenate(log_weights)[order]
    log_dilution = np.log(np.concatenate(dilutions)[order])

    # The effective size within each distance: now, and from the simulations to come.
    running_sum = np.logaddexp.accumulate
    squared_sums = 2 * running_sum(log_weight)
    now = np.exp(squared_sums - running_sum(2 * log_weight))
    later = np.exp(squared_sums - running_sum(2 * log_weight + log_dilution))
    firm = _first_reaching(now, max(contender.firm for contender in contenders))
    summaries = contenders[0].run.problem.abc_metric.present.sum()
    affordable = _first_reaching(later, _sample_wanted(budget, summaries))
    tolerance = float(distances[order[max(firm, affordable)]])
    return tolerance, firm <= affordable or tolerance == 0


def _sample_wanted(budget: int, summaries: int) -> float:
    """The effective size at which noise and bias fall together as the budget rises (Stone 1980).

    Many summaries act as few, under a distance that has learned which of them matter.
    """
    growth = max(2 * SMOOTHNESS / (2 * SMOOTHNESS + summaries), LEAST_GROWTH)
    return min(budget**growth, MOST_EFFECTIVE, MOST_EFFECTIVE_SHARE * budget)


def _first_reaching(sizes: np.ndarray, wanted: float) -> int:
    """The place of the first size that is enough, or else of the largest."""
    return int(np.argmax(sizes >= min(wanted, sizes.max())))
