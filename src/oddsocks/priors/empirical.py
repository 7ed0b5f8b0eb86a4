"""A prior that is known only by its draws."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Range


class EmpiricalPrior(BasePrior):
    """The parameters of a reference table. Each row ends with its number, in an unnamed column."""

    independent = False
    fills_supports = False
    compiled = True
    size: int

    def __init__(self, values: Mapping[str, np.ndarray]) -> None:
        named = Columns([]).extend({name: column[0] for name, column in values.items()})
        self.columns = Columns(named.places.values(), named.width + 1)
        self.values = values
        self.size = len(next(iter(values.values())))
        self.free = tuple(name for name, column in values.items() if (column != column[0]).any())
        self.supports = {
            name: Range(float(column.min()), float(column.max()), column.dtype.kind == "i")
            for name, column in values.items()
        }

    def sample(self, key: int, count: int) -> np.ndarray:
        """Without replacement, and shuffled: a sorted table must not bias a fit."""
        chosen = np.random.default_rng(key).permutation(self.size)[:count]
        values = {name: column.take(chosen, axis=0) for name, column in self.values.items()}
        rows = self.columns.join(values, len(chosen))
        rows[:, -1] = chosen
        return rows

    def identity(self) -> object:
        """That of no prior, as the rows count toward the identity of their table."""
        return BoundPrior(None, {}, {}).identity()
