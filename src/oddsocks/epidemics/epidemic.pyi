from enum import IntEnum
from typing import final

import numpy as np

from oddsocks.core.model import Simulator, Watch
from oddsocks.epidemics.frontier import Frontier
from oddsocks.epidemics.layers import Layers
from oddsocks.epidemics.recorder import Recorder

RUN_LENGTH: int

class Period(IntEnum):
    EXPONENTIAL = 0
    GAMMA = 1
    LOGNORMAL = 2
    FIXED = 3

@final
class Epidemic(Simulator):
    def __init__(
        self,
        *,
        places: dict[str, int],
        layers: Layers,
        betas: list[int],
        recorder: Recorder,
        period: Period,
        people: int,
        immune: np.ndarray,
        initial: int,
        candidates: np.ndarray | None,
        change_times: np.ndarray,
        change_places: np.ndarray,
        spare: list[Frontier],
    ) -> None: ...
    def trace(self, theta: np.ndarray, key: int, watch: Watch) -> dict[str, np.ndarray]: ...
