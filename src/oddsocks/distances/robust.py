"""Puts columns on one scale, whatever their tails and however often they tie."""

from __future__ import annotations

import numpy as np

LINEAR_RANGE = 4  # median absolute deviations, beyond which a value counts by its logarithm
ENOUGH_ROWS = 2000  # for a median
FEWEST_IN_A_SAMPLE = 3
FEWEST_TO_COMPARE = 30  # rows
MOST_TO_COMPARE = 500
ALIKE = 0.2  # sds, by which the columns of a sample may differ in mean and in mean square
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


def as_samples(rows: np.ndarray) -> np.ndarray | None:
    """Each row sorted, if the columns are so alike that a row may be a sample in any order."""
    if rows.shape[1] < FEWEST_IN_A_SAMPLE or len(rows) < FEWEST_TO_COMPARE:
        return None
    some = rows[:: len(rows) // MOST_TO_COMPARE + 1]
    scores = compressed(some.reshape(-1, 1)).reshape(some.shape)
    for moment in scores, scores**2:
        # Sampling error alone makes the columns' means differ by about sd / sqrt(rows).
        if moment.mean(axis=0).std() > (ALIKE + 2 / np.sqrt(len(some))) * moment.std():
            return None
    return np.sort(rows, axis=1)


def _median(rows: np.ndarray) -> np.ndarray:
    rows = rows[:: len(rows) // ENOUGH_ROWS + 1]
    return np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2]
