from collections.abc import Callable
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.prior import Space

class Move: ...

class RandomWalk(Move):
    def __init__(
        self, space: Space, axes: np.ndarray | None, scales: np.ndarray, tuning: bool
    ) -> None: ...

class UserMove(Move):
    def __init__(self, space: Space, free: Columns, proposal: Callable[..., Any]) -> None: ...
