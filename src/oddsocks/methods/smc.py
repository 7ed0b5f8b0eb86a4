"""Sequential ABC: pilots, and then adaptive multiple importance sampling (Cornuet et al. 2012).

The pilots bring the proposal near the posterior, and fix the distance. Fresh batches then make the
sample, and go on improving the proposal, which by then no one particle can sway. With a budget
alone, the tolerance is chosen last: it is the smallest at which the sample is still worth `draws`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from oddsocks.adaptation.exposures import Source, log_exposures, with_batch
from oddsocks.adaptation.population import Batch, pooled
from oddsocks.adaptation.schedule import BATCH_SECONDS_SHARE, largest_batch
from oddsocks.adaptation.tolerances import efficiency, firmness
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.run import Run
from oddsocks.methods.base import AbcMethod, Result, Steps
from oddsocks.methods.exact_match import refuse_real_values
from oddsocks.methods.pilots.loop import close_batch, explore, simulate_batch
from oddsocks.methods.pilots.state import Goal, Pilots, has_hit, pays_for_more_pilots, schedule_of
from oddsocks.methods.pilots.updates import POOL_SIZE, add_to_pool, lower_tolerance, refit_proposal
from oddsocks.methods.results import nothing_accepted
from oddsocks.methods.smc_sample import SmcSample, smc_result

PILOT_SHARE = 0.4  # of a budget: see `Goal`
DESCENDING_SHARE = 0.7
# The sample keeps particles out to this multiple of the pilots' tolerance, which may prove dear.
SPARE_WIDTH = 1.25
RESERVE = 2  # simulations that the pilots leave, for each effective draw
FEWEST_DRAWS = 50  # with fewer at `epsilon`, a spent budget reports a wider tolerance
SAMPLING_GROWTH = 0.5  # of the simulations so far, for one batch
SETTLED = 2000  # the firmness past which a proposal is no longer refitted
# A large batch falls short of the simulations that seem to be needed, so that few are wasted. A
# small one goes past them, since each batch ends with workers waiting for the slowest.
CAUTION = 0.15
SMALL_BATCH = 0.15  # of the simulations so far
LEAST_BATCH = 0.02
PARTICLES_FOR_A_DRAW = 5  # that thinning leaves


@dataclass(frozen=True, eq=False)
class SmcState:
    pilots: Pilots
    sample: SmcSample | None = None  # once the pilots are over

    @property
    def scaling(self) -> Scaling:
        return self.pilots.scaling

    @property
    def total_spent(self) -> Spent:
        return self.pilots.total_spent


@dataclass(frozen=True, eq=False)
class Smc(AbcMethod[SmcState]):
    name = "smc"
    state_type = SmcState

    def start(self, run: Run) -> SmcState:
        spent = refuse_real_values(run, self.target)
        return SmcState(Pilots(spent, self.target.scaling, learning=self.target.learns_distance))

    def steps(self, run: Run, state: SmcState) -> Steps[SmcState]:
        pilots, sample = state.pilots, state.sample
        if sample is None:
            for pilots in explore(run, self.goal, pilots):
                yield SmcState(pilots)
            if self._is_hopeless(run, pilots):
                return
            pilots = replace(pilots, learning=False)
            sample = SmcSample(ceiling=self._ceiling(pilots, SmcSample()))

        while (rule := self._next_batch(run, pilots, sample)) is not None:
            for pilots in simulate_batch(run, pilots, rule, "smc"):
                yield SmcState(pilots, sample)
            pilots, batch = close_batch(run, pilots)
            pilots = self._adapt(run, pilots, batch)
            sample = self._add_to_sample(run, pilots, sample, batch)
            yield SmcState(pilots, sample)

    def result(self, run: Run, state: SmcState) -> Result:
        pilots, sample = state.pilots, state.sample or SmcSample()
        if pilots.under_way is not None and pilots.under_way.done:  # it was stopped within a batch
            pilots, batch = close_batch(run, pilots)
            pilots = add_to_pool(run, self.goal, pilots, batch)
            if state.sample is not None:
                sample = self._add_to_sample(run, pilots, sample, batch)
        if sample.is_empty:  # the pilots are all that there is
            sample = SmcSample(
                pilots.population, pilots.spent.simulations, ceiling=pilots.tolerance
            )
        if sample.is_empty or self._is_hopeless(run, pilots):
            raise nothing_accepted(pilots.spent.simulations, pilots.scaling, pilots.closest)
        return smc_result(run, self.goal, pilots, sample, self.draws)

    def reopened(self, run: Run, state: SmcState) -> SmcState | None:
        pilots = replace(state.pilots, unaffordable=False)
        if self.target.tolerance is not None:
            kept = pilots.tolerance if state.sample is None else state.sample.ceiling
            if self.target.tolerance > kept:  # the particles out there were dropped
                return None
            return replace(state, pilots=replace(pilots, learning=False))
        much_more = pays_for_more_pilots(run, self.goal, pilots, pilots.total_spent)
        if self.target.learns_distance and much_more and state.sample is not None:
            # Nearer the posterior, another distance is best. The sample is then of no use.
            pilots = replace(pilots, spent=pilots.total_spent, under_way=None, recent=())
            return SmcState(replace(pilots, learning=True))
        return replace(state, pilots=pilots)

    @property
    def goal(self) -> Goal:
        ess = self.draws if self.target.tolerance is None else min(self.draws, FEWEST_DRAWS)
        return Goal(
            self.target, ess, PILOT_SHARE, reserve=RESERVE * ess, descending_share=DESCENDING_SHARE
        )

    @property
    def _capacity(self) -> int:
        return max(PARTICLES_FOR_A_DRAW * self.draws, POOL_SIZE)

    def _is_hopeless(self, run: Run, pilots: Pilots) -> bool:
        return not run.budget.limited and not has_hit(run, self.goal, pilots)

    def _is_settled(self, pilots: Pilots) -> bool:
        arrived = pilots.tolerance <= self.goal.floor
        return arrived and firmness(pilots.pool, self.target.kernel, pilots.tolerance) >= SETTLED

    def _next_batch(self, run: Run, pilots: Pilots, sample: SmcSample) -> StoppingRule | None:
        """None once the sample is worth `draws`, or the budget is spent."""
        spent = pilots.spent.simulations
        size = min(run.budget.simulations - spent, self._simulations_needed(run, pilots, sample))
        if size <= 0:
            return None
        size = min(size, largest_batch(pilots.recent[-1], self._capacity))
        if not self._is_settled(pilots):  # the proposal is refitted as the work grows
            least = schedule_of(run, pilots).least_batch
            size = min(size, max(SAMPLING_GROWTH * spent, least))
        return StoppingRule(
            math.ceil(size),
            bound=pilots.pool.bound(self.target.kernel, self._ceiling(pilots, sample)),
            deadline=run.budget.deadline(BATCH_SECONDS_SHARE),
        )

    def _ceiling(self, pilots: Pilots, sample: SmcSample) -> float:
        """The widest tolerance that the sample may yet be reported at."""
        if self.target.tolerance is None:
            return min(sample.ceiling, SPARE_WIDTH * pilots.tolerance)
        return min(sample.ceiling, max(pilots.tolerance, self.target.tolerance))

    def _simulations_needed(self, run: Run, pilots: Pilots, sample: SmcSample) -> float:
        """An estimate. Above the floor, which for a budget alone is 0, there is no end to them."""
        if pilots.population is None:
            return 0
        kernel, floor = self.target.kernel, self.goal.floor
        if pilots.tolerance > floor:
            return math.inf
        reached = sample.worth(run.problem, kernel, floor)
        if reached >= self.draws:
            return 0
        if reached >= FEWEST_DRAWS and sample.inherited is None:
            for_each = reached / sample.simulations
        else:
            for_each = efficiency(run.problem, pilots.pool, kernel, pilots.proposal)(floor)
        needed = (self.draws - reached) / for_each if for_each else math.inf
        if needed > SMALL_BATCH * pilots.spent.simulations:
            return (1 - CAUTION) * needed
        return max((1 + CAUTION) * needed, LEAST_BATCH * pilots.spent.simulations)

    def _adapt(self, run: Run, pilots: Pilots, batch: Batch) -> Pilots:
        if self._is_settled(pilots):
            return pilots
        pilots = add_to_pool(run, self.goal, pilots, batch)
        pilots = lower_tolerance(run, self.goal, pilots)
        return refit_proposal(run, self.goal, pilots)

    def _add_to_sample(
        self, run: Run, pilots: Pilots, sample: SmcSample, batch: Batch
    ) -> SmcSample:
        kernel, tolerance = self.target.kernel, self._ceiling(pilots, sample)
        rng = generator(run.problem.seed, Purpose.THINNING_SAMPLE, pilots.spent.next_index)
        population = pooled(run.problem.space, sample.population, batch).within(kernel, tolerance)
        sources: tuple[Source, ...] = ()
        # From a budget, plain pooling buys a smaller tolerance, which is worth more than its bias.
        if self.target.tolerance is not None:
            sources = with_batch(sample.sources or _as_one_source(sample), batch)
            exposures = log_exposures(run.problem.space, sources, population.particles)
            population = replace(population, log_exposure=exposures)
        population = population.thinned(kernel, tolerance, self._capacity, rng)
        simulations = sample.simulations + batch.simulations
        return SmcSample(population, simulations, sample.inherited, tolerance, sources)


def _as_one_source(sample: SmcSample) -> tuple[Source, ...]:
    """For a sample that was pooled without keeping its sources."""
    if (population := sample.population) is None:
        return ()
    last_index = float(population.particles.index.max(initial=-1))
    return (Source(population.mixture, population.tries, last_index),)
