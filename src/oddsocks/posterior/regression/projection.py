"""Many summaries reduced to one for each parameter, by partial least squares.

See Wegmann, Leuenberger and Excoffier (2009). Each row is projected by a fit to the other folds,
so its noise cannot be explained away. The cost is linear in both rows and summaries.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from oddsocks.posterior.regression.design import standardised
from oddsocks.posterior.regression.transforms import ranks
from oddsocks.posterior.weights import effective_size

FOLDS = 10  # of consecutive rows, because a chain's neighbours are alike
MOST_COMPONENTS = 60
PATIENCE = 4  # further components that are tried after the best so far
SQUARES_GAIN = 0.8  # the ratio of errors below which squares are worth their risk
NORMAL_SQUARE_VARIANCE = 2.0
TRIAL_ROWS = 2000  # on which the recipes are compared, and so many more for each summary:
TRIAL_ROWS_A_SUMMARY = 2


class Recipe(NamedTuple):
    squares: bool  # raw data tell of a scale parameter only through their squares
    ranked: bool  # a parameter with a heavy tail is better predicted as a rank
    screened: bool  # a few summaries may matter, among much noise


RECIPES = [Recipe(*choices) for choices in product((False, True), repeat=len(Recipe._fields))]


def project(offsets: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of `points`, its prediction from each row less that from the observation."""
    step = math.ceil(len(points) / (TRIAL_ROWS + TRIAL_ROWS_A_SUMMARY * offsets.shape[1]))
    whole = _Projector(offsets, weights)
    trial = whole if step == 1 else _Projector(offsets[::step], weights[::step])
    return np.column_stack(
        [whole.offsets(values, trial.best_recipe(values[::step])) for values in points.T]
    )


class _Projector:
    """The features are the standardised summaries, and then their squares."""

    def __init__(self, offsets: np.ndarray, weights: np.ndarray) -> None:
        self.weights = weights = weights / weights.sum()
        scores, origin = standardised(offsets, weights)
        squares = scores**2 - 1
        # A square that hardly varies must not be blown up.
        variances = np.einsum("i,ij,ij->j", weights, squares, squares)
        units = np.sqrt(variances.clip(min=NORMAL_SQUARE_VARIANCE))
        squares /= units
        self.summaries = len(origin)
        # Single precision halves the time, and its rounding is far below any regression's noise.
        self.features = np.hstack([scores, squares], dtype=np.float32)
        self.origin = np.append(origin, (origin**2 - 1) / units)

        middles = weights.cumsum() - weights / 2
        folds = np.minimum((middles * FOLDS).astype(int), FOLDS - 1)
        self.held_out = folds[:, None] == np.arange(FOLDS)
        self.training = weights[:, None] * ~self.held_out
        self.training /= self.training.sum(axis=0)

    def best_recipe(self, values: np.ndarray) -> Recipe:
        def cost(recipe: Recipe) -> float:
            _, error = self._fit(values, recipe)
            return error / SQUARES_GAIN if recipe.squares else error

        return min(RECIPES, key=cost)

    def offsets(self, values: np.ndarray, recipe: Recipe) -> np.ndarray:
        slopes, _ = self._fit(values, recipe)
        used = len(slopes)
        return (_product(self.features[:, :used], slopes) - self.origin[:used] @ slopes)[
            self.held_out
        ]

    def _fit(self, values: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, float]:
        """Each fold's slopes, with the number of components that has the least held-out error."""
        features = self.features if recipe.squares else self.features[:, : self.summaries]
        if recipe.ranked:
            values = ranks(values, self.weights)
        target, _ = standardised(values[:, None], self.weights)
        best = np.zeros((features.shape[1], FOLDS))
        errors: list[float] = []
        if not target.size:
            return best, math.inf
        used = np.ones(best.shape, bool)
        if recipe.screened:
            used = self._screen(features, target)
        read = used.any(axis=1)
        if not read.all():
            features, used = features[:, read], used[read]
        for slopes, residuals in _components(features, target, self.training, used):
            errors.append(self.weights @ residuals[self.held_out] ** 2)
            if errors[-1] == min(errors):
                best[read] = slopes
            if len(errors) - np.argmin(errors) > PATIENCE:
                break
        return best, min(errors, default=math.inf)

    def _screen(self, features: np.ndarray, target: np.ndarray) -> np.ndarray:
        """For each fold, those that correlate more than chance would make any of so many."""
        chance = np.sqrt(2 * np.log(features.shape[1] + 1) / effective_size(self.training[:, 0]))
        residuals = target - target.T @ self.training
        return abs(_product(features.T, self.training * residuals)) > chance


def _components(
    scores: np.ndarray, target: np.ndarray, training: np.ndarray, used: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each fold's slopes and residuals, with one more component at a time.

    These are the steps of conjugate gradients on the normal equations. `used` says which
    `scores` each fold may read.
    """
    residuals = target - target.T @ training
    gradient = used * _product(scores.T, training * residuals)
    direction = gradient
    slopes = np.zeros(gradient.shape)
    for _ in range(min(MOST_COMPONENTS, used.sum(axis=0).max(initial=0))):
        component = _product(scores, direction)
        component -= (training * component).sum(axis=0)
        length = (gradient**2).sum(axis=0)
        step = _ratio(length, (training * component**2).sum(axis=0))
        slopes = slopes + step * direction
        residuals = residuals - step * component
        yield slopes, residuals
        gradient = used * _product(scores.T, training * residuals)
        direction = gradient + _ratio((gradient**2).sum(axis=0), length) * direction


def _product(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (scores @ columns.astype(scores.dtype)).astype(float)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 for a fold that has converged, or has no summary left."""
    return np.divide(top, bottom, out=np.zeros(FOLDS), where=bottom > np.finfo(float).eps ** 2)
