from enum import IntEnum
from typing import final

import numpy as np

from oddsocks.core.model import Likelihood, Simulator
from oddsocks.neural.dense import Cell, Dense

COMPONENTS: int
LOG_LIMIT: int

class Kind(IntEnum):
    REAL = 0
    INTEGER = 1
    COUNT = 2

@final
class Emulator(Simulator):
    def __init__(
        self,
        *,
        cell: Cell,
        first: Dense,
        second: Dense,
        heads: tuple[Dense, ...],
        links: tuple[Dense, ...],
        clock: np.ndarray,
        carry: np.ndarray,
        kinds: np.ndarray,
        scales: np.ndarray,
        parameter_scales: np.ndarray,
        places: np.ndarray,
        parameters: np.ndarray,
        size: int,
    ) -> None: ...

@final
class EmulatorLikelihood(Likelihood):
    def __init__(self, emulator: Emulator, observed: np.ndarray) -> None: ...
