"""Rejection ABC (Tavare et al. 1997; Pritchard et al. 1999)."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.trial import Field
from oddsocks.methods.results import Result, collect, field
from oddsocks.methods.target import Target, nothing_accepted, prepare
from oddsocks.runtime.job import THETA
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import Selection, Tally


def rejection(run: Run, target: Target, draws: int) -> Result:
    target = prepare(run, target)
    stage = target.stage(keep_latent=False, keep_summaries=target.epsilon != 0)
    start, reused = Tally(), 0
    if target.epsilon is not None:
        selection = Selection(run.left, target.epsilon, wanted=draws)
    else:
        selection = Selection(run.left, spare=draws)
    if target.pilot is not None:
        latent = THETA + run.job.width + np.arange(run.job.prior.space.dimensions)
        rows, reused = np.delete(target.pilot.merged(), latent, axis=1), target.pilot.done
        start = selection.pruned(target.pilot._replace(done=0, rows=(rows,)))

    def result(tally: Tally) -> Result | None:
        tally = selection.pruned(tally)
        if not tally.held:
            return None
        rows, tolerance = tally.rows, target.epsilon
        tolerance = field(rows, Field.REACH).max() if tolerance is None else tolerance
        rate = (tally.held + tally.dropped) / (tally.done + reused)
        return collect(
            run, rows, target, tolerance, acceptance_rate=rate, log_evidence=math.log(rate)
        )

    run.snapshot = lambda: result(run.latest)
    tally = run.sweep("rejection", stage, selection, start, guarded=True)
    found = result(tally)
    if found is None:
        raise nothing_accepted(run.simulations, target, tally.closest)
    if tally.held < draws:
        warning = (
            f"the budget of {run.budget:,} simulations gave {tally.held:,} of {draws:,} draws: "
            "raise simulations or epsilon"
        )
        return found._replace(warning=warning)
    return found
