"""Finds Laplace's approximation for chains that are warming up, and tries jumps by it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsocks.adaptation import laplace, warmup
from oddsocks.loops.budget import Failures
from oddsocks.loops.chains import Moves
from oddsocks.loops.run import Run
from oddsocks.loops.stencil import evaluate
from oddsocks.methods.chains import Chains, warm_up, warm_up_is_late

STEPS = 200  # of each chain
INDEPENDENCE_SHARE = 0.5
EARLY_ACCEPTANCE = 0.4  # of the jumps, which makes more warm-up needless
USEFUL_ACCEPTANCE = 0.05  # which beats a random walk if no other proposal is to come


class Trial(NamedTuple):
    centre: np.ndarray  # where the curvature is measured
    is_mean: bool  # otherwise a step of Newton's method gives the Gaussian's mean
    acceptance: float  # of the jumps, which each chain must exceed

    @classmethod
    def toward_mode(cls, point: np.ndarray) -> Trial:
        """For chains that may be far from the bulk. A Gaussian is found exactly from anywhere."""
        return cls(point, False, EARLY_ACCEPTANCE)

    @classmethod
    def at_mean(cls, mean: np.ndarray, final: bool) -> Trial:
        """For chains that have settled. The mode of a skewed posterior is far from its bulk."""
        return cls(mean, True, USEFUL_ACCEPTANCE if final else EARLY_ACCEPTANCE)

    def is_passed_by(self, chains: Chains) -> bool:
        """Every chain must jump well. One in another mode cannot, so that mode is not lost."""
        return all(
            state.counts.independence_accepted
            > self.acceptance * state.counts.independence_proposed
            for state in chains.states
        )


def laplace_trial(run: Run, chains: Chains, trial: Trial) -> Iterator[Chains]:
    """`chains` begin a stage. If there is no approximation, they take no steps."""
    space = run.problem.space
    stencil = laplace.stencil_at(trial.centre, chains.moves.axes)
    parts = []
    with closing(evaluate(run, stencil)) as evaluations:
        for part in evaluations:
            parts.append(part)
            chains = replace(chains, spent=chains.spent.plus(len(part), Failures(), 0))
            yield chains
            if warm_up_is_late(run):
                return
    found = laplace.approximate(space, stencil, np.concatenate(parts))
    if found is not None:
        if trial.is_mean:
            found = found._replace(mean=trial.centre)
        gaussian = found.gaussian(space)
        proposal = warmup.widened(space, [gaussian], [1.0], gaussian)
        axes = warmup.principal_axes(found.axes.T @ found.axes)
        chains = replace(chains, moves=Moves(axes, proposal, INDEPENDENCE_SHARE))
        yield from warm_up(run, chains, STEPS, thin=STEPS)
