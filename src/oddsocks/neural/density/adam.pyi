from typing import final

import numpy as np

@final
class Adam:
    def __init__(self, weights: np.ndarray) -> None: ...
    @property
    def averaged(self) -> np.ndarray: ...
    def step(
        self, gradient: np.ndarray, share: float, penalty: np.ndarray, rate: float
    ) -> None: ...
