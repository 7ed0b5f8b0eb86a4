"""Regression on the widest window of draws in which it holds.

If the regression is right, the draws that began nearest to the observation, and hardly moved, look
like the rest once those have moved. While they do not, the far half is dropped and the regression
is fitted again. That one check serves for curves, skewed priors and several modes alike.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.posterior.regression.agreement import near_agree_with_far, nearer_half
from oddsocks.posterior.regression.cells import Cells
from oddsocks.posterior.regression.design import Design
from oddsocks.posterior.regression.edge import NOTABLE_CUT, Allowed, find_edge
from oddsocks.posterior.regression.location_scale import Fit, best_fit, straight_fit
from oddsocks.posterior.regression.projection import project
from oddsocks.posterior.weights import effective_size

# With more summaries, or with fewer effective draws for each, they are projected.
MOST_SUMMARIES = 5
DRAWS_A_SUMMARY = 30

MOST_REACH = 2.0  # see Fit.reach
FEWEST_KEPT = 10  # effective draws, in any result
FEWEST_IN_WINDOW = 50  # effective draws, and so many more for each slope:
DRAWS_A_SLOPE = 5

Fits = dict[int, Fit]  # by column, for those that the summaries predict


class Moved(NamedTuple):
    """The rows that are kept, and their adjusted points."""

    rows: np.ndarray
    points: np.ndarray
    remoteness: np.ndarray  # of where they began


class Regression:
    """Moves `points` to where they would lie had their `offsets` been 0.

    `cells` has one entry for each column of `points`. A window is an array of row numbers.
    """

    def __init__(
        self,
        points: np.ndarray,
        offsets: np.ndarray,
        weights: np.ndarray,
        cells: Sequence[Cells],
        allowed: Allowed,
        rng: np.random.Generator,
    ) -> None:
        self.points = points
        self.offsets = offsets
        self.weights = weights
        self.cells = cells
        self.allowed = allowed
        self.rng = rng

    def run(self) -> Moved:
        """From the whole sample if it passes the check, or else one window past the first to pass.

        That first one may hide a bias as large as the check's noise.
        """
        window = whole = np.flatnonzero(self.weights)
        result = None
        wider_passed = False
        while True:
            designs = _designs(self.offsets[window], self.points[window], self.weights[window])
            moved = self._move_beside_edge(window, designs)
            if moved is not None and self._agrees(moved):
                return moved

            fits = self._best_fits(window, designs)
            if any(fit.reach() > MOST_REACH for fit in fits.values()):
                break
            remoteness = self._remoteness(window, fits)
            moved = self._inside_prior(Moved(window, self._move(window, fits), remoteness))
            if self._size(moved.rows) >= FEWEST_KEPT:
                result = moved
                cut = 1 - self.weights[moved.rows].sum() / self.weights[window].sum()
                passed = cut < NOTABLE_CUT and self._agrees(moved)
                if wider_passed or (passed and window is whole):
                    break
                wider_passed = passed

            window = window[nearer_half(remoteness, self.weights[window])]
            if self._size(window) < _fewest(designs):
                break
        if result is None:
            raise ValueError(
                "observed lies too far outside the accepted simulations, or they are too few, for "
                "adjust to reach it: check that the model and prior can produce it, and then "
                "lower the tolerance or sample more"
            )
        return result

    def _size(self, rows: np.ndarray) -> float:
        return effective_size(self.weights[rows])

    def _agrees(self, moved: Moved) -> bool:
        return near_agree_with_far(moved.points, moved.remoteness, self.weights[moved.rows])

    def _best_fits(self, window: np.ndarray, designs: list[Design]) -> Fits:
        fits = {}
        for column, (cells, design) in enumerate(zip(self.cells, designs, strict=True)):
            fit = best_fit(design, self.points[window, column], cells.low, cells.high)
            if fit is not None:
                fits[column] = fit
        return fits

    def _move_beside_edge(self, window: np.ndarray, designs: list[Design]) -> Moved | None:
        """None if the observation is not beside the prior's edge, or too few rows are clear."""
        points = self.points[window]
        edge = find_edge(points, designs, self.allowed)
        if edge is None or self._size(window[edge.clear]) < _fewest(designs):
            return None
        fits = {
            column: straight_fit(design.on_rows(edge.clear), points[:, column])
            for column, design in enumerate(designs)
        }
        if any(fit.reach() > 1 for fit in fits.values()):
            return None
        rows = window[edge.inward]
        points = self._move(window, fits)[edge.inward]
        moved = self._inside_prior(Moved(rows, points, self._remoteness(window, fits)[edge.inward]))
        return moved if self._size(moved.rows) >= FEWEST_IN_WINDOW else None

    def _move(self, window: np.ndarray, fits: Fits) -> np.ndarray:
        points = self.points[window]
        for column, fit in fits.items():
            if self.cells[column].discrete:
                fit = fit.within_cells(points[:, column], self.rng)
            points[:, column] = fit.moved()
        return points

    def _inside_prior(self, moved: Moved) -> Moved:
        """A draw that leaves the prior is dropped, as the prior truncates the posterior."""
        inside = self.allowed(moved.points)
        return Moved(moved.rows[inside], moved.points[inside], moved.remoteness[inside])

    def _remoteness(self, window: np.ndarray, fits: Fits) -> np.ndarray:
        """How far each row's summaries lie from the observed ones, whatever their units.

        The regressions know which directions matter, but may miss some, so the plain distance
        counts too. It counts less among many summaries, where it is mostly noise.
        """
        weights = self.weights[window] / self.weights[window].sum()
        squares = self.offsets[window]
        squares **= 2
        means = weights @ squares
        summaries = len(means)
        units = np.divide(1 / summaries, means, out=np.zeros(summaries), where=means > 0)
        remoteness = min(len(self.cells) / summaries, 1) * (squares @ units)
        if fits:
            strain = np.sum([fit.strain() for fit in fits.values()], axis=0)
            median = np.quantile(strain, 0.5, weights=weights, method="inverted_cdf")
            remoteness += strain / (median or 1)
        # Rows with equal summaries must tie, whatever the order of BLAS's sums.
        return remoteness.astype(np.float32)


def _designs(offsets: np.ndarray, points: np.ndarray, weights: np.ndarray) -> list[Design]:
    """What each column of `points` is regressed on: the summaries, all projections, or its own."""
    affordable = np.clip(effective_size(weights) / DRAWS_A_SUMMARY, 1, MOST_SUMMARIES)
    if offsets.shape[1] > affordable:
        offsets = project(offsets, points, weights)
    if offsets.shape[1] > affordable:
        return [Design(own[:, None], weights) for own in offsets.T]
    return [Design(offsets, weights)] * points.shape[1]


def _fewest(designs: list[Design]) -> int:
    return FEWEST_IN_WINDOW + DRAWS_A_SLOPE * designs[0].slopes
