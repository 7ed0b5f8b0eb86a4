from collections.abc import Callable
from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.columns import Columns
from oddsocks.core.prior import Space

@disjoint_base
class Move: ...

@final
class RandomWalk(Move):
    def __init__(self, space: Space, axes: np.ndarray, scales: np.ndarray) -> None: ...

@final
class AdaptiveAxes(Move):
    def __init__(self, space: Space, axes: np.ndarray, scales: np.ndarray) -> None: ...

@final
class UserMove(Move):
    def __init__(self, space: Space, free: Columns, proposal: Callable[..., object]) -> None: ...
