"""The target of an ABC fit: its kernel, its tolerance and the tolerance's units."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from oddsocks.core.kernel import Kernel
from oddsocks.distances.metric import Metric, PerSummary
from oddsocks.distances.scaling import LearnedTolerance, Scaling
from oddsocks.validation import one_of

KERNELS = {kernel.name.lower(): kernel for kernel in Kernel if kernel != Kernel.LIKELIHOOD}


@dataclass(frozen=True, eq=False)
class Target:
    kernel: Kernel
    scaling: Scaling
    tolerance: float | None  # None leaves it to the budget
    learns_distance: bool = False  # `scaling` is then only where learning starts


def choose_target(
    metric: Metric,
    *,
    epsilon: PerSummary | None,
    kernel: str,
    scale: np.ndarray | None,
    budgeted: bool,
    counts: bool,
) -> Target:
    """From the user's arguments. `counts` says that the model's outputs are all in one unit."""
    chosen = KERNELS[one_of("kernel", kernel, KERNELS)]
    units = np.ones(()) if scale is None else scale
    if epsilon is None and budgeted:
        comparable = metric.present.sum() == 1 or (counts and metric.built_in_summary)
        learns = scale is None and metric.norm is not None and not comparable
        return Target(chosen, metric.scaling(units), None, learns)

    given = metric.per_summary("epsilon", 0 if epsilon is None else epsilon)
    if given.ndim:
        given = np.where(metric.present, given, given[metric.present].max())
    if not (given >= 0).all():
        raise ValueError(f"epsilon must be at least 0, not {epsilon!r}")
    if isinstance(epsilon, LearnedTolerance):
        _check_suits(metric, epsilon.scaling)
        return Target(chosen, epsilon.scaling, float(epsilon))
    if given.ndim and given.any():
        return Target(chosen, replace(metric.scaling(units * given), units=given), 1.0)
    return Target(chosen, metric.scaling(units), float(given.max()))


def _check_suits(metric: Metric, scaling: Scaling) -> None:
    if metric.norm is None or not np.array_equal(scaling.inverse_scale != 0, metric.present):
        raise ValueError(
            "epsilon carries a distance that was learned for other summaries, gaps or distance: "
            "pass simulations alone to learn one for these"
        )


def as_epsilon(tolerance: float, scaling: Scaling, metric: Metric) -> float | np.ndarray:
    """The `epsilon` that gives this tolerance and scaling again."""
    if tolerance == 0:
        return 0.0
    if scaling.projection is not None:
        return LearnedTolerance(tolerance, scaling)
    if scaling.units is not None:
        each = np.where(scaling.units > 0, tolerance, 0) * scaling.units  # 0 stays 0 at infinity
        return each.reshape(metric.form.shape)
    return float(tolerance)
