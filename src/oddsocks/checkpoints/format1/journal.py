"""The stages in a checkpoint of format 1, with their rows as today's particles.

A row held a ticket, a distance, a least tolerance and a log weight, and then theta, perhaps the
latent point, and perhaps the summaries. A ticket is today's index.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsocks.core.particle import Field
from oddsocks.distances.metric import WASSERSTEIN, Metric
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import Accepted
from oddsocks.loops.budget import Failures, Spent
from oddsocks.loops.chains import MOST_STEPS, ChainState, Counts, account
from oddsocks.loops.particles import Particles
from oddsocks.methods.call import Call
from oddsocks.methods.mcmc import Mcmc
from oddsocks.methods.rejection import Rejection

STAGE_INDICES = 2**40  # stage n began at n times this, and its chains shared them equally
LOG_WEIGHT = 3  # the column that now holds a checksum
MOST_BALANCED = 10_000  # rows that the units were taken from
BURN_IN_PARTS = 10  # of what was left of a budget, one of which a default burn-in could take

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Sweep:
    """A stage of accepting and rejecting."""

    accepted: Accepted
    log_weights: np.ndarray  # prior / proposal

    @property
    def particles(self) -> Particles:
        return self.accepted.particles

    def log_weights_with_ties(self) -> np.ndarray:
        """The ties at the cutoff that were kept stand for those that were not."""
        tied = self.particles.least_tolerance == self.accepted.cutoff
        return self.log_weights + tied * math.log1p(self.accepted.ties_dropped / max(tied.sum(), 1))


@dataclass(frozen=True, eq=False)
class Walk:
    """A stage of chains."""

    chains: tuple[ChainState, ...]
    is_sampling: bool  # or else it is warm-up


@dataclass(frozen=True, eq=False)
class Journal:
    """The stages in their order. A fit had a last sweep, or walks, or was still in its pilots."""

    pilots: tuple[Sweep, ...]  # with the checks, the balancing and the search for starts
    last: Sweep | None
    walks: tuple[Walk, ...]
    scaling: Scaling | None
    was_balanced: bool = False  # `scaling` is then that of the first pilot's summaries
    is_balancing: bool = False  # it was stopped before it had a distance

    @property
    def sweeps(self) -> tuple[Sweep, ...]:
        return self.pilots if self.last is None else (*self.pilots, self.last)

    @property
    def spent(self) -> Spent:
        return spent_on(self.sweeps, self.walks)


def spent_on(sweeps: Iterable[Sweep], walks: Iterable[Walk] = ()) -> Spent:
    spent = Spent()
    for sweep in sweeps:
        spent = sweep.accepted.added_to(spent)
    for walk in walks:
        spent = account(spent, walk.chains)
    return spent


def read_journal(call: Call, stages: Mapping[str, Any], arrays: Arrays) -> Journal:
    """For the call that wrote it. Raises ValueError if the arrays are not of that call."""
    sweeps: list[Sweep] = []
    walks: list[Walk] = []
    for number in range(1, len(stages) + 1):
        entry = stages[str(number)]
        if not isinstance(entry, dict):
            is_sampling = _is_sampling(call, arrays.get(f"{number}.rows"), sweeps, walks)
            walks.append(_read_walk(call, number, arrays, is_sampling))
        elif entry["done"] or entry["held"]:
            sweeps.append(_read_sweep(call, number, entry, arrays[f"{number}.rows"]))

    target = call.method.abc_target
    if target is None:
        return Journal(tuple(sweeps), None, tuple(walks), None)
    if target.learns_distance and len(stages) < 2:
        return Journal(tuple(sweeps), None, (), target.scaling, is_balancing=True)
    scaling = target.scaling
    if target.learns_distance:
        scaling = _balanced(call.problem.abc_metric, sweeps[0].particles.summaries)
    last = sweeps.pop() if sweeps and _is_last(call, sweeps[-1]) else None
    return Journal(tuple(sweeps), last, tuple(walks), scaling, was_balanced=target.learns_distance)


def _is_last(call: Call, sweep: Sweep) -> bool:
    """Only the pilots kept the latent point. The checks for an exact match kept the summaries."""
    method, particles = call.method, sweep.particles
    if isinstance(method, Rejection) and method.target.tolerance == 0:
        return not particles.summaries.shape[1]
    return not particles.dimensions


def _is_sampling(
    call: Call, rows: np.ndarray | None, sweeps: list[Sweep], earlier: list[Walk]
) -> bool:
    """Warm-up kept the latent point. That of `mcmc` was one stage, if it had any steps."""
    method = call.method
    if not isinstance(method, Mcmc):
        return rows is not None and rows.shape[1] == Field.THETA + call.problem.space.width
    if earlier or method.settings.warmup is not None:
        return bool(earlier) or method.settings.warmup == 0
    left = (call.simulations or math.inf) - spent_on(sweeps).simulations
    return left < BURN_IN_PARTS * method.settings.chains


def _read_sweep(call: Call, number: int, entry: Mapping[str, Any], rows: np.ndarray) -> Sweep:
    width, summaries = call.problem.prior.columns.width, _summaries(call)
    has_latent = rows.shape[1] - Field.THETA - width not in (0, summaries)
    done, hits, dropped, failures = _counts(
        [entry[name] for name in ("done", "hits", "dropped", "failures")]
    )
    cutoff, closest = float(entry["cutoff"]), float(entry["closest"])
    _require(len(rows) == entry["held"] >= hits and cutoff >= 0 and not math.isnan(closest))
    _require(np.isfinite(rows[:, : Field.THETA]).all())
    # After balancing, the stage of `rejection` began with rows.
    _require(done >= len(rows) or (number > 1 and isinstance(call.method, Rejection)))
    accepted = Accepted(
        number * STAGE_INDICES,
        done,
        (_particles(call, rows, has_latent),),
        len(rows),
        hits,
        cutoff,
        dropped,
        closest,
        Failures(failures),
    )
    return Sweep(accepted, rows[:, LOG_WEIGHT].copy())


def _read_walk(call: Call, number: int, arrays: Arrays, is_sampling: bool) -> Walk:
    current = _particles(call, arrays[f"{number}.current"], has_latent=True)
    scales, counts = arrays[f"{number}.scales"], arrays[f"{number}.counts"]
    ends = np.cumsum(_counts(arrays[f"{number}.lengths"]))
    _require(scales.shape == current.latent.shape and scales.dtype == float and (scales > 0).all())
    _require(len(current) == len(counts) == len(ends) > 0)
    _require(current.summaries.shape[1] == _summaries(call))
    _require(len(arrays.get(f"{number}.rows", ())) == ends[-1])
    recorded = current[:0]
    if ends[-1]:
        recorded = _particles(call, arrays[f"{number}.rows"], has_latent=not is_sampling)

    chains = []
    for i, (start, end) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        steps, simulations, failures, moves, jumps, leaps = _counts(counts[i])
        origin = number * STAGE_INDICES + i * (STAGE_INDICES // len(current))
        indices = recorded.index[start:end]
        _require(steps <= MOST_STEPS and max(moves, jumps) <= steps)
        _require((np.diff(indices, append=origin + steps) > 0).all())
        chains.append(
            ChainState(
                origin,
                current[i : i + 1],
                scales[i].copy(),
                counts=Counts(steps, simulations, moves, jumps, leaps),
                recorded=(recorded[start:end],) if end > start else (),
                failures=Failures(failures),
            )
        )
    return Walk(tuple(chains), is_sampling)


def _particles(call: Call, rows: np.ndarray, has_latent: bool) -> Particles:
    problem = call.problem
    dimensions = problem.space.dimensions if has_latent else 0
    _require(rows.dtype == float)
    particles = Particles(rows.copy(), problem.prior.columns.width, dimensions)
    head = Field.THETA + particles.width + dimensions
    _require(rows.ndim == 2 and rows.shape[1] - head in (0, _summaries(call)))
    _require(np.isfinite(particles.rows[:, Field.THETA : head]).all())
    _require(np.isfinite(particles.index).all() and not np.isnan(particles.distance).any())
    particles.rows[:, Field.CHECKSUM] = np.nan  # unknown
    metric, summaries = problem.metric, particles.summaries
    if metric is not None and metric.distance == WASSERSTEIN and summaries.size:
        summaries[:, metric.present] = summaries[:, : metric.present.sum()]  # the gaps came last
    return particles


def _summaries(call: Call) -> int:
    return 0 if call.problem.metric is None else call.problem.metric.form.size


def _counts(numbers: Iterable[float]) -> list[int]:
    counts = list(numbers)
    _require(all(0 <= count < STAGE_INDICES and count % 1 == 0 for count in counts))
    return [int(count) for count in counts]


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the stages are not those of this call")


def _balanced(metric: Metric, summaries: np.ndarray) -> Scaling:
    """Each summary's unit is its median distance from the observed one, where the two differ."""
    observed = metric.observed
    if not metric.present.all():  # a gap has a unit too, though no weight
        observed = metric.summarise(np.nan_to_num(metric.observation.flat)[None])[0]
    misses = np.sort(abs(summaries[:MOST_BALANCED] - observed), axis=0)
    units = np.ones(len(observed))
    if len(misses):
        matched = (misses <= 1e-12 * abs(observed)).sum(axis=0)
        middle = np.minimum((matched + len(misses)) // 2, len(misses) - 1)
        constant = np.where(observed, abs(observed), 1)
        units = np.where(matched < len(misses), misses[middle, np.arange(len(units))], constant)
    return replace(metric.scaling(units), units=units)
