"""Laplace's approximation, from the log posterior's slope and curvature at one point.

Finite differences give those in d^2 / 2 evaluations. A random walk needs some d^3 steps to learn a
covariance well enough to jump by.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsocks.core.prior import Space
from oddsocks.loops.proposal import Gaussian
from oddsocks.loops.stencil import Stencil

STEP = 0.1  # of the differences, in standard deviations along each axis
FLAT_VARIANCE = 1 / 12  # of a coordinate that is uniform on (0, 1)


class Laplace(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray  # rows whose outer products sum to the covariance

    def gaussian(self, space: Space) -> Gaussian:
        """It leaves to the prior the flat coordinates of which the data say little."""
        wide = (self.axes**2).sum(axis=0) > FLAT_VARIANCE / 2
        active = np.flatnonzero(~(space.is_flat & wide))
        upper = np.linalg.qr(self.axes[:, active]).R
        root = np.ascontiguousarray(upper.T * np.sign(upper.diagonal()))
        return Gaussian(active, self.mean[active], root)


def stencil_size(dimensions: int) -> int:
    return math.comb(dimensions + 2, 2)


def stencil_at(centre: np.ndarray, axes: np.ndarray) -> Stencil:
    """The centre, a step up each axis, a step down each, and then one up each pair of axes."""
    count = len(axes)
    offsets = np.vstack([np.zeros(count), STEP * axes, -STEP * axes])
    singles = np.column_stack([np.zeros(len(offsets), np.intp), np.arange(len(offsets))])
    pairs = np.vstack([singles, 1 + np.column_stack(np.triu_indices(count, 1))])
    return Stencil(centre, offsets, pairs)


def approximate(space: Space, stencil: Stencil, values: np.ndarray) -> Laplace | None:
    """None if some `values` are missing, or if the log posterior is not concave there."""
    if len(values) < len(stencil.pairs):
        return None
    count = space.dimensions
    steps = stencil.offsets[1 : count + 1]
    up, down, both = np.split(values[1:] - values[0], [count, 2 * count])
    first, second = np.triu_indices(count, 1)
    precision = np.diag(-(up + down))
    precision[first, second] = precision[second, first] = up[first] + up[second] - both
    # A flat prior has no curvature, so a Gaussian as wide stands in for its bounds.
    precision += steps * space.is_flat @ steps.T / FLAT_VARIANCE
    if not np.isfinite(precision).all():
        return None
    curvatures, directions = np.linalg.eigh(precision)
    if curvatures[0] <= 0:
        return None
    root = directions / np.sqrt(curvatures)
    axes = root.T @ steps
    return Laplace(stencil.centre + (up - down) / 2 @ root @ axes, axes)
