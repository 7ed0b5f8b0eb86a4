"""Keeps the workers busy with blocks of work, and hands back their outcomes."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Generator
from contextlib import closing

from oddsocks.float_errors import as_caller
from oddsocks.runtime.remote import Block, Outcome
from oddsocks.runtime.workers import Workers


def as_completed(
    workers: Workers, next_block: Callable[[], Block | None], work_left: Callable[[], float]
) -> Generator[tuple[Block, Outcome] | None, None, None]:
    """Ends once nothing runs and `next_block` has no more. Closing it drops what still runs.

    It yields None now and then while it waits, so that the caller can look at the clock.
    """
    try:
        while True:
            workers.spread(work_left())
            while workers.hungry and (block := next_block()) is not None:
                workers.submit(block._replace(function=as_caller(block.function)))
            if not workers.running:
                return
            yield workers.collect()
    finally:
        workers.abandon()


def in_order(
    workers: Workers,
    block_of: Callable[[int, int], Block],
    start: int,
    stop: int,
    *,
    unit: int = 1,
    work_left: Callable[[], float] = lambda: math.inf,
) -> Generator[Outcome | None, None, None]:
    """The outcomes of the work from `start` to `stop`, in that order however it was run.

    `block_of(first, end)` has `first` as its label, and ends at a multiple of `unit` or at `stop`.
    It may do less work than that, and the rest is then run as another block. `work_left` estimates
    how much more the caller will want, if it may leave early.
    """
    frontier = start  # of the work that was handed out
    merged = start
    unfinished: list[tuple[int, int]] = []
    waiting: dict[int, Outcome] = {}

    def left() -> float:
        return min(work_left(), stop - merged)

    def next_block() -> Block | None:
        nonlocal frontier
        if unfinished:
            return block_of(*heapq.heappop(unfinished))
        if frontier >= stop:
            return None
        first = frontier
        size = workers.block_size(max(left() - (frontier - merged), 1))
        frontier = min(first + size + -(first + size) % unit, stop)
        return block_of(first, frontier)

    with closing(as_completed(workers, next_block, left)) as completions:
        for finished in completions:
            if finished is not None:
                block, outcome = finished
                waiting[block.label] = outcome
                if outcome.error is None and outcome.work < block.size:
                    rest = block.label + outcome.work, block.label + block.size
                    heapq.heappush(unfinished, rest)
            if merged not in waiting:
                yield None
            while merged in waiting:
                outcome = waiting.pop(merged)
                merged += outcome.work
                yield outcome
