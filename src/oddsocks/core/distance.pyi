from collections.abc import Callable
from enum import IntEnum
from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.entry import Entry

class Norm(IntEnum):
    EUCLIDEAN = 0
    MANHATTAN = 1
    CHEBYSHEV = 2

@disjoint_base
class Distance:
    @property
    def size(self) -> int: ...
    def run(self, rows: np.ndarray) -> np.ndarray: ...

@final
class ScaledNorm(Distance):
    def __init__(self, norm: Norm, observed: np.ndarray, inverse_scale: np.ndarray) -> None: ...

@final
class Sorter:
    def __init__(self, inverse_scale: np.ndarray) -> None: ...

@final
class ProjectedNorm(Distance):
    def __init__(
        self,
        norm: Norm,
        observed: np.ndarray,
        sorts: bool,
        centre: np.ndarray,
        inverse_scale: np.ndarray,
        groups: np.ndarray,
        directions: np.ndarray,
        floor: float,
    ) -> None: ...

@final
class Wasserstein(Distance):
    def __init__(self, observed: np.ndarray, inverse_scale: np.ndarray) -> None: ...

@final
class FunctionDistance(Distance):
    def __init__(
        self,
        function: Callable[[np.ndarray], float],
        entry: Entry | None,
        observed: np.ndarray,
        relative: np.ndarray,
        common: float,
    ) -> None: ...
