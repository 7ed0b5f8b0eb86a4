"""How often the data of each model are given to each model (after Cornuet et al. 2010).

A classifier stands in for a comparison at each data set. It is a quadratic logistic regression that
also reads the votes of a data set's nearest neighbours, which follow what no quadratic can.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np

from oddsocks.assessment.contenders import Contender
from oddsocks.assessment.logistic import Logistic, polynomial_terms
from oddsocks.distances.robust import compressed
from oddsocks.printing import Printable, PrintedTable

HELD_OUT = 3  # one data set in so many is classified, and the others train the classifier
VOTERS = (8, 64)
MOST_AXES = 6  # along which neighbours are sought
PRECISION = 0.1  # of the coefficients' prior


class Confusion(Printable, dict[Hashable, dict[Hashable, float]]):
    """`confusion[true][chosen]` is the share of one model's data sets that were given to another.

    `stderr` is indexed alike, and `trials[true]` counts the data sets.
    """

    stderr: dict[Hashable, dict[Hashable, float]]
    trials: dict[Hashable, int]

    def table(self) -> PrintedTable:
        heading = ["The share of each model's own data sets (rows) given to each model (columns)"]
        rows = [
            [str(true), *(f"{share:.3f}" for share in shares.values()), f"{self.trials[true]:,}"]
            for true, shares in self.items()
        ]
        return PrintedTable(heading, ["", *map(str, self), "data sets"], rows)


def confusion_of(
    names: Sequence[Hashable], contenders: Sequence[Contender], each: int
) -> Confusion:
    """From `each` simulations of every model's prior."""
    offsets, weights = [], []
    for name, contender in zip(names, contenders, strict=True):
        metric, count = contender.run.problem.abc_metric, int(min(each, contender.rows_left))
        rows = contender.simulate("confusion", metric.scaling(), count, math.inf).particles
        if len(rows) < HELD_OUT:
            raise ValueError(
                f"only {len(rows)} of the {count:,} simulations of {name!r} gave neither NaN nor "
                "infinity: check that model, or raise simulations"
            )
        offsets.append(metric.offsets(rows.summaries))
        weights.append(contender.odds / count)
    classes = np.repeat(np.arange(len(names)), [len(rows) for rows in offsets])
    held_out = np.arange(len(classes)) % HELD_OUT == 0
    chosen = _classify(np.concatenate(offsets), classes[~held_out], np.array(weights), held_out)

    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (classes[held_out], chosen), 1)
    trials = counts.sum(axis=1, keepdims=True)
    smoothed = (counts + 0.5) / (trials + 1)  # so that a share of 0 does not look certain

    def by_name(square: np.ndarray) -> dict[Hashable, dict[Hashable, float]]:
        rows = (dict(zip(names, row, strict=True)) for row in square.tolist())
        return dict(zip(names, rows, strict=True))

    confusion = Confusion(by_name(counts / trials))
    confusion.stderr = by_name(np.sqrt(smoothed * (1 - smoothed) / trials))
    confusion.trials = dict(zip(names, trials.ravel().astype(int).tolist(), strict=True))
    return confusion


def _classify(
    summaries: np.ndarray, classes: np.ndarray, weights: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    """The most probable model of each row that is held out. `classes` are those of the others."""
    linear, quadratic = polynomial_terms(compressed(summaries), len(classes))
    votes = _votes(linear[:, :MOST_AXES], classes, held_out)
    terms = np.column_stack([np.ones(len(summaries)), linear, quadratic, votes])
    row_weights = weights[classes] / weights[classes].mean()
    precisions = np.full(terms.shape[1], PRECISION)
    coefficients = Logistic(terms[~held_out], classes, row_weights, precisions).fit()
    return (terms[held_out] @ coefficients.T).argmax(axis=1)


def _votes(points: np.ndarray, classes: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For every point, the log count of each class among the nearest of those not held out."""
    from scipy.spatial import KDTree

    # A tree is slow on ties, so equal points vote together.
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    places = places.ravel()
    ballots = np.zeros((len(distinct), classes.max() + 1))
    np.add.at(ballots, (places[~held_out], classes), 1)
    own = np.zeros((len(points), ballots.shape[1]))  # no point votes for itself
    own[np.flatnonzero(~held_out), classes] = 1

    ranks = np.arange(min(max(VOTERS), len(distinct))) + 1
    nearest = KDTree(distinct).query(distinct, ranks)[1]
    counts = [ballots[nearest[:, :voters]].sum(axis=1)[places] - own for voters in (1, *VOTERS)]
    return np.log(np.hstack(counts) + 0.5)
