from enum import IntEnum

import numpy as np

from oddsocks.core.kernel import Kernel
from oddsocks.core.mixture import Mixture
from oddsocks.core.model import Simulator
from oddsocks.core.moves import Move
from oddsocks.core.rows import Rows
from oddsocks.core.trial import Trial

class Count(IntEnum):
    STEPS = 0
    SIMULATIONS = 1
    FAILURES = 2
    MOVES = 3
    JUMPS = 4
    LEAPS = 5
    COUNTS = 6

class Jumps:
    def __init__(self, mixture: Mixture, count: int, cycle: int, outputs: int) -> None: ...

class Screen:
    def __init__(self, surrogate: Simulator, knee: float, slope: float, floor: float) -> None: ...

class Chain:
    recorded: Rows
    def __init__(
        self,
        trial: Trial,
        move: Move,
        jumps: Jumps,
        screen: Screen | None,
        key: int,
        kernel: Kernel,
        epsilon: float,
        current: np.ndarray,
        counts: np.ndarray,
        keep_latent: bool,
        keep_summaries: bool,
    ) -> None: ...
    def run(
        self, origin: int, stop: int, length: int, thin: int, budget: int, last_ticket: float
    ) -> None: ...
