"""One parameter's regression: transform(value) = mean(summaries) + sd(summaries) * residual.

The mean is linear (Beaumont, Zhang and Balding 2002), and the sd is constant or log-linear (Blum
and Francois 2010). A draw keeps its residual, and takes the mean and sd of the observation.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsocks.posterior.regression.design import Design, Line
from oddsocks.posterior.regression.transforms import IDENTITY, Quantiles, Transform, candidates

LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])  # of the quantiles that are scored
MOST_SCORED = 4000  # rows
CLEAR_GAIN = 2.0  # standard errors, by which a fit must beat a plainer one
SCORING_STEPS = 5  # of Fisher's method, for the sd
EM_STEPS = 10
FINE_CELL = 0.3  # of the sd: spreading over it adds under 1% to that
MOST_SIZE_RATIO = 10.0  # of a residual to its fitted size, so that an outlier cannot steer the sd
MOST_LOG_SD = 20.0  # from the average, beyond which a far row's sd could overflow


class Fit(NamedTuple):
    design: Design
    transform: Transform
    values: np.ndarray  # transformed
    mean: Line
    log_sd: Line  # up to a constant

    @property
    def residuals(self) -> np.ndarray:
        """In units of each row's sd."""
        return (self.values - self.mean.fitted) * np.exp(-self.log_sd.fitted)

    @property
    def spread(self) -> float:
        """The sd of the residuals."""
        return float(np.sqrt(self.design.weights @ self.residuals**2))

    def moved(self) -> np.ndarray:
        """Each row's value, had its summaries been the observed ones."""
        # The line leans toward each row, which shrinks that row's residual.
        residuals = self.residuals / np.sqrt(1 - self.design.leverage)
        sd = np.exp(self.log_sd.observed)
        with np.errstate(over="ignore"):
            return self.transform.inverse(self.mean.observed + sd * residuals)

    def within_cells(self, points: np.ndarray, rng: np.random.Generator) -> Fit:
        """Redraws each point within its unit cell from the fitted law, by stochastic EM.

        Points that lie evenly in their cells would widen a posterior that spans only a few.
        """
        sd = np.exp(self.log_sd.fitted)
        edges = self.transform.forward(np.rint(points) + np.array([[-0.5], [0.5]]))
        fit = self
        if np.median((edges[1] - edges[0]) / sd) < FINE_CELL * self.spread:
            return fit
        for _ in range(EM_STEPS):
            residuals = Quantiles.of(fit.residuals, self.design.weights)
            below, above = np.interp((edges - fit.mean.fitted) / sd, *residuals)
            drawn = residuals.at(below + (above - below) * rng.random(len(points)))
            values = np.clip(fit.mean.fitted + sd * drawn, *edges)
            fit = fit._replace(values=values, mean=self.design.fit(values))
        return fit

    def strain(self) -> np.ndarray:
        """For each row, about twice the divergence of its fitted law from the observation's."""
        sd = self.spread * np.exp(self.log_sd.observed) or 1
        shift = (self.mean.fitted - self.mean.observed) / sd
        return shift**2 + 2 * (self.log_sd.fitted - self.log_sd.observed) ** 2

    def reach(self) -> float:
        """The observation's distance from the centre over the furthest row's. Over 1 is outside."""
        centre = self.design.weights @ self.mean.fitted
        furthest = abs(self.mean.fitted - centre).max()
        along_line = abs(self.mean.observed - centre) / furthest if furthest > 0 else 0.0
        return max(self.design.reach, along_line)


def straight_fit(design: Design, values: np.ndarray, transform: Transform = IDENTITY) -> Fit:
    transformed = transform.forward(values)
    return Fit(design, transform, transformed, design.fit(transformed), Line.flat(len(values)))


def best_fit(design: Design, values: np.ndarray, low: float, high: float) -> Fit | None:
    """The plainest fit that no other clearly beats on held-out rows. None is the plainest."""
    quantiles = Quantiles.of(values, design.weights)
    if len(quantiles.values) < 2:
        return None
    judge = _Judge(values, design.weights, quantiles)
    plain_fits = [straight_fit(design, values, one) for one in candidates(quantiles, low, high)]
    changing_fits = [fit._replace(log_sd=_fit_log_sd(fit)) for fit in plain_fits]

    best = None
    least = judge.losses(LEVELS)
    for fit in plain_fits + changing_fits:
        losses = judge.losses(judge.held_out_ranks(fit))
        if judge.is_clear(least - losses):
            best, least = fit, losses
    return best


def _fit_log_sd(fit: Fit) -> Line:
    """A gamma regression of the residuals' sizes, with a log link."""
    design = fit.design
    sizes = abs(fit.values - fit.mean.held_out)
    line = Line.flat(len(sizes))
    if (average := design.weights @ sizes) == 0:
        return line
    for _ in range(SCORING_STEPS):
        ratios = np.minimum(sizes / average * np.exp(-line.fitted), MOST_SIZE_RATIO)
        line = design.fit(line.fitted + ratios - 1)
        line = line.clipped(MOST_LOG_SD)
    return line


class _Judge:
    """Scores predicted quantiles by the pinball loss, on the ranks of the parameter.

    That is a proper score. It is the same under every transform, so they can be compared, and
    unlike a normal likelihood it does not favour residuals for being normal.
    """

    def __init__(self, values: np.ndarray, weights: np.ndarray, quantiles: Quantiles) -> None:
        self.rows = np.arange(len(values))
        self.weights = weights
        if len(values) > MOST_SCORED:
            evenly = (np.arange(MOST_SCORED) + 0.5) / MOST_SCORED
            picks = np.searchsorted(weights.cumsum(), evenly)
            self.rows, counts = np.unique(picks, return_counts=True)
            self.weights = counts / MOST_SCORED
        self.quantiles = quantiles
        self.ranks = np.interp(values[self.rows], *quantiles)

    def held_out_ranks(self, fit: Fit) -> np.ndarray:
        """(rows, levels): the ranks of the quantiles that the other rows predict for each."""
        mean = fit.mean.held_out[self.rows]
        sd = np.exp(fit.log_sd.held_out[self.rows])
        residuals = (fit.values[self.rows] - mean) / sd
        knots = fit.transform.forward(self.quantiles.values)
        predicted = mean + sd * Quantiles.of(residuals, self.weights).at(LEVELS[:, None])
        return np.interp(predicted.T, knots, self.quantiles.shares)

    def losses(self, predicted_ranks: np.ndarray) -> np.ndarray:
        misses = self.ranks[:, None] - predicted_ranks
        return (misses * (LEVELS - (misses < 0))).sum(axis=1)

    def is_clear(self, gains: np.ndarray) -> bool:
        gain = self.weights @ gains
        stderr = np.sqrt(self.weights**2 @ (gains - gain) ** 2)
        return bool(gain > CLEAR_GAIN * stderr)
