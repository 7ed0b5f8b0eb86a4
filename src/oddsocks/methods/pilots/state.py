"""What the pilots aim at, and how far they have got."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oddsocks.adaptation.population import Batch, Population
from oddsocks.adaptation.schedule import Schedule
from oddsocks.core.kernel import Kernel, log_kernels
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target
from oddsocks.loops.accepted import Accepted
from oddsocks.loops.budget import Spent
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run
from oddsocks.posterior.weights import effective_size

LEAST_SHARE = 0.05  # of a budget, which the pilots get whatever else needs it
LIKELY_HIT = 0.5  # the number of hits that rejection would expect
# A continued fit runs pilots again if their new allowance is this many times all that it has spent.
FRESH_START = 1.25


@dataclass(frozen=True)
class Goal:
    """The pilots go down to the target's tolerance, but only while `ess` stays affordable."""

    target: Target
    ess: float  # that the simulations which the pilots leave must be able to give
    share: float  # of the budget, which they may spend
    reserve: int  # simulations that they must leave, if they can
    needs_hit: bool = False  # they go on past their share until something is accepted
    descending_share: float = 0.0  # a larger one, for as long as each batch lowers the tolerance

    @property
    def kernel(self) -> Kernel:
        return self.target.kernel

    @property
    def floor(self) -> float:
        return self.target.tolerance or 0.0

    def allowance(self, total: int, descending: bool = False) -> int:
        share = max(self.share, self.descending_share) if descending else self.share
        wanted = min(int(share * total), total - self.reserve)
        return max(wanted, int(LEAST_SHARE * total), 1)


@dataclass(frozen=True)
class StageRecord:
    """An entry of `Posterior.history`."""

    tolerance: float
    simulations: int
    particles: int
    ess: float


@dataclass(frozen=True, eq=False)
class Pilots:
    spent: Spent  # before `under_way`
    scaling: Scaling
    proposal: Proposal = PRIOR
    tolerance: float = math.inf
    population: Population | None = None  # all that lies within the tolerance
    under_way: Accepted | None = None
    recent: tuple[Batch, ...] = ()  # the latest batch; while learning, the latest few, whole
    learning: bool = False  # whether each batch still changes the distance
    history: tuple[StageRecord, ...] = ()
    closest: float = math.inf
    lowered_at: int = 0  # the simulations spent when the tolerance last fell
    unaffordable: bool = False  # whether the next rung would cost too much

    @property
    def total_spent(self) -> Spent:
        return self.spent if self.under_way is None else self.under_way.added_to(self.spent)

    @property
    def pool(self) -> Population:
        """The population, for the steps that follow a batch."""
        assert self.population is not None
        return self.population

    @property
    def descending(self) -> bool:
        """Whether the latest batch lowered the tolerance."""
        return self.lowered_at == self.spent.simulations

    def bound(self, kernel: Kernel) -> float:
        """The distance beyond which a particle is of no more use."""
        if self.learning or self.population is None:
            return math.inf
        return self.population.bound(kernel, self.tolerance)


def schedule_of(run: Run, pilots: Pilots) -> Schedule:
    return Schedule(run.budget.total(pilots.spent.simulations), run.problem.space.dimensions)


def has_arrived(run: Run, goal: Goal, pilots: Pilots) -> bool:
    """At the floor, or with so many particles there that any rungs left are only for a tail."""
    if pilots.tolerance <= goal.floor:
        return True
    size_at_floor = effective_size(pilots.pool.weights(goal.kernel, goal.floor))
    given = goal.target.tolerance is not None
    return given and size_at_floor >= schedule_of(run, pilots).least_firmness


def has_hit(run: Run, goal: Goal, pilots: Pilots) -> bool:
    """Whether the target is within reach: they have arrived, or rejection would have had a hit."""
    if not pilots.population:
        return False
    if goal.target.tolerance is None or has_arrived(run, goal, pilots):
        return True
    log_chances = log_kernels(goal.kernel, pilots.pool.particles.distance, goal.floor)
    return bool(np.exp(log_chances).sum() > LIKELY_HIT)


def pays_for_more_pilots(run: Run, goal: Goal, pilots: Pilots, spent: Spent) -> bool:
    """Whether a continued fit's budget has grown so much that its tolerance is worth choosing anew.

    Seconds never do: a timed fit may be called again any number of times, and must gain by each.
    """
    if goal.target.tolerance is not None or not pilots.tolerance or run.budget.seconds < math.inf:
        return False
    return goal.allowance(run.budget.simulations) >= FRESH_START * spent.simulations
