from enum import IntEnum

import numpy as np

INCLUSIVE: float

class Kernel(IntEnum):
    UNIFORM = 0
    GAUSSIAN = 1
    EPANECHNIKOV = 2
    TRIANGULAR = 3
    LIKELIHOOD = 4

def log_kernels(kernel: Kernel, distances: np.ndarray, tolerance: float) -> np.ndarray: ...
