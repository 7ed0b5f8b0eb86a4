"""Piles: results that many simulations share, such as a penalty or an outbreak that never began.

A density would spend itself on a pile. For any other observation, the likelihood is the chance of
missing the piles times the density of the rest. So their simulations can count as failures.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from oddsocks.methods.neural.learning import FEWEST_USABLE

COMMON = 0.05  # the share of the simulations that makes one result a pile
FEWEST_DISTINCT = 10  # other results


def find_piles(outputs: np.ndarray) -> np.ndarray:
    """One a row."""
    finite = outputs[np.isfinite(outputs).all(axis=1)] + 0.0  # which makes -0 into 0
    counts = Counter(row.tobytes() for row in finite)
    least = max(COMMON * len(finite), FEWEST_USABLE)
    piles = [np.frombuffer(row) for row, count in counts.items() if count > least]
    return np.reshape(piles, (len(piles), outputs.shape[1]))


def without_piles(outputs: np.ndarray, piles: np.ndarray) -> np.ndarray:
    """With NaN in place of the piles, unless that leaves too few distinct results to learn from."""
    if not len(piles):
        return outputs
    kept = np.isfinite(outputs).all(axis=1)
    for pile in piles:
        kept &= (outputs != pile).any(axis=1)
    if len({row.tobytes() for row in outputs[kept]}) < FEWEST_DISTINCT:
        return outputs
    return np.where(kept[:, None], outputs, np.nan)
