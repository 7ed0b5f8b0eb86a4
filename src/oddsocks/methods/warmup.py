"""Warm-up for chains on a likelihood: find the modes, learn their shape, then fit a mixture."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.chain import Count
from oddsocks.core.kernel import Kernel
from oddsocks.core.trial import Field
from oddsocks.methods.chains import jump_share, runs_of
from oddsocks.methods.proposal import fit_proposal
from oddsocks.runtime.job import Gaussians, Stage, Walk, total_counts
from oddsocks.runtime.run import Run

STRIDE = 2.4  # the best step along one axis of a Gaussian, in standard deviations
SWEEPS = 40  # over all the axes, in the first window
MOST_WINDOWS, MOST_FITS = 16, 6


def principal_axes(covariance: np.ndarray | None, flat: np.ndarray) -> np.ndarray:
    """Rows whose outer products sum to `covariance`, or to the prior's if that is None."""
    if covariance is None:
        return np.diag(np.where(flat, math.sqrt(1 / 12), 1))
    # By way of the correlations, which keep their digits however unequal the scales are.
    spreads = np.sqrt(covariance.diagonal()).clip(1e-150)
    variances, axes = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    return np.ascontiguousarray((axes * np.sqrt(variances.clip(1e-15))).T * spreads)


def warm_up(
    run: Run, rows: np.ndarray, steps: int | None, regroup: bool
) -> tuple[Stage, list[Walk]]:
    """Runs a chain from each row, for `steps` or until they settle. Returns the tuned stage.

    With `regroup`, a chain that is stranded far below the others joins them.
    """
    flat, d = run.job.prior.space.is_flat, run.job.prior.space.dimensions
    stage = Stage(Kernel.LIKELIHOOD, None, axes=principal_axes(None, flat), tuning=True)
    walks = [Walk.begin(row, np.ones(d)) for row in rows]
    left = math.inf if steps is None else steps - 2 * (steps // 5)
    sweeps, level = SWEEPS, -math.inf
    for window in range(MOST_WINDOWS):
        if left < 1:
            break
        last = window == MOST_WINDOWS - 1 or left < 2 * sweeps * d
        size = int(left if last and steps is not None else sweeps * d)
        left -= size
        walks = list(run.walk("warm-up", stage, walks, size, min(d, size)))
        z, scores = _traces(run, walks, min(d, size))
        assert stage.axes is not None
        if regroup and window >= 2:
            # Log mass: a narrow mode must not look better than a wide one for its height alone.
            masses = scores + [np.log(walk.scales).sum() for walk in walks]
            good = np.flatnonzero(masses > masses.max() - 20 - 2 * d)
            source = np.resize(good, len(walks))
            source[good] = good
            walks, z, scores = [walks[i] for i in source], z[source], scores[source]
        axes, change = _reshape(stage.axes, walks, z[:, z.shape[1] // 3 :], flat)
        stage = stage._replace(axes=axes)
        walks = [walk._replace(scales=np.full(d, STRIDE)) for walk in walks]
        climbed, level = np.median(scores) - level, np.median(scores)
        if steps is None and window >= 2 and change < 2.5 and climbed < 1 + d / 10:
            break
        sweeps = int(1.3 * sweeps)

    # Jumps carry the chains further, which shows the next fit more. By default that goes on until
    # most jumps are accepted, with longer rounds if they are not.
    size = sweeps * d if steps is None else steps // 5
    for attempt in range(2 if steps is not None else MOST_FITS):
        if size < 4 * d or not walks[0].rows:
            break
        z = _traces(run, walks, d)[0]
        stage = stage._replace(proposal=_fit(run, z[:, z.shape[1] // 4 :]), jump_share=0.5)
        walks = list(run.walk("warm-up", stage, walks, size, d))
        stage = stage._replace(jump_share=jump_share(tuple(walks), d))
        total = total_counts(walks)
        if steps is None and total[Count.LEAPS] > (0.6 if attempt else 0.75) * total[Count.JUMPS]:
            break
        size = size if steps is not None else int(1.4 * size)
    scales = np.exp(np.mean([np.log(walk.scales) for walk in walks], axis=0))
    return stage, [walk._replace(scales=scales) for walk in walks]


def _traces(run: Run, walks: list[Walk], thin: int) -> tuple[np.ndarray, np.ndarray]:
    """The latent draws, as (chains, draws, d), and each chain's late mean log posterior."""
    length = max(int(walks[0].counts[Count.STEPS]) // thin, 1)
    blocks, repeats = runs_of(walks, length)
    rows = np.repeat(np.concatenate(blocks), repeats, axis=0)
    z = run.job.latent(rows).reshape(len(walks), length, -1)
    log_prior = -0.5 * (z[:, :, ~run.job.prior.space.is_flat] ** 2).sum(axis=2)
    scores = log_prior - rows[:, Field.DISTANCE].reshape(len(walks), length).clip(max=1e300)
    return z, scores[:, length // 2 :].mean(axis=1)


def _reshape(
    axes: np.ndarray, walks: list[Walk], z: np.ndarray, flat: np.ndarray
) -> tuple[np.ndarray, float]:
    """New axes from the spread within chains, and the largest factor by which a variance changed.

    The tuned step sizes fill in for directions that the draws are too few to show.
    """
    chains, length, d = z.shape
    tuned = np.median([walk.scales for walk in walks], axis=0)[:, None] / STRIDE * axes
    centred = (z - z.mean(axis=1, keepdims=True)).reshape(-1, d)
    trust = chains * (length - 1) / (chains * (length - 1) + 4 * d)
    covariance = trust * centred.T @ centred / len(centred) + (1 - trust) * tuned.T @ tuned
    reshaped = principal_axes(covariance, flat)
    stretches = np.linalg.svd(np.linalg.solve(axes.T, reshaped.T), compute_uv=False)
    return reshaped, float(max(stretches[0], 1 / max(stretches[-1], 1e-100)) ** 2)


def _fit(run: Run, z: np.ndarray) -> Gaussians | None:
    chains, length, d = z.shape
    late = np.tile(np.arange(length) >= 2 * length // 3, chains)
    fitted = fit_proposal(
        z.reshape(-1, d),
        np.ones(chains * length),
        late,
        run.job.prior.space.is_flat,
        inflation=1 + 0.2 / math.sqrt(d),
        wide_shares=(0.04,),
        effective=chains * length / 5,
    )
    if fitted is None or len(fitted.shares) <= 3:
        return fitted
    # A curved ridge runs on past its last component, where only a wider copy of that one reaches.
    active, shares, means, roots = fitted
    copies = np.full(len(shares), 0.15 * shares.sum() / len(shares))
    return Gaussians(
        active,
        np.append(0.85 * shares, copies),
        np.vstack([means] * 2),
        np.vstack([roots, 2.5 * roots]),
    )
