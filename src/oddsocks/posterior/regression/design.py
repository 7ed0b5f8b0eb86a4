"""Weighted least squares on the offsets of summaries, whose origin is the observation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

ROUNDING_ERROR = 1e-12  # relative, below which a spread is none
MOST_LEVERAGE = 1 - 1e-6


class Line(NamedTuple):
    """A fitted value for each row, the same without that row, and one for the observation."""

    fitted: np.ndarray
    held_out: np.ndarray
    observed: float

    @classmethod
    def flat(cls, rows: int) -> Line:
        return cls(np.zeros(rows), np.zeros(rows), 0.0)

    def clipped(self, most: float) -> Line:
        observed = min(max(self.observed, -most), most)
        return Line(self.fitted.clip(-most, most), self.held_out.clip(-most, most), observed)


def standardised(columns: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that vary, with mean 0 and sd 1, and where their origin then lies."""
    centre = weights @ columns
    centred = columns - centre
    spread = np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred))
    varying = spread > ROUNDING_ERROR * abs(centre)
    if not varying.all():
        centred = centred[:, varying]
    centred /= spread[varying]
    return centred, -centre[varying] / spread[varying]


class Design:
    """An intercept and the offsets, made orthonormal under `weights`. Its own sum to 1."""

    def __init__(self, offsets: np.ndarray, weights: np.ndarray) -> None:
        weights = weights / weights.sum()
        scores, origin = standardised(offsets, weights)
        variances, axes = np.linalg.eigh((scores.T * weights) @ scores)
        independent = variances > ROUNDING_ERROR * len(variances)
        whitening = axes[:, independent] / np.sqrt(variances[independent])

        self.weights = weights
        self.slopes = whitening.shape[1]
        self.basis = np.column_stack([np.ones(len(weights)), scores @ whitening])
        self.origin = np.append(1, origin @ whitening)
        lengths = np.einsum("ij,ij->i", self.basis, self.basis)
        self.leverage = np.minimum(weights * lengths, MOST_LEVERAGE)
        # The observation's Mahalanobis distance from the centre, over that of the furthest row.
        self.reach = float(np.sqrt(self.origin @ self.origin / lengths.max()))

    def on_rows(self, mask: np.ndarray) -> Design:
        """The other rows are left out of the fit, and are still predicted."""
        return Design(self.basis[:, 1:] - self.origin[1:], self.weights * mask)

    def fit(self, values: np.ndarray) -> Line:
        coefficients = (self.weights * values) @ self.basis
        fitted = self.basis @ coefficients
        held_out = values - (values - fitted) / (1 - self.leverage)
        return Line(fitted, held_out, float(self.origin @ coefficients))
