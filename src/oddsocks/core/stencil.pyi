import numpy as np

from oddsocks.core.model import Watch
from oddsocks.core.prior import Space
from oddsocks.core.scorer import Scorer

def log_posteriors(
    space: Space,
    scorer: Scorer,
    watch: Watch,
    key: int,
    centre: np.ndarray,
    offsets: np.ndarray,
    pairs: np.ndarray,
) -> np.ndarray: ...
