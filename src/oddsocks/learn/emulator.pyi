from enum import IntEnum

import numpy as np

from oddsocks.core.model import Simulator
from oddsocks.learn.surrogate import Surrogate

COMPONENTS: int
LOG_LIMIT: int

class Kind(IntEnum):
    REAL = 0
    INTEGER = 1
    COUNT = 2

class Emulator(Simulator):
    def __init__(
        self,
        surrogate: Surrogate,
        places: np.ndarray,
        columns: np.ndarray,
        observed: np.ndarray | None = None,
    ) -> None: ...
