"""What a regression on many summaries reads of them.

Sums tell of a location and sums of squares of a spread, so a raw sample needs no summary. The
products of neighbours tell of dependence, which is all that some series hold.
"""

from __future__ import annotations

import numpy as np

ROWS_FOR_A_GROUP = 10
MOST_GROUPS = 100
COARSER = 4  # the factor between one grouping's count of groups and the next one's
LAGS = 3


def groupings(summaries: int, rows: int) -> list[np.ndarray]:
    """Ways for neighbouring summaries to share a coefficient, as the group of each summary.

    The first is the finest that so many rows can bear, and the last has one group.
    """
    counts = [max(min(summaries, MOST_GROUPS, rows // ROWS_FOR_A_GROUP), 1)]
    while counts[-1] > 1:
        counts.append(max(counts[-1] // COARSER, 1))
    return [np.arange(summaries) * count // summaries for count in counts]


def features_of(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row: its sums within the groups, its sums of squares, and its lagged products."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    sums = [np.add.reduceat(power, starts, axis=1) for power in (scores, scores**2)]
    lags = range(1, min(LAGS + 1, scores.shape[1]))
    products = [np.einsum("ij,ij->i", scores[:, lag:], scores[:, :-lag]) for lag in lags]
    return np.column_stack([*sums, *products])
