from enum import IntEnum
from typing import Any

import numpy as np

from oddsocks.core.model import Simulator, Watch

class Norm(IntEnum):
    EUCLIDEAN = 0
    MANHATTAN = 1
    CHEBYSHEV = 2
    WASSERSTEIN = 3
    CUSTOM = 4

class Field(IntEnum):
    TICKET = 0
    DISTANCE = 1
    REACH = 2
    LOG_WEIGHT = 3
    THETA = 4

class Trial(Watch):
    size: int
    batched: bool
    def __init__(
        self, simulator: Simulator | None, cancelled: np.ndarray, metric: Any = None
    ) -> None: ...
    def summarise(self, series: np.ndarray) -> np.ndarray: ...
    def distances(self, rows: np.ndarray) -> np.ndarray: ...
