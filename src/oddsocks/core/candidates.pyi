from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.mixture import Mixture

@disjoint_base
class Candidates:
    @property
    def batch(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def dimensions(self) -> int: ...

@final
class Drawn(Candidates):
    def __init__(self, proposal: Mixture, key: int, batch: int) -> None: ...

@final
class Listed(Candidates):
    def __init__(self, rows: np.ndarray, origin: int, batch: int) -> None: ...
