"""Metropolis-Hastings on the model's own likelihood."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.kernel import Kernel
from oddsocks.core.trial import Field
from oddsocks.methods.chains import Schedule, sample_chains, unscored_rows
from oddsocks.methods.results import Result
from oddsocks.methods.warmup import warm_up
from oddsocks.runtime.job import Stage, Walk
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import Selection


def metropolis(run: Run, schedule: Schedule) -> Result:
    draws, chains, warmup, thin, starts = schedule
    dimensions = run.job.prior.space.dimensions
    if run.job.proposal is not None:
        rows = _find_starts(run, chains) if starts is None else _score_starts(run, starts)
        stage = Stage(Kernel.LIKELIHOOD, None)
        walks = [Walk.begin(row, np.ones(dimensions)) for row in rows]
        if warmup := max(1000, draws * thin // 10) if warmup is None else warmup:
            walks = list(run.walk("warm-up", stage, walks, warmup, warmup))
    elif starts is not None:
        stage, walks = warm_up(run, _score_starts(run, starts), warmup, regroup=False)
    else:
        # Many short chains find more modes than a few long ones, for the same steps in all.
        explorers = min(32, 96 // dimensions)
        if warmup is not None:
            explorers = min(explorers, warmup * chains // (150 * dimensions))
        explorers = max(explorers, chains)
        steps = None if warmup is None else warmup * chains // explorers
        stage, walks = warm_up(run, _find_starts(run, explorers), steps, regroup=True)
    return sample_chains(run, None, stage, walks[:chains], draws, thin)


def _find_starts(run: Run, count: int) -> np.ndarray:
    """Draws from the prior with a likelihood above 0: half the best of many, half as they came."""
    stage = Stage(Kernel.LIKELIHOOD, None)
    tally = run.sweep("starts", stage, Selection(20 * count + 200, math.inf))
    if not tally.hits:
        tally = run.sweep("starts", stage, Selection(run.left, math.inf, count), guarded=True)
    if not tally.hits:
        raise RuntimeError(
            f"the log-likelihood was -inf or NaN at all of {run.simulations:,} draws from the "
            "prior: check that the model can produce observed, or give a start"
        )
    rows = tally.merged()
    best = np.argsort(rows[:, Field.DISTANCE], kind="stable")[: (count + 1) // 2]
    return rows[np.resize(np.concatenate([best, np.delete(np.arange(len(rows)), best)]), count)]


def _score_starts(run: Run, thetas: np.ndarray) -> np.ndarray:
    job = run.job
    rows = unscored_rows(run, thetas)
    scores = job.model.likelihood(job.prior.columns, job.observation).run(thetas)
    if not np.isfinite(scores).all():
        point = job.prior.columns.split(thetas[~np.isfinite(scores)][:1])
        shown = {name: value[0].tolist() for name, value in point.items()}
        raise ValueError(f"start {shown} cannot produce observed: choose another, or leave it out")
    rows[:, Field.DISTANCE] = -scores
    return rows
