"""SciPy's two styles of distribution, under one set of names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Elementwise = Callable[[Any], Any]  # of a number or an array


def is_distribution(entry: object) -> bool:
    return hasattr(entry, "rvs") or hasattr(entry, "icdf")


def is_frozen(entry: object) -> bool:
    """Whether it is in the older style, as `stats.norm(0, 1)` is and `stats.Normal()` is not."""
    return hasattr(entry, "dist")


def freeze(entry: Any) -> Any:
    """A family of the older style can stand for itself, if it needs no arguments."""
    from scipy import stats

    if not isinstance(entry, stats.rv_continuous | stats.rv_discrete):
        return entry
    if entry.numargs:
        raise TypeError(f"give {entry.name} its parameters ({entry.shapes})")
    return entry()


def arguments_of(frozen: Any) -> dict[str, Any]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


class Distribution:
    """Of one number. `family` is the name of SciPy's class, and `arguments` are by name."""

    ppf: Elementwise
    isf: Elementwise
    sf: Elementwise

    def __init__(self, source: Any) -> None:
        self.source = source = freeze(source)
        with np.errstate(all="ignore"):
            self.low, self.high = map(float, source.support())
        if not self.low <= self.high:
            raise ValueError("its parameters are not valid, such as a scale that is not positive")
        if is_frozen(source):
            self.family = type(source.dist).__name__
            self.arguments = arguments_of(source)
            self.discrete = hasattr(source.dist, "pmf")
            self.ppf, self.isf, self.sf = source.ppf, source.isf, source.sf
        else:
            self.family = type(source).__name__
            self.arguments = {}
            self.discrete = "DiscreteDistribution" in [c.__name__ for c in type(source).__mro__]
            self.ppf, self.isf, self.sf = source.icdf, source.iccdf, source.ccdf
        self.cdf: Elementwise = source.cdf
        self.log_density: Elementwise = source.logpmf if self.discrete else source.logpdf
        self.shift = self.arguments.get("loc", 0)
        self.scale = self.arguments.get("scale", 1)

    @classmethod
    def of(cls, entry: Any) -> Distribution:
        """A fixed number becomes a distribution with all its mass there."""
        from scipy import stats

        return cls(entry if is_distribution(entry) else stats.rv_discrete(values=([entry], [1.0])))

    def is_whole(self) -> bool:
        """Whether it gives only whole numbers."""
        if self.family == "rv_sample":
            return not ((self.source.dist.xk + self.shift) % 1).any()
        return bool(self.discrete and self.shift % 1 == 0)

    def atoms(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The values and their masses, if it was given as a list of those."""
        if self.family != "rv_sample":
            return None
        values, masses = self.source.dist.xk + self.shift, self.source.dist.pk
        return values[masses > 0], masses[masses > 0]
