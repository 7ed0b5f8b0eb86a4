"""ABC-MCMC (Marjoram et al. 2003). The pilots choose its tolerance, its moves and its starts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.adaptation import warmup
from oddsocks.adaptation.population import Population
from oddsocks.adaptation.tolerances import candidates, efficiency, first_where
from oddsocks.core.kernel import Kernel
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.budget import Spent
from oddsocks.loops.chains import MOST_STEPS, ChainTarget, Moves
from oddsocks.loops.particles import Particles, unscored
from oddsocks.loops.proposal import PRIOR, Gaussian, Proposal
from oddsocks.loops.run import Run
from oddsocks.methods.base import AbcMethod, Result, Steps
from oddsocks.methods.chain_results import chain_result
from oddsocks.methods.chain_settings import ChainSettings
from oddsocks.methods.chains import Chains, Phase, sample, warm_up
from oddsocks.methods.exact_match import refuse_real_values
from oddsocks.methods.pilots.loop import explore
from oddsocks.methods.pilots.state import Goal, Pilots, has_arrived, has_hit, pays_for_more_pilots
from oddsocks.methods.pilots.updates import skip_to_floor
from oddsocks.methods.results import about_target, nothing_accepted
from oddsocks.methods.screen import rehearsed, screen_shape

PILOT_SHARE = 0.3  # of a budget: see `Goal`
DESCENDING_SHARE = 0.6
# From a budget, the tolerance is the one whose proposal would give this many effective draws, or
# `draws` if that is more, unless that asks for more than LARGEST_EFFICIENCY of each simulation.
EFFECTIVE_DRAWS = 1500
LARGEST_EFFICIENCY = 0.3
PACE_MARGIN = 4  # under `seconds`, chains are thinned this much less, in case the pace falls

# The pilots' starts are posterior draws already, so a short burn-in only has to tune the moves.
BURN_IN = 200
BURN_IN_FROM_STARTS = 1000
LONGEST_BURN_IN = 5000
BURN_IN_SHARE = 0.05  # of the steps
LARGEST_BURN_IN_SHARE = 0.1  # of a budget

# The particles flatter a proposal that was fitted to them, and the prior is cheaper to draw from.
WORTHWHILE_STAY = 0.6
FIRST_INDEPENDENCE_SHARE = 0.8
START_WIDTHS = (0.001, 0.01, 0.1)  # in the latent space, of a first proposal around given starts
MOST_START_CENTRES = 8


@dataclass(frozen=True, eq=False)
class McmcState:
    pilots: Pilots
    chains: Chains | None = None

    @property
    def scaling(self) -> Scaling:
        return self.pilots.scaling

    @property
    def total_spent(self) -> Spent:
        return self.pilots.total_spent if self.chains is None else self.chains.total_spent


@dataclass(frozen=True, eq=False)
class Mcmc(AbcMethod[McmcState]):
    name = "mcmc"
    state_type = McmcState
    settings: ChainSettings

    def fixed_settings(self) -> dict[str, object]:
        return self.settings.by_name()

    def start(self, run: Run) -> McmcState:
        spent = refuse_real_values(run, self.target)
        pilots = Pilots(spent, self.target.scaling, learning=self.target.learns_distance)
        if self.settings.starts is not None:
            pilots = replace(pilots, proposal=_around(self._given_starts(run).latent))
        return McmcState(rehearsed(run, self.goal(run), pilots))

    def steps(self, run: Run, state: McmcState) -> Steps[McmcState]:
        if state.chains is None:
            if self._needs_pilots(run):
                for pilots in explore(run, self.goal(run), state.pilots):
                    yield (state := McmcState(pilots))
            yield (state := replace(state, chains=self._begin_burn_in(run, state.pilots)))

        chains = state.chains
        assert chains is not None
        if chains.phase == Phase.BURN_IN:
            steps = self._burn_in(run, chains)
            for chains in warm_up(run, chains, steps, thin=max(steps, 1)):
                yield replace(state, chains=chains)
            chains = self._begin_sampling(run, chains)

        for chains in sample(run, chains, self._sampling_steps(run, chains)):
            yield replace(state, chains=chains)

    def result(self, run: Run, state: McmcState) -> Result:
        result = chain_result(run, self.name, state.chains, self.draws)
        assert state.chains is not None
        tolerance = state.chains.target.tolerance
        about = about_target(result.about, run.problem, self.target, state.scaling, tolerance)
        return result._replace(about=about)

    def reopened(self, run: Run, state: McmcState) -> McmcState | None:
        """At a smaller tolerance the chains begin again, from where the pilots had got to."""
        tolerance, chains = self.target.tolerance, state.chains
        if chains is not None and tolerance in (None, chains.target.tolerance):
            spent = chains.total_spent
            much_more = pays_for_more_pilots(run, self.goal(run), state.pilots, spent)
            if not much_more or not chains.target.tolerance:
                return state
        if tolerance is not None and tolerance > state.pilots.tolerance:
            return None
        pilots = state.pilots
        if chains is not None:
            pilots = replace(pilots, spent=chains.total_spent)
        learning = pilots.learning and tolerance is None
        return McmcState(replace(pilots, learning=learning, unaffordable=False))

    def _needs_pilots(self, run: Run) -> bool:
        """They find the starts, the moves and the tolerance, so only all three replace them."""
        given = self.settings.starts, run.problem.user_move, self.target.tolerance
        return any(choice is None for choice in given) or run.problem.surrogate is not None

    def goal(self, run: Run) -> Goal:
        steps = self.draws * self.settings.thin * self.settings.chains
        ess = 0.0
        if self.target.tolerance is None:
            most = LARGEST_EFFICIENCY * (1 - PILOT_SHARE) * run.budget.simulations
            ess = min(max(EFFECTIVE_DRAWS, self.draws), most)
        return Goal(
            self.target,
            ess,
            PILOT_SHARE,
            reserve=math.ceil(steps * (1 + LARGEST_BURN_IN_SHARE)),
            needs_hit=True,
            descending_share=DESCENDING_SHARE,
        )

    def _given_starts(self, run: Run) -> Particles:
        """They have no simulation, so the first candidate that matches replaces each."""
        thetas, problem = self.settings.starts, run.problem
        assert thetas is not None
        latent = np.array([problem.bound_prior.locate(theta) for theta in thetas])
        return unscored(thetas, latent, problem.abc_metric.form.size, np.full(len(thetas), np.inf))

    def _begin_burn_in(self, run: Run, pilots: Pilots) -> Chains:
        goal = self.goal(run)
        tolerance = goal.floor
        moves = Moves(warmup.prior_axes(run.problem.space))
        if self._needs_pilots(run):
            if not has_hit(run, goal, pilots):
                raise nothing_accepted(pilots.spent.simulations, pilots.scaling, pilots.closest)
            if self.target.tolerance is None:
                tolerance = _affordable_tolerance(run, goal, pilots)
            elif pilots.tolerance > goal.floor and has_arrived(run, goal, pilots):
                pilots = skip_to_floor(run, goal, pilots)
            moves = fitted_moves(run, pilots.pool, pilots.proposal, goal.kernel, pilots.tolerance)
        if self.settings.starts is not None:
            starts = self._given_starts(run)
        else:
            weights = pilots.pool.weights(goal.kernel, tolerance)
            starts = _pick(run, pilots.pool.particles, weights, self.settings.chains)
        target = ChainTarget(goal.kernel, pilots.scaling, tolerance)
        return Chains.at(pilots.spent, target, moves, starts, warmup.STRIDE, Phase.BURN_IN)

    def _burn_in(self, run: Run, chains: Chains) -> int:
        if self.settings.warmup is not None:
            return self.settings.warmup
        fewest = BURN_IN if self.settings.starts is None else BURN_IN_FROM_STARTS
        steps = np.clip(BURN_IN_SHARE * self.draws * self.settings.thin, fewest, LONGEST_BURN_IN)
        return int(min(steps, LARGEST_BURN_IN_SHARE * self._left_for_each(run, chains.spent)))

    def _begin_sampling(self, run: Run, chains: Chains) -> Chains:
        if any(state.counts.steps for state in chains.states):
            chains = chains.with_tuned_share()
        chains = chains.next_stage(Phase.SAMPLING)
        thin = self.settings.thin
        if self._spends_all(run, chains):
            margin = 1 if run.budget.seconds == math.inf else PACE_MARGIN
            thin = max(thin, self._left_for_each(run, chains.spent) // self.draws // margin)
        return replace(chains, thin=thin)

    def _spends_all(self, run: Run, chains: Chains) -> bool:
        """A budget alone is spent on more steps between draws, but time not on an exact match."""
        exact_in_time = run.budget.only_timed and chains.target.tolerance == 0
        return self.target.tolerance is None and not exact_in_time

    def _sampling_steps(self, run: Run, chains: Chains) -> int:
        draws = self.draws
        if self._spends_all(run, chains):
            left = (run.budget.simulations - chains.spent.simulations) // self.settings.chains
            draws = max(draws, min(left, MOST_STEPS) // chains.thin)
        return draws * chains.thin

    def _left_for_each(self, run: Run, spent: Spent) -> int:
        left = run.budget.total(spent.simulations) - spent.simulations
        return min(left // self.settings.chains, MOST_STEPS)


def fitted_moves(
    run: Run, population: Population, proposal: Proposal, kernel: Kernel, tolerance: float
) -> Moves:
    particles, weights = population.particles, population.weights(kernel, tolerance)
    log_ratios = run.problem.log_ratios_inside(proposal, particles.latent)
    if warmup.mean_stay(log_ratios, weights) > WORTHWHILE_STAY:
        proposal = PRIOR
    return Moves(
        warmup.sample_axes(run.problem.space, particles.latent, weights),
        proposal,
        FIRST_INDEPENDENCE_SHARE,
        screen_shape(run, particles, weights),
    )


def _affordable_tolerance(run: Run, goal: Goal, pilots: Pilots) -> float:
    population, kernel = pilots.pool, goal.kernel
    spent = pilots.spent.simulations
    left = run.budget.total(spent) - spent
    wanted = min(goal.ess, LARGEST_EFFICIENCY * left)
    draws_for_each = efficiency(run.problem, population, kernel, pilots.proposal)
    tolerances = candidates(population.particles.distance, kernel, pilots.tolerance)
    place = first_where(tolerances, lambda tolerance: draws_for_each(tolerance) * left >= wanted)
    return float(tolerances[min(place, len(tolerances) - 1)])


def _around(points: np.ndarray) -> Proposal:
    """Half of it looks near the user's starts, at several scales, and half is the prior."""
    active = np.arange(points.shape[1])
    gaussians = tuple(
        Gaussian(active, centre, width * np.eye(len(active)))
        for centre in np.unique(points, axis=0)[:MOST_START_CENTRES]
        for width in START_WIDTHS
    )
    return Proposal(gaussians, (0.5 / len(gaussians),) * len(gaussians))


def _pick(run: Run, particles: Particles, weights: np.ndarray, count: int) -> Particles:
    """By weight, and without replacement while there are enough (Efraimidis and Spirakis 2006)."""
    possible = np.flatnonzero(weights)
    arrivals = generator(run.problem.seed, Purpose.STARTS).exponential(size=len(possible))
    order = np.argsort(np.log(arrivals) - np.log(weights[possible]))
    return particles[possible[np.resize(order, count)]]
