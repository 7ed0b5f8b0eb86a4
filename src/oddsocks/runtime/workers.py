"""Where blocks of work run: the calling thread, threads, processes or a user's executor."""

from __future__ import annotations

import os
import pickle
import random
import time
from collections.abc import Hashable
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

import numpy as np

from oddsocks.core.model import NEVER
from oddsocks.validation import whole_number

MOST_WORKERS = 4096
MOST_LOSSES = 10  # of a whole cluster
HANDOVER = 1e-3  # seconds of work below which a thread costs more than it saves
THIS_PROCESS = os.urandom(8).hex()
_jobs: dict[str, Any] = {}  # in a worker: the latest jobs that it was sent, by token


class Outcome(NamedTuple):
    """What a method of a job returns. After an error, `value` covers the work before it."""

    value: Any
    work: int  # simulations or steps
    error: BaseException | None = None
    seconds: float = 0.0


def check_workers(workers: Any) -> Any:
    if workers is None or hasattr(workers, "submit"):
        return workers
    try:
        return whole_number("workers", workers, most=MOST_WORKERS)
    except TypeError:
        raise TypeError(
            f"workers must be a count, an Executor or a Dask Client, not {workers!r}"
        ) from None


@cache
def usable_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


class Workers:
    """Calls methods of one job, and sizes blocks by what the earlier ones cost."""

    def __init__(self, job: Any, workers: Any, compiled: bool) -> None:
        self.job = job
        self.executor: Any = None
        self.running: dict[Any, Any] = {}  # future -> its label and call
        self.requested = workers if workers is not None or compiled else 1
        self.threaded = compiled and not hasattr(workers, "submit")
        self.remote = not self.threaded and self.requested != 1
        self.grain = 0.15 if self.remote else 0.03  # seconds of work in a block
        self.count = 1
        self.cancelled = np.zeros(1, np.uint8)
        self.finished: SimpleQueue[Any] = SimpleQueue()
        self.seconds, self.work, self.largest = 0.0, 0.0, 0
        self.token = os.urandom(8).hex()
        self.payload: Any = None
        if self.remote:
            self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.abandon()
        if self.threaded and self.executor is not None:
            self.executor.shutdown(wait=False)
        _jobs.pop(self.token, None)

    def _connect(self) -> None:
        if isinstance(self.requested, int):
            from loky import get_reusable_executor

            self.executor = get_reusable_executor(self.requested, timeout=300)
        else:
            self.executor = self.requested
        self.dask = hasattr(self.executor, "scatter")
        if self.dask:
            self.grain = 0.5  # its scheduler costs some milliseconds a block
            self.count = max(1, sum(self.executor.nthreads().values()))
        else:
            self.count = getattr(self.executor, "_max_workers", None) or usable_cores()
        self.fresh = self.count  # the first block of each worker carries the job
        from concurrent.futures import ThreadPoolExecutor

        if isinstance(self.executor, ThreadPoolExecutor):
            self.remote = False
            return
        import cloudpickle

        try:
            self.payload = cloudpickle.dumps(self.job)
        except Exception as error:
            raise TypeError(
                f"workers in other processes need a model that can be pickled ({error}): "
                "open files and connections inside the simulator, or pass a ThreadPoolExecutor"
            ) from error
        self.pickled, self.losses = self.payload, 0
        if self.dask:
            self._scatter()

    def _scatter(self) -> None:
        self.payload = self.executor.scatter(self.pickled, broadcast=True, hash=False)

    def spread(self, work: float) -> None:
        """Starts the threads, once `work` more is known to be worth it."""
        if not self.threaded or self.executor is not None or self.requested == 1:
            return
        if self.work and work * self.pace > 4 * HANDOVER and self.seconds > HANDOVER / 4:
            from concurrent.futures import ThreadPoolExecutor

            self.count = self.requested or usable_cores()
            self.executor = ThreadPoolExecutor(self.count, "oddsocks")

    @property
    def pace(self) -> float:
        """Seconds for one simulation or step, lately."""
        return max(self.seconds / self.work, 1e-9) if self.work else 1.0

    @property
    def hungry(self) -> bool:
        """One spare block a worker hides the time that results take to travel."""
        return len(self.running) < (2 * self.count if self.executor is not None else 1)

    def block_size(self, left: float) -> int:
        """Blocks shrink toward the end of `left`, so that the workers finish together."""
        share = left if self.executor is None else max(left / (2 * self.count), self._least())
        return int(max(1, min(share, self.grain / self.pace, 16 * self.largest)))

    def _least(self) -> float:
        return (self.grain / 10 if self.remote else HANDOVER) / self.pace

    def submit(self, label: Hashable, work: int, method: str, *arguments: Any) -> None:
        if self.executor is None or (self.threaded and work * self.pace < HANDOVER / 10):
            ticket: Any = _Done(_timed(self.job, method, (*arguments, self.cancelled)))
            self.running[ticket] = label, None
            self.finished.put(ticket)
        else:
            self._send(label, (method, arguments), resend=False)

    def _send(self, label: Hashable, call: tuple[str, Any], resend: bool) -> None:
        method, arguments = call
        submit = self.executor.submit
        if not self.remote:
            future = submit(_timed, self.job, method, (*arguments, self.cancelled))
        else:
            payload = self.payload if resend or self.dask or self.fresh > 0 else None
            self.fresh -= 1
            origin = THIS_PROCESS, os.getpid()
            # Bytes pass through Dask as they are; it would search tuples for tasks.
            message = pickle.dumps((self.token, origin, method, arguments))
            future = submit(_serve, message, payload, **({"pure": False} if self.dask else {}))
        self.running[future] = label, call
        future.add_done_callback(self.finished.put)

    def collect(self) -> tuple[Any, Outcome] | None:
        """The label and outcome of a finished block, or None after a short wait for one."""
        try:
            future = self.finished.get(timeout=0.1)
        except Empty:
            return None
        if future not in self.running:
            return None
        label, call = self.running.pop(future)
        try:
            outcome = future.result()
        except Exception:
            # Dask reruns a lost worker's blocks, unless every copy of the job was lost too.
            lost = self.remote and self.dask and future.status in ("cancelled", "lost")
            if not lost or self.losses == MOST_LOSSES:
                raise
            if self.payload.status != "finished":
                self.losses += 1
                self._scatter()
            outcome = None
        if outcome is None:
            self._send(label, call, resend=True)
            return None
        keep = 1 - 1 / (4 * self.count)
        self.seconds = keep * self.seconds + outcome.seconds
        self.work = keep * self.work + outcome.work
        self.largest = max(self.largest, outcome.work)
        return label, outcome

    def abandon(self) -> None:
        """Drops the blocks that ran ahead."""
        self.cancelled[0] = 1
        self.cancelled = np.zeros(1, np.uint8)
        running, self.running = self.running, {}
        for future in running:
            future.cancel()


