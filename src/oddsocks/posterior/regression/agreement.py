"""The check of a regression: a moved draw must say nothing of where it came from."""

from __future__ import annotations

import numpy as np

from oddsocks.posterior.regression.transforms import ranks
from oddsocks.posterior.weights import effective_size

FEWEST_COMPARED = 15  # effective draws
MOMENTS = 4  # of the ranks, which are compared
FALSE_ALARMS = 0.01  # how often a right regression is rejected


def nearer_half(remoteness: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A mask that keeps ties together, and always leaves out the furthest."""
    if not len(remoteness):
        return np.zeros(0, bool)
    shares = ranks(remoteness, weights)
    return (shares <= max(0.5, shares.min())) & (remoteness < remoteness.max())


def near_agree_with_far(points: np.ndarray, remoteness: np.ndarray, weights: np.ndarray) -> bool:
    """Neyman's smooth test of the nearest half against all, then the nearest quarter, and so on."""
    from scipy.special import chdtrc

    weights = weights / weights.sum()
    contrasts = []
    near = nearer_half(remoteness, weights)
    while effective_size(weights[near]) >= FEWEST_COMPARED:
        contrast = weights * near / weights[near].sum() - weights
        contrasts.append(contrast / np.linalg.norm(contrast))
        near[near] = nearer_half(remoteness[near], weights[near])

    # Legendre's polynomials of a uniform rank are uncorrelated, and these have variance 1.
    units = np.sqrt(2 * np.arange(1, MOMENTS + 1) + 1)
    for column in points.T:
        centred = 2 * ranks(column, weights) - 1
        moments = np.polynomial.legendre.legvander(centred, MOMENTS)[:, 1:] * units
        for contrast in contrasts:
            pvalue = chdtrc(MOMENTS, ((contrast @ moments) ** 2).sum())
            if pvalue * len(contrasts) * points.shape[1] < FALSE_ALARMS:
                return False
    return True
