"""The prior in the space where the networks work."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from oddsocks.adaptation.mixtures import Whitening, fit_mixture
from oddsocks.core.prior import LocationScale, Space
from oddsocks.loops.particles import Particles
from oddsocks.loops.proposal import PRIOR, Gaussian, Proposal
from oddsocks.neural.density.encodings import Points
from oddsocks.neural.density.training import holding_out
from oddsocks.posterior.weights import effective_size
from oddsocks.priors.base import SURVEY_KEY, BasePrior
from oddsocks.priors.prior import BoundPrior

MOST_GAUSSIANS = 12
NEGLIGIBLE_SHARE = 1e-6
POINTS_FOR_A_GAUSSIAN = 15  # and for each dimension

TABLE_KNOTS = 33  # of a column's quantile function. More would follow its noise
ROWS_FOR_A_LEVEL = 10  # with so many, a table's column is taken to be discrete
MOST_SURVEYED = 20_000
CLEAR_DEPENDENCE = 0.02  # in held-out log density


class LatentPrior(ABC):
    space: Space
    density: Proposal  # of the prior, against that of the space
    whole: list[tuple[int, int]]  # the coordinate and the column of each whole-number parameter

    @abstractmethod
    def at(self, latent: np.ndarray) -> tuple[Points, np.ndarray]:
        """The points, and whether the prior holds each."""

    @abstractmethod
    def points_of(self, particles: Particles) -> Points: ...

    @abstractmethod
    def draw(self, proposal: Proposal, count: int, rng: np.random.Generator) -> Points:
        """From the proposal, cut to the prior."""

    def _drawn(self, proposal: Proposal, count: int, rng: np.random.Generator) -> Points:
        key = int(rng.integers(2**63))
        return Points(*proposal.compile(self.space).sample_with_latent(key, count)[:2])


def latent_prior(prior: BasePrior) -> LatentPrior:
    return GivenPrior(prior) if isinstance(prior, BoundPrior) else TablePrior(prior)


class GivenPrior(LatentPrior):
    density = PRIOR

    def __init__(self, prior: BoundPrior) -> None:
        self.space = prior.space
        self.whole = []
        coordinate = column = 0
        for marginal in prior.marginals.values():
            for factor in marginal.factors:
                if marginal.support.whole and factor.dimensions:
                    self.whole.append((coordinate, column))
                coordinate += factor.dimensions
                column += factor.width

    def at(self, latent: np.ndarray) -> tuple[Points, np.ndarray]:
        thetas, held = self.space.admitted(latent)
        return Points(latent, thetas), held

    def points_of(self, particles: Particles) -> Points:
        return Points(particles.latent, particles.theta)

    def draw(self, proposal: Proposal, count: int, rng: np.random.Generator) -> Points:
        return self._drawn(proposal, count, rng)


class TablePrior(LatentPrior):
    """A prior that is known by its rows: each column's quantiles, and a mixture as their copula."""

    def __init__(self, prior: BasePrior) -> None:
        from scipy.special import ndtr, ndtri

        rng = np.random.default_rng(SURVEY_KEY)
        rows = prior.sample(SURVEY_KEY, int(prior.size))
        named = prior.columns.indices(prior.free)
        self.first_row = rows[0]
        self.columns = named[np.ptp(rows[:, named], axis=0) > 0]
        self.whole, self.knots = [], []
        grid = np.linspace(1, -1, TABLE_KNOTS) * ndtri(0.5 / len(rows))
        for coordinate, column in enumerate(self.columns):
            levels, counts = np.unique(rows[:, column], return_counts=True)
            if not (levels % 1).any() or len(levels) * ROWS_FOR_A_LEVEL <= len(rows):
                self.whole.append((coordinate, column))
                self.knots.append((ndtri(counts.cumsum() / len(rows)), levels))  # upper edges
            else:
                quantiles = np.quantile(rows[:, column], ndtr(grid), method="hazen")
                self.knots.append((grid, quantiles))
        self.space = Space([LocationScale(0, 1, flat=False) for _ in self.columns])
        self.uniforms = rng.random((len(rows), len(self.whole)))  # for each row's place in its cell

        latent = self.latent_of(rows[:MOST_SURVEYED])
        held_out = holding_out(len(latent))
        copula = fitted_proposal(latent[~held_out], np.ones((~held_out).sum()), rng)
        gain = copula.log_ratios(self.space, latent[held_out]).mean()
        self.density = copula if gain > CLEAR_DEPENDENCE else PRIOR

    def latent_of(self, thetas: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr, ndtri

        pairs = zip(self.columns, self.knots, strict=True)
        latent = np.transpose([np.interp(thetas[:, c], values, z) for c, (z, values) in pairs])
        uniforms = self.uniforms[thetas[:, -1].astype(np.intp)]  # a row ends with its number
        for (coordinate, column), uniform in zip(self.whole, uniforms.T, strict=True):
            edges, levels = self.knots[coordinate]
            places, chances = np.searchsorted(levels, thetas[:, column]), np.r_[0, ndtr(edges)]
            latent[:, coordinate] = ndtri(chances[places] + uniform * np.diff(chances)[places])
        return np.ascontiguousarray(latent)

    def at(self, latent: np.ndarray) -> tuple[Points, np.ndarray]:
        thetas = np.tile(self.first_row, (len(latent), 1))
        discrete = dict(self.whole)
        for coordinate, (z, values) in enumerate(self.knots):
            x = latent[:, coordinate]
            found = values[z.searchsorted(x)] if coordinate in discrete else np.interp(x, z, values)
            thetas[:, self.columns[coordinate]] = found
        return Points(latent, thetas), np.ones(len(latent), bool)

    def points_of(self, particles: Particles) -> Points:
        return Points(self.latent_of(particles.theta), particles.theta)

    def draw(self, proposal: Proposal, count: int, rng: np.random.Generator) -> Points:
        return self.at(self._drawn(proposal, count, rng).latent)[0]


def fitted_proposal(
    latent: np.ndarray, weights: np.ndarray, rng: np.random.Generator, widening: float = 1
) -> Proposal:
    """As many Gaussians as the weighted points can pay for."""
    effective, dimensions = effective_size(weights), latent.shape[1]
    count = int(np.clip(effective / POINTS_FOR_A_GAUSSIAN / (dimensions + 1), 1, MOST_GAUSSIANS))
    whitening = Whitening.of(latent, weights, effective)
    fitted = fit_mixture(whitening.apply(latent), weights, count, rng)
    means, roots = whitening.undo(fitted)
    return as_proposal(fitted.shares, means, widening * roots)


def as_proposal(shares: np.ndarray, means: np.ndarray, roots: np.ndarray) -> Proposal:
    """Gaussians over every coordinate."""
    active, kept = np.arange(means.shape[1]), shares > NEGLIGIBLE_SHARE
    gaussians = (Gaussian(active, *pair) for pair in zip(means[kept], roots[kept], strict=True))
    return Proposal(tuple(gaussians), tuple((shares[kept] / shares[kept].sum()).tolist()))
