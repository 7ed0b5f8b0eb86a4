"""How often the data of each model are given to each model (after Cornuet et al. 2010).

One logistic regression over the whole of the priors stands in for a comparison at each data set.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np

from oddsocks.assessment.choice.contender import Contender
from oddsocks.assessment.choice.logistic import Logistic, Terms
from oddsocks.assessment.choice.terms import terms_of
from oddsocks.printing import Printable, PrintedTable

HELD_OUT = 3  # one data set in so many is classified, and the others train the classifier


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
    chosen = _classify(np.concatenate(offsets), classes, np.array(weights), held_out)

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
    """The most probable model of each row that is held out. `weights` has one for each model."""
    blocks = terms_of(summaries, np.where(held_out, -1, classes))
    training = [Terms(columns[~held_out], sd) for columns, sd in blocks]
    known = classes[~held_out]
    fitted = Logistic.fit(training, known, weights[known] / weights[known].mean())
    return fitted.scores(np.hstack([block.columns[held_out] for block in blocks])).argmax(axis=0)
