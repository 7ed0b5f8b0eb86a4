"""Delayed acceptance (Christen and Fox 2005): a surrogate decides where to simulate."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.runtime.run import Run

SCREEN_FLOOR = math.log(0.05)


def fit_screen(run: Run, rows: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Fits the screen to the ABC target, which is wider than the surrogate's likelihood.

    It is flat over the better half of the pilots' particles and falls slowly over the rest.
    """
    job = run.job
    surrogate = job.surrogate.likelihood(job.prior.columns, job.observation)
    scores = surrogate.log_likelihoods(np.ascontiguousarray(job.thetas(rows)))
    scores = np.nan_to_num(scores, nan=-1e300, neginf=-1e300)
    low, knee = np.quantile(scores, [0.05, 0.5], weights=weights, method="inverted_cdf")
    return float(knee), float(1 / max(knee - low, 1)), SCREEN_FLOOR
