"""A check, before any ABC method starts, that an exact match can happen."""

from __future__ import annotations

import math

from oddsocks.distances.target import Target
from oddsocks.loops.accepted import StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, finish
from oddsocks.loops.run import Run
from oddsocks.models.protocols import Learned, Simulates

TRIALS = (1, 7)  # simulations. One is enough to show whole numbers


def refuse_real_values(run: Run, target: Target) -> Spent:
    """Returns what it spent. Summaries that are real numbers would be searched for without end."""
    spent, metric, model = Spent(), run.problem.abc_metric, run.problem.model
    if target.tolerance != 0 or callable(metric.distance) or not isinstance(model, Simulates):
        return spent
    # Any fixed function of counts can match exactly, but a network's output never does.
    of_counts = metric.observation.whole and (metric.summary != "identity" or model.counts)
    if of_counts and not isinstance(metric.summary, Learned):
        return spent

    stage, closest = ImportanceStage("pilot", target.scaling), math.inf
    for size in TRIALS:
        if run.budget.simulations - spent.simulations <= size:
            return spent
        accepted = finish(run, stage, StoppingRule(size, math.inf), spent.next_index)
        spent, closest = accepted.added_to(spent), min(closest, accepted.closest)
        summaries = accepted.particles.summaries[:, metric.present]
        whole = not (summaries % 1).any() and not (metric.observed[metric.present] % 1).any()
        if whole or closest == 0:
            return spent
    raise ValueError(
        "the summaries are real-valued, so none will match exactly: pass a tolerance, epsilon=..., "
        f"or a budget, simulations=... (the smallest distance in {sum(TRIALS)} simulations was "
        f"{closest:.4g})"
    )
