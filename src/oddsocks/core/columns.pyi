from collections.abc import Container, Iterable, Mapping, Sequence
from typing import final

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

LARGEST_INTEGER: float

@final
class Place:
    name: str
    start: int
    size: int
    shape: tuple[int, ...]
    whole: bool
    def __init__(self, name: str, start: int, shape: tuple[int, ...], whole: bool) -> None: ...
    def gather(self, blocks: Sequence[np.ndarray], offset: int = 0) -> np.ndarray: ...

def as_integers(values: np.ndarray) -> np.ndarray: ...

@disjoint_base
class Columns:
    places: dict[str, Place]
    width: int
    def __init__(self, places: Iterable[Place], width: int = 0) -> None: ...
    def select(self, names: Container[str]) -> Columns: ...
    def extend(self, values: Mapping[str, ArrayLike]) -> Columns: ...
    def indices(self, names: Iterable[str]) -> np.ndarray: ...
    def split(self, thetas: np.ndarray) -> dict[str, np.ndarray]: ...
    def join(self, values: Mapping[str, ArrayLike], count: int) -> np.ndarray: ...
