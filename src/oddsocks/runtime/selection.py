"""Which rows a sweep keeps, and when it is over."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.trial import Field
from oddsocks.runtime.job import Block

SLACK = 1 + 1e-12  # a distance that equals the tolerance is accepted, however either was rounded


def _effective(log_sum: Any, log_square_sum: Any) -> Any:
    """(sum w)^2 / sum w^2, a shade low, so that rounding never leaves a sample short."""
    return np.exp(2 * log_sum - log_square_sum - 1e-9)


class Tally(NamedTuple):
    """A finished prefix of a sweep. It is replaced whole, so Ctrl-C never finds it half made."""

    done: int = 0
    rows: tuple[np.ndarray, ...] = ()
    held: int = 0
    hits: int = 0
    log_sum: float = -math.inf  # of the hits' weights
    log_square_sum: float = -math.inf
    cutoff: float = math.inf  # the reach of the worst spare row
    dropped: int = 0  # rows that tied with the cutoff, but came too late
    failures: int = 0
    closest: float = math.inf

    def merged(self) -> np.ndarray:
        return np.concatenate(self.rows) if len(self.rows) > 1 else self.rows[0]


class Selection(NamedTuple):
    """Keeps the hits, which are the rows within `epsilon`, and the best `spare` rows of all.

    The sweep ends after `budget` simulations, or once the hits' effective size is `wanted`.
    """

    budget: int
    epsilon: float = -math.inf
    wanted: float = math.inf
    spare: int = 0
    weighted: bool = False
    keep: bool = True  # False only counts the hits

    def bound(self, tally: Tally) -> float:
        """The largest reach that can still be kept."""
        return max(self.epsilon, tally.cutoff if self.spare else -math.inf) * SLACK

    def effective(self, tally: Tally) -> float:
        if self.weighted and tally.hits:
            return float(_effective(tally.log_sum, tally.log_square_sum))
        return tally.hits

    def complete(self, tally: Tally) -> bool:
        return tally.done >= self.budget or self.effective(tally) >= self.wanted

    def hits_needed(self, tally: Tally) -> int:
        """At least this many, since a hit adds at most 1 to the effective size."""
        return math.ceil(min(self.wanted - self.effective(tally), 2**60))

    def simulations_left(self, tally: Tally) -> float:
        """An estimate."""
        pace = (tally.done + 1) / (self.effective(tally) + 1)
        return min(self.budget - tally.done, 1.02 * pace * (self.hits_needed(tally) + 3))

    def add(self, tally: Tally, origin: int, work: int, block: Block) -> Tally:
        rows, failed, done = block.rows, block.failed, tally.done + work
        if self.spare:
            rows = rows[rows[:, Field.REACH] <= self.bound(tally)]
            hits = rows[rows[:, Field.REACH] <= self.epsilon * SLACK]
        else:
            hits = rows
        count, log_sum, log_square_sum = len(hits), tally.log_sum, tally.log_square_sum
        enough = self.hits_needed(tally)
        if self.weighted and count:
            log_weights = hits[:, Field.LOG_WEIGHT]
            sums = np.logaddexp.accumulate(np.append(log_sum, log_weights))[1:]
            squares = np.logaddexp.accumulate(np.append(log_square_sum, 2 * log_weights))[1:]
            reached = np.flatnonzero(_effective(sums, squares) >= self.wanted)
            enough = reached[0] + 1 if len(reached) else count + 1
            log_sum, log_square_sum = (float(s[min(enough, count) - 1]) for s in (sums, squares))
        if count >= enough:  # what ran beyond the last hit needed never happened
            count, last = int(enough), hits[enough - 1, Field.TICKET]
            rows = rows[: np.searchsorted(rows[:, Field.TICKET], last, "right")]
            failed, done = failed[failed < last], int(last) - origin + 1
        rows = rows if self.keep else rows[:0].copy()
        tally = tally._replace(
            done=done,
            rows=(*tally.rows, rows) if len(rows) or not tally.rows else tally.rows,
            held=tally.held + len(rows),
            hits=tally.hits + count,
            log_sum=log_sum,
            log_square_sum=log_square_sum,
            failures=tally.failures + len(failed),
            closest=min(tally.closest, block.closest),
        )
        return self.pruned(tally) if tally.held > 1.25 * max(self.spare, tally.hits) else tally

    def pruned(self, tally: Tally) -> Tally:
        """Ties at the cutoff break by ticket, so the result is the same whenever this is called."""
        if not self.spare or tally.held < self.spare:
            return tally
        rows = tally.merged()
        reach = rows[:, Field.REACH]
        cutoff = float(np.partition(reach, self.spare - 1)[self.spare - 1])
        keep, dropped = reach <= self.epsilon * SLACK, 0
        if cutoff > self.epsilon * SLACK:
            keep, tied = reach < cutoff, np.flatnonzero(reach == cutoff)
            room = self.spare - int(keep.sum())
            keep[tied[:room]] = True
            dropped = len(tied) - room + (tally.dropped if cutoff == tally.cutoff else 0)
        rows = rows[keep]
        return tally._replace(rows=(rows,), held=len(rows), cutoff=cutoff, dropped=dropped)
