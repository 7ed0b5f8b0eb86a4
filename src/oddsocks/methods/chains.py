"""What `mcmc` and `metropolis` share: their chains' state, burn-in and sampling."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from oddsocks.adaptation.warmup import independence_share
from oddsocks.loops.budget import Spent
from oddsocks.loops.chains import (
    ChainStage,
    ChainState,
    ChainTarget,
    Moves,
    account,
    advance,
    begin,
    total_counts,
)
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.run import Run

WARM_UP_SECONDS_SHARE = 0.5


class Phase(Enum):
    AXES = "axes"
    MIXTURE = "mixture"
    BURN_IN = "burn-in"
    SAMPLING = "sampling"


@dataclass(frozen=True, eq=False)
class Chains:
    """Several chains, part of the way through one stage."""

    spent: Spent  # before this stage
    target: ChainTarget
    moves: Moves
    states: tuple[ChainState, ...]
    phase: Phase
    thin: int = 1  # while sampling

    @classmethod
    def at(
        cls,
        spent: Spent,
        target: ChainTarget,
        moves: Moves,
        starts: Particles,
        scale: float,
        phase: Phase,
    ) -> Chains:
        scales = [np.full(starts.dimensions, scale)] * len(starts)
        return cls(spent, target, moves, begin(spent, starts, scales), phase)

    @property
    def total_spent(self) -> Spent:
        return account(self.spent, self.states)

    @property
    def scales(self) -> np.ndarray:
        return np.array([state.scales for state in self.states])

    def next_stage(
        self, phase: Phase, sources: Sequence[int] | None = None, scales: np.ndarray | None = None
    ) -> Chains:
        """A new stage, with a chain from where each of `sources` stands. By default, from each."""
        states = self.states if sources is None else [self.states[i] for i in sources]
        starts, spent = joined([state.current for state in states]), self.total_spent
        each = [state.scales if scales is None else scales for state in states]
        return replace(self, spent=spent, states=begin(spent, starts, each), phase=phase)

    def with_tuned_share(self) -> Chains:
        share = independence_share(total_counts(self.states), self.moves)
        return replace(self, moves=replace(self.moves, independence_share=share))


def warm_up_is_late(run: Run) -> bool:
    return run.budget.elapsed > WARM_UP_SECONDS_SHARE * run.budget.seconds


def warm_up(
    run: Run, chains: Chains, steps: int, *, thin: int, tuning: bool = False
) -> Iterator[Chains]:
    """One stage of warm-up. It ends early if it would leave no time for sampling."""
    budget = _share_of_budget(run, chains)
    stage = ChainStage(
        "warm-up", chains.target, chains.moves, steps, thin, budget, tuning, keep_latent=True
    )
    for states in advance(run, stage, chains.states):
        yield replace(chains, states=states)
        if warm_up_is_late(run):
            return


def sample(run: Run, chains: Chains, steps: int) -> Iterator[Chains]:
    """Nothing is tuned here, so each chain leaves its target invariant."""
    target = chains.target
    stage = ChainStage(
        "sampling",
        target,
        chains.moves,
        steps,
        chains.thin,
        _share_of_budget(run, chains),
        keep_summaries=target.tolerance > 0,
    )
    for states in advance(run, stage, chains.states):
        yield replace(chains, states=states)


def _share_of_budget(run: Run, chains: Chains) -> int:
    return (run.budget.simulations - chains.spent.simulations) // len(chains.states)
