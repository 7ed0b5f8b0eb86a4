"""Weighted multinomial logistic regression, with a Gaussian prior that is learned from the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

MOST_STEPS = 50
MOST_HALVINGS = 30
CONVERGED = 1e-3  # the gain in log posterior that a Newton step promises
PRIOR_UPDATES = 4
INTERCEPT_SD = 100.0
USUAL_VARIATION = 0.5  # the variance of the log odds among the rows, for which the guesses are made


class Terms(NamedTuple):
    """Columns whose coefficients share a prior, and a first guess at its sd in log odds."""

    columns: np.ndarray
    sd: float


@dataclass(frozen=True, eq=False)
class Logistic:
    """The chances of the classes are softmax(contrasts x coefficients x terms)."""

    terms: np.ndarray  # (rows, terms). The first is the intercept's
    classes: np.ndarray  # of each row
    weights: np.ndarray
    precisions: np.ndarray  # of the prior, for each term
    coefficients: np.ndarray  # (classes - 1, terms)

    @classmethod
    def fit(cls, blocks: Sequence[Terms], classes: np.ndarray, weights: np.ndarray) -> Logistic:
        """Each block's precision follows MacKay (1992).

        The guess counts as one more coefficient. It shrinks where the log odds hardly vary.
        """
        blocks = [Terms(np.ones((len(classes), 1)), INTERCEPT_SD), *blocks]
        terms = np.hstack([block.columns for block in blocks])
        block_of = np.repeat(range(len(blocks)), [block.columns.shape[1] for block in blocks])
        guesses = np.array([block.sd for block in blocks])[block_of] ** 2
        start = np.zeros((classes.max(), terms.shape[1]))
        fitted = cls(terms, classes, weights, 1 / guesses, start)._at_mode()
        for _ in range(PRIOR_UPDATES):
            variances = np.linalg.inv(fitted.information).diagonal().reshape(start.shape)
            determined = np.bincount(block_of, (1 - fitted.precisions * variances).sum(axis=0))
            squares = np.bincount(block_of, (fitted.coefficients**2).sum(axis=0))
            variation = (fitted.coefficients @ terms.T).var(axis=1).mean()
            scaled = np.where(block_of > 0, min(variation / USUAL_VARIATION + 1e-6, 1), 1) * guesses
            precisions = (determined[block_of] + 1) / (squares[block_of] + scaled)
            fitted = replace(fitted, precisions=precisions)._at_mode()
        return fitted

    @cached_property
    def contrasts(self) -> np.ndarray:
        """(classes, classes - 1), orthonormal and summing to 0, so that no class is special."""
        count = len(self.coefficients) + 1
        return np.linalg.qr(np.eye(count) - 1 / count)[0][:, :-1]

    @property
    def intercepts(self) -> np.ndarray:
        return self.contrasts @ self.coefficients[:, 0]

    def scores(self, columns: np.ndarray) -> np.ndarray:
        """The log odds of new rows, as (classes, rows). `columns` are those of the blocks."""
        return self.intercepts[:, None] + self.contrasts @ self.coefficients[:, 1:] @ columns.T

    @cached_property
    def log_chances(self) -> np.ndarray:
        """As (classes, rows)."""
        scores = self.contrasts @ self.coefficients @ self.terms.T
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    @property
    def residuals(self) -> np.ndarray:
        """As (classes - 1, rows)."""
        return self.contrasts[self.classes].T - self.contrasts.T @ np.exp(self.log_chances)

    @cached_property
    def information(self) -> np.ndarray:
        """Minus the Hessian of the log posterior, over the flattened coefficients."""
        chances = np.exp(self.log_chances)
        total = np.diag(np.tile(self.precisions, len(self.coefficients)))
        for a, b in zip(*np.triu_indices(len(chances), 1), strict=True):
            weighted = self.terms * np.sqrt(self.weights * chances[a] * chances[b])[:, None]
            contrast = self.contrasts[a] - self.contrasts[b]
            total += np.kron(np.outer(contrast, contrast), weighted.T @ weighted)
        return total

    @property
    def _log_posterior(self) -> float:
        likelihood = self.weights @ self.log_chances[self.classes, np.arange(len(self.classes))]
        return likelihood - (self.precisions * self.coefficients**2).sum() / 2

    def _at_mode(self) -> Logistic:
        """By Newton's method, with each step halved until it gains."""
        current = self
        for _ in range(MOST_STEPS):
            slope = current.residuals * self.weights @ self.terms
            slope -= self.precisions * current.coefficients
            step = np.linalg.solve(current.information, slope.ravel()).reshape(slope.shape)
            if np.vdot(step, slope) < CONVERGED:
                break
            for halvings in range(MOST_HALVINGS):
                moved = replace(self, coefficients=current.coefficients + step / 2**halvings)
                if moved._log_posterior >= current._log_posterior:
                    break
            current = moved
        return current
