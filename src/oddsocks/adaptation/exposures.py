"""Weights for a sample whose later proposals were fitted to its own earlier particles.

Such a proposal is a little too dense at those very particles, and most of all in the tails. Pooled
with it as in population.py, they would weigh too little, and the posterior would be too narrow.
So each batch answers for a share of the posterior in proportion to its tries, and only where it is
far thinner than the pool does it hand that share to the others (after Veach and Guibas 1995).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.adaptation.population import Batch
from oddsocks.core.prior import Space
from oddsocks.loops.particles import Particles
from oddsocks.loops.proposal import Proposal

THIN = 2  # a proposal is thin where the pool is over this many times as dense


@dataclass(frozen=True, eq=False)
class Source:
    """Consecutive batches from one proposal."""

    proposal: Proposal
    tries: float
    last_index: float  # of their particles


def with_batch(sources: Sequence[Source], batch: Batch) -> tuple[Source, ...]:
    last_index = float(batch.particles.index.max(initial=sources[-1].last_index if sources else -1))
    added = Source(batch.proposal, batch.tries, last_index)
    if sources and sources[-1].proposal.is_same(batch.proposal):
        return (*sources[:-1], replace(added, tries=sources[-1].tries + batch.tries))
    return (*sources, added)


def log_exposures(space: Space, sources: Sequence[Source], particles: Particles) -> np.ndarray:
    """Its own source's tries x proposal / prior, over the share that this answers for there."""
    latent = particles.latent
    log_ratios = np.array([source.proposal.log_ratios(space, latent) for source in sources])
    tries = np.array([source.tries for source in sources])
    largest = log_ratios.max(axis=0)
    ratios = np.exp(log_ratios - largest)
    enough = tries @ ratios / tries.sum() / THIN
    claims = np.minimum(ratios / enough, 1)  # a source's share is in proportion to tries x claim
    own = np.searchsorted([source.last_index for source in sources], particles.index)
    own_ratios = ratios[own, np.arange(len(particles))]
    return largest + np.log(np.maximum(own_ratios, enough) * (tries @ claims))
