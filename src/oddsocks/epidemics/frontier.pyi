from typing import final

import numpy as np

@final
class Frontier:
    size: int
    def __init__(self, size: int, immune: np.ndarray) -> None: ...
