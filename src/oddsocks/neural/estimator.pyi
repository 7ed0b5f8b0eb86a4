from typing import final

import numpy as np

from oddsocks.core.model import Summary
from oddsocks.neural.dense import Cell, Dense

@final
class Estimator(Summary):
    def __init__(
        self,
        *,
        cell: Cell | None,
        first: Dense,
        second: Dense,
        last: Dense,
        clock: np.ndarray | None,
        scales: np.ndarray,
        parameter_scales: np.ndarray,
        places: np.ndarray,
    ) -> None: ...
