"""From the rows that the loops recorded to a `Posterior`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Place
from oddsocks.core.trial import Field, Norm
from oddsocks.methods.target import Target
from oddsocks.posterior.record import Matches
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
    job, matches, warning = run.job, None, None
    columns = job.prior.columns if job.listed is None else job.model.prior.columns
    values = {name: place.gather(blocks, THETA) for name, place in columns.places.items()}
    about |= {"simulations": run.simulations, "failures": run.failures}
    if target is not None:
        metric, tickets = target.metric, field(blocks, Field.TICKET, whole=True)
        offsets = np.empty((len(tickets), 0))
        if tolerance > 0:
            offsets = np.concatenate([metric.offsets(job.summaries(rows)) for rows in blocks])
            warning = _out_of_reach(target, offsets)
        matches = Matches(tickets, offsets)
        about |= {
            "summary": metric.summary_name,
            "distance": metric.distance_name,
            "kernel": target.kernel.name.lower(),
            "epsilon": target.report(tolerance),
        }
    return Result(values, matches, about, warning=warning)


def _out_of_reach(target: Target, offsets: np.ndarray) -> str | None:
    """A budget always yields some tolerance. Distrust it if the matches all miss the same way."""
    metric = target.metric
    if target.epsilon is not None or len(offsets) < 20 or metric.norm == Norm.CUSTOM:
        return None
    misses = offsets[:: len(offsets) // 2000 + 1] * metric.weights[metric.present]
    if (misses.mean(axis=0) ** 2).sum() < 0.9 * (misses**2).mean(axis=0).sum():
        return None
    return (
        "observed lies outside the accepted simulations, which all miss it in the same way: check "
        "that the model and prior can produce it, or raise simulations"
    )
