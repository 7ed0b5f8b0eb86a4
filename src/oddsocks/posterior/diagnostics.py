"""R-hat and the effective sample size of chains (Vehtari et al. 2021).

`chains` is always (chains, draws, ...), and a result has the trailing shape.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

FEWEST_DRAWS = 4  # a chain: each half needs two for a variance
MOST_DRAWS = 200_000  # that a printed table looks at, over all chains
FEWEST_THINNED = 1000  # draws that thinning leaves in a chain
STILL_CORRELATED = 0.3  # effective draws for each thinned one, below which thinning lost little
BLOM_OFFSET = 3 / 8
TABLE_REACH = 7  # sds
TABLE_KNOTS = 1001


def rhat(chains: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat: the larger of that of the bulk and that of the tails.

    One chain is compared with itself, half against half. A fixed value gives NaN.
    """
    result = np.full(chains.shape[2:], np.nan)
    if chains.shape[1] < FEWEST_DRAWS:
        return result[()]
    half = chains.shape[1] // 2
    for index in np.ndindex(result.shape):
        draws = chains[:, :, *index]
        halves = np.concatenate([draws[:, :half], draws[:, -half:]], dtype=float)
        if np.isfinite(halves).all():
            folded = abs(halves - _median(halves))
            bulk = _potential_reduction(_normal_scores(halves))
            tails = _potential_reduction(_normal_scores(folded))
            result[index] = np.fmax(bulk, tails)
    return result[()]


def _median(halves: np.ndarray) -> float:
    """Of an even count. The first call of `np.median` would spend 10 ms on imports."""
    middle = halves.size // 2
    return np.sort(halves, axis=None)[middle - 1 : middle + 1].mean()


def _potential_reduction(chains: np.ndarray) -> float:
    """Gelman and Rubin's ratio of the pooled sd to that within a chain."""
    if (chains == chains[:, :1]).all():
        return math.nan if (chains == chains[0, 0]).all() else math.inf
    length = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean()
    between = chains.mean(axis=1).var(ddof=1)
    return math.sqrt((length - 1) / length + between / within)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank among all. Ties share their mean rank."""
    _, places, ties = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    odds = (ranks - BLOM_OFFSET) / (values.size + 1 - ranks - BLOM_OFFSET)
    return np.interp(np.log(odds), *_normal_table())[places].reshape(values.shape)


@cache
def _normal_table() -> tuple[np.ndarray, np.ndarray]:
    """Log odds, and their normal quantiles. It interpolates to 1e-5, and needs no SciPy."""
    quantiles = np.linspace(-TABLE_REACH, TABLE_REACH, TABLE_KNOTS)
    above = np.array([math.erfc(x) for x in (quantiles / math.sqrt(2)).tolist()])
    return np.log(above[::-1] / above), quantiles


def bulk_ess(chains: np.ndarray) -> np.ndarray:
    """ArviZ's, which takes a second to import: a fit must not call this."""
    from arviz_stats.base import array_stats

    if chains.shape[1] < FEWEST_DRAWS:
        return np.full(chains.shape[2:], np.nan)[()]
    with np.errstate(all="ignore"):
        return np.asarray(array_stats.ess(chains.astype(float), 0, 1))[()]


def table_diagnostics(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bulk ESS and R-hat, from a part of very long chains.

    Thinned chains that are still correlated have lost little. If they are not, the chains forget
    quickly, and then a stretch of them shows the rate at which they gain effective draws.
    """
    count, length = chains.shape[:2]
    step = min(math.ceil(count * length / MOST_DRAWS), max(length // FEWEST_THINNED, 1))
    thinned = chains[:, ::step]
    ess = bulk_ess(thinned)
    if step > 1:
        kept = thinned.shape[1]
        rate = bulk_ess(chains[:, -kept:]) / kept
        ess = np.where(ess < STILL_CORRELATED * count * kept, ess, rate * length)
    return ess, rhat_between(thinned)


def rhat_between(chains: np.ndarray) -> np.ndarray:
    """R-hat as ArviZ reports it, which is NaN for a lone chain."""
    if len(chains) == 1:
        return np.full(chains.shape[2:], np.nan)[()]
    return rhat(chains)
