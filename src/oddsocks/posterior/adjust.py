"""Local-linear regression adjustment (Beaumont, Zhang and Balding 2002)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oddsocks.posterior.provenance import provenance
from oddsocks.posterior.record import About, Context, Matches
from oddsocks.posterior.sample import WeightedSample
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Range

Shift = Callable[[np.ndarray], np.ndarray]


def adjust(
    sample: WeightedSample, about: About, matches: Matches | None, context: Context
) -> WeightedSample:
    if matches is None:
        done = "is adjusted already" if about.adjusted else f"of {about.method} has no tolerance"
        raise ValueError(f"adjust corrects for an ABC tolerance, and this posterior {done}")
    source = provenance(context, sample.names)
    model, prior = context.model, context.prior
    if (source.needs_model and model is None) or (source.needs_prior and prior is None):
        raise ValueError("adjust must derive values anew: od.load(path, model=model, prior=prior)")
    values = dict(sample.values)
    offsets = matches.offsets
    weights = sample.row_weights
    if offsets.any():
        shift, rng = _regression(offsets, weights), np.random.default_rng(about.seed)
        for name, (support, simplex) in source.free.items():
            rows = values[name].reshape(len(offsets), -1).astype(float)
            if simplex:
                moved = np.exp(shift(np.log(rows.clip(1e-300))))
                moved /= moved.sum(axis=1, keepdims=True)
            else:
                moved = _within(rows, support, shift, rng)
            values[name] = moved.reshape(values[name].shape).astype(values[name].dtype)
        if isinstance(prior, BoundPrior) and prior.free:
            # A draw that would leave the prior, through `where` or a hole in it, stays as it was.
            thetas = prior.columns.join(values, len(offsets))
            outside = ~prior.space.holds(thetas)
            thetas[outside] = prior.columns.join(sample.values, len(offsets))[outside]
            values |= prior.columns.split(thetas)
        if model is not None:
            values |= model.derived(values)
    return sample.with_values(values)


def _regression(offsets: np.ndarray, weights: np.ndarray) -> Shift:
    """A function that moves each row of values to where its summaries would equal the observed.

    A plain fit on many summaries would explain away noise and so narrow the posterior. A ridge,
    chosen by leave-one-out error, and leave-one-out residuals prevent that.
    """
    weights = weights / weights.sum()
    if (weights > 0).sum() < 10:
        raise ValueError("adjust needs at least 10 distinct draws: sample more")
    centre = weights @ offsets
    spread = np.sqrt(weights @ (offsets - centre) ** 2)
    varying = spread > 1e-12 * abs(centre)
    if not varying.any():
        return lambda values: values
    root = np.sqrt(weights)[:, None]
    design = (offsets - centre)[:, varying] / spread[varying]
    left, singular, right = np.linalg.svd(root * design, full_matrices=False)
    observed, squares = right @ (-centre[varying] / spread[varying]), left**2
    scores = design @ right.T

    def shift(values: np.ndarray) -> np.ndarray:
        mean = weights @ values
        projected = left.T @ (root * (values - mean))
        best, least = values.copy(), np.full(values.shape[1], np.inf)
        for ridge in (1e-9, 1e-5, 1e-3, 1e-2, 0.1, 1, 10, 1e9):
            slopes = (singular / (singular**2 + ridge))[:, None] * projected
            leverage = squares @ (singular**2 / (singular**2 + ridge)) + weights
            residuals = (values - mean - scores @ slopes) / (1 - leverage).clip(1e-9)[:, None]
            error = weights @ residuals**2
            better = error < least
            best[:, better] = (mean + observed @ slopes + residuals)[:, better]
            least = np.minimum(error, least)
        return best

    return shift


def _within(
    values: np.ndarray, support: Range, shift: Shift, rng: np.random.Generator
) -> np.ndarray:
    """Adjusts on the parameter's own scale if that stays in bounds, else on a log or logit one."""
    from scipy.special import expit, logit

    low, high = support.low, support.high
    if low == high:
        return values
    if support.whole:  # each whole number stands for the unit interval around it
        values, low, high = values + rng.uniform(-0.5, 0.5, values.shape), low - 0.5, high + 0.5
    moved = shift(values)
    if not ((moved > low) & (moved < high)).all():
        edge = 1e-6 * np.ptp(values) + 1e-300  # a value on a bound must not become an outlier
        values = np.where(values <= low, low + edge, np.where(values >= high, high - edge, values))
        if np.isfinite(high - low):
            moved = low + (high - low) * expit(shift(logit((values - low) / (high - low))))
        elif np.isfinite(low):
            moved = low + np.exp(shift(np.log(values - low)))
        else:
            moved = high - np.exp(shift(np.log(high - values)))
    return (np.rint(moved) if support.whole else moved).clip(support.low, support.high)
