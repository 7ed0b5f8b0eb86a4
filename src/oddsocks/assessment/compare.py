"""Model choice by rejection ABC (Grelaud et al. 2009)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from oddsocks.core.streams import Purpose, child_seed, stream_key
from oddsocks.core.trial import Field
from oddsocks.files.fingerprint import digest
from oddsocks.methods.target import Target, choose_target, needs_balance, nothing_accepted, prepare
from oddsocks.posterior.report import tolerance_text
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import SLACK, Selection
from oddsocks.sampler import Sampler
from oddsocks.validation import listing, resolve_seed, whole_number


class Comparison(dict[Any, float]):
    """The posterior probability of each model, with its Monte Carlo `stderr`."""

    stderr: dict[Any, float]
    accepted: dict[Any, int]
    epsilon: Any
    summary: str
    simulations: int

    def __repr__(self) -> str:
        width = max(len(str(name)) for name in self)
        lines = [
            f"Model probabilities given the {self.summary} summary, {tolerance_text(self.epsilon)}",
            f"{sum(self.accepted.values()):,} of {self.simulations:,} simulations accepted",
            f"{'':{width}}  probability  stderr",
        ]
        lines += [
            f"{name!s:{width}}  {p:11.4f}  {self.stderr[name]:.4f}" for name, p in self.items()
        ]
        return "\n".join(lines)


def compare(
    samplers: Mapping[Any, Sampler],
    *,
    simulations: int,
    epsilon: Any = None,
    prior: Mapping[Any, float] | None = None,
    seed: Any = None,
) -> Comparison:
    """The probability of each sampler's model, on one tolerance and one scale for all.

    `simulations` is shared equally, and `prior` gives each model's prior odds. The probabilities
    are those given the summary, which may hide what tells the models apart (Robert et al. 2011).
    """
    first = _check_alike(samplers)
    odds = _odds(samplers, prior)
    share = whole_number("simulations", simulations, 20 * len(samplers)) // len(samplers)
    seed = resolve_seed(first.seed if seed is None else seed)
    assert first.metric is not None
    target = choose_target(first.metric, first.scale, epsilon, "uniform", share)
    with ExitStack() as stack:
        runs = [
            stack.enter_context(
                sampler._run(stream_key(child_seed(seed, Purpose.COMPARE, i), Purpose.FIT), share)
            )
            for i, sampler in enumerate(samplers.values())
        ]
        if target.epsilon is not None:
            prepare(runs[0], target)
        elif any(needs_balance(run, target) for run in runs):
            target = _balance(runs, target)
        tolerance, hits, tried = _count(runs, target)

    rates = hits / tried
    probabilities = odds * rates / (odds @ rates)
    # The delta method. Half a hit keeps a model that was never accepted from looking certain.
    smoothed = (hits + 0.5) / (tried + 1)
    slopes = (np.eye(len(odds)) - probabilities[:, None]) * odds / (odds @ rates)
    errors = np.sqrt(slopes**2 @ (smoothed * (1 - smoothed) / tried))
    result = Comparison(zip(samplers, probabilities.tolist(), strict=True))
    result.stderr = dict(zip(samplers, errors.tolist(), strict=True))
    result.accepted = dict(zip(samplers, hits.tolist(), strict=True))
    result.epsilon, result.summary = target.report(tolerance), first.metric.summary_name
    result.simulations = sum(run.simulations for run in runs)
    return result


def _check_alike(samplers: Mapping[Any, Sampler]) -> Sampler:
    if not isinstance(samplers, Mapping) or not all(
        isinstance(s, Sampler) for s in samplers.values()
    ):
        raise TypeError("compare takes a dict from names to Samplers")
    if len(samplers) < 2:
        raise ValueError("compare needs at least two samplers")
    traits = {}
    for name, sampler in samplers.items():
        if sampler.metric is None:
            raise TypeError(f"the model of {name!r} cannot simulate")
        traits[name] = {
            "observed data": digest(sampler.observation.flat + 0.0),
            "summary": digest([sampler.metric.summary, sampler.metric.target + 0.0], True),
            "distance": digest(sampler.metric.distance, True),
            "scale": digest(sampler.scale),
        }
    (name, expected), *others = traits.items()
    for other, found in others:
        for trait in expected:
            if found[trait] != expected[trait]:
                raise ValueError(
                    f"{name!r} and {other!r} differ in their {trait}: "
                    "give both the same, in the same order"
                )
    return samplers[name]


def _odds(samplers: Mapping[Any, Sampler], prior: Mapping[Any, float] | None) -> np.ndarray:
    if prior is None:
        return np.ones(len(samplers))
    if not isinstance(prior, Mapping) or set(prior) != set(samplers):
        raise ValueError(f"prior must be a dict with the odds of each of {listing(samplers)}")
    odds = np.array([prior[name] for name in samplers], float)
    if not ((odds > 0) & (odds < np.inf)).all():
        raise ValueError(f"prior odds must be positive, not {prior!r}")
    return odds


def _balance(runs: list[Run], target: Target) -> Target:
    """One set of units, from all the models' simulations together."""
    size = min(max(min(run.left for run in runs) // 20, 10), 1000)
    pilots = [run.sweep("pilot", target.stage(), Selection(size, math.inf)) for run in runs]
    summaries = [run.job.summaries(p.merged()) for run, p in zip(runs, pilots, strict=True)]
    units = target.metric.balance(np.vstack(summaries))
    return target._replace(metric=target.metric.in_units(units), units=units)


def _count(runs: list[Run], target: Target) -> tuple[float, np.ndarray, np.ndarray]:
    """The tolerance, and each model's hits and simulations."""
    total = sum(run.left for run in runs)
    wanted = int(min(max(total // 100, 100), 2 * math.sqrt(total), max(total // 10, 1)))
    stage, tallies = target.stage(keep_latent=False, keep_summaries=False), []
    for run in runs:
        selection = Selection(run.left, spare=wanted)
        if target.epsilon is not None:
            selection = Selection(run.left, target.epsilon, keep=False)
        tallies.append(run.sweep("compare", stage, selection))
    tolerance, hits = target.epsilon, [tally.hits for tally in tallies]
    if tolerance is None:
        reaches = [tally.merged()[:, Field.REACH] for tally in tallies]
        tolerance = float(np.sort(np.concatenate(reaches))[:wanted].max(initial=0))
        hits = [
            int((reach <= tolerance * SLACK).sum()) + t.dropped * (t.cutoff <= tolerance * SLACK)
            for reach, t in zip(reaches, tallies, strict=True)
        ]
    if not any(hits):
        spent = sum(run.simulations for run in runs)
        raise nothing_accepted(spent, target, min(tally.closest for tally in tallies))
    return tolerance, np.array(hits), np.array([tally.done for tally in tallies])
