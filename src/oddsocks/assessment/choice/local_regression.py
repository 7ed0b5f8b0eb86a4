"""The models' probabilities at the observation, by local logistic regression (Beaumont 2008)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.assessment.choice.logistic import Logistic, Terms
from oddsocks.assessment.choice.neighbours import Neighbours, acceptance_ratios
from oddsocks.assessment.choice.terms import SLOPE_SD, terms_of

COVERED = 2  # standard errors that are to reach the exact answer


class Estimate(NamedTuple):
    probabilities: np.ndarray
    errors: np.ndarray
    tolerance: float


def by_rejection(models: Sequence[Neighbours], tolerance: float) -> Estimate:
    probabilities, variances = acceptance_ratios(models)
    return Estimate(probabilities, np.sqrt(variances.sum(axis=1)).clip(max=1 / COVERED), tolerance)


def at_observation(models: Sequence[Neighbours], tolerance: float) -> Estimate:
    """By regression, unless the exact matches alone have less error."""
    found = []
    if any(model.matches for model in models):
        found.append(by_rejection([model.within(0) for model in models], 0.0))
    if any(model.accepted > model.matches for model in models):
        found.append(by_regression(models, tolerance))
    return min(found, key=lambda estimate: estimate.errors @ estimate.errors)


def by_regression(models: Sequence[Neighbours], tolerance: float) -> Estimate:
    """A model with no neighbours takes no part, and keeps the error that rejection gives it."""
    plain = by_rejection(models, tolerance)
    present = np.array([model.accepted > 0 for model in models])
    if present.sum() < 2:
        return plain
    models = [model for model in models if model.accepted]
    classes = np.repeat(np.arange(len(models)), [len(model.weights) for model in models])
    # As in a case-control study, each model weighs what it is worth, and the intercepts undo that.
    factors = np.array([model.effective_size / model.weights.sum() for model in models])
    weights = factors[classes] * np.concatenate([model.weights for model in models])
    squares = factors[classes] ** 2 * np.concatenate([model.squares for model in models])
    simulations = np.array([model.simulations for model in models])

    fitted = Logistic.fit(_terms_around_observation(models, classes), classes, weights)
    log_odds = fitted.intercepts - np.log(factors * simulations)
    covariance = _intercepts_covariance(fitted, squares, simulations)

    probabilities, errors = np.zeros(len(present)), plain.errors.copy()
    probabilities[present], errors[present] = _as_probabilities(log_odds, covariance)
    return Estimate(probabilities, errors, tolerance)


def _terms_around_observation(models: Sequence[Neighbours], classes: np.ndarray) -> list[Terms]:
    """They are 0 at the first row, which is the observation. So the intercepts are its log odds."""
    offsets = np.concatenate([model.offsets for model in models])
    distances = np.concatenate([model.distances for model in models])
    radial = (distances[:, None] / distances.max()) ** 2
    blocks = terms_of(offsets, np.where(distances > 0, classes, -1))
    blocks.append(Terms(radial / radial.std(), SLOPE_SD))
    return [Terms(columns - columns[0], sd) for columns, sd in blocks]


def _intercepts_covariance(
    fitted: Logistic, squares: np.ndarray, simulations: np.ndarray
) -> np.ndarray:
    """The sandwich formula for the simulations' noise, plus the bias that the prior allows."""
    count, width = fitted.coefficients.shape
    intercepts = np.kron(fitted.contrasts.T, np.eye(width)[:, :1])
    sensitivity = np.linalg.solve(fitted.information, intercepts)
    # How far a unit of weight on each row moves each intercept.
    moves = fitted.terms @ sensitivity.reshape(count, width, -1)
    influence = np.einsum("kn,knj->nj", fitted.residuals, moves)
    noise = influence.T * squares @ influence
    for model, tried in enumerate(simulations):  # their number is fixed, and not Poisson
        own = fitted.classes == model
        total = fitted.weights[own] @ influence[own]
        noise -= np.outer(total, total) / tried
    return noise + sensitivity.T * np.tile(fitted.precisions, count) @ sensitivity


def _as_probabilities(
    log_odds: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Errors are normal in log odds, so a probability's is that toward the middle."""
    from scipy.special import expit, logsumexp, softmax

    rivals = np.where(np.eye(len(log_odds), dtype=bool), -np.inf, log_odds)
    logits = log_odds - logsumexp(rivals, axis=1)
    slopes = np.eye(len(log_odds)) - softmax(rivals, axis=1)
    sds = np.sqrt((slopes @ covariance * slopes).sum(axis=1).clip(min=0))
    errors = (expit(COVERED * sds - abs(logits)) - expit(-abs(logits))) / COVERED
    return softmax(log_odds), errors
