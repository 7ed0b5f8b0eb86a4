from typing import Any, final

import numpy as np

SPARSE_SHARE: float

@final
class Layers:
    @property
    def sparse(self) -> bool: ...
    def __init__(self, edges: list[Any], people: int, touched: np.ndarray) -> None: ...

def by_person(members: list[np.ndarray], people: int) -> tuple[np.ndarray, np.ndarray]: ...
