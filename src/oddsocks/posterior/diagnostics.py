"""Effective sample size and R-hat (Vehtari et al. 2021), from ArviZ."""

from __future__ import annotations

from typing import Any

import numpy as np
from arviz_stats.base import array_stats


def diagnostic(kind: str, chains: np.ndarray) -> Any:
    """`kind` is "ess" or "rhat", and `chains` is (chains, draws, ...)."""
    if chains.shape[1] < 4 or (kind == "rhat" and len(chains) < 2):
        return np.full(chains.shape[2:], np.nan)[()]
    with np.errstate(all="ignore"):
        return np.asarray(getattr(array_stats, kind)(chains.astype(float), 0, 1))[()]
