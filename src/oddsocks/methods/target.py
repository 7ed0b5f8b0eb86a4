"""The target of an ABC fit: its kernel, its tolerance and the tolerance's units."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.kernel import Kernel
from oddsocks.core.trial import Field, Norm
from oddsocks.data.metric import Metric
from oddsocks.runtime.job import Gaussians, Stage
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import Selection, Tally
from oddsocks.validation import one_of

KERNELS = {kernel.name.lower(): kernel for kernel in Kernel if kernel != Kernel.LIKELIHOOD}


class Target(NamedTuple):
    metric: Metric
    kernel: Kernel
    epsilon: float | None  # in the metric's units; None leaves it to the budget
    units: np.ndarray | None = None  # if set, a tolerance h is reported as h times these
    scaled: bool = False  # the user chose the units
    pilot: Tally | None = None  # prior simulations that were spent on choosing the units

    def stage(self, proposal: Gaussians | None = None, **more: Any) -> Stage:
        return Stage(self.kernel, self.metric.weights, proposal, **more)

    def report(self, tolerance: float) -> Any:
        """The `epsilon` that gives this target again."""
        if self.units is None or not tolerance:
            return float(tolerance)
        return (tolerance * self.units).reshape(self.metric.form.shape)


def choose_target(
    metric: Metric, scale: np.ndarray | None, epsilon: Any, kernel: str, budget: int | None
) -> Target:
    chosen = KERNELS[one_of("kernel", kernel, KERNELS)]
    units = np.ones(()) if scale is None else scale
    if epsilon is None and budget is not None:
        return Target(metric.in_units(units), chosen, None, scaled=scale is not None)
    given = metric.per_summary("epsilon", 0 if epsilon is None else epsilon)
    given = np.where(metric.present, given, given[metric.present].max()) if given.ndim else given
    if not (given >= 0).all():
        raise ValueError(f"epsilon must be at least 0, not {epsilon!r}")
    if given.ndim and given.any():
        return Target(metric.in_units(units * given), chosen, 1.0, given)
    return Target(metric.in_units(units), chosen, float(given.max()))


def prepare(run: Run, target: Target) -> Target:
    """Does the checks and choices that need simulations."""
    metric, model = target.metric, run.job.model
    if target.epsilon == 0 and metric.norm != Norm.CUSTOM:
        # Any fixed function of counts can match exactly; a network's output never does.
        transformed = metric.summary_name != "identity" or model.counts
        if metric.learned or not (transformed and metric.observation.whole):
            _refuse_real_values(run, target)
    return _balance(run, target) if needs_balance(run, target) else target


def needs_balance(run: Run, target: Target) -> bool:
    metric = target.metric
    alike = metric.present.sum() == 1 or (run.job.model.counts and isinstance(metric.summary, str))
    return target.epsilon is None and not (
        alike or target.scaled or metric.norm >= Norm.WASSERSTEIN
    )


def _refuse_real_values(run: Run, target: Target) -> None:
    metric, closest = target.metric, math.inf
    for size in (1, 7):
        if run.left <= size or run.job.listed is not None:
            return
        tally = run.sweep("pilot", target.stage(), Selection(size, math.inf))
        summaries = run.job.summaries(tally.merged())[:, metric.present]
        closest = min(closest, tally.closest)
        whole = not (summaries % 1).any() and not (metric.target[metric.present] % 1).any()
        if closest == 0 or whole:
            return
    raise ValueError(
        "the summaries are real-valued, so none will match exactly: pass a tolerance, epsilon=..., "
        f"or a budget, simulations=... (the smallest distance in 8 simulations was {closest:.4g})"
    )


def _balance(run: Run, target: Target) -> Target:
    """Puts the summaries in comparable units. The pilot's simulations are then scored again."""
    size = min(max(run.left // 20, 100), 2000, max(2**22 // target.metric.form.size, 100))
    size = run.left if run.job.listed is not None else min(size, run.left // 4 + 1)
    tally = run.sweep("pilot", target.stage(), Selection(size, math.inf))
    rows = tally.merged().copy()
    units = target.metric.balance(run.job.summaries(rows[:10_000]))
    metric = target.metric.in_units(units)
    distances = metric.distances(run.job.summaries(rows))
    shrinkage = rows[:, Field.REACH] / np.maximum(rows[:, Field.DISTANCE], 1e-300)
    rows[:, Field.DISTANCE], rows[:, Field.REACH] = distances, distances * shrinkage
    pilot = Tally(size, (rows,), len(rows), closest=distances.min(initial=math.inf))
    return target._replace(metric=metric, units=units, pilot=pilot)


def nothing_accepted(simulations: int, target: Target, closest: float) -> RuntimeError:
    spent = f"none of {simulations:,} simulations"
    if closest == math.inf:
        return RuntimeError(f"{spent} could be used: they gave NaN or infinity. Check the model")
    units = " times epsilon" if target.units is not None else ""
    return RuntimeError(
        f"{spent} was accepted, and the smallest distance was {closest:.4g}{units}. Check that the "
        "model and prior can produce observed; then raise epsilon, or pass a budget as "
        "simulations, alone to let it set the tolerance or with epsilon to search for longer"
    )
