"""What `mcmc` and `metropolis` share: starts, the sampling stage and the check on it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.chain import Count
from oddsocks.core.trial import Field
from oddsocks.methods.results import Result, collect, field
from oddsocks.methods.target import Target
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.job import THETA, Stage, Walk, total_counts
from oddsocks.runtime.run import Run
from oddsocks.validation import Signature, whole_number

MOST_CHAINS = 1000
MOST_STEPS = 10**9  # a chain, in one stage


class Schedule(NamedTuple):
    draws: int
    chains: int
    warmup: int | None
    thin: int
    starts: np.ndarray | None  # theta for each chain


def check_schedule(
    prior: BoundPrior, draws: int, chains: Any, warmup: Any, thin: Any, start: Any
) -> Schedule:
    if not prior.free:
        raise ValueError("prior fixes every parameter, which leaves a chain nothing to sample")
    chains = whole_number("chains", chains, most=MOST_CHAINS)
    thin = whole_number("thin", thin, most=max(MOST_STEPS // draws, 1))
    warmup = None if warmup is None else whole_number("warmup", warmup, 0, MOST_STEPS)
    if start is None:
        return Schedule(draws, chains, warmup, thin, None)
    points = [start] * chains if isinstance(start, Mapping) else start
    if not isinstance(points, list | tuple) or not all(isinstance(p, Mapping) for p in points):
        raise TypeError(f"start must be a dict, or a list with one dict a chain, not {start!r}")
    if len(points) != chains:
        raise ValueError(f"start has {len(points)} points for {chains} chains")
    thetas, free = prior.sample(0, chains), prior.columns.select(prior.free)
    for theta, point in zip(thetas, points, strict=True):
        Signature(prior.free, tuple(prior.columns.places)).check("a chain", point, "start")
        for name, place in free.places.items():
            if np.shape(point[name]) != place.shape or (place.whole and np.any(point[name] % 1)):
                kind = "whole" if place.whole else "real"
                raise ValueError(f"start[{name!r}] must be {kind} and of shape {place.shape}")
            theta[place.start : place.start + place.size] = np.ravel(point[name])
        if not prior.space.holds(theta[None])[0]:
            raise ValueError(f"start {dict(point)} lies outside the prior")
    return Schedule(draws, chains, warmup, thin, thetas)


def unscored_rows(run: Run, thetas: np.ndarray) -> np.ndarray:
    """Full rows for given starts. They have no simulation, so the first match replaces them."""
    job = run.job
    head = np.zeros((len(thetas), THETA))
    head[:, Field.TICKET], head[:, Field.DISTANCE] = -1, math.inf
    latent = np.array([job.prior.locate(theta) for theta in thetas])
    summaries = np.tile(job.metric.target if job.metric else [], (len(thetas), 1))
    return np.hstack([head, thetas, latent, summaries])


def jump_share(walks: tuple[Walk, ...], dimensions: int) -> float:
    """How often to use the independence proposal, from how each kind of move did in warm-up."""
    total = total_counts(walks)
    leaps = (total[Count.LEAPS] + 1) / (total[Count.JUMPS] + 2)
    strides = (total[Count.MOVES] - total[Count.LEAPS] + 1) / (
        total[Count.STEPS] - total[Count.JUMPS] + 2
    )
    # An accepted jump gives a new draw, where a random walk needs about 2d accepted steps.
    return float(np.clip(1 / (1 + (strides / (2 * dimensions) / leaps) ** 2), 0.1, 0.95))


def sample_chains(
    run: Run, target: Target | None, stage: Stage, walks: list[Walk], draws: int, thin: int
) -> Result:
    stage = stage._replace(tuning=False, keep_latent=False, keep_summaries=stage.epsilon > 0)
    run.snapshot = lambda: _result(run, target, stage, run.latest, thin)
    finished = run.walk("sampling", stage, walks, draws * thin, thin)
    found = _result(run, target, stage, finished, thin)
    if found is None:
        raise RuntimeError(
            f"the budget of {run.budget:,} simulations ended before sampling began: "
            "raise simulations, or lower warmup"
        )
    if any(walk.current[Field.DISTANCE] == math.inf for walk in finished):
        raise RuntimeError(
            "a chain never matched observed from its start: leave out start, or raise epsilon"
        )
    assert found.repeats is not None
    if (length := found.repeats.sum() // len(walks)) < draws:
        warning = (
            f"the budget of {run.budget:,} simulations gave {length:,} of {draws:,} draws a chain: "
            "raise simulations"
        )
        return found._replace(warning=warning)
    return found._replace(warning=found.warning or _diagnose(run, found, finished, draws))


def runs_of(walks: Sequence[Walk], length: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each chain's first `length` draws, and how many draws each row lasts."""
    blocks: list[np.ndarray] = []
    repeats: list[np.ndarray] = []
    for walk in walks:
        end, first = length, len(blocks)
        for rows in reversed(walk.rows):
            positions = field([rows], Field.LOG_WEIGHT, whole=True)
            if count := np.searchsorted(positions, end):
                blocks.insert(first, rows[:count])
                repeats.insert(first, np.diff(positions[:count], append=end).astype(np.int32))
                end = positions[0]
    return blocks, np.concatenate(repeats)


def _result(
    run: Run, target: Target | None, stage: Stage, walks: tuple[Walk, ...], thin: int
) -> Result | None:
    """Chains of equal length. A chain that has not begun, as after an early Ctrl-C, is left out."""
    walks = tuple(walk for walk in walks if walk.rows)
    if not walks:
        return None
    length = min(int(walk.counts[Count.STEPS]) for walk in walks) // thin
    rows, repeats = runs_of(walks, length)
    total = total_counts(walks)
    rate = float(total[Count.MOVES] / total[Count.STEPS])
    found = collect(run, rows, target, stage.epsilon, acceptance_rate=rate, chains=len(walks))
    return found._replace(repeats=repeats)


def _diagnose(run: Run, found: Result, walks: tuple[Walk, ...], draws: int) -> str | None:
    """A quick look, at no more than 2,000 draws a chain. The printed table has the full R-hat."""
    assert found.repeats is not None
    if (
        abs(run.job.latent(np.array([walk.current for walk in walks]))) > 36
    ).any() and not run.job.proposal:
        return (
            "the chains lie where the prior's probability is below 1e-280, and some distributions "
            "cannot be computed any further out: check the prior's scale"
        )
    if draws < 20:
        return None
    cure = "raise warmup and draws, or give a start near the posterior's bulk"
    if run.job.proposal is not None:
        cure = "change the proposal's step size, or leave proposal out"
    elif run.job.metric is not None:
        cure = "raise draws, thin, simulations or epsilon, or use smc"
    fewest = min(int(walk.counts[Count.MOVES]) for walk in walks)
    stay = int(found.repeats.max())
    if fewest < 3 or stay > max(draws // 4, 50):
        return f"a chain stuck at one point for {stay:,} of its {draws:,} draws: {cure}"

    half = min(draws // 2, 1000)
    places = np.arange(len(walks))[:, None] * draws + np.arange(2 * half) * draws // (2 * half)
    rows = np.searchsorted(found.repeats.cumsum(dtype=int), places.reshape(-1, half), "right")
    for name in run.job.prior.free:
        halves = found.values[name][rows].reshape(*rows.shape, -1).astype(float)
        within, between = halves.var(axis=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
        rhat = np.sqrt(1 + between / np.maximum(within, 1e-9 * between + 1e-300)).max()
        if rhat > 1.05:
            return f"the chains disagree about {name} (split R-hat {rhat:.3g}): {cure}"
    return None
