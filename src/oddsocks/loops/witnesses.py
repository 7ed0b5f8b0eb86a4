"""Simulations that can be run again, to tell whether a model is still the same.

A witness rests only on its saved parameters and on the stream of `Purpose.FIT`, which is frozen.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from oddsocks.core.candidates import Listed
from oddsocks.core.importance import ImportanceLoop
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Watch
from oddsocks.core.streams import Purpose
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.models.function import Model
from oddsocks.models.protocols import Continues
from oddsocks.models.reference_table import Table
from oddsocks.runtime.remote import Outcome

MOST_WITNESSES = 64
MOST_BATCHES = 8  # each must be saved and run again whole


@dataclass(frozen=True, eq=False)
class Witness:
    """A simulation or likelihood, and the call of the model that it came in."""

    scaling: Scaling | None
    first: int  # the index of the first of `thetas`
    thetas: np.ndarray  # one row, or a whole batch
    index: int
    distance: float


def takes_witnesses(problem: Problem) -> bool:
    """Only a user's functions can change unseen, since any other model has its `identity`.

    A user's summary or distance is seen through such a model only if it draws alike in every
    release.
    """
    if isinstance(problem.model, Model):
        return True
    metric = problem.metric
    is_frozen = isinstance(problem.model, Continues | Table)
    return is_frozen and metric is not None and metric.has_functions


def lone_witnesses(particles: Particles, scaling: Scaling | None) -> list[Witness]:
    """Of particles that each had a call of the model to themselves."""
    chosen = particles[:MOST_WITNESSES]
    return [
        Witness(scaling, int(index), theta[None].copy(), int(index), float(distance))
        for index, theta, distance in zip(chosen.index, chosen.theta, chosen.distance, strict=True)
    ]


def batch_witnesses(
    particles: Particles, scaling: Scaling | None, first: int, thetas: np.ndarray
) -> list[Witness]:
    """Of those of the particles that came from one batch."""
    chosen = particles[particles.index < first + len(thetas)][:MOST_WITNESSES]
    return [
        Witness(scaling, first, thetas, int(index), float(distance))
        for index, distance in zip(chosen.index, chosen.distance, strict=True)
    ]


def add_witnesses(kept: list[Witness], later: list[Witness]) -> None:
    """Keeps the earliest, which range over the prior, and the latest, in the posterior."""
    kept += later
    if later and len(later[0].thetas) > 1:
        batches = [call[0].first for call in by_call(kept) if len(call[0].thetas) > 1]
        dropped = batches[MOST_BATCHES // 2 : -MOST_BATCHES // 2]
        kept[:] = [witness for witness in kept if witness.first not in dropped]
    del kept[MOST_WITNESSES // 2 : -MOST_WITNESSES // 2]


def by_call(witnesses: Sequence[Witness]) -> list[list[Witness]]:
    """Those of one call share one array of `thetas`, in a file too."""
    return [list(call) for _, call in groupby(witnesses, lambda witness: id(witness.thetas))]


def replay_block(problem: Problem, watch: Watch, calls: list[list[Witness]]) -> Outcome:
    """For each call, its witnesses' distances now, with NaN for a simulation that fails."""
    return Outcome([_replayed(problem, watch, call) for call in calls], len(calls))


def _replayed(problem: Problem, watch: Watch, call: list[Witness]) -> list[float]:
    first, thetas = call[0].first, call[0].thetas
    count, width = thetas.shape
    loop = ImportanceLoop(
        Listed(thetas, first, count),
        problem.scorer(call[0].scaling),
        watch,
        kernel=Kernel.UNIFORM,
        bound=math.inf,
        tolerance=-math.inf,
        closest=math.inf,
        simulation_key=problem.key(Purpose.FIT),
        acceptance_key=problem.key(Purpose.ACCEPTANCE),
        keep_latent=False,
        keep_summaries=False,
    )
    loop.run(first, first, first + count, 1)
    particles = Particles(loop.accepted.take(), width, 0)
    distances = dict(zip(particles.index.tolist(), particles.distance.tolist(), strict=True))
    return [distances.get(witness.index, math.nan) for witness in call]
