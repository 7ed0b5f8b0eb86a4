"""What a regression on many summaries reads of them.

Sums tell of a location and sums of squares of a spread, so a raw sample needs no summary. The
products of neighbours tell of dependence, which is all that some series hold.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

ROWS_FOR_A_GROUP = 10
MOST_GROUPS = 100
COARSER = 4  # the factor between one grouping's count of groups and the next one's
LAGS = 3


def feature_sets(scores: np.ndarray, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For several ways in which neighbouring summaries can share a coefficient: (groups, features).

    `groups` has the group of each summary, from as many as `rows` can bear down to one. A row of
    `features` has the sums within the groups, the sums of squares, and the lagged products.
    """
    summaries = scores.shape[1]
    lags = range(1, min(LAGS + 1, summaries))
    products = [np.einsum("ij,ij->i", scores[:, lag:], scores[:, :-lag]) for lag in lags]
    groups, sums = np.arange(summaries), [scores, scores**2]
    count = max(min(summaries, MOST_GROUPS, rows // ROWS_FOR_A_GROUP), 1)
    while True:
        merged = np.arange(sums[0].shape[1]) * count // sums[0].shape[1]
        starts = np.flatnonzero(np.diff(merged, prepend=-1))
        if count < len(merged):
            groups, sums = merged[groups], [np.add.reduceat(part, starts, axis=1) for part in sums]
        yield groups, np.column_stack([*sums, *products])
        if count == 1:
            return
        count = max(count // COARSER, 1)
