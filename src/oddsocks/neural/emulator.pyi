from enum import IntEnum

import numpy as np

from oddsocks.core.model import Likelihood, Simulator
from oddsocks.neural.surrogate import Surrogate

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

class EmulatorLikelihood(Likelihood):
    def __init__(self, emulator: Emulator) -> None: ...
