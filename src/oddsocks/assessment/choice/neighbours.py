"""Each model's fresh simulations near the observation, and how the budget is shared among them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.adaptation.distance import most_rows
from oddsocks.assessment.choice.contender import Contender, total_spent
from oddsocks.core.kernel import INCLUSIVE
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.budget import Spent

FIRST_SHARE = 0.2  # of what the pilots leave
EQUAL_SHARE = 0.3  # of each later round, so that no model is starved by an early estimate
LARGEST_LOG = 150  # of a weight, or of its inverse. Ratios of their squares are then finite
CROWDED = 2  # times the rows that a distance is learned from: the most neighbours that are kept


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The sum of the weights, over `simulations`, is in proportion to odds x acceptance rate.

    The first row stands for all the simulations that count as matches of the observation, so that
    any number of those take no memory. Each other row is one simulation.
    """

    offsets: np.ndarray  # summaries less the observed ones
    distances: np.ndarray
    weights: np.ndarray  # prior odds x prior / proposal, in a unit common to the models
    squares: np.ndarray  # of the weights
    matches: int = 0
    simulations: int = 0
    unseen: float = 0  # the weight that one more neighbour would be likely to have

    @classmethod
    def none(cls, summaries: int, unseen: float) -> Neighbours:
        return cls(np.zeros((1, summaries)), np.zeros(1), np.zeros(1), np.zeros(1), unseen=unseen)

    @property
    def accepted(self) -> int:
        return self.matches + len(self.distances) - 1

    @property
    def effective_size(self) -> float:
        return float(self.weights.sum() ** 2 / self.squares.sum()) if self.accepted else 0.0

    def within(self, tolerance: float) -> Neighbours:
        near = self.distances <= tolerance * INCLUSIVE
        return replace(
            self,
            offsets=self.offsets[near],
            distances=self.distances[near],
            weights=self.weights[near],
            squares=self.squares[near],
        )

    def plus(
        self, simulations: int, offsets: np.ndarray, distances: np.ndarray, weights: np.ndarray
    ) -> Neighbours:
        apart = distances > 0
        matched = weights[~apart]
        return Neighbours(
            np.concatenate([self.offsets, offsets[apart]]),
            np.concatenate([self.distances, distances[apart]]),
            np.r_[self.weights[0] + matched.sum(), self.weights[1:], weights[apart]],
            np.r_[self.squares[0] + matched @ matched, self.squares[1:], weights[apart] ** 2],
            self.matches + len(matched),
            self.simulations + simulations,
            self.unseen,
        )


def acceptance_ratios(models: Sequence[Neighbours]) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities by rejection ABC (Grelaud et al. 2009), and their variances.

    Those are by the delta method, with a column for the part of each model's simulations. Half a
    hit more keeps a model that was never accepted from looking certain.
    """
    counts = np.array([model.simulations for model in models])
    rates = np.array([model.weights.sum() for model in models]) / counts
    squares = np.array([model.squares.sum() + model.unseen**2 / 2 for model in models]) / counts
    probabilities = rates / rates.sum()
    slopes = (np.eye(len(models)) - probabilities[:, None]) / rates.sum()
    return probabilities, slopes**2 * (squares - rates**2).clip(min=0) / counts


def gather_neighbours(
    contenders: Sequence[Contender], scaling: Scaling, tolerance: float, budget: int, given: bool
) -> tuple[list[Neighbours], float]:
    """Spends the rest of the budget. Returns them with the tolerance, which falls as they crowd.

    Within a tolerance that is `given`, all count as matches.
    """
    metric = contenders[0].run.problem.abc_metric
    for contender in contenders:
        if not contender.simulates:  # a table starts again, and each of its rows counts once
            contender.spent = Spent()
    typical = np.array([_typical_log_weight(contender) for contender in contenders])
    # Far in a prior's tail the weights would underflow, so their unit is the nearest model's.
    unit = typical[np.argmin([contender.tolerance for contender in contenders])]
    unseen = _bounded_exp(typical - unit)
    models = [Neighbours.none(metric.present.sum(), weight) for weight in unseen]
    while (counts := _next_round(contenders, models, budget)).any():
        for i in np.flatnonzero(counts).tolist():
            batch = contenders[i].simulate("compare", scaling, int(counts[i]), tolerance)
            log_weights = contenders[i].log_weights(batch.particles) - unit
            weights = batch.inside * _bounded_exp(log_weights)
            distances = np.zeros(len(weights)) if given else batch.particles.distance
            offsets = metric.offsets(batch.particles.summaries)
            models[i] = models[i].plus(batch.simulations, offsets, distances, weights)

        distances = np.concatenate([model.distances[1:] for model in models])
        capacity = CROWDED * most_rows(metric)
        if len(distances) > capacity:
            nearer = distances[distances * INCLUSIVE < np.partition(distances, capacity)[capacity]]
            if not len(nearer) and not any(model.matches for model in models):
                break  # all lie equally far, and more would only say so again
            tolerance = float(nearer.max(initial=0))
            models = [model.within(tolerance) for model in models]
    return models, tolerance


def _bounded_exp(log_weights: np.ndarray) -> np.ndarray:
    return np.exp(log_weights.clip(-LARGEST_LOG, LARGEST_LOG))


def _typical_log_weight(contender: Contender) -> float:
    """That of a simulation which comes as near as the model's pilots did."""
    if not contender.posterior:
        return math.log(contender.odds)
    return float(np.median(contender.log_weights(contender.posterior.particles)))


def _next_round(
    contenders: Sequence[Contender], models: Sequence[Neighbours], budget: int
) -> np.ndarray:
    """The simulations for each model. A round is twice those so far, as memory allows."""
    left = budget - total_spent(contenders)
    done = np.array([model.simulations for model in models])
    rows_left = np.array([contender.rows_left for contender in contenders])
    most = most_rows(contenders[0].run.problem.abc_metric)
    if not done.any():
        first = min(math.ceil(FIRST_SHARE * left / len(models)), most)
        return np.minimum(first, rows_left).astype(int)

    shares = np.where(rows_left > 0, _shares(models), 0)
    if not shares.any():
        return np.zeros(len(models), int)
    size = min(left, 2 * done.sum())
    counts = np.diff(np.round(size * shares.cumsum() / shares.sum()), prepend=0)
    roomy = CROWDED * most * done / np.array([model.accepted + 1 for model in models])
    return np.minimum(counts, np.minimum(rows_left, np.ceil(roomy))).astype(int)


def _shares(models: Sequence[Neighbours]) -> np.ndarray:
    """Neyman's allocation: in proportion to the error that one simulation brings."""
    equal = np.full(len(models), 1 / len(models))
    if not any(model.accepted for model in models):
        return equal
    variances = acceptance_ratios(models)[1].sum(axis=0)
    errors = np.sqrt(variances * [model.simulations for model in models]) + 1e-300
    return EQUAL_SHARE * equal + (1 - EQUAL_SHARE) * errors / errors.sum()
