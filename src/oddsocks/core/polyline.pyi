from typing import final

import numpy as np

@final
class Polyline:
    def __init__(
        self, z: np.ndarray, values: np.ndarray, anchors: np.ndarray, before: float, after: float
    ) -> None: ...
