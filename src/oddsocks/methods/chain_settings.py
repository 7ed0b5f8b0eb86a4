"""The arguments that `mcmc` and `metropolis` share, checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.loops.chains import MOST_STEPS
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Signature, whole_number

MOST_CHAINS = 1000

Start = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class ChainSettings(NamedTuple):
    chains: int
    warmup: int | None
    thin: int
    starts: np.ndarray | None  # theta for each chain

    def by_name(self) -> dict[str, object]:
        return {
            "chains": self.chains,
            "warmup": self.warmup,
            "thin": self.thin,
            "start": self.starts,
        }


def check_settings(
    prior: BoundPrior, draws: int, chains: int, warmup: int | None, thin: int, start: Start | None
) -> ChainSettings:
    if not prior.free:
        raise ValueError("prior fixes every parameter, which leaves a chain nothing to sample")
    chains = whole_number("chains", chains, most=MOST_CHAINS)
    return ChainSettings(
        chains,
        None if warmup is None else whole_number("warmup", warmup, 0, MOST_STEPS),
        whole_number("thin", thin, most=max(MOST_STEPS // draws, 1)),
        None if start is None else _check_starts(prior, start, chains),
    )


def _check_starts(prior: BoundPrior, start: Start, chains: int) -> np.ndarray:
    points = [start] * chains if isinstance(start, Mapping) else start
    if not isinstance(points, list | tuple) or not all(isinstance(p, Mapping) for p in points):
        raise TypeError(f"start must be a dict, or a list with one dict a chain, not {start!r}")
    if len(points) != chains:
        raise ValueError(f"start has {len(points)} points for {chains} chains")
    thetas = prior.sample(0, chains)  # for the fixed values
    for theta, point in zip(thetas, points, strict=True):
        Signature(prior.free, tuple(prior.columns.places)).check("a chain", point, "start")
        for name, place in prior.columns.select(prior.free).places.items():
            if np.shape(point[name]) != place.shape or (place.whole and np.any(point[name] % 1)):
                kind = "whole" if place.whole else "real"
                raise ValueError(f"start[{name!r}] must be {kind} and of shape {place.shape}")
            theta[place.start : place.start + place.size] = np.ravel(point[name])
        if not prior.space.holds(theta[None])[0]:
            raise ValueError(f"start {dict(point)} lies outside the prior")
    return thetas
