"""The rows that the loops record, by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsocks.core.particle import Field

SMALL_BLOCK = 4096  # numbers


@dataclass(frozen=True, eq=False)
class Particles:
    """One row each, laid out as in core/particle.pxd."""

    rows: np.ndarray
    width: int  # of theta
    dimensions: int  # of the latent point, or 0 if that was not kept

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | np.ndarray) -> Particles:
        return Particles(self.rows[chosen], self.width, self.dimensions)

    def where(self, kept: np.ndarray) -> Particles:
        """By a mask. If that keeps them all, nothing is copied."""
        return self if kept.all() else self[kept]

    @property
    def index(self) -> np.ndarray:
        return self.rows[:, Field.INDEX]

    @property
    def distance(self) -> np.ndarray:
        """Under a likelihood, minus its log."""
        return self.rows[:, Field.DISTANCE]

    @property
    def least_tolerance(self) -> np.ndarray:
        return self.rows[:, Field.LEAST_TOLERANCE]

    @property
    def theta(self) -> np.ndarray:
        return self.rows[:, Field.THETA : Field.THETA + self.width]

    @property
    def latent(self) -> np.ndarray:
        start = Field.THETA + self.width
        return np.ascontiguousarray(self.rows[:, start : start + self.dimensions])

    def latent_of(self, chosen: np.ndarray) -> np.ndarray:
        """A copy of those rows of `latent`, without one of the rest."""
        start = Field.THETA + self.width
        return self.rows[chosen, start : start + self.dimensions]

    @property
    def summaries(self) -> np.ndarray:
        """No columns if they were not kept."""
        return self.rows[:, Field.THETA + self.width + self.dimensions :]

    def with_distances(self, distances: np.ndarray) -> Particles:
        """Measured anew. Each keeps its acceptance uniform, and any that overflowed are dropped."""
        rows = self.rows.copy()
        apart = self.distance > 0
        rows[:, Field.DISTANCE] = distances
        rows[:, Field.LEAST_TOLERANCE] = distances
        rows[apart, Field.LEAST_TOLERANCE] *= self.least_tolerance[apart] / self.distance[apart]
        if np.isnan(distances).any():
            rows = rows[~np.isnan(distances)]
        return Particles(rows, self.width, self.dimensions)

    def without(self, *, latent: bool = False, summaries: bool = False) -> Particles:
        parts = [self.rows[:, : Field.THETA + self.width]]
        if not latent:
            parts.append(self.latent)
        if not summaries:
            parts.append(self.summaries)
        return Particles(np.hstack(parts), self.width, 0 if latent else self.dimensions)


def unscored(
    thetas: np.ndarray, latent: np.ndarray, summaries: int, distances: np.ndarray
) -> Particles:
    """Particles that no simulation gave, such as a chain's starts. Their index is -1."""
    head = np.zeros((len(thetas), Field.THETA))
    head[:, Field.INDEX] = -1
    head[:, Field.DISTANCE] = distances
    rows = np.hstack([head, thetas, latent, np.zeros((len(thetas), summaries))])
    return Particles(rows, thetas.shape[1], latent.shape[1])


def joined(blocks: Sequence[Particles]) -> Particles:
    if len(blocks) == 1:
        return blocks[0]
    rows = np.concatenate([block.rows for block in blocks])
    return Particles(rows, blocks[0].width, blocks[0].dimensions)


def joined_where(blocks: Sequence[Particles], kept: np.ndarray) -> Particles:
    """`joined(blocks)[kept]`, with one copy of each row that is kept and none of the others."""
    first = blocks[0]
    rows = np.empty((np.count_nonzero(kept), first.rows.shape[1]))
    read = written = 0
    for block in blocks:
        chosen = np.flatnonzero(kept[read : read + len(block)])
        # In its default mode, `take` would fill a buffer first.
        block.rows.take(chosen, axis=0, out=rows[written : written + len(chosen)], mode="clip")
        read, written = read + len(block), written + len(chosen)
    return Particles(rows, first.width, first.dimensions)


def appended(blocks: tuple[Particles, ...], block: Particles) -> tuple[Particles, ...]:
    """Large blocks are never copied, and small ones never pile up."""
    if blocks and not len(block):
        return blocks
    if blocks and blocks[-1].rows.size + block.rows.size < SMALL_BLOCK:
        return (*blocks[:-1], joined([blocks[-1], block]))
    return (*blocks, block)
