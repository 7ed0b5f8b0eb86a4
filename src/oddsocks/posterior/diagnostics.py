"""Effective sample size and R-hat (Vehtari et al. 2021), from ArviZ."""

from __future__ import annotations

from typing import Any

import numpy as np
from arviz_stats.base import array_stats

MOST_DRAWS = 200_000  # that a table looks at


def diagnostic(kind: str, chains: np.ndarray) -> Any:
    """`kind` is "ess" or "rhat", and `chains` is (chains, draws, ...)."""
    if chains.shape[1] < 4 or (kind == "rhat" and len(chains) < 2):
        return np.full(chains.shape[2:], np.nan)[()]
    with np.errstate(all="ignore"):
        return np.asarray(getattr(array_stats, kind)(chains.astype(float), 0, 1))[()]


def table_diagnostics(chains: np.ndarray) -> dict[str, Any]:
    """Both, from a part of very long chains.

    Thinned chains that are still correlated have lost little. If they are not, the chains forget
    quickly, and then a stretch of them shows the rate at which they gain effective draws.
    """
    step = min(-(-len(chains) * chains.shape[1] // MOST_DRAWS), max(chains.shape[1] // 1000, 1))
    thinned = chains[:, ::step]
    ess, length = diagnostic("ess", thinned), thinned.shape[1]
    if step > 1:
        rate = diagnostic("ess", chains[:, -length:]) / length
        ess = np.where(ess < 0.3 * len(chains) * length, ess, rate * chains.shape[1])
    return {"ess": ess, "rhat": diagnostic("rhat", thinned)}
