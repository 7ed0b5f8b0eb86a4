"""The processes behind `workers=count`, which are kept for the next call while that is safe."""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

IDLE_SECONDS = 300  # after which a kept process ends
IMPORTED_BY = os.getpid()


def can_start_processes() -> bool:
    """The workers of `multiprocessing.Pool` and of Dask may have no children."""
    return not multiprocessing.current_process().daemon


@contextmanager
def processes(count: int) -> Iterator[Any]:
    import loky

    if os.getpid() == IMPORTED_BY and multiprocessing.parent_process() is None:
        # loky starts new processes if this differs. Kept ones would look in the old folders.
        environment = {"ODDSOCKS_FOLDERS": str(hash((os.getcwd(), *sys.path)))}
        yield loky.get_reusable_executor(count, timeout=IDLE_SECONDS, env=environment)
        return
    # A forked child inherits the kept executor without the thread that runs it. And any child of
    # multiprocessing waits for its own children before it ends.
    executor = loky.ProcessPoolExecutor(count)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)
