"""How large the pilots' batches are, and how much care they can afford between tolerances."""

from __future__ import annotations

from dataclasses import dataclass

from oddsocks.adaptation.population import Batch

# With a small budget, each of these is at most the share of it that stands beside it.
FIRST_BATCH, FIRST_BATCH_SHARE = 2000, 0.1
LEAST_BATCH, LEAST_BATCH_SHARE = 300, 0.01
FIRM, FIRM_SHARE = 100, 0.01

FEWEST_SIMULATIONS = 30  # in a batch, whatever the budget
LEAST_FIRM = 15
FIRM_FOR_A_DIMENSION = 10
MOST_FIRM = 1000  # well within the particles that a pool keeps, or no tolerance would ever be firm
BATCH_GROWTH = 0.15  # of what has been spent
BATCH_SECONDS_SHARE = 0.05
OVERFULL = 4  # a batch may bring this many times the particles that will be kept


@dataclass(frozen=True)
class Schedule:
    total: int  # the simulations that there will be in all
    dimensions: int

    @property
    def first_batch(self) -> int:
        return max(min(FIRST_BATCH, int(FIRST_BATCH_SHARE * self.total)), FEWEST_SIMULATIONS)

    @property
    def least_batch(self) -> int:
        return max(min(LEAST_BATCH, int(LEAST_BATCH_SHARE * self.total)), FEWEST_SIMULATIONS)

    def later_batch(self, spent: int) -> int:
        return max(self.least_batch, int(BATCH_GROWTH * spent))

    @property
    def least_firmness(self) -> float:
        """The effective size that the stakes must have at a tolerance, before it is taken."""
        wanted = min(max(FIRM, FIRM_FOR_A_DIMENSION * self.dimensions), MOST_FIRM)
        return min(wanted, max(FIRM_SHARE * self.total, LEAST_FIRM))


def largest_batch(latest: Batch, particles: int) -> int:
    """Keeps memory in proportion to `particles`, if `latest` shows how many a simulation gives."""
    return int(OVERFULL * particles * latest.simulations / (len(latest.particles) + 1))
