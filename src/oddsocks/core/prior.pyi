from collections.abc import Sequence
from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.polyline import Polyline
from oddsocks.core.rules import Rule

TABLE_REACH: int

@disjoint_base
class Factor:
    dimensions: int
    width: int
    flat: bool

@disjoint_base
class LocationScale(Factor):
    def __init__(
        self, shift: float, scale: float, *, flat: bool, logarithmic: bool = ..., whole: bool = ...
    ) -> None: ...

@disjoint_base
class QuantileTable(Factor):
    def __init__(
        self,
        quintics: np.ndarray,
        knots: np.ndarray,
        support: tuple[float, float],
        polyline: Polyline,
    ) -> None: ...

@final
class DiscreteTable(Factor):
    def __init__(
        self, edges: np.ndarray, values: np.ndarray, spans: np.ndarray, log_masses: np.ndarray
    ) -> None: ...

@disjoint_base
class Affine(Factor):
    def __init__(self, mean: np.ndarray, root: np.ndarray) -> None: ...

@disjoint_base
class Dirichlet(Factor):
    def __init__(self, shares: Sequence[Factor], alpha: np.ndarray) -> None: ...

@final
class Space:
    dimensions: int
    width: int
    is_flat: np.ndarray
    def __init__(
        self,
        factors: Sequence[Factor],
        rules: Sequence[Rule] = (),
        width: int = 0,
    ) -> None: ...
    def values(self, z: np.ndarray) -> np.ndarray: ...
    def admitted(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
    def holds(self, thetas: np.ndarray) -> np.ndarray: ...
