from enum import IntEnum
from typing import final

import numpy as np

from oddsocks.core.model import Simulator, Watch
from oddsocks.epidemics.frontier import Frontier
from oddsocks.epidemics.recorder import Recorder

RUN_LENGTH: int

class Period(IntEnum):
    EXPONENTIAL = 0
    GAMMA = 1
    LOGNORMAL = 2
    FIXED = 3

@final
class Layer:
    def __init__(
        self,
        *,
        beta: int,
        changes: np.ndarray,
        size: int,
        starts: np.ndarray | None,
        targets: np.ndarray | None,
        weights: np.ndarray | None,
        mixes: np.ndarray | None,
        runs: np.ndarray | None,
        strength: float,
        degree: float,
    ) -> None: ...

@final
class Epidemic(Simulator):
    def __init__(
        self,
        *,
        places: dict[str, int],
        layers: list[Layer],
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
