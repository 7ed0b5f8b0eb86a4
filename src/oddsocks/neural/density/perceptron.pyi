from typing import final

import numpy as np

from oddsocks.neural.density.loss import Loss

EXAMPLES_A_CHUNK: int

@final
class Perceptron:
    def __init__(
        self, inputs: int, loss: Loss, *, width: int, depth: int, skip: bool, smoothness: float
    ) -> None: ...
    @property
    def size(self) -> int: ...
    def matrices(self, weights: np.ndarray) -> list[np.ndarray]: ...
    def predict(self, weights: np.ndarray, examples: np.ndarray) -> np.ndarray: ...
    def evaluate(self, weights: np.ndarray, examples: np.ndarray) -> np.ndarray: ...
    def gradient(
        self,
        weights: np.ndarray,
        examples: np.ndarray,
        chosen: np.ndarray,
        gradient: np.ndarray,
        clip: bool = ...,
    ) -> None: ...
