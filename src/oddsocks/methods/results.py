"""From the particles that the loops recorded to a posterior's parts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oddsocks.core.columns import Place
from oddsocks.core.distance import Norm
from oddsocks.core.kernel import Kernel
from oddsocks.core.particle import Field
from oddsocks.distances.metric import Metric
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target, as_epsilon
from oddsocks.loops.budget import Spent
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.loops.run import Run
from oddsocks.methods.base import NoDraws
from oddsocks.posterior.record import About, Matches


def values_of(problem: Problem, blocks: Sequence[Particles]) -> dict[str, np.ndarray]:
    """The parameters by name, with what the model derives from them."""
    rows = [block.rows for block in blocks]
    places = problem.prior.columns.places
    values = {name: place.gather(rows, Field.THETA) for name, place in places.items()}
    return values | problem.model.derived(values)


def matches_of(problem: Problem, blocks: Sequence[Particles], tolerance: float) -> Matches:
    def column(field: Field, whole: bool = False) -> np.ndarray:
        return Place(field.name, field, (), whole).gather([block.rows for block in blocks])

    metric, indices = problem.abc_metric, column(Field.INDEX, whole=True)
    # The offsets of a built-in summary tell one simulation from another by themselves.
    checksums = None if metric.built_in_summary else column(Field.CHECKSUM)
    if tolerance == 0:
        return Matches(indices, np.empty((len(indices), 0)), np.zeros(len(indices)), checksums)
    offsets = np.concatenate([metric.offsets(block.summaries) for block in blocks])
    return Matches(indices, offsets, column(Field.DISTANCE), checksums)


def about_run(problem: Problem, method: str, spent: Spent) -> About:
    columns, failures = problem.prior.columns, spent.failures
    failed = columns.split(failures.thetas.reshape(len(failures.thetas), columns.width))
    return About(method, problem.seed, spent.simulations, failures.count, failed=failed)


def about_target(
    about: About, problem: Problem, target: Target, scaling: Scaling, tolerance: float
) -> About:
    metric = problem.abc_metric
    return about._replace(
        summary=metric.summary_name,
        distance=metric.distance_name,
        kernel=target.kernel.name.lower(),
        epsilon=as_epsilon(tolerance, scaling, metric),
        from_budget=target.tolerance is None,
        noise=_noise(metric, target),
    )


def _noise(metric: Metric, target: Target) -> np.ndarray | None:
    """A Gaussian kernel on the outputs is exact for a model with such noise (Wilkinson 2013)."""
    on_outputs = metric.summary == "identity" and metric.norm == Norm.EUCLIDEAN
    given = target.tolerance and target.scaling.projection is None
    if target.kernel != Kernel.GAUSSIAN or not on_outputs or not given:
        return None
    return target.tolerance / np.where(metric.present, target.scaling.inverse_scale, np.inf)


def nothing_accepted(simulations: int, scaling: Scaling, closest: float) -> NoDraws:
    spent = f"none of {simulations:,} simulations"
    if not simulations:
        return NoDraws("the budget ended before any simulation did: raise it")
    if closest == math.inf:
        return NoDraws(f"{spent} could be used: they gave NaN or infinity. Check the model")
    units = " times epsilon" if scaling.units is not None else ""
    return NoDraws(
        f"{spent} was accepted, and the smallest distance was {closest:.4g}{units}. Check that the "
        "model and prior can produce observed; then raise epsilon, or pass a budget as "
        "simulations, alone to let it set the tolerance or with epsilon to search for longer"
    )


def budget_gave(run: Run, spent: Spent, outcome: str) -> str:
    """A warning that ends with its cure."""
    if run.budget.out_of_time:
        return f"the time allowed {spent.simulations:,} simulations, which {outcome}: raise seconds"
    return f"the budget {outcome}: raise simulations"
