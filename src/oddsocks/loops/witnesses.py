"""Simulations that can be run again, to tell whether a model is still the same."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oddsocks.core.candidates import Listed
from oddsocks.core.importance import ImportanceLoop
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Watch
from oddsocks.core.streams import Purpose
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.runtime.remote import Outcome

MOST_WITNESSES = 8


@dataclass(frozen=True, eq=False)
class Witness:
    """One call of a model: a single simulation, or a whole batch."""

    scaling: Scaling | None
    first: int  # the index of the first of `thetas`
    thetas: np.ndarray
    index: int  # of the one whose distance is known
    distance: float


def replay_block(problem: Problem, watch: Watch, witness: Witness) -> Outcome:
    """The block that gives the witness's distance now, or NaN if its simulation fails."""
    count, width = witness.thetas.shape
    if width != problem.prior.columns.width:
        return Outcome(math.nan, 1)
    loop = ImportanceLoop(
        Listed(witness.thetas, witness.first, count),
        problem.scorer(witness.scaling),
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
    loop.run(witness.first, witness.first, witness.first + count, 1)
    particles = Particles(loop.accepted.array(), width, 0)
    distances = particles.distance[particles.index == witness.index]
    return Outcome(float(distances[0]) if len(distances) else math.nan, 1)


def chain_witnesses(problem: Problem, points: Particles, scaling: Scaling | None) -> list[Witness]:
    """From where chains stand, for those that began at given starts and so had no other stage."""
    if scaling is not None and problem.model.batch:  # a point may have come in a batch
        return []
    return lone_witnesses(points[points.index >= 0], scaling)


def lone_witnesses(particles: Particles, scaling: Scaling | None) -> list[Witness]:
    """For a model that takes one candidate a call."""
    chosen = particles[:MOST_WITNESSES]
    return [
        Witness(scaling, int(index), theta[None].copy(), int(index), float(distance))
        for index, theta, distance in zip(chosen.index, chosen.theta, chosen.distance, strict=True)
    ]
