"""`mcmc` and `metropolis` from a checkpoint of format 1, which did not save their moves."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from oddsocks.adaptation import warmup
from oddsocks.checkpoints.format1.importance import extended_back
from oddsocks.checkpoints.format1.journal import Journal, Walk, spent_on
from oddsocks.checkpoints.format1.pilots import measured_pilots, migrated_pilots
from oddsocks.core.streams import Purpose, generator
from oddsocks.distances.target import Target
from oddsocks.loops.chains import MOST_STEPS, ChainTarget, Moves, all_draws, total_counts
from oddsocks.loops.particles import joined
from oddsocks.loops.run import Run
from oddsocks.methods.base import Result
from oddsocks.methods.chains import Chains, Phase
from oddsocks.methods.mcmc import Mcmc, McmcState, fitted_moves
from oddsocks.methods.metropolis import Metropolis, MetropolisState
from oddsocks.methods.pilots.state import Goal, Pilots

# From a budget, the tolerance was the one that would give so many hits, at no more than this rate.
FEWEST_HITS, LARGEST_HIT_RATE = 4000, 0.4
FEWEST_SWEEPS = 4  # of a warm-up stage that moves can be fitted to


def migrate_mcmc(run: Run, method: Mcmc, journal: Journal) -> McmcState | Result:
    assert journal.scaling is not None
    if not journal.walks:
        return McmcState(migrated_pilots(run, method.goal(run), journal))

    kernel, tolerance = method.target.kernel, method.target.tolerance
    if tolerance is None:
        tolerance = _tolerance_from_budget(run, method, journal)
    chains = _as_they_stand(run, journal, ChainTarget(kernel, journal.scaling, tolerance))
    thin = method.settings.thin
    if method.target.tolerance is None:
        thin = max(thin, min(_left_for_each(run, chains), MOST_STEPS) // method.draws)
    chains = replace(chains, thin=thin)
    if _is_finished(run, chains, method.draws):
        return method.result(run, McmcState(Pilots(chains.spent, journal.scaling), chains))

    goal = Goal(Target(kernel, journal.scaling, tolerance), ess=0, share=0, reserve=0)
    pilots = migrated_pilots(run, goal, journal)
    if pilots.population:
        moves = fitted_moves(run, pilots.population, pilots.proposal, kernel, pilots.tolerance)
        chains = _with_moves(chains, moves)
    return McmcState(pilots, chains)


def _tolerance_from_budget(run: Run, method: Mcmc, journal: Journal) -> float:
    """Format 1's last selection, which it made from the last pilot that had accepted anything."""
    left = run.budget.simulations
    if journal.was_balanced:
        left -= journal.pilots[0].accepted.done
    steps = method.draws * method.settings.thin * method.settings.chains
    for_pilots = max(min(left // 5, left - steps * 9 // 8), left // 20)
    rate = min(max(FEWEST_HITS, 2 * method.draws) / max(left - for_pilots, 1), LARGEST_HIT_RATE)

    last = [sweep.accepted for sweep in measured_pilots(run, journal) if sweep.accepted.held][-1]
    least, rank = np.sort(last.particles.least_tolerance), math.ceil(rate * last.done)
    if rank > len(least) and last.cutoff < math.inf:
        return last.cutoff
    return float(least[min(rank, len(least)) - 1])


def migrate_metropolis(run: Run, method: Metropolis, journal: Journal) -> MetropolisState | Result:
    if not journal.walks:
        *earlier, search = journal.pilots
        return MetropolisState(extended_back(search.accepted, spent_on(earlier)))
    if not journal.walks[-1].is_sampling:
        starts = joined([chain.current for chain in journal.walks[-1].chains])
        return method.started_at(run, journal.spent, starts)

    chains = replace(_as_they_stand(run, journal, ChainTarget()), thin=method.settings.thin)
    if _is_finished(run, chains, method.draws):
        return method.result(run, MetropolisState(None, chains))
    if len(journal.walks) > 1 and run.problem.user_move is None:
        chains = _with_moves_from(run, chains, journal.walks[-2])
    return MetropolisState(None, chains)


def _with_moves_from(run: Run, chains: Chains, warm_up: Walk) -> Chains:
    """Warm-up kept one draw for each sweep along the axes."""
    space, count = run.problem.space, len(warm_up.chains)
    length = min(chain.counts.steps for chain in warm_up.chains) // space.dimensions
    if length < FEWEST_SWEEPS:
        return chains
    points = all_draws(warm_up.chains, space.dimensions, length).latent
    latent = points.reshape(count, length, -1)
    axes = warmup.sample_axes(space, points, np.ones(len(points)))
    axes = warmup.reshaped_axes(axes, np.full((1, space.dimensions), warmup.STRIDE), latent)
    rng = generator(run.problem.seed, Purpose.CLUSTERING)
    proposal = warmup.independence_proposal(space, axes, latent, rng)
    return _with_moves(chains, Moves(axes, proposal))


def _as_they_stand(run: Run, journal: Journal, target: ChainTarget) -> Chains:
    *earlier, walk = journal.walks
    phase = Phase.SAMPLING if walk.is_sampling else Phase.BURN_IN
    moves = Moves(warmup.prior_axes(run.problem.space))
    return Chains(spent_on(journal.pilots, earlier), target, moves, walk.chains, phase)


def _with_moves(chains: Chains, moves: Moves) -> Chains:
    """They make as many independence proposals as the old ones did."""
    counts = total_counts(chains.states)
    if counts.steps:
        share = min(counts.independence_proposed / counts.steps, warmup.MOST_SHARE)
        moves = replace(moves, independence_share=share)
    return replace(chains, moves=moves)


def _left_for_each(run: Run, chains: Chains) -> int:
    return (run.budget.simulations - chains.spent.simulations) // len(chains.states)


def _is_finished(run: Run, chains: Chains, draws: int) -> bool:
    steps, simulations = draws * chains.thin, _left_for_each(run, chains)
    return chains.phase == Phase.SAMPLING and all(
        chain.counts.steps >= steps or chain.counts.simulations >= simulations
        for chain in chains.states
    )
