"""Default fits of problems with exact answers, over many seeds: are they right, or do they warn?"""

import warnings
from typing import NamedTuple

import numpy as np
from exact_problems import PROBLEMS, problem
from measure import limit

import oddsocks as od

# A fit is wrong if a mean is off by more than so many exact sds, or an sd by more than this factor.
LARGEST_SHIFT, LARGEST_FACTOR = 0.75, 1.75
KNOWN_NOISE_COST = 10


class Score(NamedTuple):
    """Of one fit. The arrays have an entry for each quantity, and are in its exact sds."""

    shifts: np.ndarray
    widths: np.ndarray
    ess: float
    simulations: int
    warnings: tuple

    @property
    def wrong(self):
        factor = max(self.widths.max(), 1 / max(self.widths.min(), 1e-9))
        return abs(self.shifts).max() > LARGEST_SHIFT or factor > LARGEST_FACTOR


def score(name, seed, method="smc", **changes):
    return score_of(problem(name), seed, method, **changes)


def score_of(chosen, seed, method, **changes):
    simulate, observed, prior, call, answer = chosen
    sampler = od.Sampler(od.Model(simulate, batch=True), observed, prior, seed=seed, progress=False)
    with warnings.catch_warnings(action="ignore", category=od.SamplingWarning):
        post = getattr(sampler, method)(**call | changes)
    shifts, widths = [], []
    for function, exact_mean, exact_sd in answer.values():
        values = function(post.particles)
        mean = post.weights @ values
        shifts.append((mean - exact_mean) / exact_sd)
        widths.append(np.sqrt(post.weights @ (values - mean) ** 2) / exact_sd)
    ess = min(np.min(post.ess(parameter)) for parameter in prior)
    return Score(np.array(shifts), np.array(widths), ess, post.simulations, post.warnings)


def error_ratio(scores):
    """The real error of a mean over sd / sqrt(ESS), for the quantity on which that is largest."""
    return np.sqrt(np.mean([s.shifts**2 * s.ess for s in scores], axis=0)).max()


def cost(scores):
    return sum(s.simulations for s in scores) / sum(s.ess for s in scores)


def rows(name, scores):
    shift = np.median([abs(s.shifts).max() for s in scores])
    width = np.median([s.widths.max() for s in scores])
    detail = (
        f"{len(scores)} seeds: the worst mean is {shift:.2f} sd off and the worst sd {width:.2f} "
        f"times the exact one, at the median; {sum(bool(s.warnings) for s in scores)} warned"
    )
    silent = sum(s.wrong and not s.warnings for s in scores)
    yield limit(f"smc, {name}: wrong without a warning", silent, 0, "fits", detail)
    if "epsilon" in problem(name).call:
        yield limit(f"smc, {name}: error over sd / sqrt(ESS)", error_ratio(scores), 1.5, "", "")
    if name == "known noise":
        yield limit(f"smc, {name}", cost(scores), KNOWN_NOISE_COST, "simulations a draw", "")


def run(quick):
    for name in PROBLEMS:
        yield from rows(name, [score(name, seed) for seed in range(2 if quick else 40)])
