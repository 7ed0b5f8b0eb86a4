"""Code can stay the same while the data that it reads change, so some simulations are rerun."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from oddsocks.loops.run import Run
from oddsocks.loops.witnesses import Witness, replay_block
from oddsocks.runtime.blocks import in_order
from oddsocks.runtime.remote import Block

REPLAY_SECONDS = 1.0
REPEATS = 8  # replays that must agree before a model is taken to follow its `rng`


def is_same_model(run: Run, witnesses: Sequence[Witness], same_surroundings: bool) -> bool:
    """Where replays can tell nothing, the numbers that the model's code can see decide."""
    deadline = time.monotonic() + REPLAY_SECONDS
    for witness in witnesses:
        again = _replayed_distance(run, witness)
        if not _agree(again, witness.distance):
            repeats = all(_agree(_replayed_distance(run, witness), again) for _ in range(REPEATS))
            return same_surroundings and not repeats
        if time.monotonic() > deadline:
            break
    return bool(witnesses) or same_surroundings


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-9) or (math.isnan(one) and math.isnan(other))


def _replayed_distance(run: Run, witness: Witness) -> float:
    """On the workers, which may be the only place where the model can run."""
    blocks = in_order(run.workers, lambda *_: Block(0, 1, replay_block, (witness,)), 0, 1)
    [outcome] = [outcome for outcome in blocks if outcome is not None]
    return float(outcome.value)
