"""A Dask cluster, whose workers come and go."""

from __future__ import annotations

import math
import time
from typing import Any

from oddsocks.runtime.remote import BACKLOG, Block, Outcome, Processes, serve

MOST_LOSSES = 10  # of a whole cluster
RECOUNT_SECONDS = 0.5
# An adaptive cluster asks for a thread for each 5 s of work that it can see. With over twice that
# out for each thread, it keeps doubling.
GROWING_BACKLOG_SECONDS = 12


def is_dask(executor: object) -> bool:
    return hasattr(executor, "scatter")


class DaskCluster(Processes):
    """The shared object is scattered, which needs a worker and does not ask for one.

    So until there is one, blocks go without it. They make the demand, and the first to run asks.
    """

    block_seconds = 0.5  # its scheduler costs some milliseconds a block

    def __init__(self, client: Any, shared: object) -> None:
        super().__init__(client, shared, 1)
        self.counted = -math.inf
        self.losses = 0
        self.scattered: Any = None
        if client.nthreads():
            self._scatter()

    def _scatter(self) -> None:
        self.scattered = self.executor.scatter(self.pickled, broadcast=True, hash=False)

    def capacity(self) -> int:
        if time.monotonic() > self.counted + RECOUNT_SECONDS:
            self.count = max(1, sum(self.executor.nthreads().values()))
            self.counted = time.monotonic()
        return self.count

    def backlog(self, seconds: float) -> float:
        # At most half of what is left, since that is an estimate.
        ahead = min(seconds / (2 * self.count), GROWING_BACKLOG_SECONDS)
        return max(BACKLOG, ahead / self.block_seconds)

    def submit(self, block: Block, again: bool) -> Any:
        return self.executor.submit(serve, self._message(block), self.scattered, pure=False)

    def result(self, future: Any) -> Outcome | None:
        try:
            outcome = future.result()
        except Exception:
            # Dask reruns a lost worker's blocks, unless every copy of the shared object was lost.
            if future.status not in ("cancelled", "lost") or self.losses == MOST_LOSSES:
                raise
            if self.scattered is not None and self.scattered.status != "finished":
                self.losses += 1
                self.scattered = None
            return None
        if outcome is None and self.scattered is None:
            self._scatter()
        return outcome
