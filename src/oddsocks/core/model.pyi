import numpy as np

NEVER: np.ndarray

class Cancelled(Exception): ...

class Watch:
    def __init__(self, cancelled: np.ndarray) -> None: ...

class Simulator:
    size: int
    batched: bool
    def run(
        self, thetas: np.ndarray, key: int, tickets: np.ndarray, watch: Watch
    ) -> np.ndarray: ...
    def log_likelihoods(self, thetas: np.ndarray) -> np.ndarray: ...

class Summary:
    size: int
    def run(self, outputs: np.ndarray) -> np.ndarray: ...
