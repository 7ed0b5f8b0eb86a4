"""Whether a fit's simulator has noise of its own, or only the kernel's."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement

import numpy as np

from oddsocks.models.protocols import Simulates
from oddsocks.posterior.predictive import replicate
from oddsocks.posterior.record import Context
from oddsocks.posterior.regression.design import standardised
from oddsocks.posterior.sample import WeightedSample

PAIRS = (2, 32)  # of simulations at equal parameters: the first few settle it for most models

MOST_ROWS = 1000  # that polynomials are fitted to
ROWS_A_TERM = 3
MOST_TERMS = 130
MOST_DEGREE = 7
# As shares of a summary's sd: a misfit that is only rounding, and one that is small.
NO_MISFIT = 1e-6
SMALL_MISFIT = 0.02
STILL_FALLING = 0.5  # the ratio of the misfits of the two highest degrees


def is_deterministic(
    sample: WeightedSample, points: np.ndarray, offsets: np.ndarray, context: Context, key: int
) -> bool:
    """Whether a summary is a function of the parameters, of which `points` has the free ones."""
    if isinstance(context.model, Simulates):
        for pairs in PAIRS:
            repeats, varies = _repeated_outputs(sample, context, key, pairs)
            if not repeats.all():
                break
        # An output that never changes may be a rare event, and so shows nothing.
        if repeats.all() and varies.any():
            return True
        if not repeats.all() and not (repeats & varies).any():
            return False
    return _has_smooth_summary(points, offsets)


def _repeated_outputs(
    sample: WeightedSample, context: Context, key: int, pairs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which outputs are the same within every pair, and which differ between pairs."""
    rows = np.linspace(0, sample.rows - 1, pairs).astype(int).repeat(2)
    values = {name: column[rows] for name, column in sample.values.items()}
    _, outputs = replicate(values, context._replace(workers=1), key)
    outputs = np.nan_to_num(outputs)
    first, second = outputs[::2], outputs[1::2]
    return (first == second).all(axis=0), (first != first[0]).any(axis=0)


def _has_smooth_summary(points: np.ndarray, offsets: np.ndarray) -> bool:
    """As a polynomial's degree rises, its misfit levels off at the noise, if there is any."""
    step = math.ceil(len(points) / MOST_ROWS)
    equal = np.full(len(points[::step]), 1 / len(points[::step]))
    points, _ = standardised(points[::step], equal)
    # The inner half, where a polynomial of low degree does best.
    inner = np.argsort((points**2).sum(axis=1))[: (len(points) + 1) // 2]
    points = points[inner]
    summaries, _ = standardised(offsets[::step][inner], np.full(len(inner), 1 / len(inner)))

    count, width = points.shape
    terms = [np.ones(count)]
    misfits = [np.zeros(summaries.shape[1])]  # so that a straight line alone is never "falling"
    for degree in range(1, MOST_DEGREE + 1):
        if math.comb(width + degree, degree) > min(count / ROWS_A_TERM, MOST_TERMS):
            break
        for factors in combinations_with_replacement(range(width), degree):
            terms.append(points[:, factors].prod(axis=1))
        basis, _ = np.linalg.qr(np.column_stack(terms))
        residuals = summaries - basis @ (basis.T @ summaries)
        misfits.append(np.sqrt((residuals**2).sum(axis=0) / (count - len(terms))))
    if len(misfits) == 1:
        return False
    falling = misfits[-1] < np.minimum(STILL_FALLING * misfits[-2], SMALL_MISFIT)
    return bool((falling | (misfits[-1] < NO_MISFIT)).any())
