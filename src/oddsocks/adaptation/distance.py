"""Learns a distance from simulations, by canonical correlation with their parameters.

The features are the robustly scaled summaries and their squares. The targets are the parameters and
their products, so a summary that tells only of a spread, or of |x|, counts too. A canonical
direction with correlation rho is weighted by sqrt(rho^2 / (1 - rho^2)): a unit of distance along it
then moves the posterior by about one of its own standard deviations.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsocks.distances.features import MOST_GROUPS, ROWS_FOR_A_GROUP, feature_sets
from oddsocks.distances.metric import Metric
from oddsocks.distances.robust import centre_and_scale
from oddsocks.distances.scaling import Projection, Scaling

# Every summary keeps this much weight, whatever the correlations saw in it. So only a match of all
# has distance 0, and a distance that learned nothing is the balanced one of Prangle (2017).
FLOOR = 0.6
# A regression knows nothing of summaries beyond those that it saw, where a square can cancel a sum
# and make a false mode. So past this score, about 3 sds, a summary also counts by itself.
REACH = 0.95
FEWEST_ROWS = 300
FEWEST_AMPLE, AMPLE = 3000, 25  # rows, and times those wanted
MOST_ROWS = 20_000
MOST_NUMBERS = 2**22
MOST_CROSSED = 4  # parameters whose products are targets. With more, only their squares are
LARGEST_SIGNAL = 0.9999  # rho^2
RIDGES = np.geomspace(1e-6, 1e4, 21)
TYPICAL = 4  # the observation's mean squared z-score, among the simulations' principal components


def moment_targets(points: np.ndarray) -> np.ndarray:
    """What a distance should tell of parameters: where they lie, and how they spread."""
    white = whitened(points)
    count = white.shape[1]
    left, right = np.triu_indices(count) if count <= MOST_CROSSED else np.diag_indices(count)
    return np.hstack([white, np.arcsinh(white[:, left] * white[:, right])])


def learn_distance(metric: Metric, summaries: np.ndarray, targets: np.ndarray) -> Scaling:
    """From a row of `summaries` and one of `targets` for each simulation."""
    assert metric.norm is not None
    observed = np.where(metric.present, metric.observed, 0)
    rows = np.vstack([observed, np.where(metric.present, summaries, 0)])
    centre, scale = centre_and_scale(rows)
    inverse_scale = metric.present / scale
    scores, white = np.arcsinh((rows - centre) * inverse_scale), whitened(targets)
    fits = [
        _correlate(groups, features, white)
        for groups, features in feature_sets(scores, len(summaries))
    ]
    _, groups, directions = max(fits, key=lambda fit: fit.information)

    weights, count = np.linalg.norm(directions, axis=0), groups[-1] + 1
    guards = np.hypot(weights[groups], weights[count + groups])
    floor = FLOOR / math.sqrt(metric.present.sum())
    projection = Projection(metric.norm, centre, groups, directions, guards, floor, REACH)
    return Scaling(inverse_scale, None, projection)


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
        scaling = learn_distance(metric, summaries[near], moment_targets(scores[near]))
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
    rows = rows - rows[0]  # a constant column then has no rounding error
    centred = rows - rows.mean(axis=0)
    standard = centred / (centred.std(axis=0) + 1e-300)
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    varying = variances > 1e-12
    return standard @ (axes[:, varying] / np.sqrt(variances[varying]))


class _Correlation(NamedTuple):
    information: float  # that new simulations would show, by Akaike's criterion
    groups: np.ndarray
    directions: np.ndarray  # weighted: a row for each that correlates more than noise would


def _correlate(groups: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> _Correlation:
    """The first of the `rows` of features is the observed one."""
    observed, features = rows[0], rows[1:]
    count = len(features)
    mean, sd = features.mean(axis=0), features.std(axis=0)
    inverse_sd = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-9)
    standard = (features - mean) * inverse_sd
    variances, axes = np.linalg.eigh(standard.T @ standard / count)
    variances = variances.clip(min=0)
    ridge = _ridge(variances, (observed - mean) * inverse_sd @ axes)
    whitening = axes / np.sqrt(variances + ridge)

    cross = whitening.T @ (standard.T @ targets) / count
    directions, correlations, _ = np.linalg.svd(cross, full_matrices=False)
    # The largest squared correlation that noise alone would give (Marchenko and Pastur 1967).
    freedom = (variances / (variances + ridge)).sum()
    noise = (math.sqrt(freedom) + math.sqrt(targets.shape[1])) ** 2 / count
    signal = np.minimum(correlations**2 - noise, LARGEST_SIGNAL)
    directions, signal = directions[:, signal > 0], signal[signal > 0]
    weighted = whitening @ directions * np.sqrt(signal / (1 - signal))
    gains = -np.log1p(-np.minimum(correlations**2, LARGEST_SIGNAL)) - 2 * freedom / count
    information = gains[: len(signal)].sum()
    return _Correlation(information, groups, np.ascontiguousarray(weighted.T * inverse_sd))


def _ridge(variances: np.ndarray, observed: np.ndarray) -> float:
    """The least noise on the features that would make the observation a typical simulation.

    Without it, a simulator that has less noise than the data would be read along directions in
    which it hardly varies, and where the data hold nothing but their noise.
    """
    scores = (observed**2 / (variances + RIDGES[:, None])).mean(axis=1)
    return float(RIDGES[min((scores > TYPICAL).sum(), len(RIDGES) - 1)])
