"""From the rows that the loops recorded to a `Posterior`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.trial import Field
from oddsocks.methods.target import Target
from oddsocks.posterior.posterior import Matches
from oddsocks.runtime.run import Run


class Result(NamedTuple):
    """What a method found. The sampler adds what it knows of the call."""

    values: dict[str, np.ndarray]  # one entry a recorded row
    matches: Matches | None
    about: dict[str, Any]
    weights: np.ndarray | None = None
    picks: np.ndarray | None = None
    repeats: np.ndarray | None = None
    warning: str | None = None


def collect(
    run: Run, rows: np.ndarray, target: Target | None, tolerance: float = 0, **about: Any
) -> Result:
    job = run.job
    columns = job.prior.columns if job.listed is None else job.model.columns
    values, matches = columns.split(job.thetas(rows)), None
    about |= {"simulations": run.simulations, "failures": run.failures}
    if target is not None:
        metric, offsets = target.metric, np.empty((len(rows), 0))
        if tolerance > 0:
            offsets = job.summaries(rows) - metric.target
            offsets = offsets if metric.present.all() else offsets[:, metric.present]
        matches = Matches(rows[:, Field.TICKET].astype(np.int64), offsets)
        about |= {
            "summary": metric.summary_name,
            "distance": metric.distance_name,
            "kernel": target.kernel.name.lower(),
            "epsilon": target.report(tolerance),
        }
    return Result(values, matches, about)
