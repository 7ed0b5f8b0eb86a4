"""From the rows that the loops recorded to a `Posterior`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Place
from oddsocks.core.trial import Field
from oddsocks.methods.target import Target
from oddsocks.posterior.posterior import Matches
from oddsocks.runtime.job import THETA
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


def field(blocks: Sequence[np.ndarray], which: Field, whole: bool = False) -> np.ndarray:
    return Place(which.name, which, (), whole).gather(blocks)


def collect(
    run: Run,
    blocks: Sequence[np.ndarray],
    target: Target | None,
    tolerance: float = 0,
    **about: Any,
) -> Result:
    job, matches = run.job, None
    columns = job.prior.columns if job.listed is None else job.model.columns
    values = {name: place.gather(blocks, THETA) for name, place in columns.places.items()}
    about |= {"simulations": run.simulations, "failures": run.failures}
    if target is not None:
        metric, tickets = target.metric, field(blocks, Field.TICKET, whole=True)
        offsets = np.empty((len(tickets), 0))
        if tolerance > 0:
            offsets = np.concatenate([job.summaries(rows) for rows in blocks])
            offsets -= metric.target
            offsets = offsets if metric.present.all() else offsets[:, metric.present]
        matches = Matches(tickets, offsets)
        about |= {
            "summary": metric.summary_name,
            "distance": metric.distance_name,
            "kernel": target.kernel.name.lower(),
            "epsilon": target.report(tolerance),
        }
    return Result(values, matches, about)
