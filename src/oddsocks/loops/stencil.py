"""Evaluates the log posterior around a point, in blocks on any workers."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from oddsocks.core.model import Watch
from oddsocks.core.stencil import log_posteriors
from oddsocks.core.streams import Purpose
from oddsocks.loops.problem import Problem
from oddsocks.loops.run import Run
from oddsocks.runtime.blocks import in_order
from oddsocks.runtime.remote import Block, Outcome


class Stencil(NamedTuple):
    """Each latent point is the centre plus two of the offsets."""

    centre: np.ndarray
    offsets: np.ndarray  # one a row
    pairs: np.ndarray  # for each point, the numbers of its offsets


def evaluate(run: Run, stencil: Stencil) -> Generator[np.ndarray, None, None]:
    """The values in order, some or none at a time. They end before the first that is not finite."""

    def block_of(first: int, end: int) -> Block:
        part = stencil._replace(pairs=stencil.pairs[first:end])
        return Block(first, end - first, _run_block, (part,))

    with closing(in_order(run.workers, block_of, 0, len(stencil.pairs))) as outcomes:
        for outcome in outcomes:
            yield np.empty(0) if outcome is None else outcome.value
            if outcome is not None and len(outcome.value) < outcome.work:
                return


def _run_block(problem: Problem, watch: Watch, stencil: Stencil) -> Outcome:
    key = problem.key(Purpose.CURVATURE)
    values = log_posteriors(problem.space, problem.scorer(None), watch, key, *stencil)
    return Outcome(values, len(stencil.pairs))
