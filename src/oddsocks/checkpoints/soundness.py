"""Whether what a checkpoint holds can be of this problem. The compiled loops trust a state."""

from __future__ import annotations

import dataclasses
import math
from functools import singledispatch
from typing import Any

import numpy as np

from oddsocks.adaptation.population import Population
from oddsocks.core.particle import Field
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import Accepted
from oddsocks.loops.chains import MOST_STEPS, ChainState, ChainTarget, Moves, first_draws
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import Gaussian, Proposal
from oddsocks.loops.witnesses import Witness
from oddsocks.methods.base import Method, MethodState
from oddsocks.methods.chains import Chains, Phase
from oddsocks.methods.mcmc import Mcmc
from oddsocks.methods.metropolis import Metropolis, MetropolisState
from oddsocks.methods.neural.method import NeuralState
from oddsocks.methods.smc_sample import SmcSample
from oddsocks.validation import ROUNDING, Range

LARGEST_COUNT = 2**53  # an index is kept in a double


def check_state(state: MethodState, problem: Problem) -> None:
    check_records(state, problem)
    spent = state.total_spent
    # A table's simulations are its rows in turn, so any gap would lead past its last.
    if problem.prior.size < math.inf and spent.next_index > spent.simulations:
        raise ValueError("the state is not one of this table")


def check_chains(method: Method[Any], state: Any) -> None:
    """None may be missing, and each must have recorded its first kept draw."""
    if not isinstance(method, Mcmc | Metropolis) or (chains := state.chains) is None:
        return
    if len(chains.states) < method.settings.chains:  # a warm-up may have more
        raise ValueError("a chain is missing")
    for chain in chains.states:
        has_draws = chains.phase == Phase.SAMPLING and chain.counts.steps >= chains.thin
        if has_draws and first_draws(chain.recorded[0], chain.origin, chains.thin)[0] != 0:
            raise ValueError("a chain's first draws are missing")


def check_records(value: object, problem: Problem) -> None:
    """Raises ValueError unless `value`, and every record within it, is sound."""
    if isinstance(value, tuple):
        for part in value:
            check_records(part, problem)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            check_records(getattr(value, field.name), problem)
    if not _is_sound(value, problem):
        raise ValueError(f"a saved {type(value).__name__} is not one of this call")


@singledispatch
def _is_sound(value: object, problem: Problem) -> bool:
    """Its own fields have passed already."""
    return True


@_is_sound.register
def _count(count: int, problem: Problem) -> bool:
    return 0 <= count < LARGEST_COUNT


@_is_sound.register
def _array(array: np.ndarray, problem: Problem) -> bool:
    return array.dtype in (np.float64, np.float32, np.intp)


@_is_sound.register
def _particles(particles: Particles, problem: Problem) -> bool:
    return (
        particles.rows.ndim == 2
        and particles.width == problem.prior.columns.width
        and (not particles.dimensions or particles.dimensions == problem.space.dimensions)
        and particles.rows.shape[1] - Field.THETA - particles.width - particles.dimensions
        in (0, _summaries(problem))
        and _is_finite(particles.index, particles.latent)
        and not np.isnan(particles.distance).any()
        and _are_parameters(particles.theta, problem)
    )


@_is_sound.register
def _witness(witness: Witness, problem: Problem) -> bool:
    thetas = witness.thetas
    return (
        thetas.shape[1:] == (problem.prior.columns.width,)
        and 0 <= witness.index - witness.first < len(thetas) <= problem.batch
        and _are_parameters(thetas, problem)
    )


@_is_sound.register
def _accepted(accepted: Accepted, problem: Problem) -> bool:
    return accepted.held == sum(map(len, accepted.blocks)) and not math.isnan(accepted.cutoff)


@_is_sound.register
def _population(population: Population, problem: Problem) -> bool:
    return population.log_exposure.shape == population.log_survival.shape == (len(population),)


@_is_sound.register
def _sample(sample: SmcSample, problem: Problem) -> bool:
    if not sample.sources or sample.population is None:
        return not sample.sources
    ends = [source.last_index for source in sample.sources]
    covers = ends == sorted(ends) and ends[-1] >= sample.population.particles.index.max(initial=-1)
    return covers and all(source.tries > 0 for source in sample.sources)


@_is_sound.register
def _scaling(scaling: Scaling, problem: Problem) -> bool:
    """`ProjectedNorm` checks the shapes of a projection."""
    inverse_scale = scaling.inverse_scale
    if inverse_scale.shape != (_summaries(problem),):
        return False
    gaps = ~problem.abc_metric.present
    return bool((inverse_scale >= 0).all() and inverse_scale.any()) and not any(inverse_scale[gaps])


@_is_sound.register
def _gaussian(gaussian: Gaussian, problem: Problem) -> bool:
    return _is_finite(gaussian.mean, gaussian.root)


@_is_sound.register
def _proposal(proposal: Proposal, problem: Problem) -> bool:
    has_space = problem.prior.size == math.inf  # a table's proposal is checked when it is used
    if has_space and (proposal.gaussians or proposal.shares):
        proposal.compile(problem.space)  # checks the shapes
    return sum(proposal.shares) <= 1 + ROUNDING


@_is_sound.register
def _moves(moves: Moves, problem: Problem) -> bool:
    return (
        moves.axes.shape == (problem.space.dimensions,) * 2
        and _is_finite(moves.axes)
        and 0 <= moves.independence_share <= 1
    )


@_is_sound.register
def _target(target: ChainTarget, problem: Problem) -> bool:
    return target.tolerance >= 0 and (target.scaling is None) == (problem.metric is None)


@_is_sound.register
def _chain(chain: ChainState, problem: Problem) -> bool:
    current, counts = chain.current, chain.counts
    return (
        current.latent.shape == (1, problem.space.dimensions)
        and current.summaries.shape == (1, _summaries(problem))
        and chain.scales.shape == (current.dimensions,)
        and counts.independence_proposed <= counts.steps <= MOST_STEPS
    )


@_is_sound.register
def _chains(chains: Chains, problem: Problem) -> bool:
    return bool(chains.states) and chains.thin > 0


@_is_sound.register
def _metropolis(state: MetropolisState, problem: Problem) -> bool:
    return state.search is not None or state.chains is not None


@_is_sound.register
def _neural(state: NeuralState, problem: Problem) -> bool:
    if state.learned is not None:
        outputs = int(problem.abc_metric.present.sum())
        dimensions = len(state.learned.blend.parameter_scale.standard.mean)
        state.learned.check(dimensions, problem.prior.columns.width, outputs)
    return (
        [len(particles) for particles in state.simulations] == [r.simulations for r in state.rounds]
        and all(r.simulations and 0 < r.mass_inside <= 1 for r in state.rounds)
        and all(particles.summaries.size for particles in state.simulations)
        and (state.learned is None or bool(state.rounds))
    )


def _summaries(problem: Problem) -> int:
    return 0 if problem.metric is None else problem.metric.form.size


def _is_finite(*arrays: np.ndarray) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _are_parameters(thetas: np.ndarray, problem: Problem) -> bool:
    """Whether each row lies within the supports of the prior and the ranges of the model."""
    prior = problem.prior
    for name, allowed in (*prior.supports.items(), *problem.model.ranges.items()):
        if name in prior.columns.places:
            values = thetas[:, prior.columns.indices([name])]
            if not allowed.with_rounding().holds(values).all():
                return False
    # A table's row ends with its number.
    return prior.size == math.inf or bool(Range(0, prior.size - 1).holds(thetas[:, -1]).all())
