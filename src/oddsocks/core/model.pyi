import numpy as np
from typing_extensions import disjoint_base

NEVER: np.ndarray

class Cancelled(Exception): ...

@disjoint_base
class Watch:
    def __init__(self, cancelled: np.ndarray) -> None: ...

@disjoint_base
class Simulator:
    size: int
    batched: bool
    def run(
        self, thetas: np.ndarray, key: int, indices: np.ndarray, watch: Watch
    ) -> np.ndarray: ...

@disjoint_base
class Likelihood:
    batched: bool
    def run(self, thetas: np.ndarray, key: int = ...) -> np.ndarray: ...

@disjoint_base
class Summary:
    size: int
    def run(self, outputs: np.ndarray) -> np.ndarray: ...
