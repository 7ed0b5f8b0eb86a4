"""One call of a sampling method, as a numbered sequence of stages.

A method is a deterministic function of its stages' results. So the journal of those results is
all that a checkpoint holds: on resuming, the method runs again, and finished stages return at once.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable
from typing import Any

from oddsocks.core.chain import Count
from oddsocks.core.trial import Field
from oddsocks.runtime.checkpoint import Checkpoint, Journal
from oddsocks.runtime.job import Job, Stage, Walk, total_counts
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.selection import Selection, Tally
from oddsocks.runtime.workers import Outcome, Workers
from oddsocks.validation import MOST_SIMULATIONS

STAGE_TICKETS = 2**40
# With no budget, a search that has found nothing ends after this many simulations, or after
# this many seconds once it has had a fair try.
PATIENCE, PATIENCE_SECONDS, FAIR_TRY = 10**7, 10.0, 5000


class Run:
    def __init__(
        self,
        job: Job,
        workers: Workers,
        progress: Progress,
        budget: int | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.job, self.workers, self.progress, self.budget = job, workers, progress, budget
        self.checkpoint = checkpoint
        self.journal: Journal = {} if checkpoint is None else checkpoint.journal
        self.stages, self.started = 0, time.monotonic()
        self.snapshot: Callable[[], Any] = lambda: None  # the posterior so far, for Ctrl-C

    def _total(self, of_tally: str, of_walk: Count) -> int:
        entries = [entry for number, entry in self.journal.items() if number <= self.stages]
        return sum(
            getattr(e, of_tally) if isinstance(e, Tally) else sum(int(w.counts[of_walk]) for w in e)
            for e in entries
        )

    @property
    def simulations(self) -> int:
        return self._total("done", Count.SIMULATIONS)

    @property
    def failures(self) -> int:
        return self._total("failures", Count.FAILURES)

    @property
    def left(self) -> int:
        return (self.budget or MOST_SIMULATIONS) - self.simulations

    @property
    def latest(self) -> Any:
        """The state of the stage that is running, or that ran last."""
        return self.journal.get(self.stages)

    def out_of_patience(self, fruitless: int) -> bool:
        """`fruitless` is the simulations since the search last came any nearer."""
        slow = time.monotonic() - self.started > PATIENCE_SECONDS and fruitless >= FAIR_TRY
        return self.budget is None and (self.simulations >= PATIENCE or slow)

    def _report(self, label: str, done: float, accepted: float, tolerance: float) -> None:
        self.progress.update(label, done, accepted, tolerance)
        if self.checkpoint is not None:
            self.checkpoint.save_if_due()

    def _replay(self, stage: Stage, origin: int, ticket: int, budget: int) -> list[float]:
        """The distance of one simulation, run again; empty if it fails."""
        start = (ticket - origin) // self.job.batch * self.job.batch
        span = start, min(start + self.job.batch, budget)
        self.workers.submit(span, 1, "sweep", stage, origin, span, math.inf, math.inf, 2**60)
        while not (finished := self.workers.collect()):
            pass
        block, _, error, _ = finished[1]
        if error is not None:
            raise error
        return list(block.rows[block.rows[:, Field.TICKET] == ticket, Field.DISTANCE])

    def sweep(
        self,
        label: str,
        stage: Stage,
        selection: Selection,
        tally: Tally = Tally(),  # noqa: B008
        guarded: bool = False,
    ) -> Tally:
        """Accept or reject until `selection` is complete or, if `guarded`, seems hopeless."""
        self.stages += 1
        origin, pool, batch = self.stages * STAGE_TICKETS, self.workers, self.job.batch
        tally = self.journal.setdefault(self.stages, tally)  # type: ignore[assignment]
        if self.checkpoint is not None and tally.held:
            self.checkpoint.verify(
                tally, lambda t: self._replay(stage, origin, t, selection.budget)
            )
        frontier = tally.done
        holes: list[tuple[int, int]] = []  # left by blocks that stopped at their quota
        ready: dict[int, Outcome] = {}
        while not selection.complete(tally):
            if guarded and not tally.hits and self.out_of_patience(tally.done):
                break
            left = selection.simulations_left(tally)
            pool.spread(left)
            while pool.hungry and (holes or frontier < selection.budget):
                if holes:
                    span = heapq.heappop(holes)
                else:
                    size = pool.block_size(max(left - (frontier - tally.done), 1))
                    span = frontier, min(frontier + -(-size // batch) * batch, selection.budget)
                    frontier = span[1]
                state = selection.bound(tally), tally.closest, selection.hits_needed(tally)
                pool.submit(span, span[1] - span[0], "sweep", stage, origin, span, *state)
            if finished := pool.collect():
                (start, stop), outcome = finished
                ready[start] = outcome
                if outcome.error is None and start + outcome.work < stop:
                    heapq.heappush(holes, (start + outcome.work, stop))
            while tally.done in ready and not selection.complete(tally):
                block, work, error, _ = ready.pop(tally.done)
                tally = self.journal[self.stages] = selection.add(tally, origin, work, block)
                if error and (
                    isinstance(error, KeyboardInterrupt) or not selection.complete(tally)
                ):
                    raise error
            done = max(tally.done / selection.budget, selection.effective(tally) / selection.wanted)
            accepted = max(tally.hits, min(tally.held, selection.spare)) / max(tally.done, 1)
            self._report(label, done, accepted, selection.bound(tally))
        pool.abandon()
        tally = self.journal[self.stages] = selection.pruned(tally)
        return tally

    def walk(
        self, label: str, stage: Stage, starts: list[Walk], steps: int, thin: int = 1
    ) -> tuple[Walk, ...]:
        """Advances each chain by `steps`, or until its share of the budget is spent."""
        budget, pool = self.left // len(starts), self.workers
        self.stages += 1
        fresh = tuple(Walk.begin(start.current, start.scales) for start in starts)
        walks: tuple[Walk, ...] = self.journal.setdefault(self.stages, fresh)  # type: ignore[assignment]

        def unfinished(walk: Walk) -> bool:
            return bool(
                walk.counts[Count.STEPS] < steps and walk.counts[Count.SIMULATIONS] < budget
            )

        waiting = [chain for chain, walk in enumerate(walks) if unfinished(walk)]
        total = total_counts(walks)
        while waiting or pool.running:
            left = steps * len(walks) - int(total[Count.STEPS])
            pool.spread(left)
            while waiting and pool.hungry:
                walk = walks[chain := waiting.pop(0)]
                at = int(walk.counts[Count.STEPS])
                size = pool.block_size(left * 2)
                if self.job.batch > 1:  # a batch must not be simulated twice
                    size += -(at + size) % self.job.cycle
                size = min(size, steps - at)
                origin = self.stages * STAGE_TICKETS + chain * (STAGE_TICKETS // len(walks))
                last = walk.rows[-1][-1, Field.TICKET] if walk.rows else math.nan
                task = stage, origin, walk._replace(rows=()), (at + size, steps, thin, budget), last
                pool.submit(chain, size, "walk", *task)
            if finished := pool.collect():
                chain, (walk, _, error, _) = finished
                total += walk.counts - walks[chain].counts
                rows = walks[chain].rows + (walk.rows if len(walk.rows[0]) else ())
                walks = (*walks[:chain], walk._replace(rows=rows), *walks[chain + 1 :])
                self.journal[self.stages] = walks
                if error is not None:
                    raise error
                if unfinished(walk):
                    waiting.append(chain)
            accepted = total[Count.MOVES] / max(total[Count.STEPS], 1)
            tolerance = stage.epsilon if self.job.metric else math.inf
            done = total[Count.STEPS] / (steps * len(walks))
            self._report(label, done, accepted, tolerance)
        return walks
