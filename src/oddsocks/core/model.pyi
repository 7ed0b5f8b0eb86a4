import numpy as np

NEVER: np.ndarray

class Cancelled(Exception): ...

class Watch:
    def __init__(self, cancelled: np.ndarray) -> None: ...

class Simulator:
    size: int
    batched: bool
    def run(
        self, thetas: np.ndarray, key: int, indices: np.ndarray, watch: Watch
    ) -> np.ndarray: ...

class Likelihood:
    def run(self, thetas: np.ndarray, key: int = ...) -> np.ndarray: ...

class Summary:
    size: int
    def run(self, outputs: np.ndarray) -> np.ndarray: ...
