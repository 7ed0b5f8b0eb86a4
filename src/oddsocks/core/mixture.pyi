from collections.abc import Sequence
from typing import final

import numpy as np

from oddsocks.core.prior import Space

@final
class Mixture:
    def __init__(
        self,
        space: Space,
        shares: Sequence[float] = (),
        actives: Sequence[np.ndarray] = (),
        means: Sequence[np.ndarray] = (),
        roots: Sequence[np.ndarray] = (),
    ) -> None: ...
    def sample(self, key: int, count: int, index: int = 0) -> tuple[np.ndarray, float]: ...
    def sample_with_latent(
        self, key: int, count: int, index: int = 0
    ) -> tuple[np.ndarray, np.ndarray, float]: ...
    def log_weights(self, z: np.ndarray) -> np.ndarray: ...
