"""What a fit may ask of any prior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.validation import Range

# For draws that only show what a prior is like, and enter no result. Identities depend on it.
SURVEY_KEY = 0


class BasePrior(ABC):
    """A source of rows of parameters, as `model.bind` returns it."""

    columns: Columns
    supports: Mapping[str, Range]  # of every name that is not derived
    free: tuple[str, ...]  # those of them that vary
    simplexes: tuple[str, ...] = ()  # those whose entries sum to 1
    derived: tuple[str, ...] = ()
    auxiliary: tuple[str, ...] = ()  # names that the model need not take
    independent: bool  # no name's value depends on another's
    fills_supports: bool  # its draws come as near as one likes to the ends of `supports`
    has_rules = False  # a user's `where` or `derive` is part of it
    compiled: bool  # drawing from it calls no Python
    size: float  # how many draws it can give

    @abstractmethod
    def sample(self, key: int, count: int) -> np.ndarray:
        """`count` rows of parameters, or `size` if that is less."""

    def bounds(self, name: str) -> Range:
        """What is certain of any value of `name`, even beyond the draws that it can give."""
        return Range(whole=self.columns.places[name].whole)

    @abstractmethod
    def identity(self) -> object:
        """What makes this prior this one, for checkpoints."""
