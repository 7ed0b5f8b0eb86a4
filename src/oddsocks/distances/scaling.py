"""What turns differences between summaries into one number, as plain data."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsocks.core.distance import Norm


@dataclass(frozen=True, eq=False)
class Projection:
    """The coordinates of a learned distance. `ProjectedNorm` in the core has the formula."""

    norm: Norm
    sorts: bool
    centre: np.ndarray
    groups: np.ndarray
    directions: np.ndarray
    floor: float


@dataclass(frozen=True, eq=False)
class Scaling:
    inverse_scale: np.ndarray  # for each summary, and 0 at a gap
    units: np.ndarray | None = None  # if set, users see a tolerance h as h times these
    projection: Projection | None = None


class LearnedTolerance(float):
    """A tolerance on a learned distance. Passed as `epsilon`, it brings that distance along.

    So does whatever is made from it in the same units, by `*`, `/`, `+` or `-` with a plain number.
    Anything else gives a plain number, which as `epsilon` is in the summaries' own units.
    """

    __slots__ = ("scaling",)
    scaling: Scaling

    def __new__(cls, value: float, scaling: Scaling) -> LearnedTolerance:
        tolerance = super().__new__(cls, value)
        tolerance.scaling = scaling
        return tolerance

    def __reduce__(self) -> tuple[type, tuple[float, Scaling]]:
        return LearnedTolerance, (float(self), self.scaling)

    def __mul__(self, factor: float) -> float:
        return self._carried(float(self) * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> float:
        if isinstance(divisor, LearnedTolerance):  # a ratio has no units
            return float(self) / float(divisor)
        return self._carried(float(self) / divisor)

    def __add__(self, change: float) -> float:
        return self._carried(float(self) + change)

    def __sub__(self, change: float) -> float:
        return self._carried(float(self) - change)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy sees a plain number, except in a product."""
        plain = [float(x) if isinstance(x, LearnedTolerance) else x for x in inputs]
        result = getattr(ufunc, method)(*plain, **options)
        is_product = ufunc is np.multiply and method == "__call__" and not options
        return self._carried(result) if is_product else result

    def _carried(self, result: float) -> float:
        if isinstance(result, numbers.Real):
            return LearnedTolerance(result, self.scaling)
        # An array of objects keeps the distance of each, for a loop over tolerances.
        return np.frompyfunc(self._carried, 1, 1)(result)
