"""Puts columns on one scale, whatever their tails and however often they tie."""

from __future__ import annotations

import numpy as np

LINEAR_RANGE = 4  # median absolute deviations, beyond which a value counts by its logarithm
ENOUGH_ROWS = 2000  # for a median
ROUNDING_ERROR = 1e-14


def centre_and_scale(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the range around it within which `compressed` is nearly linear."""
    centre = _median(rows)
    deviations = abs(rows - centre)
    spread = _median(deviations)
    tied = spread <= ROUNDING_ERROR * abs(centre)
    if tied.any():  # for counts that are mostly 0, the unit is a count
        whole = ~(rows % 1).any(axis=0)
        fallback = np.where(whole, 1, deviations.mean(axis=0))
        fallback = np.where(fallback > ROUNDING_ERROR * abs(centre), fallback, abs(centre))
        spread = np.where(tied, fallback, spread)
    return centre, LINEAR_RANGE * spread


def compressed(rows: np.ndarray) -> np.ndarray:
    centre, scale = centre_and_scale(rows)
    return np.arcsinh((rows - centre) / scale)


def _median(rows: np.ndarray) -> np.ndarray:
    rows = rows[:: len(rows) // ENOUGH_ROWS + 1]
    return np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2]
