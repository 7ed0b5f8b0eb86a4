"""Learns a distance from simulations, by canonical correlation with their parameters.

The features are the robustly scaled summaries, their squares and their lagged products. The targets
are the parameters and their products, so a summary that tells only of a spread, or of |x|, counts
too. A canonical direction with correlation rho is weighted by sqrt(rho^2 / (1 - rho^2)): a unit of
distance along it then moves the posterior by about one of its own standard deviations.

Several regressions are fitted, and the most informative is kept: on groups of summaries of several
sizes, on the order statistics of a sample, and against slices of the parameters (Li 1991).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from oddsocks.distances.features import MOST_GROUPS, ROWS_FOR_A_GROUP, feature_sets
from oddsocks.distances.metric import Metric
from oddsocks.distances.robust import as_samples, centre_and_scale
from oddsocks.distances.scaling import Projection, Scaling

# Every summary keeps this much weight, whatever the correlations saw in it. So only a match of all
# has distance 0, and a distance that learned nothing is the balanced one of Prangle (2017).
FLOOR = 0.6
# Sorting must lose more information than this to be passed over. In a sample it loses none, and it
# lets the floor compare whole distributions.
SORTING_BONUS = 0.1
# Slices see a dependence that no quadratic does, such as on a frequency. They also count a smooth
# one several times over, so they must give this many times the information, and 1 more.
SLICING_HURDLE = 2
SLICES = 32  # of each parameter
MOST_SLICED = 3  # parameters
ROWS_FOR_A_SLICE = 10
FEWEST_ROWS = 300
FEWEST_AMPLE = 3000  # rows
AMPLE = 25  # times the rows wanted
MOST_ROWS = 20_000
MOST_NUMBERS = 2**22
MOST_CROSSED = 4  # parameters whose products are targets. With more, only their squares are
MOST_SQUARED = 100  # with more, whitening the squares too would take most of a fit
LARGEST_SIGNAL = 0.9999  # rho^2
RIDGES = np.geomspace(1e-6, 1e4, 21)
TYPICAL = 4  # the observation's mean squared z-score, among the simulations' principal components


def moment_targets(points: np.ndarray) -> np.ndarray:
    """What a distance should tell of parameters: where they lie, and how they spread."""
    if points.shape[1] > MOST_SQUARED:
        return points
    white = whitened(points)
    count = white.shape[1]
    left, right = np.triu_indices(count) if count <= MOST_CROSSED else np.diag_indices(count)
    return np.hstack([white, np.arcsinh(white[:, left] * white[:, right])])


def learn_for_parameters(metric: Metric, summaries: np.ndarray, points: np.ndarray) -> Scaling:
    """From a row of `summaries` and a latent point for each simulation."""
    designs = _designs(metric, summaries)
    finest = next(designs)
    smooth = _best_of(chain([finest], designs), moment_targets(points))
    count, dimensions = points.shape
    if not 0 < dimensions <= MOST_SLICED or count < ROWS_FOR_A_SLICE * SLICES * dimensions:
        return smooth.scaling
    edges = np.quantile(points, np.arange(1, SLICES) / SLICES, axis=0)
    slices = (points[:, None] > edges).reshape(count, -1)
    sliced = _best_of([finest], slices)
    clears = sliced.information > SLICING_HURDLE * smooth.information + 1
    return sliced.scaling if clears else smooth.scaling


def learn_distance(metric: Metric, summaries: np.ndarray, targets: np.ndarray) -> Scaling:
    """From a row of `summaries` and one of any `targets` for each simulation."""
    return _best_of(_designs(metric, summaries), targets).scaling


def learn_from_prior(
    metric: Metric, summaries: np.ndarray, parameters: np.ndarray, share: float
) -> Scaling:
    """From draws of the prior: learned on all, and then on the nearest half, quarter and so on.

    It ends at the `share` that will be accepted, or once too few are left.
    """
    from scipy.special import ndtri
    from scipy.stats import rankdata

    # Normal scores stand for the latent point, which a reference table lacks.
    scores = ndtri((rankdata(parameters, axis=0) - 0.5) / len(parameters))
    fewest = max(share * len(summaries), rows_wanted(metric), FEWEST_ROWS)
    near = np.arange(len(summaries))
    while True:
        scaling = learn_for_parameters(metric, summaries[near], scores[near])
        if len(near) // 2 < fewest:
            return scaling
        near = np.argsort(metric.distances(summaries, scaling), kind="stable")[: len(near) // 2]


def most_rows(metric: Metric) -> int:
    """The most simulations that one batch may keep whole, to learn from."""
    return int(np.clip(MOST_NUMBERS // metric.form.size, 100, MOST_ROWS))


def ample_rows(metric: Metric) -> int:
    """A batch so large shows that the tolerance has long been falling slowly, if at all."""
    return min(max(FEWEST_AMPLE, AMPLE * rows_wanted(metric)), most_rows(metric))


def rows_wanted(metric: Metric) -> int:
    """Simulations that give every summary a coefficient of its own, with as many to spare."""
    return 2 * ROWS_FOR_A_GROUP * min(metric.form.size, MOST_GROUPS)


def whitened(rows: np.ndarray) -> np.ndarray:
    """With unit covariance, and without the directions that do not vary."""
    centred, whitening = _centred_and_whitening(rows)
    return centred @ whitening


def _centred_and_whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = np.subtract(rows, rows[0], dtype=float)  # a constant column has no rounding error
    centred -= centred.mean(axis=0)
    inverse_sd, variances, axes = _principal_components(centred, least_sd=0)
    varying = variances > 1e-12
    return centred, inverse_sd[:, None] * axes[:, varying] / np.sqrt(variances[varying])


class _Regression(NamedTuple):
    information: float  # that new simulations would show, by Akaike's criterion
    scaling: Scaling


class _Design(NamedTuple):
    """One reading of the summaries, ready to be correlated with any targets."""

    scaling: Scaling  # without its directions
    centred: np.ndarray  # the features of each simulation
    whitening: np.ndarray  # of those, with a ridge
    freedom: float
    bonus: float  # added to its information

    @classmethod
    def of(cls, scaling: Scaling, rows: np.ndarray, bonus: float) -> _Design:
        """The first of the `rows` of features is the observed one. They are centred in place."""
        rows -= rows[1:].mean(axis=0)
        observed, centred = rows[0], rows[1:]
        inverse_sd, variances, axes = _principal_components(centred, least_sd=1e-9)
        variances = variances.clip(min=0)
        ridge = _ridge(variances, observed * inverse_sd @ axes)
        whitening = inverse_sd[:, None] * axes / np.sqrt(variances + ridge)
        return cls(scaling, centred, whitening, (variances / (variances + ridge)).sum(), bonus)

    def correlate(self, targets: np.ndarray, whitening: np.ndarray) -> _Regression:
        """With a weighted row for each direction that correlates more than noise would.

        The `targets` are centred, and `whitening` is theirs.
        """
        count = len(targets)
        cross = self.whitening.T @ (self.centred.T @ targets) @ whitening / count
        directions, correlations, _ = np.linalg.svd(cross, full_matrices=False)
        # The largest squared correlation that noise alone would give (Marchenko and Pastur 1967).
        noise = (math.sqrt(self.freedom) + math.sqrt(cross.shape[1])) ** 2 / count
        signal = np.minimum(correlations**2 - noise, LARGEST_SIGNAL)
        directions, signal = directions[:, signal > 0], signal[signal > 0]
        weighted = self.whitening @ directions * np.sqrt(signal / (1 - signal))
        gains = -np.log1p(-np.minimum(correlations**2, LARGEST_SIGNAL)) - 2 * self.freedom / count
        assert self.scaling.projection is not None
        projection = replace(self.scaling.projection, directions=np.ascontiguousarray(weighted.T))
        scaling = replace(self.scaling, projection=projection)
        return _Regression(gains[: len(signal)].sum() + self.bonus, scaling)


def _principal_components(
    centred: np.ndarray, least_sd: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """1 / sd of each column, or 0 if it hardly varies. Then their correlations' eigensystem."""
    covariance = centred.T @ centred / len(centred)
    sd = np.sqrt(covariance.diagonal())
    inverse_sd = np.divide(1, sd, out=np.zeros_like(sd), where=sd > least_sd)
    return inverse_sd, *np.linalg.eigh(covariance * inverse_sd * inverse_sd[:, None])


