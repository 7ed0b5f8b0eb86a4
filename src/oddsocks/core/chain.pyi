from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.kernel import Kernel
from oddsocks.core.mixture import Mixture
from oddsocks.core.model import Simulator
from oddsocks.core.prior import Space
from oddsocks.core.trial import Rows, Trial

class Count(IntEnum):
    STEPS = 0
    SIMULATIONS = 1
    FAILURES = 2
    MOVES = 3
    JUMPS = 4
    LEAPS = 5
    COUNTS = 6

class Move: ...

class LatentMove(Move):
    def __init__(
        self,
        mixture: Mixture,
        jump_share: float,
        axes: np.ndarray | None,
        scales: np.ndarray,
        tuning: bool,
    ) -> None: ...

class UserMove(Move):
    def __init__(self, space: Space, free: Columns, proposal: Callable[..., Any]) -> None: ...

class Screen:
    def __init__(self, surrogate: Simulator, knee: float, slope: float, floor: float) -> None: ...

class Chain:
    recorded: Rows
    def __init__(
        self,
        trial: Trial,
        move: Move,
        screen: Screen | None,
        key: int,
        kernel: Kernel,
        epsilon: float,
        current: np.ndarray,
        counts: np.ndarray,
        keep_latent: bool,
        keep_summaries: bool,
    ) -> None: ...
    def run(self, origin: int, stop: int, thin: int, budget: int, last_ticket: float) -> None: ...
