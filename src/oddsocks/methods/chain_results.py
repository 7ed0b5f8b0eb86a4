"""The draws that chains have recorded, and a quick look at whether to trust them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oddsocks.loops.chains import ChainState, first_draws, total_counts
from oddsocks.loops.particles import Particles
from oddsocks.loops.run import Run
from oddsocks.methods.base import NoDraws, Result
from oddsocks.methods.chains import Chains, Phase
from oddsocks.methods.results import about_run, budget_gave, matches_of, values_of
from oddsocks.posterior.diagnostics import rhat
from oddsocks.posterior.sample import WeightedSample

LARGEST_RHAT = 1.05
FEWEST_TO_JUDGE = 20  # draws a chain
MOST_JUDGED = 1000  # draws a chain. The printed table has the R-hat of them all
FEWEST_MOVES = 3
LONGEST_STAY, LONGEST_STAY_SHARE = 50, 0.25  # a chain is stuck if it exceeds both
EDGE_OF_PRIOR = 36  # in the latent space, where a normal tail holds 1e-280


def _runs_of(
    states: Sequence[ChainState], thin: int, draws: int
) -> tuple[list[Particles], np.ndarray]:
    """The distinct particles of `draws` evenly spread draws a chain, and how many each lasts."""
    length = min(state.counts.steps for state in states) // thin
    blocks, repeats = [], []
    for state in states:
        firsts = [first_draws(block, state.origin, thin) for block in state.recorded]
        ends = [following[0] for following in firsts[1:]] + [length]
        for block, first, end in zip(state.recorded, firsts, ends, strict=True):
            edges = np.append(first, end)
            if edges[-2] >= length or end > length:
                edges = np.minimum(edges, length)
            if length > draws:
                # Draws number floor(k x length / draws) - 1 are chosen. Count those before.
                edges = ((edges + 1) * draws - 1) // length
            lasts = np.diff(edges).astype(np.int32)
            blocks.append(block if lasts.all() else block[lasts > 0])
            repeats.append(lasts if lasts.all() else lasts[lasts > 0])
    return blocks, np.concatenate(repeats)


def chain_result(run: Run, method: str, chains: Chains | None, draws: int) -> Result:
    """Chains of equal length. One that has not begun, as after an early Ctrl-C, is left out."""
    states = [] if chains is None else [state for state in chains.states if state.recorded]
    if chains is None or chains.phase != Phase.SAMPLING or not states:
        limit = "seconds" if run.budget.out_of_time else "simulations"
        raise NoDraws(f"the budget ended before sampling began: raise {limit}, or lower warmup")
    if any(state.current.distance[0] == math.inf for state in states):
        raise NoDraws(
            "a chain never matched observed from its start: leave out start, or raise epsilon"
        )
    problem, spent = run.problem, chains.total_spent
    length = min(draws, *(state.counts.steps // chains.thin for state in states))
    blocks, repeats = _runs_of(states, chains.thin, length)
    sample = WeightedSample(values_of(problem, blocks), repeats=repeats, chains=len(states))
    counts = total_counts(states)
    about = about_run(problem, method, spent)
    about = about._replace(chains=len(states), acceptance_rate=counts.accepted / counts.steps)
    matches = None
    if problem.metric is not None:
        matches = matches_of(problem, blocks, chains.target.tolerance)
    if length < draws:
        warning = budget_gave(run, spent, f"gave {length:,} of {draws:,} draws a chain")
        return Result(sample, about, matches, warning)
    return Result(sample, about, matches, _diagnose(run, sample, states, draws))


def _diagnose(
    run: Run, sample: WeightedSample, states: Sequence[ChainState], draws: int
) -> str | None:
    problem = run.problem
    farthest = max(abs(state.current.latent).max() for state in states)
    if farthest > EDGE_OF_PRIOR and problem.user_move is None:
        return (
            "the chains lie where the prior's probability is below 1e-280, and some distributions "
            "cannot be computed any further out: check the prior's scale"
        )
    if draws < FEWEST_TO_JUDGE:
        return None
    cure = "raise warmup and draws, or give a start near the posterior's bulk"
    if problem.user_move is not None:
        cure = "change the proposal's step size, or leave proposal out"
    elif problem.metric is not None:
        cure = "raise draws, thin, simulations or epsilon, or use smc"

    assert sample.repeats is not None
    stay = int(sample.repeats.max())
    stuck = stay > max(LONGEST_STAY, LONGEST_STAY_SHARE * draws)
    if stuck or min(state.counts.accepted for state in states) < FEWEST_MOVES:
        return f"a chain stuck at one point for {stay:,} of its {draws:,} draws: {cure}"

    judged = min(draws, MOST_JUDGED)
    places = np.arange(len(states))[:, None] * draws + np.arange(judged) * draws // judged
    rows = np.searchsorted(sample.repeats.cumsum(dtype=int), places, "right")
    for name in problem.prior.free:
        worst = np.fmax.reduce(rhat(sample.values[name][rows]), axis=None)
        if worst > LARGEST_RHAT:
            return f"the chains disagree about {name} (R-hat {worst:.3g}): {cure}"
    return None
