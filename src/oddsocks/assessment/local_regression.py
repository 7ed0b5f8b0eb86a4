"""The models' probabilities at the observation, by local logistic regression (Beaumont 2008)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.assessment.logistic import Logistic, polynomial_terms
from oddsocks.assessment.neighbours import Neighbours, acceptance_ratios
from oddsocks.distances.robust import centre_and_scale

NARROWING = 3  # each tolerance keeps one in so many of the neighbours of the one before
MOST_TOLERANCES = 4
FEWEST_NEIGHBOURS = 50
LINEAR_RANGE = 3  # robust scales, beyond which an offset counts by its logarithm
# The prior sds of the coefficients, in log odds for a term of unit size.
PRIOR_SDS = np.array([100, 0.5, 0.3, 2])
COVERED = 2  # standard errors that are to reach the exact answer


class Estimate(NamedTuple):
    probabilities: np.ndarray
    errors: np.ndarray
    tolerance: float


def by_rejection(models: Sequence[Neighbours], tolerance: float) -> Estimate:
    probabilities, variances = acceptance_ratios(models)
    return Estimate(probabilities, np.sqrt(variances.sum(axis=1)), tolerance)


def at_observation(models: Sequence[Neighbours], tolerance: float) -> Estimate:
    """The estimate whose error, with its bias, is least."""
    found = []
    for narrower in _tolerances(models):
        near = [model.within(narrower) for model in models]
        linear, curved = _regress(near, narrower, False), _regress(near, narrower, True)
        bias = (curved.probabilities - linear.probabilities) / 2
        found.append(curved._replace(errors=np.hypot(curved.errors, bias)))
    if any(model.matches for model in models):
        found.append(by_rejection([model.within(0) for model in models], 0.0))
    return min(found, key=lambda estimate: estimate.errors @ estimate.errors)


def _tolerances(models: Sequence[Neighbours]) -> list[float]:
    distances = np.sort(np.concatenate([model.distances[1:] for model in models]))
    counts = len(distances) // NARROWING ** np.arange(MOST_TOLERANCES)
    counts = counts[counts >= np.clip(len(distances), 1, FEWEST_NEIGHBOURS)]
    return np.unique(distances[counts - 1])[::-1].tolist()


def _regress(models: Sequence[Neighbours], tolerance: float, curved: bool) -> Estimate:
    """A model with no neighbours takes no part, and keeps the error that rejection gives it."""
    plain = by_rejection(models, tolerance)
    present = np.array([model.accepted > 0 for model in models])
    if present.sum() < 2:
        return plain
    models = [model for model in models if model.accepted]
    classes = np.repeat(np.arange(len(models)), [len(model.weights) for model in models])
    # As in a case-control study, each model weighs what it is worth, and the intercepts undo that.
    sizes = np.array([model.effective_size for model in models])
    factors = sizes / [model.weights.sum() for model in models]
    weights = factors[classes] * np.concatenate([model.weights for model in models])
    squares = factors[classes] ** 2 * np.concatenate([model.squares for model in models])
    simulations = np.array([model.simulations for model in models])

    terms, blocks = _terms(models, sizes.sum(), curved)
    regression = Logistic(terms, classes, weights, PRIOR_SDS[blocks] ** -2)
    regression, coefficients = regression.with_learned_prior(blocks)
    log_odds = coefficients[:, 0] - np.log(factors * simulations)
    covariance = _intercepts_covariance(regression, coefficients, squares, simulations)

    probabilities, errors = np.zeros(len(present)), plain.errors.copy()
    probabilities[present], errors[present] = _as_probabilities(log_odds, covariance)
    return Estimate(probabilities, errors, tolerance)


def _terms(
    models: Sequence[Neighbours], effective: float, curved: bool
) -> tuple[np.ndarray, np.ndarray]:
    """With their prior precisions. All but the first are 0 at the observation."""
    offsets = np.concatenate([model.offsets for model in models])
    distances = np.concatenate([model.distances for model in models])
    scale = LINEAR_RANGE * centre_and_scale(offsets)[1] + 1e-300
    linear, quadratic = polynomial_terms(np.arcsinh(offsets / scale), effective / 3)
    blocks = [np.ones((len(offsets), 1)), linear]
    if curved:
        blocks += [quadratic, (distances[:, None] / distances.max()) ** 2]
    return np.hstack(blocks), np.repeat(range(len(blocks)), [block.shape[1] for block in blocks])


def _intercepts_covariance(
    regression: Logistic, coefficients: np.ndarray, squares: np.ndarray, simulations: np.ndarray
) -> np.ndarray:
    """By the sandwich formula, with the prior's own variance for the bias that it brings."""
    count, width = coefficients.shape
    chances = np.exp(regression.log_chances(coefficients))
    # Only the intercepts' differences matter.
    contrasts = np.kron(np.eye(count) - 1 / count, np.eye(width)[:, :1])
    inverse = np.linalg.solve(regression.information(chances), contrasts)
    # How far a unit of weight on each row moves each intercept.
    moves = regression.terms @ inverse.reshape(count, width, count)
    influence = np.einsum("kn,knj->nj", regression.residuals(chances), moves)
    covariance = influence.T * squares @ influence
    for model, tried in enumerate(simulations):  # their number is fixed, which Poisson's is not
        own = regression.classes == model
        total = regression.weights[own] @ influence[own]
        covariance -= np.outer(total, total) / tried
    return covariance + inverse.T * np.tile(regression.precisions, count) @ inverse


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
