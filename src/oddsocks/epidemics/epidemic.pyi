from enum import IntEnum
from typing import Any

import numpy as np

from oddsocks.core.model import Simulator, Watch

RUN_LENGTH: int

class Period(IntEnum):
    EXPONENTIAL = 0
    GAMMA = 1
    LOGNORMAL = 2
    FIXED = 3

class Layer:
    def __init__(self, layer: Any, beta: int, changes: np.ndarray, next: Layer | None) -> None: ...

class Epidemic(Simulator):
    def __init__(self, model: Any, places: dict[str, int], layers: Layer | None) -> None: ...
    def trace(self, theta: np.ndarray, key: int, watch: Watch) -> tuple[np.ndarray, ...]: ...
