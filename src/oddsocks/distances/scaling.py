"""What turns differences between summaries into one number, as plain data."""

from __future__ import annotations

import numbers
from dataclasses import dataclass

import numpy as np

from oddsocks.core.distance import Norm


@dataclass(frozen=True, eq=False)
class Projection:
    """The coordinates of a learned distance. `ProjectedNorm` in the core has the formula."""

    norm: Norm
    centre: np.ndarray
    groups: np.ndarray
    directions: np.ndarray
    guards: np.ndarray
    floor: float
    reach: float


@dataclass(frozen=True, eq=False)
class Scaling:
    inverse_scale: np.ndarray  # for each summary, and 0 at a gap
    units: np.ndarray | None = None  # if set, users see a tolerance h as h times these
    projection: Projection | None = None


class LearnedTolerance(float):
    """A tolerance on a learned distance. Passed as `epsilon`, it brings that distance along.

    So do its multiples. Any other arithmetic gives a plain number, which as `epsilon` is in the
    summaries' own units.
    """

    __slots__ = ("scaling",)
    __array_priority__ = 1  # so that NumPy's numbers leave a product to this class
    scaling: Scaling

    def __new__(cls, value: float, scaling: Scaling) -> LearnedTolerance:
        tolerance = super().__new__(cls, value)
        tolerance.scaling = scaling
        return tolerance

    def __reduce__(self) -> tuple[type, tuple[float, Scaling]]:
        return LearnedTolerance, (float(self), self.scaling)

    def __mul__(self, factor: float) -> float:
        return self._carried(float(self) * factor)

    def __rmul__(self, factor: float) -> float:
        return self * factor

    def __truediv__(self, divisor: float) -> float:
        if isinstance(divisor, LearnedTolerance):  # a ratio has no units
            return float(self) / float(divisor)
        return self._carried(float(self) / divisor)

    def _carried(self, result: float) -> float:
        if isinstance(result, numbers.Real):
            return LearnedTolerance(result, self.scaling)
        # An array of objects keeps the distance of each, for a loop over tolerances.
        return np.frompyfunc(self._carried, 1, 1)(result)
