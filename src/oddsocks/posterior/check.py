"""The posterior predictive check: do the data look like one more replicate of the fit?

The data and the replicates are treated alike in every step. So if the data are like a replicate,
their rank is uniform whatever the outputs' distribution, and the p-value is exact.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddsocks.core.streams import Purpose, generator, stream_key
from oddsocks.data.forms import Form
from oddsocks.distances.robust import as_samples, compressed
from oddsocks.posterior.predictive import replicate
from oddsocks.posterior.provenance import fitted_form
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import WeightedSample
from oddsocks.printing import Printable, PrintedTable

REPLICATES = 300
LEVEL = 0.02
NEIGHBOURS = 5
UNUSUAL = 0.95  # the quantile that puts the measures of strangeness on one scale
LEAST_RANGE = 0.1  # of such a measure, for data that hardly vary
MOST_LISTED = 5
MOST_NAMED = 3  # in a warning
BAND = (0.025, 0.5, 0.975)


class Miss(NamedTuple):
    """An output, and the quantiles of its replicates."""

    name: str
    observed: float
    low: float
    median: float
    high: float


@dataclass(frozen=True, repr=False)
class Check(Printable):
    """`pvalue` is the share of the replicates that are as far from the others as the data are."""

    pvalue: float
    replicates: int
    misses: tuple[Miss, ...]  # the most unusual outputs, the worst first, also if the fit passes

    @property
    def conclusive(self) -> bool:
        """Whether enough replicates succeeded for any data to fail."""
        return (self.replicates + 1) * LEVEL >= 1

    @property
    def ok(self) -> bool:
        return self.conclusive and self.pvalue > LEVEL

    def __bool__(self) -> bool:
        return self.ok

    def table(self) -> PrintedTable:
        heading = [
            self._finding().capitalize(),
            "The outputs that miss most, and their replicates:",
        ]
        header = ["", "observed", *(f"{100 * share:g}%" for share in BAND)]
        rows = [[name, *(f"{x:.4g}" for x in numbers)] for name, *numbers in self.misses]
        return PrintedTable(heading, header, rows)

    def warning(self) -> str:
        if not self.conclusive:
            return f"{self._finding()}, with NaN or infinity. Check the model"
        misses = "; ".join(
            f"{miss.name} is {miss.observed:.4g}, against {miss.low:.4g} to {miss.high:.4g}"
            for miss in self.misses[:MOST_NAMED]
        )
        return (
            f"{self._finding()}: {misses}. Check that the model and prior can produce observed, "
            "and that the simulator has all of the data's noise. If so, raise simulations, or pass "
            "a summary that holds what is missed. post.check() has more"
        )

    def _finding(self) -> str:
        if not self.conclusive:
            return f"too few replicates to judge the fit: all but {self.replicates} failed"
        verb = "reproduces" if self.ok else "does not reproduce"
        return f"the fit {verb} the data (p = {self.pvalue:.2g} among {self.replicates} replicates)"


@dataclass(frozen=True)
class Verdict:
    """What the predictive check of a finished fit spent, and what it found."""

    simulations: int = 0
    warning: str | None = None


class View(NamedTuple):
    """Some numbers of each data set. The first row is the observed one."""

    rows: np.ndarray
    scores: np.ndarray  # the rows, robustly standardised
    name_of: Callable[[int], str]  # a column

    @classmethod
    def of(cls, rows: np.ndarray, form: Form, prefix: str = "") -> View:
        places = np.flatnonzero(~np.isnan(rows[0]))
        rows = rows[:, places]
        return cls(rows, compressed(rows), lambda column: prefix + form.name_of(places[column]))

    def in_order(self) -> View | None:
        """Its order statistics, if it is a sample. They show a wrong shape or spread."""
        samples = as_samples(self.rows)
        if samples is None:
            return None
        order = np.argsort(self.rows[0])

        def name_of(rank: int) -> str:
            return f"{self.name_of(order[rank])} (rank {rank + 1} of {len(order)})"

        return View(samples, compressed(samples), name_of)

    def misses(self) -> list[tuple[float, Miss]]:
        sizes = abs(self.scores[0])
        found = []
        for column in np.argsort(-sizes, kind="stable")[:MOST_LISTED]:
            observed, *replicates = self.rows[:, column].tolist()
            band = np.quantile(replicates or np.nan, BAND, method="inverted_cdf").tolist()
            found.append((sizes[column], Miss(self.name_of(column), observed, *band)))
        return found


def check_fit(
    sample: WeightedSample, about: About, context: Context, seed: int, count: int = REPLICATES
) -> Check:
    rng = generator(seed, Purpose.CHECK)
    chosen = rng.choice(sample.rows, count, p=sample.row_weights)
    values = {name: rows[chosen] for name, rows in sample.values.items()}
    form, outputs = replicate(values, context, stream_key(seed, Purpose.CHECK))
    if about.noise is not None:
        outputs += about.noise * rng.standard_normal(outputs.shape)
    views = _views(np.vstack([_observed(context, form), outputs]), form, context)
    views += [ordered for view in views if (ordered := view.in_order()) is not None]

    measures = [measure(view.scores) for view in views for measure in (_isolation, _worst_miss)]
    strangeness = np.max([_on_common_scale(measure) for measure in measures], axis=0)
    pvalue = float(np.mean(strangeness >= strangeness[0]))
    misses = sorted((miss for view in views for miss in view.misses()), key=lambda miss: -miss[0])
    return Check(pvalue, len(strangeness) - 1, tuple(miss for _, miss in misses[:MOST_LISTED]))


def _observed(context: Context, form: Form) -> np.ndarray:
    observation = context.observation
    assert observation is not None
    is_plain = type(form) is Form and form.size == observation.form.size
    if not is_plain and fitted_form(context) is None:
        raise ValueError(
            "this file has the observed numbers without their labels, so it cannot be checked "
            "against labelled outputs: fit again, and check that"
        )
    return observation.flat


def _views(outputs: np.ndarray, form: Form, context: Context) -> list[View]:
    """The outputs and, if they mix them, their summaries. Failures are left out."""
    outputs = outputs[_usable(outputs)]
    metric = context.metric
    if metric is None or metric.summary in ("identity", "sqrt"):
        return [View.of(outputs, form)]
    summaries = np.vstack([metric.observed, metric.summarise(outputs[1:])])
    usable = _usable(summaries)
    prefix = f"{metric.summary} " if metric.built_in_summary else "summary: "
    return [View.of(outputs[usable], form), View.of(summaries[usable], metric.form, prefix)]


def _usable(rows: np.ndarray) -> np.ndarray:
    return (np.isfinite(rows) | np.isnan(rows[0])).all(axis=1)


def _isolation(scores: np.ndarray) -> np.ndarray:
    """Each row's mean distance to its nearest neighbours. It sees patterns that no output does."""
    squares = (scores**2).sum(axis=1)
    squared_distances = (squares[:, None] + squares - 2 * scores @ scores.T).clip(min=0)
    last = min(NEIGHBOURS, len(scores) - 1)
    nearest = np.partition(squared_distances, last, axis=1)[
        :, : last + 1
    ]  # with the row itself, at 0
    return np.sqrt(nearest).sum(axis=1) / NEIGHBOURS


def _worst_miss(scores: np.ndarray) -> np.ndarray:
    """It sees one bad output, which the noise of many others would hide from a distance."""
    return abs(scores).max(axis=1)


def _on_common_scale(measure: np.ndarray) -> np.ndarray:
    typical, unusual = np.quantile(measure, [0.5, UNUSUAL])
    # Rounded, so that rows which are alike tie.
    return np.round((measure - typical) / max(unusual - typical, LEAST_RANGE), 4)
