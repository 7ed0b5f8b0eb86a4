"""Code can stay the same while the data that it reads change, so some simulations are rerun."""

from __future__ import annotations

import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from oddsocks.loops.run import Run
from oddsocks.loops.witnesses import Witness, by_call, replay_block
from oddsocks.runtime.blocks import in_order
from oddsocks.runtime.remote import Block
from oddsocks.validation import ROUNDING

FEWEST_CALLS = 8  # that are replayed, however slow
REPLAY_SECONDS = 30.0  # after which no more are
TIMED_SHARE = 0.1  # of a call's `seconds`, which the replays may take
REPEATS = 8  # of a call that differs, before its model is taken to follow its `rng`

Calls = list[list[Witness]]


def is_same_model(run: Run, witnesses: Sequence[Witness]) -> bool | None:
    """None if replays cannot tell: there are no witnesses, or the model ignores its `rng`."""
    calls = by_call(witnesses)
    if not calls:
        return None
    stride = math.ceil(len(calls) / FEWEST_CALLS)  # so that the first few span the whole fit
    calls = [call for start in range(stride) for call in calls[start::stride]]
    found = _replayed_in_time(run, calls)
    for call, distances in zip(calls, found, strict=False):
        if not _agree([distances], [[witness.distance for witness in call]]):
            again = list(_replayed(run, calls[: len(found)] + [call] * REPEATS))
            return False if _agree(again, found + [distances] * REPEATS) else None
    return True


def _agree(one: list[list[float]], other: list[list[float]]) -> bool:
    return np.allclose(np.concatenate(one), np.concatenate(other), ROUNDING, 0, equal_nan=True)


def _replayed_in_time(run: Run, calls: Calls) -> list[list[float]]:
    deadline = time.monotonic() + REPLAY_SECONDS
    found = []
    with closing(_replayed(run, calls)) as replays:
        for distances in replays:
            found.append(distances)
            is_late = time.monotonic() > deadline and len(found) >= FEWEST_CALLS
            if is_late or run.budget.elapsed > TIMED_SHARE * run.budget.seconds:
                break
    return found


def _replayed(run: Run, calls: Calls) -> Generator[list[float], None, None]:
    """On the workers, which may be the only place where the model can run."""

    def block_of(first: int, end: int) -> Block:
        return Block(first, end - first, replay_block, (calls[first:end],))

    with closing(in_order(run.workers, block_of, 0, len(calls))) as outcomes:
        for outcome in outcomes:
            if outcome is not None:
                yield from outcome.value
