"""Which calls a checkpoint may serve: the one that wrote it, and any that only asks for more."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from oddsocks.checkpoints.constants import constants_of
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target
from oddsocks.files.fingerprint import digest
from oddsocks.loops.problem import Problem
from oddsocks.loops.witnesses import takes_witnesses
from oddsocks.methods.call import Call
from oddsocks.models.function import Model
from oddsocks.models.protocols import Learned
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import ROUNDING


@dataclass(frozen=True)
class Trait:
    name: str  # as a user knows it
    digest: str


@dataclass(frozen=True, eq=False)
class Identity:
    """What no later call may change."""

    traits: tuple[Trait, ...]
    # A digest that also covers any plain number that the functions can see, be it a counter. It is
    # all that a file without `constants` has.
    surroundings: str
    constants: tuple[Trait, ...] | None = None
    observed_summaries: np.ndarray | None = None  # in place of witnesses, for a user's summary

    @classmethod
    def of(cls, call: Call) -> Identity:
        problem, target = call.problem, call.method.abc_target
        parts: dict[str, object] = {
            "method": call.method.name,
            "model": problem.model,
            "observed": (problem.observation.flat, problem.observation.given),
            "prior": problem.prior,
            "proposal": problem.user_move,
            "screen": problem.surrogate,
            **call.method.fixed_settings(),
        }
        if problem.metric is not None:
            parts["summary"] = problem.metric.summary
        if problem.metric is not None and target is not None:
            parts["distance"] = problem.metric.distance
            parts["kernel"] = target.kernel.name
        traits = tuple(Trait(name, digest(part)) for name, part in parts.items())
        surroundings = digest(list(parts.values()), surroundings=True)
        constants = tuple(starmap(Trait, constants_of(_functions(problem)).items()))
        return cls(traits, surroundings, constants, _unwitnessed_summaries(problem))

    def difference(self, saved: Identity) -> str | None:
        return next((trait.name for trait in self.traits if trait not in saved.traits), None)

    def changed_constant(self, saved: Identity) -> str | None:
        ours = {trait.name: trait for trait in self.constants or ()}
        return next((t.name for t in saved.constants or () if ours.get(t.name, t) != t), None)

    def summarises_alike(self, saved: Identity) -> bool:
        ours, theirs = self.observed_summaries, saved.observed_summaries
        if ours is None or theirs is None:
            return True
        return ours.shape == theirs.shape and np.allclose(ours, theirs, ROUNDING, 0)


def _functions(problem: Problem) -> list[object]:
    """All that may be a user's."""
    functions: list[object] = [problem.user_move]
    for model in problem.model, problem.surrogate:
        if isinstance(model, Model):
            functions += [model.function, model.log_likelihood]
    if isinstance(problem.prior, BoundPrior):
        functions += [problem.prior.where, problem.prior.derive]
    if problem.metric is not None:
        functions += [problem.metric.summary, problem.metric.distance]
    return functions


def _unwitnessed_summaries(problem: Problem) -> np.ndarray | None:
    metric = problem.metric
    if metric is None or isinstance(metric.summary, str | Learned) or takes_witnesses(problem):
        return None
    return metric.observed


@dataclass(frozen=True)
class Request:
    """What a later call may raise, or in the case of the tolerance, lower."""

    draws: int
    simulations: int | None
    timed: bool
    tolerance: float | None  # None if it is left to the budget, or there is none
    learns_distance: bool

    @classmethod
    def of(cls, call: Call) -> Request:
        target = call.method.abc_target
        return cls(
            call.method.draws,
            call.simulations,
            call.seconds is not None,
            None if target is None else target.tolerance,
            target is not None and target.learns_distance,
        )

    def shortfall(self, saved: Request) -> str | None:
        """The argument in which this asks for less than `saved`, if any."""
        if self.draws < saved.draws:
            return "draws"
        if (self.simulations or math.inf) < (saved.simulations or 0):
            return "simulations"
        if saved.tolerance is not None and (
            self.tolerance is None or self.tolerance > saved.tolerance
        ):
            return "epsilon"
        if self.tolerance is None and self.learns_distance != saved.learns_distance:
            return "scale"
        return None


def in_saved_units(target: Target, saved: Scaling, tolerance: float | None) -> Target | None:
    """The same target on the saved distance, or None if it is on another one.

    `tolerance` is the saved one, which a target that differs only by rounding takes.
    """
    if target.learns_distance or target.tolerance == 0:
        return replace(target, scaling=saved)
    ours, theirs = target.scaling.inverse_scale, saved.inverse_scale
    factor = theirs.max() / ours.max()
    proportional = ours.shape == theirs.shape and np.allclose(factor * ours, theirs, ROUNDING, 0)
    if not proportional or _projection_digest(target.scaling) != _projection_digest(saved):
        return None
    if target.tolerance is None:
        return target if factor == 1 else None
    converted = float(factor * target.tolerance)
    if tolerance is not None and math.isclose(converted, tolerance, rel_tol=ROUNDING):
        converted = tolerance
    return replace(target, scaling=saved, tolerance=converted)


def _projection_digest(scaling: Scaling) -> str:
    return digest(None if scaling.projection is None else list(vars(scaling.projection).values()))
