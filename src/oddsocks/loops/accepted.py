"""Which particles a stage of accepting and rejecting keeps, and when it is over."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from oddsocks.core.kernel import INCLUSIVE
from oddsocks.loops.budget import Failures, Spent
from oddsocks.loops.particles import Particles, appended, joined, joined_where

PRUNE_AT = 1.25  # times the particles that must be kept
ANY_NUMBER = 2**60


@dataclass(frozen=True, eq=False)
class Accepted:
    """What a stage's first `done` simulations gave. Ctrl-C never finds one half updated."""

    origin: int  # the index of the stage's first simulation
    done: int = 0
    blocks: tuple[Particles, ...] = ()  # in the order of their indices
    held: int = 0
    hits: int = 0
    cutoff: float = math.inf  # nothing beyond this least tolerance is still held
    ties_dropped: int = 0  # particles at the cutoff that came too late to be held
    closest: float = math.inf
    failures: Failures = field(default_factory=Failures)

    @property
    def particles(self) -> Particles:
        return joined(self.blocks)

    def added_to(self, spent: Spent) -> Spent:
        return spent.plus(self.done, self.failures, self.origin + self.done)


@dataclass(frozen=True, eq=False)
class Recorded:
    """What one block of simulations gave."""

    particles: Particles
    failed: np.ndarray  # a row for each: its index, and then its theta
    closest: float


@dataclass(frozen=True)
class StoppingRule:
    """A stage ends after `simulations`, or once `hits` lie within `tolerance`, or at `deadline`.

    It keeps the hits. Of the others it keeps those within `bound`, and no more than the `nearest`.
    """

    simulations: int
    tolerance: float = -math.inf
    hits: int = ANY_NUMBER
    bound: float = -math.inf
    nearest: int = ANY_NUMBER
    deadline: float = math.inf

    def is_met(self, accepted: Accepted) -> bool:
        return accepted.done >= self.simulations or accepted.hits >= self.hits

    def current_bound(self, accepted: Accepted) -> float:
        """The largest least tolerance that can still be kept."""
        return max(self.tolerance, min(self.bound, accepted.cutoff))

    def simulations_left(self, accepted: Accepted) -> float:
        """An estimate, a little high."""
        per_hit = (accepted.done + 1) / (accepted.hits + 1)
        return 1.02 * per_hit * (self.hits - accepted.hits + 3)

    def add(self, accepted: Accepted, work: int, block: Recorded) -> Accepted:
        """`block` is of the next `work` simulations, and may have had a looser bound."""
        particles, failed, done = block.particles, block.failed, accepted.done + work
        hits = particles.index
        if self.bound > self.tolerance:
            bound = self.current_bound(accepted)
            particles = particles.where(particles.least_tolerance <= bound * INCLUSIVE)
            hits = particles.index[particles.least_tolerance <= self.tolerance * INCLUSIVE]
        if accepted.hits + len(hits) >= self.hits:  # what ran beyond the last hit never happened
            hits = hits[: self.hits - accepted.hits]
            particles = particles[: np.searchsorted(particles.index, hits[-1], "right")]
            failed = failed[failed[:, 0] < hits[-1]]
            done = int(hits[-1]) - accepted.origin + 1
        late_ties = 0
        if accepted.held >= self.nearest and accepted.cutoff > self.tolerance * INCLUSIVE:
            tied = particles.least_tolerance == accepted.cutoff  # pruning would only drop these
            late_ties, particles = int(tied.sum()), particles.where(~tied)
        accepted = Accepted(
            accepted.origin,
            done,
            appended(accepted.blocks, particles),
            accepted.held + len(particles),
            accepted.hits + len(hits),
            accepted.cutoff,
            accepted.ties_dropped + late_ties,
            min(accepted.closest, block.closest),
            accepted.failures + Failures(len(failed), failed[:, 1:]),
        )
        crowded = accepted.held > PRUNE_AT * max(self.nearest, accepted.hits)
        return self.pruned(accepted) if crowded else accepted

    def pruned(self, accepted: Accepted) -> Accepted:
        """Ties at the cutoff break by index, so the result is the same whenever this is called."""
        if accepted.held < self.nearest:
            return accepted
        least = np.concatenate([block.least_tolerance for block in accepted.blocks])
        cutoff = float(np.partition(least, self.nearest - 1)[self.nearest - 1])
        keep = least <= self.tolerance * INCLUSIVE
        dropped = 0
        if cutoff > self.tolerance * INCLUSIVE:
            keep = least < cutoff
            tied = np.flatnonzero(least == cutoff)
            room = self.nearest - int(keep.sum())
            keep[tied[:room]] = True
            dropped = len(tied) - room
            if cutoff == accepted.cutoff:
                dropped += accepted.ties_dropped
        kept = joined_where(accepted.blocks, keep)
        return replace(
            accepted, blocks=(kept,), held=len(kept), cutoff=cutoff, ties_dropped=dropped
        )