def _best_of(designs: Iterable[_Design], targets: np.ndarray) -> _Regression:
    centred, whitening = _centred_and_whitening(targets)
    fits = [design.correlate(centred, whitening) for design in designs]
    return max(fits, key=lambda fit: fit.information)


def _designs(metric: Metric, summaries: np.ndarray) -> Iterator[_Design]:
    """The summaries as they come, the finest grouping first, and then in order if a sample."""
    rows = np.where(metric.present, np.vstack([metric.observed, summaries]), 0)
    yield from _groupings(metric, rows, sorts=False)
    if (samples := as_samples(rows[:, metric.present])) is not None:
        rows[:, metric.present] = samples
        yield from _groupings(metric, rows, sorts=True)


def _groupings(metric: Metric, rows: np.ndarray, sorts: bool) -> Iterator[_Design]:
    """The observed summaries are the first of the `rows`, and gaps are 0."""
    assert metric.norm is not None
    if sorts:  # on one scale, their sums are the sample's own moments
        pooled = centre_and_scale(rows[:, metric.present].reshape(-1, 1, order="F"))
        centre, scale = (np.repeat(number, rows.shape[1]) for number in pooled)
    else:
        centre, scale = centre_and_scale(rows)
    inverse_scale = metric.present / scale
    floor = FLOOR / math.sqrt(metric.present.sum())
    bonus = SORTING_BONUS if sorts and len(rows) > FEWEST_ROWS else 0  # fewer could not show a loss
    scores = np.arcsinh((rows - centre) * inverse_scale)
    for groups, features in feature_sets(scores, len(rows) - 1):
        projection = Projection(metric.norm, sorts, centre, groups, np.empty((0, 0)), floor)
        yield _Design.of(Scaling(inverse_scale, None, projection), features, bonus)


def _ridge(variances: np.ndarray, observed: np.ndarray) -> float:
    """The least noise on the features that would make the observation a typical simulation.

    Without it, a simulator that has less noise than the data would be read along directions in
    which it hardly varies, and where the data hold nothing but their noise.
    """
    scores = (observed**2 / (variances + RIDGES[:, None])).mean(axis=1)
    return float(RIDGES[min((scores > TYPICAL).sum(), len(RIDGES) - 1)])