class _Done:
    """Stands in for the future of a block that ran on the calling thread."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def result(self) -> Outcome:
        return self.outcome

    def cancel(self) -> None:
        pass


def _timed(job: Any, method: str, arguments: tuple[Any, ...]) -> Outcome:
    start = time.perf_counter()
    value, work, error, _ = getattr(job, method)(*arguments)
    return Outcome(value, work, error, time.perf_counter() - start)


def _serve(message: bytes, payload: bytes | None) -> Outcome | None:
    """Runs a block in a worker. None asks for the block again, with the job."""
    token, origin, method, arguments = pickle.loads(message)
    job = _jobs.get(token)
    if job is None:
        if payload is None:
            return None
        job = _jobs[token] = pickle.loads(payload)
        for old in list(_jobs)[:-4]:
            _jobs.pop(old, None)
        if origin != (THIS_PROCESS, os.getpid()):
            # Forked workers, and those that import a seeding module, share one global state.
            np.random.seed()  # noqa: NPY002
            random.seed()
    outcome = _timed(job, method, (*arguments, NEVER))
    return outcome if outcome.error is None else outcome._replace(error=_portable(outcome.error))


def _portable(error: BaseException) -> BaseException:
    """An exception that survives pickling, with its traceback as a note."""
    import traceback

    import cloudpickle

    trace = "".join(traceback.format_exception(error))
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"in a worker:\n{trace}")
    return error
