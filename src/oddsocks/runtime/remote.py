"""Executors, and how a run's shared object reaches their processes once."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.model import NEVER, Watch

BACKLOG = 2  # blocks a worker: a spare one hides the time that results take to travel
RUNS_REMEMBERED = 4
THIS_PROCESS = os.urandom(8).hex()
_shared: dict[str, object] = {}  # in a worker: that of each of the latest runs, by token


class Outcome(NamedTuple):
    """What a block returns. After an error, `value` covers the work before it."""

    value: Any
    work: int  # simulations or steps
    error: BaseException | None = None
    seconds: float = 0.0


class Block(NamedTuple):
    """The call `function(shared, watch, *arguments)`, which should do `size` units of work."""

    label: int
    size: int
    function: Callable[..., Outcome]
    arguments: tuple[object, ...]

    def run(self, shared: object, cancelled: np.ndarray) -> Outcome:
        start = time.perf_counter()
        outcome = self.function(shared, Watch(cancelled), *self.arguments)
        return outcome._replace(seconds=time.perf_counter() - start)


class Processes:
    """An executor whose workers must be sent the shared object."""

    block_seconds = 0.15

    def __init__(self, executor: Any, shared: object, count: int) -> None:
        from oddsocks.runtime.pickling import pickled

        self.executor = executor
        self.count = count
        self.token = os.urandom(8).hex()
        self.unsent = count  # the first block of each worker carries the shared object
        self.pickled = pickled(shared)

    def capacity(self) -> int:
        """How many blocks it can run at once, now."""
        return self.count

    def backlog(self, seconds: float) -> float:
        """How many blocks to keep out for each worker, with so many seconds of work left."""
        return BACKLOG

    def submit(self, block: Block, again: bool) -> Any:
        """A future, whose result is None if the block must be submitted `again`."""
        self.unsent -= 1
        payload = self.pickled if again or self.unsent >= 0 else None
        return self.executor.submit(serve, self._message(block), payload)

    def _message(self, block: Block) -> bytes:
        # Bytes pass through Dask as they are, where it would search tuples for tasks.
        return pickle.dumps((self.token, (THIS_PROCESS, os.getpid()), block))

    def result(self, future: Any) -> Outcome | None:
        return future.result()

    def close(self) -> None:
        _shared.pop(self.token, None)  # the workers may be threads of this process


def serve(message: bytes, payload: bytes | None) -> Outcome | None:
    """Runs a block in a worker. None asks for the block again, with the shared object."""
    token, sender, block = pickle.loads(message)
    shared = _shared.get(token)
    if shared is None:
        if payload is None:
            return None
        from oddsocks.runtime.pickling import unpickled

        shared = _shared[token] = unpickled(payload, sender != (THIS_PROCESS, os.getpid()))
        for old in list(_shared)[:-RUNS_REMEMBERED]:
            _shared.pop(old, None)
    outcome = block.run(shared, NEVER)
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
