"""What a regression on many summaries reads: their sums and sums of squares, within groups."""

from __future__ import annotations

import numpy as np

ROWS_FOR_A_GROUP = 10
MOST_GROUPS = 100


def group_numbers(summaries: int, rows: int) -> np.ndarray:
    """Neighbouring summaries share a coefficient, if the rows are too few for one each."""
    count = max(min(summaries, MOST_GROUPS, rows // ROWS_FOR_A_GROUP), 1)
    return np.arange(summaries) * count // summaries


def grouped_moments(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.hstack([np.add.reduceat(power, starts, axis=1) for power in (scores, scores**2)])
