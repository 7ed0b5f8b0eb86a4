import numpy as np

from oddsocks.core.prior import Space

def frozen_draws(space: Space, key: int, count: int, index: int = 0) -> np.ndarray: ...
