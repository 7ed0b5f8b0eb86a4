"""Weighted multinomial logistic regression with a Gaussian prior, and the terms that it reads."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from oddsocks.distances.features import features_of, groupings

MOST_STEPS = 50
MOST_HALVINGS = 30
PRIOR_UPDATES = 4
CONVERGED = 1e-4  # the gain in log posterior that a Newton step promises
MOST_CROSSED = 6  # summaries whose products are terms. With more, only their squares are


@dataclass(frozen=True, eq=False)
class Logistic:
    """The chances of the classes are softmax(terms x coefficients).

    Every class has coefficients, so that none is special. The prior fixes their sum at 0.
    """

    terms: np.ndarray  # (rows, terms)
    classes: np.ndarray  # of each row
    weights: np.ndarray
    precisions: np.ndarray  # of the prior, for each term

    def fit(self, start: np.ndarray | None = None) -> np.ndarray:
        """The posterior mode, as (classes, terms), by Newton's method with halved steps."""
        shape = (self.classes.max() + 1, self.terms.shape[1])
        coefficients = np.zeros(shape) if start is None else start
        height, chances = self._log_posterior(coefficients)
        for _ in range(MOST_STEPS):
            slope = self.residuals(chances) * self.weights @ self.terms
            slope -= self.precisions * coefficients
            step = np.linalg.solve(self.information(chances), slope.ravel()).reshape(slope.shape)
            if np.vdot(step, slope) < CONVERGED:
                break
            for _ in range(MOST_HALVINGS):
                reached, chances = self._log_posterior(coefficients + step)
                if reached >= height:
                    break
                step /= 2
            coefficients, height = coefficients + step, reached
        return coefficients

    def with_learned_prior(self, blocks: np.ndarray) -> tuple[Logistic, np.ndarray]:
        """With the precision of each block of terms that the data favour, and its coefficients.

        The update is MacKay's (1992). The present precisions count as one more coefficient each.
        """
        regression, coefficients = self, self.fit()
        for _ in range(PRIOR_UPDATES):
            information = regression.information(np.exp(self.log_chances(coefficients)))
            variances = np.linalg.inv(information).diagonal().reshape(coefficients.shape)
            determined = np.bincount(blocks, (1 - regression.precisions * variances).sum(axis=0))
            squares = np.bincount(blocks, (coefficients**2).sum(axis=0))
            precisions = (determined[blocks] + 1) / (squares[blocks] + 1 / self.precisions)
            regression = replace(self, precisions=precisions)
            coefficients = regression.fit(coefficients)
        return regression, coefficients

    def log_chances(self, coefficients: np.ndarray) -> np.ndarray:
        """As (classes, rows)."""
        scores = coefficients @ self.terms.T
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def residuals(self, chances: np.ndarray) -> np.ndarray:
        return (np.arange(len(chances))[:, None] == self.classes) - chances

    def information(self, chances: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the log posterior, over the flattened coefficients."""
        count, width = len(chances), self.terms.shape[1]
        blocks = np.zeros((count, width, count, width))
        for a, b in zip(*np.triu_indices(count, 1), strict=True):
            block = self.terms.T * (self.weights * chances[a] * chances[b]) @ self.terms
            blocks[a, :, b] = blocks[b, :, a] = -block
            blocks[a, :, a] += block
            blocks[b, :, b] += block
        return blocks.reshape(count * width, -1) + np.diag(np.tile(self.precisions, count))

    def _log_posterior(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logs = self.log_chances(coefficients)
        likelihood = self.weights @ logs[self.classes, np.arange(len(self.classes))]
        return likelihood - (self.precisions * coefficients**2).sum() / 2, np.exp(logs)


def polynomial_terms(scores: np.ndarray, effective: float) -> tuple[np.ndarray, np.ndarray]:
    """The linear and the quadratic terms that so many effective rows can support. 0 gives 0."""
    if scores.shape[1] > MOST_CROSSED:
        groups = max(groupings(scores.shape[1], int(effective)), key=np.max)
        return decorrelated(features_of(scores, groups)), scores[:, :0]
    linear = decorrelated(scores)
    left, right = np.triu_indices(linear.shape[1])
    return linear, decorrelated(linear[:, left] * linear[:, right])


def decorrelated(columns: np.ndarray) -> np.ndarray:
    """With unit second moments about 0, the largest principal axis first."""
    scaled = columns / (np.sqrt((columns**2).mean(axis=0)) + 1e-300)
    moments, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    varying = moments > 1e-10
    return (scaled @ (axes[:, varying] / np.sqrt(moments[varying])))[:, ::-1]
