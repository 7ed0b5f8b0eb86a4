"""What a fit may ask of any prior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.validation import Range


class BasePrior(ABC):
    """A source of rows of parameters, as `model.bind` returns it."""

    columns: Columns
    supports: Mapping[str, Range]  # of every name that is not derived
    free: tuple[str, ...]  # those of them that vary
    simplexes: tuple[str, ...] = ()  # those whose entries sum to 1
    derived: tuple[str, ...] = ()
    compiled: bool  # drawing from it calls no Python
    size: float  # how many draws it can give

    @abstractmethod
    def sample(self, key: int, count: int) -> np.ndarray:
        """`count` rows of parameters, or `size` if that is less."""

    @abstractmethod
    def identity(self) -> object:
        """What makes this prior this one, for checkpoints."""
