"""The parameters that a network was trained on. Outside them it is confidently wrong."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Range, listing

POINTS = 4096  # draws that stand for a prior
CURE = "train again on a prior that covers it"


def flat_places(columns: Columns, names: Any) -> np.ndarray:
    """Where the values of `names` lie in a row, in the order of `names`."""
    places = [columns.places[name] for name in names]
    return np.array([p.start + i for p in places for i in range(p.size)], np.intp)


class Domain:
    """`supports` are hard bounds. `points`, draws from the prior, show what bounds cannot.

    With `joint`, the prior need not fill a box: `where`, `derive` or a vector may have shaped it.
    """

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        supports: Mapping[str, Range],
        points: np.ndarray,
        joint: bool,
    ) -> None:
        self.shapes, self.supports, self.points, self.joint = shapes, supports, points, joint
        self.columns = Columns([]).extend(
            {n: np.zeros(shape, int if supports[n].whole else float) for n, shape in shapes.items()}
        )
        self.values = self.columns.split(points)
        self.fixed = {name: v[0] for name, v in self.values.items() if (v == v[0]).all()}
        self.varying = tuple(name for name in shapes if name not in self.fixed)

    @classmethod
    def of(cls, prior: BasePrior, names: list[str]) -> Domain:
        places, listed = prior.columns.places, not isinstance(prior, BoundPrior)
        supports = {name: Range(whole=places[name].whole) for name in names}
        if isinstance(prior, BoundPrior):
            for name in names:
                if name in prior.supports:
                    supports[name] = prior.supports[name]._replace(above=False)
                elif name in prior.ranges:
                    supports[name] = prior.ranges[name]
        shapes = {name: places[name].shape for name in names}
        points = prior.sample(0, POINTS)[:, flat_places(prior.columns, names)]
        return cls(shapes, supports, points, listed or not prior.compiled or any(shapes.values()))

    def check_values(self, values: Mapping[str, np.ndarray]) -> None:
        for name, found in values.items():
            if found.shape[1:] != self.shapes[name]:
                raise ValueError(
                    f"the network was trained with {name} of shape {self.shapes[name]}"
                )
            if name in self.fixed:
                inside = np.isclose(found, self.fixed[name], rtol=1e-9, atol=0)
            else:
                inside = self.supports[name].holds(found)
            if not inside.all():
                raise self._outside(name, f"{found[~inside][0]:g}")

    def _outside(self, name: str, found: str) -> ValueError:
        held = f"fixed at {self.fixed[name]}" if name in self.fixed else f"as {self.supports[name]}"
        return ValueError(
            f"{name} = {found} is outside the prior that the network was trained on, which has "
            f"{name} {held}: {CURE}"
        )

    def check(self, prior: BasePrior) -> None:
        """Refuses a prior that reaches outside. Bounds are checked exactly, the rest by draws."""
        self._check_names(prior)
        if isinstance(prior, BoundPrior) and prior.where is None:
            for name in self.shapes.keys() & prior.marginals.keys():
                given, held = prior.marginals[name].support, self.supports[name]
                slack = 1e-12 * max(abs(x) for x in (*held[:2], 0) if np.isfinite(x))
                if given.low < held.low - slack or given.high > held.high + slack:
                    raise self._outside(name, f"{given.low:g} to {given.high:g}")
        draws = prior.sample(0, POINTS)
        self.check_values(prior.columns.select(self.shapes).split(draws))
        points = draws[:, flat_places(prior.columns, self.shapes)]
        # The training prior itself puts about 2 / len(self.points) of its draws beyond each test.
        allowed = 0.005 + 20 / min(len(self.points), max(len(points), 1000))
        for name in self.varying:
            own = flat_places(self.columns, [name])
            low, high = self._edges(name, self.points[:, own])
            beyond = ((points[:, own] < low) | (points[:, own] > high)).mean(axis=0)
            if beyond[worst := beyond.argmax()] > allowed:
                raise ValueError(
                    f"{beyond[worst]:.0%} of the prior of {name} is outside {low[worst]:.4g} to "
                    f"{high[worst]:.4g}, where the network was trained: {CURE}"
                )
        if self.joint and (share := self._stranded(points).mean()) > allowed:
            raise ValueError(
                f"{share:.0%} of the prior is outside the region of {listing(self.varying)} that "
                f"the network was trained on: {CURE}"
            )

    def _check_names(self, prior: BasePrior) -> None:
        names = prior.columns.places
        missing = [name for name in self.shapes if name not in names]
        extra = [name for name in names if name not in self.shapes]
        if isinstance(prior, BoundPrior) and prior.derive is not None:
            extra = [name for name in extra if name in prior.ranges]
        if missing or extra:
            raise ValueError(
                f"the prior {'lacks' if missing else 'has'} {listing(missing or extra)}, but the "
                f"network was trained on a prior of {listing(self.shapes)}"
            )

    def _edges(self, name: str, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The extremes of the draws, or a bound of the support that they come close to."""
        low, high, support = seen.min(axis=0), seen.max(axis=0), self.supports[name]
        reach = 0.02 * (high - low)
        return (
            np.where(low - reach <= support.low, support.low, low),
            np.where(high + reach >= support.high, support.high, high),
        )

    def _ranks(self, points: np.ndarray) -> np.ndarray:
        pairs = zip(np.sort(self.points, axis=0).T, points.T, strict=True)
        return np.transpose([np.searchsorted(seen[:-1], x) for seen, x in pairs])

    @cached_property
    def _neighbours(self) -> tuple[Any, float]:
        from scipy.spatial import KDTree

        tree = KDTree(ranks := self._ranks(self.points))
        return tree, tree.query(ranks, 2)[0][:, 1].max()

    def _stranded(self, points: np.ndarray) -> np.ndarray:
        """Whether each is further from the training draws than any of those is from the others."""
        tree, radius = self._neighbours
        return tree.query(self._ranks(points))[0] > radius
