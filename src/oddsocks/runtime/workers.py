"""Where blocks of work run: the calling thread, threads, processes or a user's executor."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, Protocol, Self

import numpy as np

from oddsocks.runtime import turns
from oddsocks.runtime.dask import DaskCluster, is_dask
from oddsocks.runtime.remote import BACKLOG, Block, Outcome, Processes
from oddsocks.validation import whole_number

MOST_WORKERS = 4096
BLOCK_SECONDS = 0.03  # on threads
HANDOVER = 1e-3  # seconds of work below which a thread costs more than it saves
BLOCK_GROWTH = 16  # over the largest so far, whose pace may have been a fluke
WAIT_SECONDS = 0.1


class Executor(Protocol):
    """One of `concurrent.futures`, or a Dask `Client`."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


WorkerChoice = int | Executor | None


def check_workers(workers: Any) -> WorkerChoice:
    if workers is None or hasattr(workers, "submit"):
        return workers
    try:
        return whole_number("workers", workers, most=MOST_WORKERS)
    except TypeError:
        raise TypeError(
            f"workers must be a count, an Executor or a Dask Client, not {workers!r}"
        ) from None


def still_open(choice: WorkerChoice) -> WorkerChoice:
    """The workers of an earlier call, or the default ones if their executor has since closed."""
    if choice is None or isinstance(choice, int):
        return choice
    if is_dask(choice):
        return choice if getattr(choice, "status", None) == "running" else None
    try:
        choice.submit(int)  # an Executor has no other way to tell
    except RuntimeError:
        return None
    return choice


@cache
def usable_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


class Workers:
    """Runs blocks on one `shared` object, and sizes them by what the earlier ones cost.

    A count means threads if the work is `compiled`, and otherwise processes.
    """

    def __init__(self, shared: object, choice: WorkerChoice, compiled: bool) -> None:
        self.shared = shared
        self.count = 1
        self.running: dict[Any, Block] = {}  # by future
        self._threads: Any = None
        self._processes: Processes | None = None
        self._own_threads: int | None = 1  # to start once they pay. None is one a core
        self._cancelled = np.zeros(1, np.uint8)
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._recent_seconds = 0.0
        self._recent_work = 0.0
        self._largest = 0
        self._backlog: float = BACKLOG
        self._cleanup = ExitStack()

        if choice is not None and not isinstance(choice, int):
            self._connect(choice)
        elif compiled:
            self._own_threads = choice
        elif choice is not None and choice > 1:
            self._start_processes(choice)

    def _start_processes(self, count: int) -> None:
        from oddsocks.runtime.pool import can_start_processes, processes

        if can_start_processes():
            with ExitStack() as stack:
                self._connect(stack.enter_context(processes(count)))
                self._cleanup = stack.pop_all()

    def _connect(self, executor: Executor) -> None:
        from concurrent.futures import ThreadPoolExecutor

        if is_dask(executor):
            self._processes = DaskCluster(executor, self.shared)
            self.count = self._processes.count
            return
        self.count = getattr(executor, "_max_workers", None) or usable_cores()
        if isinstance(executor, ThreadPoolExecutor):
            self._threads = executor
        else:
            self._processes = Processes(executor, self.shared, self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.abandon()
        if self._processes is not None:
            self._processes.close()
        elif self._threads is not None and self._own_threads != 1:
            self._threads.shutdown(wait=False)
        self._cleanup.close()
        if self._parallel:
            with turns.turn:  # the caller may run the model next, so let an abandoned turn end
                pass

    @property
    def _parallel(self) -> bool:
        return self._threads is not None or self._processes is not None

    @property
    def pace(self) -> float:
        """Seconds for one simulation or step, lately."""
        return max(self._recent_seconds / self._recent_work, 1e-9) if self._recent_work else 1.0

    @property
    def hungry(self) -> bool:
        return len(self.running) < (self._backlog * self.count if self._parallel else 1)

    def spread(self, work: float) -> None:
        """Follows a cluster's size, or starts the threads once `work` more is worth it."""
        if self._processes is not None:
            self.count = self._processes.capacity()
            self._backlog = self._processes.backlog(work * self.pace if self._recent_work else 0)
        if self._own_threads == 1 or self._parallel or self._recent_seconds <= HANDOVER / 4:
            return
        if work * self.pace > 4 * HANDOVER:
            from concurrent.futures import ThreadPoolExecutor

            self.count = self._own_threads or usable_cores()
            self._threads = ThreadPoolExecutor(self.count, "oddsocks")

    def block_size(self, left: float) -> int:
        """Blocks shrink toward the end of `left`, so that the workers finish together."""
        longest, shortest = BLOCK_SECONDS, HANDOVER
        if self._processes is not None:
            longest = self._processes.block_seconds
            shortest = longest / 10
        share = max(left / (2 * self.count), shortest / self.pace) if self._parallel else left
        return int(max(1, min(share, longest / self.pace, BLOCK_GROWTH * self._largest)))

    def submit(self, block: Block, again: bool = False) -> None:
        too_small = self._own_threads != 1 and block.size * self.pace < HANDOVER / 10
        if self._processes is not None:
            future = self._processes.submit(block, again)
        elif self._threads is not None and not too_small:
            future = self._threads.submit(block.run, self.shared, self._cancelled)
        else:
            future = _Done(block.run(self.shared, self._cancelled))
        self.running[future] = block
        future.add_done_callback(self._finished.put)

    def collect(self) -> tuple[Block, Outcome] | None:
        """A finished block and its outcome, or None after a short wait for one."""
        try:
            future = self._finished.get(timeout=WAIT_SECONDS)
        except Empty:
            return None
        if future not in self.running:  # it was abandoned
            return None
        block = self.running.pop(future)
        outcome = future.result() if self._processes is None else self._processes.result(future)
        if outcome is None:
            self.submit(block, again=True)
            return None
        memory = 1 - 1 / (4 * self.count)  # about the last four blocks of each worker
        self._recent_seconds = memory * self._recent_seconds + outcome.seconds
        self._recent_work = memory * self._recent_work + outcome.work
        self._largest = max(self._largest, outcome.work)
        return block, outcome

    def abandon(self) -> None:
        """Drops the blocks that ran ahead."""
        if not self.running:
            return
        self._cancelled[0] = 1
        self._cancelled = np.zeros(1, np.uint8)
        for future in self.running:
            future.cancel()
        self.running = {}


class _Done:
    """The future of a block that ran on the calling thread, without the cost of a real one."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def result(self) -> Outcome:
        return self.outcome

    def add_done_callback(self, callback: Any) -> None:
        callback(self)

    def cancel(self) -> None:
        pass
