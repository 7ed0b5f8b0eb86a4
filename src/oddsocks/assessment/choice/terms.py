"""The functions of the summaries that a regression of the model reads.

They are more than the data can determine. Each block's prior shrinks what is not needed, and what
stays uncertain widens the error, where a simpler regression would hide it as bias.
"""

from __future__ import annotations

import numpy as np

from oddsocks.adaptation.distance import whitened
from oddsocks.assessment.choice.logistic import Terms
from oddsocks.distances.features import ROWS_FOR_A_GROUP, feature_sets
from oddsocks.distances.robust import centre_and_scale, compressed

LINEAR_RANGE = 1.5  # robust scales, beyond which a summary counts by its logarithm
MOST_CROSSED = 6  # summaries whose products are terms
MOST_GROUPS = 30
ROWS_FOR_A_COLUMN = 5  # that a model needs, for its own covariance to be used
FAR = 20  # the squared Mahalanobis distance beyond which it counts by its logarithm
BUMPS = 30
BUMP_SHARE = 0.1  # of the rows, which lie within a bump's width
SLOPE_SD, CURVATURE_SD, DETAIL_SD = 0.5, 0.3, 0.25


def terms_of(summaries: np.ndarray, classes: np.ndarray) -> list[Terms]:
    """`classes` has the model of each row, or -1 where that must not be used."""
    centre, scale = centre_and_scale(summaries)
    scores = np.arcsinh((summaries - centre) / (LINEAR_RANGE * scale + 1e-300))
    if scores.shape[1] <= MOST_CROSSED:
        white = whitened(scores)
        left, right = np.triu_indices(white.shape[1])
        blocks = [
            Terms(white, SLOPE_SD),
            Terms(whitened(white[:, left] * white[:, right]), CURVATURE_SD),
            Terms(_distances_from_models(white, classes), DETAIL_SD),
        ]
    else:
        rows = min(len(scores) // ROWS_FOR_A_COLUMN, MOST_GROUPS * ROWS_FOR_A_GROUP)
        groups, features = next(feature_sets(scores, rows))
        white = whitened(features[:, : groups[-1] + 1])
        blocks = [Terms(whitened(features), CURVATURE_SD)]
    return [*blocks, Terms(_shapes(summaries), CURVATURE_SD), Terms(_bumps(white), DETAIL_SD)]


def _distances_from_models(white: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Squared Mahalanobis distances. They resolve a model's ridge, however thin it is."""
    columns = [np.empty((len(white), 0))]
    for model in range(classes.max() + 1):
        own = white[classes == model]
        if len(own) > ROWS_FOR_A_COLUMN * max(white.shape[1], 3):
            centred = own - own.mean(axis=0)
            covariance = centred.T @ centred / len(own) + 1e-9 * np.eye(white.shape[1])
            offsets = white - own.mean(axis=0)
            squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
            columns.append(FAR * np.arcsinh(squares / FAR))
    return np.column_stack(columns)


def _shapes(summaries: np.ndarray) -> np.ndarray:
    """The spread, skew and tails within each row, which tell the models of a raw sample apart."""
    if summaries.shape[1] < 3:
        return summaries[:, :0]
    scores = compressed(summaries)
    scores -= scores.mean(axis=1, keepdims=True)
    squares = scores**2
    moments = [power.sum(axis=1) for power in (squares, squares * scores, squares**2)]
    return whitened(np.column_stack(moments))


def _bumps(white: np.ndarray) -> np.ndarray:
    """Radial basis functions around some of the rows, for what no polynomial follows."""
    centres = white[np.linspace(0, len(white) - 1, BUMPS).astype(int)]
    squares = (centres**2).sum(axis=1)[:, None] + (white**2).sum(axis=1) - 2 * centres @ white.T
    squares = squares.clip(min=0)
    return np.exp(-squares / (np.quantile(squares, BUMP_SHARE, axis=1)[:, None] + 1e-9)).T
