"""Parameters and outputs, as the networks take them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddsocks.neural.density.network import Values

SURVEYED = 4000  # rows, to choose a scale by
UNIT_QUANTILES = (0, 0.01, 0.1, 0.5, 0.9)  # of a column's sizes, which are tried as its unit
LOG_UNIT = 0.01  # of a positive column's least value, which makes its asinh a logarithm
CLEAR_GAIN = 0.25  # in Gaussian log-likelihood for each value, for which a column is compressed
OPEN = 1e9  # how far an interval at the end of a column's range reaches
LARGEST_INPUT = 30.0  # in standard deviations
# What a partner leaves of a column's sd. More needs no help, and less is only rounding.
NEAR_REPEAT = 1e-10, 3e-3
MOST_STEPS = 128  # inputs that tell whole-number parameters apart


class Points(NamedTuple):
    latent: np.ndarray
    thetas: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Points:
        return Points(self.latent[rows], self.thetas[rows])


@dataclass(frozen=True, eq=False)
class Standard:
    """Takes columns to a weighted mean of 0 and an sd of 1."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray) -> Standard:
        mean = np.average(rows, axis=0, weights=weights)
        sd = np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))
        return cls(mean, np.where(sd > 0, sd, 1))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.mean) / self.sd).clip(-LARGEST_INPUT, LARGEST_INPUT)


@dataclass(frozen=True, eq=False)
class OutputScale:
    """The columns that vary, each linear or, where that is clearly more normal, asinh(x / unit).

    One that nearly repeats an earlier one, as an end time does a start, becomes their difference.
    """

    columns: np.ndarray
    units: np.ndarray  # 0 for a linear column
    whole: np.ndarray  # 1 for a column of whole numbers
    least: np.ndarray
    greatest: np.ndarray
    partners: np.ndarray  # that earlier column
    slopes: np.ndarray  # on it, and 0 for a column that has none

    @classmethod
    def of(cls, outputs: np.ndarray, weights: np.ndarray) -> OutputScale:
        columns = np.flatnonzero(np.ptp(outputs, axis=0))
        outputs = outputs[:, columns]
        whole = (outputs == np.round(outputs)).all(axis=0) & (abs(outputs).max(axis=0) < 2**50)
        step = len(outputs) // SURVEYED + 1
        units = [_best_unit(column, weights[::step]) for column in outputs[::step].T]
        ends = outputs.min(axis=0), outputs.max(axis=0)
        partners = _partners(_compressed(outputs[::step], np.array(units)))
        return cls(columns, np.array(units), whole.astype(np.intp), *ends, *partners)

    def can_read(self, outputs: np.ndarray) -> bool:
        """False if a column has begun to vary, or has stopped being whole."""
        others = np.delete(outputs, self.columns, axis=1)
        fractions = outputs[:, self.columns[self.whole > 0]] % 1
        return not np.ptp(others, axis=0).any() and not fractions.any()

    def covering(self, outputs: np.ndarray) -> OutputScale:
        """The same scales, for a range that may have grown."""
        outputs = outputs[:, self.columns]
        least = np.minimum(self.least, outputs.min(axis=0))
        return replace(self, least=least, greatest=np.maximum(self.greatest, outputs.max(axis=0)))

    def points(self, outputs: np.ndarray) -> np.ndarray:
        points = _compressed(outputs[:, self.columns], self.units)
        return points - self.slopes * points[:, self.partners] if self.slopes.any() else points

    def values(self, outputs: np.ndarray) -> Values:
        """A whole number stands for all that round to it, and one at an end for all beyond too."""
        if not self.whole.any():
            return Values(self.points(outputs))
        x = outputs[:, self.columns]
        low, middle, high = (_compressed(x + shift, self.units) for shift in (-0.5, 0, 0.5))
        below = np.where(x > self.least, middle - low, OPEN)
        above = np.where(x < self.greatest, high - middle, OPEN)
        return Values(self.points(outputs), below, above)


def _compressed(x: np.ndarray, units: np.ndarray) -> np.ndarray:
    compressed, x = units > 0, x.copy()
    x[:, compressed] = np.arcsinh(x[:, compressed] / units[compressed])
    return x


def _partners(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the earlier one that is most like it, and the slope of a near repeat."""
    standard = Standard.of(points, np.ones(len(points)))
    scores = (points - standard.mean) / standard.sd
    correlations = np.tril(scores.T @ scores / len(scores), -1)
    partners = abs(correlations).argmax(axis=1)
    slopes = correlations[np.arange(len(partners)), partners]
    left = (scores - slopes * scores[:, partners]).std(axis=0)
    is_near = (NEAR_REPEAT[0] < left) & (left < NEAR_REPEAT[1])
    return partners, np.where(is_near, slopes * standard.sd / standard.sd[partners], 0)


def _best_unit(x: np.ndarray, weights: np.ndarray) -> float:
    """The one under which the column has the highest Gaussian likelihood, or 0 for none."""
    if np.ptp(x) == 0 or len(np.unique(x)) <= 2:
        return 0
    units = np.quantile(abs(x[x != 0]), UNIT_QUANTILES)
    if x.min() > 0:
        units[0] *= LOG_UNIT
    units = units.clip(min=1e-100 * abs(x).max())
    log_slopes = -np.log(np.hypot(x[:, None], units))
    sds = Standard.of(np.column_stack([x, np.arcsinh(x[:, None] / units)]), weights).sd
    gains = np.average(log_slopes, axis=0, weights=weights) + np.log(sds[0] / sds[1:])
    return float(units[gains.argmax()]) if gains.max() > CLEAR_GAIN else 0


@dataclass(frozen=True, eq=False)
class Levels:
    """A whole-number parameter, whose values are cells of one latent coordinate."""

    coordinate: int
    column: int  # of theta
    levels: np.ndarray  # the values that were seen
    centres: np.ndarray  # of their cells
    thresholds: np.ndarray


@dataclass(frozen=True, eq=False)
class ParameterScale:
    """The latent point, standardised.

    A whole number is the centre of its cell, so that its likelihood has one value. If it has few
    values, it is also a step at each of them, since its effect may be far from smooth.
    """

    standard: Standard
    steps: tuple[Levels, ...]

    @classmethod
    def of(
        cls, points: Points, weights: np.ndarray, whole: list[tuple[int, int]]
    ) -> ParameterScale:
        """`whole` pairs each whole-number parameter's coordinate with its column."""
        steps = []
        for coordinate, column in whole:
            levels, places = np.unique(points.thetas[:, column], return_inverse=True)
            centres = np.bincount(places, points.latent[:, coordinate]) / np.bincount(places)
            few = len(levels) <= MOST_STEPS // len(whole)
            thresholds = levels[:-1] if few else levels[:0]
            steps.append(Levels(coordinate, column, levels, centres, thresholds))
        return cls(Standard.of(points.latent, weights), tuple(steps))

    def __call__(self, points: Points) -> np.ndarray:
        latent, stepped = points.latent.copy(), []
        for steps in self.steps:
            values = points.thetas[:, steps.column]
            seen = (steps.levels[0] <= values) & (values <= steps.levels[-1])
            latent[seen, steps.coordinate] = np.interp(values[seen], steps.levels, steps.centres)
            stepped.append((values[:, None] > steps.thresholds) - 0.5)
        return np.hstack([self.standard(latent), *stepped])

    @property
    def step_counts(self) -> list[int]:
        """How many of the inputs are steps, for each parameter that has any."""
        return [len(steps.thresholds) for steps in self.steps if len(steps.thresholds)]
