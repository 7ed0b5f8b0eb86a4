"""What the accepted simulations say of the tolerance that a budget gave. Neither test simulates."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.distances.features import feature_sets
from oddsocks.distances.robust import as_samples, compressed
from oddsocks.distances.scaling import Scaling
from oddsocks.posterior.record import Matches
from oddsocks.posterior.sample import WeightedSample, side_by_side
from oddsocks.printing import entries

FEWEST_ROWS = 20
MOST_ROWS = 2000
MOST_NUMBERS = 2**21
ONE_WAY = 0.9  # the share of the misses' mean square that their mean must hold
WIDEST = 1.5  # times the width that the data would give
OUTLYING = 0.005  # the share of a parameter's draws at each end that count as less extreme
RIDGES = np.geomspace(1e-4, 1e2, 7)


def out_of_reach(matches: Matches, weights: np.ndarray, scaling: Scaling) -> str | None:
    """A budget always yields some tolerance. Distrust it if the matches all miss the same way."""
    rows = _rows_to_read(matches)
    offsets, weights = matches.offsets[rows], weights[rows]
    if len(offsets) < FEWEST_ROWS or not offsets.any():
        return None
    misses = offsets * scaling.inverse_scale[scaling.inverse_scale != 0]
    mean, mean_square = (np.average(x, axis=0, weights=weights) for x in (misses, misses**2))
    if mean @ mean < ONE_WAY * mean_square.sum():
        return None
    return (
        "observed lies outside the accepted simulations, which all miss it in the same way: check "
        "that the model and prior can produce it, or raise simulations"
    )


def too_wide(
    sample: WeightedSample, matches: Matches, free: tuple[str, ...], observed: np.ndarray
) -> str | None:
    """The part of a parameter's spread that the misses predict is due to the tolerance.

    `observed` are the summaries that the offsets are from.
    """
    rows = _rows_to_read(matches)
    offsets, weights = matches.offsets[rows], sample.row_weights[rows]
    if len(offsets) < FEWEST_ROWS or not offsets.any() or not free:
        return None
    names = [label for name in free for label, _ in entries(name, sample.values[name].shape[1:])]
    parameters = side_by_side(sample.values[name][rows] for name in free)
    parameters = parameters.clip(*np.quantile(parameters, [OUTLYING, 1 - OUTLYING], axis=0))
    weights = weights / weights.sum()
    readings = [x for x in (offsets, as_samples(offsets + observed)) if x is not None]
    regressions = [x for rows in readings for _, x in feature_sets(compressed(rows), len(rows))]
    unexplained = np.min([_unexplained_shares(x, parameters, weights) for x in regressions], axis=0)
    ratio = 1 / math.sqrt(max(unexplained.min(), 1e-6))
    if ratio <= WIDEST:
        return None
    name = names[unexplained.argmin()]
    return (
        f"the tolerance that the budget allowed makes the posterior of {name} about "
        f"{ratio:,.1f} times as wide as the data would: raise simulations, pass a summary of "
        "fewer numbers, or try post.adjust()"
    )


def _rows_to_read(matches: Matches) -> slice:
    count, width = matches.offsets.shape
    most = max(min(MOST_ROWS, MOST_NUMBERS // max(width, 1)), FEWEST_ROWS)
    return slice(None, None, math.ceil(count / most))


def _unexplained_shares(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Of each target's variance, by the ridge regression with the least leave-one-out error.

    That error includes the coefficients' own, which the share returned does not.
    """
    x, y = _standardised(features, weights), _standardised(targets, weights)
    variances, axes = np.linalg.eigh(x.T @ x)
    components = x @ axes
    errors, shares = [], []
    for ridge in RIDGES:
        shrunk = components / (variances.clip(min=0) + ridge)
        freedom = (1 - weights - (shrunk * components).sum(axis=1)).clip(min=1e-9)  # of each row
        squares = (y - shrunk @ (components.T @ y)) ** 2
        errors.append(freedom**-2 @ squares)
        shares.append(freedom**-1 @ squares)
    best = np.take_along_axis(np.array(shares), np.argmin(errors, axis=0)[None], axis=0)[0]
    return np.where(y.any(axis=0), best, 1)


def _standardised(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred, with each row times the root of its weight, and a sum of squares of 1 or 0."""
    columns = columns - columns[0]  # a constant column then has no rounding error
    columns = (columns - weights @ columns) * np.sqrt(weights)[:, None]
    return columns / (np.linalg.norm(columns, axis=0) + 1e-300)
