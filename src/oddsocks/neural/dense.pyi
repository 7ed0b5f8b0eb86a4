from typing import final

import numpy as np

def aligned(size: int) -> np.ndarray: ...

@final
class Dense:
    inputs: int
    outputs: int
    padded: int
    def __init__(self, weight: np.ndarray, bias: np.ndarray | None = None) -> None: ...

@final
class Cell:
    inputs: int
    size: int
    room: int
    def __init__(self, feed: Dense, hold: Dense) -> None: ...
