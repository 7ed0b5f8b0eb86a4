import numpy as np

class Frontier:
    size: int
    def __init__(self, size: int, immune: np.ndarray) -> None: ...
