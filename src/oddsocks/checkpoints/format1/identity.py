"""Whether a checkpoint of format 1 is from this call, and from this model."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oddsocks.checkpoints.format1.journal import STAGE_INDICES, Journal
from oddsocks.core.frozen import frozen_draws
from oddsocks.core.streams import Purpose
from oddsocks.files.fingerprint import digest
from oddsocks.loops.particles import joined
from oddsocks.loops.witnesses import Witness, batch_witnesses, lone_witnesses
from oddsocks.methods.call import Call
from oddsocks.methods.mcmc import Mcmc
from oddsocks.methods.metropolis import Metropolis
from oddsocks.methods.rejection import Rejection
from oddsocks.validation import ROUNDING

TARGET = "epsilon or scale"
SPLITMIX_STEPS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def arguments_of(call: Call, saved: Mapping[str, str]) -> dict[str, object]:
    """What format 1 took digests of, under its names and in its order. `saved` has the digests."""
    method, problem, target = call.method, call.problem, call.method.abc_target
    schedule: object = method.draws
    if isinstance(method, Mcmc | Metropolis):
        schedule = method.draws, *method.fixed_settings().values()
    arguments: dict[str, object] = {
        "method": method.name,
        "model": problem.model,
        "observed": (problem.observation.flat, problem.observation.given),
        "prior": problem.prior,
        "draws, chains, warmup, thin or start": schedule,
    }
    if target is not None:
        arguments["summary"] = problem.abc_metric.summary
        arguments["distance"] = problem.abc_metric.distance
        arguments["kernel"] = target.kernel.name
        arguments[TARGET] = target.tolerance, False, target.scaling.inverse_scale
        if _was_scaled(call, saved.get(TARGET) == digest(arguments[TARGET])):
            arguments[TARGET] = target.tolerance, True, target.scaling.inverse_scale
    arguments["simulations"] = call.simulations
    if isinstance(method, Mcmc | Metropolis):
        arguments["proposal"] = problem.user_move
    if isinstance(method, Mcmc):
        arguments["surrogate"] = problem.surrogate
    return arguments


def _was_scaled(call: Call, matches_unscaled: bool) -> bool:
    """Whether a fit from a budget was given `scale`. It matters only if that stops balancing."""
    target, metric = call.method.abc_target, call.problem.abc_metric
    if target is None or target.tolerance is not None or target.learns_distance:
        return False
    alike = metric.present.sum() == 1 or (call.problem.model.counts and metric.built_in_summary)
    return not matches_unscaled or not (alike or metric.norm is None)


def witnesses_of(call: Call, journal: Journal) -> list[Witness]:
    """They came before any balancing."""
    problem, target = call.problem, call.method.abc_target
    scaling = None if target is None else target.scaling
    sweep = next((sweep for sweep in journal.sweeps if sweep.accepted.held), None)
    if sweep is None:
        points = [chain.current for walk in journal.walks[-1:] for chain in walk.chains]
        points = [point for point in points if point.index[0] >= 0]
        return lone_witnesses(joined(points), scaling) if points and problem.batch == 1 else []
    if problem.batch == 1:
        return lone_witnesses(sweep.particles, scaling)

    # A batch can be run again only whole, and only its accepted candidates were saved.
    particle, accepted = sweep.particles[:1], sweep.accepted
    index = int(particle.index[0])
    first = index - index % STAGE_INDICES % problem.batch
    key = _mix(problem.key(Purpose.FIT) + 1)
    thetas = frozen_draws(problem.space, key, problem.batch, first)
    # Format 1 took `exp` from the C library, so the last digit may differ.
    if not np.allclose(thetas[index - first], particle.theta[0], ROUNDING, 0):
        return []  # it was not drawn from the prior
    size = accepted.done
    if sweep is journal.last and isinstance(call.method, Rejection):  # it may end within a batch
        size += (call.simulations or STAGE_INDICES) - journal.spent.simulations
    thetas = thetas[: accepted.origin + size - first]
    return batch_witnesses(sweep.particles, scaling, first, thetas)


def _mix(key: int) -> int:
    """`mix` of core/random.pxd, by which format 1 derived the key of its candidates."""
    key %= 2**64
    for shift, factor in SPLITMIX_STEPS:
        key = (key ^ key >> shift) * factor % 2**64
    return key
