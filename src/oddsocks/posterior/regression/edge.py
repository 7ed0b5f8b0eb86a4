"""An observation beside the edge of the prior, whether that is a bound or `where`.

The edge cuts off the residuals of the rows beside it, which tilts a line through all rows. So the
line is fitted to the rows that are clear of it, and the edge then cuts off the moved draws.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.posterior.regression.design import Design

PROBES = 40  # residuals that are tried on each row, to see if the edge cuts any off
NOTABLE_CUT = 0.1  # the share of the moved draws that must leave the prior for its edge to matter

Allowed = Callable[[np.ndarray], np.ndarray]  # which rows of some points the prior holds


class Edge(NamedTuple):
    """Two masks of the rows."""

    clear: np.ndarray  # no residual is cut off
    inward: np.ndarray  # none is cut off that the observation could have


def find_edge(points: np.ndarray, designs: Sequence[Design], allowed: Allowed) -> Edge | None:
    """None if the observation is clear of it. `designs` has one for each column of `points`."""
    lines = [design.fit(column) for design, column in zip(designs, points.T, strict=True)]
    fitted = np.column_stack([line.fitted for line in lines])
    residuals = points - fitted
    possible = allowed(residuals + np.array([line.observed for line in lines]))
    if designs[0].weights @ ~possible < NOTABLE_CUT or not possible.any():
        return None
    clear = _uncut(fitted, residuals, allowed)
    inward = clear.copy()
    inward[~clear] = _uncut(fitted[~clear], residuals[possible], allowed)
    return Edge(clear, inward)


def _uncut(fitted: np.ndarray, residuals: np.ndarray, allowed: Allowed) -> np.ndarray:
    uncut = np.ones(len(fitted), bool)
    for probe in residuals[np.linspace(0, len(residuals) - 1, PROBES).astype(int)]:
        uncut[uncut] = allowed(fitted[uncut] + probe)
    return uncut
