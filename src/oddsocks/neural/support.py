"""The parameters that a network was trained on. Outside them it is confidently wrong."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.priors.base import SURVEY_KEY, BasePrior
from oddsocks.validation import Range, listing

if TYPE_CHECKING:
    from scipy.spatial import KDTree

POINTS = 4096  # draws that stand for a prior
# The training prior itself puts about 2 of its draws beyond each test. Allow ten times that, and
# a share too small to move a posterior. A short table is judged as if it had FEWEST_POINTS rows.
STRAY_POINTS = 20
STRAY_SHARE = 0.005
FEWEST_POINTS = 1000
NEAR_BOUND = 0.02  # draws that come within this share of their range of a bound stand for it
SAME_BOUND = 1e-12  # relative differences that come from rounding
SAME_VALUE = 1e-9
CURE = "train again on a prior that covers it"


class TrainingSupport:
    """`bounds` are hard. `points`, draws from the prior, show what bounds cannot.

    With `joint`, the prior need not fill a box.
    """

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        bounds: Mapping[str, Range],
        points: np.ndarray,
        joint: bool,
    ) -> None:
        self.shapes = shapes
        self.bounds = bounds
        self.points = points
        self.joint = joint
        self.columns = Columns([]).extend(
            {n: np.zeros(shape, int if bounds[n].whole else float) for n, shape in shapes.items()}
        )
        values = self.columns.split(points)
        self.fixed = {name: v[0] for name, v in values.items() if (v == v[0]).all()}
        self.varying = tuple(name for name in shapes if name not in self.fixed)

    @classmethod
    def of(cls, prior: BasePrior, names: list[str]) -> TrainingSupport:
        shapes = {name: prior.columns.places[name].shape for name in names}
        bounds = {name: prior.bounds(name) for name in names}
        points = prior.sample(SURVEY_KEY, POINTS)[:, prior.columns.indices(names)]
        return cls(shapes, bounds, points, joint=not prior.independent or any(shapes.values()))

    def check_shapes(self, columns: Columns) -> None:
        for name, place in columns.select(self.shapes).places.items():
            if place.shape != self.shapes[name]:
                raise ValueError(
                    f"the network was trained with {name} of shape {self.shapes[name]}"
                )

    def check_values(self, columns: Columns, thetas: np.ndarray) -> None:
        self.check_shapes(columns)
        for name, found in columns.select(self.shapes).split(thetas).items():
            if name in self.fixed:
                inside = np.isclose(found, self.fixed[name], rtol=SAME_VALUE, atol=0)
            else:
                inside = self.bounds[name].holds(found)
            if not inside.all():
                raise self._outside(name, f"{found[~inside][0]:g}")

    def _outside(self, name: str, found: str) -> ValueError:
        held = f"fixed at {self.fixed[name]}" if name in self.fixed else f"as {self.bounds[name]}"
        return ValueError(
            f"{name} = {found} is outside the prior that the network was trained on, which has "
            f"{name} {held}: {CURE}"
        )

    def check(self, prior: BasePrior) -> None:
        """Refuses a prior that reaches outside. Bounds are checked exactly, the rest by draws."""
        self._check_names(prior)
        if prior.fills_supports:
            self._check_bounds(prior.supports)
        draws = prior.sample(SURVEY_KEY, POINTS)
        self.check_values(prior.columns, draws)
        points = draws[:, prior.columns.indices(self.shapes)]
        resolution = min(len(self.points), max(len(points), FEWEST_POINTS))
        allowed = STRAY_SHARE + STRAY_POINTS / resolution
        for name in self.varying:
            self._check_tails(name, points, allowed)
        if self.joint:
            self._check_region(points, allowed)

    def _check_names(self, prior: BasePrior) -> None:
        missing = [name for name in self.shapes if name not in prior.columns.places]
        extra = [
            name
            for name in prior.columns.places
            if name not in self.shapes and name not in prior.auxiliary
        ]
        if missing or extra:
            raise ValueError(
                f"the prior {'lacks' if missing else 'has'} {listing(missing or extra)}, but the "
                f"network was trained on a prior of {listing(self.shapes)}"
            )

    def _check_bounds(self, supports: Mapping[str, Range]) -> None:
        for name, held in self.bounds.items():
            given = supports.get(name, held)
            slack = SAME_BOUND * max(abs(x) for x in (held.low, held.high, 0) if np.isfinite(x))
            if given.low < held.low - slack or given.high > held.high + slack:
                raise self._outside(name, f"{given.low:g} to {given.high:g}")

    def _check_tails(self, name: str, points: np.ndarray, allowed: float) -> None:
        own = self.columns.indices([name])
        low, high = self._edges(name, self.points[:, own])
        beyond = ((points[:, own] < low) | (points[:, own] > high)).mean(axis=0)
        worst = beyond.argmax()
        if beyond[worst] > allowed:
            raise ValueError(
                f"{beyond[worst]:.0%} of the prior of {name} is outside {low[worst]:.4g} to "
                f"{high[worst]:.4g}, where the network was trained: {CURE}"
            )

    def _edges(self, name: str, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The extremes of the draws, or a bound that they come close to."""
        bounds = self.bounds[name]
        low, high = seen.min(axis=0), seen.max(axis=0)
        near = NEAR_BOUND * (high - low)
        return (
            np.where(low - near <= bounds.low, bounds.low, low),
            np.where(high + near >= bounds.high, bounds.high, high),
        )

    def _check_region(self, points: np.ndarray, allowed: float) -> None:
        """A point is outside if it is further from the training draws than any of those is."""
        tree, radius = self._neighbours
        distances, _ = tree.query(self._ranks(points))
        share = (distances > radius).mean()
        if share > allowed:
            raise ValueError(
                f"{share:.0%} of the prior is outside the region of {listing(self.varying)} that "
                f"the network was trained on: {CURE}"
            )

    def _ranks(self, points: np.ndarray) -> np.ndarray:
        pairs = zip(np.sort(self.points, axis=0).T, points.T, strict=True)
        return np.transpose([np.searchsorted(seen[:-1], x) for seen, x in pairs])

    @cached_property
    def _neighbours(self) -> tuple[KDTree, float]:
        """The training draws by rank, and the longest way from one to its nearest neighbour."""
        from scipy.spatial import KDTree

        ranks = self._ranks(self.points)
        tree = KDTree(ranks)
        distances, _ = tree.query(ranks, 2)
        return tree, distances[:, 1].max()
