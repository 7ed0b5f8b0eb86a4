"""What a fit may spend, and what it has spent."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

import numpy as np

from oddsocks.validation import MOST_SIMULATIONS

FAILURES_KEPT = 100
ENOUGH_EXACT = 1000
LARGEST_TIMED_SHARE = 0.1
# With no budget, a search that has found nothing ends after this many simulations, or after
# this many seconds once it has had a fair try.
PATIENCE = 10**7
PATIENCE_SECONDS = 10.0
FAIR_TRY = 5000


@dataclass(frozen=True, eq=False)
class Failures:
    """Simulations that gave NaN or infinity."""

    count: int = 0
    thetas: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of the first few

    def __add__(self, later: Failures) -> Failures:
        if not later.count:
            return self
        parts = [thetas for thetas in (self.thetas, later.thetas) if len(thetas)]
        thetas = np.concatenate(parts)[:FAILURES_KEPT].copy() if parts else self.thetas
        return Failures(self.count + later.count, thetas)


@dataclass(frozen=True, eq=False)
class Spent:
    """The account of the stages that are over."""

    simulations: int = 0
    failures: Failures = field(default_factory=Failures)
    next_index: int = 0  # no simulation has had this index, or any later one

    def plus(self, simulations: int, failures: Failures, next_index: int) -> Spent:
        return Spent(
            self.simulations + simulations,
            self.failures + failures,
            max(self.next_index, next_index),
        )


class Budget:
    """Simulations, seconds, both or neither.

    Only with seconds do the draws depend on timing. With neither, the moment at which a hopeless
    search gives up does.
    """

    def __init__(self, simulations: int | None = None, seconds: float | None = None) -> None:
        self.limited = simulations is not None or seconds is not None
        self.only_timed = simulations is None and seconds is not None
        self.simulations = MOST_SIMULATIONS if simulations is None else simulations
        self.seconds = math.inf if seconds is None else seconds
        self.started = time.monotonic()
        self.earlier = 0  # simulations of earlier calls, which say nothing of this one's pace

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def out_of_time(self) -> bool:
        return self.elapsed >= self.seconds

    def deadline(self, share: float) -> float:
        """The moment at which this share of the seconds has passed since now."""
        return time.monotonic() + share * self.seconds

    def total(self, spent: int) -> int:
        """The simulations that there will be in all, at the pace so far."""
        if self.seconds == math.inf or spent <= self.earlier:
            return self.simulations
        affordable = self.earlier + (spent - self.earlier) * self.seconds / self.elapsed
        return int(min(self.simulations, max(affordable, spent)))

    def draws_in_time(self, draws: float, simulations: int, exact: float = 0) -> float:
        """How many draws to widen the tolerance for, given the `exact` matches that there are.

        No one can know how many simulations some seconds will hold. So where they are few, a fit
        gives fewer draws, and not a tolerance that would accept nearly anything.
        """
        if self.seconds == math.inf:
            return draws
        if exact >= ENOUGH_EXACT:
            return min(draws, int(exact))
        return min(draws, max(int(LARGEST_TIMED_SHARE * simulations), 1))

    def out_of_patience(self, spent: int, fruitless: int) -> bool:
        """`fruitless` is the simulations since a search last came any nearer."""
        slow = self.elapsed > PATIENCE_SECONDS and fruitless >= FAIR_TRY
        return not self.limited and (spent >= PATIENCE or slow)
