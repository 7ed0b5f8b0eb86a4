"""The summary, the distance and their units."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from oddsocks.core.model import NEVER, Summary
from oddsocks.core.trial import Norm, Trial
from oddsocks.data._forms import FunctionSummary
from oddsocks.data.forms import Form, Observation, form_of, numbers
from oddsocks.validation import one_of

# Each built-in summary can be undone, so an exact match of summaries is one of the data.
SERIES_SUMMARIES = ("identity", "cumulative", "sqrt")
NORMS = {norm.name.lower(): norm for norm in Norm if norm != Norm.CUSTOM}


class Metric:
    """Everything that a core `Trial` needs to measure a simulation against the observation.

    A learned summary is any object with `evaluator(form)`, which returns a core `Summary`.
    """

    stop_early = True

    def __init__(self, observation: Observation, summary: Any, distance: Any) -> None:
        self.observation, self.summary, self.distance = observation, summary, distance
        self.outputs, self.gaps = observation.form.size, observation.gaps
        self.learned = hasattr(summary, "evaluator")
        self.cumulative = self.root = False
        if self.learned:
            series = summary.evaluator(observation.form).run(observation.flat[None])[0]
            self.form = Form(series.shape)
        elif callable(summary):
            example = summary(observation.form.build(observation.flat.copy()))
            self.form = form_of(example, "summary(observed)")
            series = self.form.flatten(example)
            if not np.isfinite(series).all():
                raise ValueError(
                    "summary(observed) holds NaN or infinity"
                    + ": it must skip the gaps, as np.nanmean does" * bool(len(self.gaps))
                )
        else:
            one_of("summary, unless a function or from learn_summary,", summary, SERIES_SUMMARIES)
            self.cumulative, self.root = summary == "cumulative", summary == "sqrt"
            self.form, series = observation.form, observation.flat
        self.previous = self.form.previous if self.cumulative else np.empty(0, np.intp)
        self.present = ~np.isnan(series)
        self.weights = self.present.astype(float)

        self.norm, self.target = Norm.EUCLIDEAN, series
        self.target = Trial(None, NEVER, self).summarise(series)
        self.norm = (
            Norm.CUSTOM if callable(distance) else NORMS[one_of("distance", distance, NORMS)]
        )
        if self.norm == Norm.WASSERSTEIN and sum(len(s) > 1 for s in self.form.series()) > 1:
            raise ValueError(
                "distance='wasserstein' compares samples of single numbers: for several columns "
                "pass a function, such as scipy.stats.wasserstein_distance_nd"
            )
        if self.custom is not None:
            self.custom(self.target)

    @property
    def compiled(self) -> bool:
        return self.norm < Norm.WASSERSTEIN and (self.learned or not callable(self.summary))

    @property
    def summary_name(self) -> str:
        return _name(self.summary)

    @property
    def distance_name(self) -> str:
        return _name(self.distance)

    def compile_summary(self) -> Summary | None:
        if self.learned:
            return self.summary.evaluator(self.observation.form)
        if callable(self.summary):
            return FunctionSummary(self.summary, self.observation.form, self.form)
        return None

    @property
    def custom(self) -> Callable[[np.ndarray], float] | None:
        """The user's distance, as a function of a simulation's flat summaries."""
        if self.norm != Norm.CUSTOM:
            return None
        common = self.weights.max()
        relative = np.where(self.present, self.weights / common, 1)
        build, distance = self.form.build, self.distance
        observed = build(self.target * relative)

        def measure(summaries: np.ndarray) -> float:
            value = distance(build(summaries * relative), observed)
            if not isinstance(value, float):
                if np.size(value) != 1:
                    raise ValueError(f"distance must return one number, not {value!r:.200}")
                value = numbers(value, "the distance").item()
            if value < -1e-9:
                raise ValueError(f"distance must not be negative, but returned {value}")
            return max(value, 0.0) * common

        return measure

    def per_summary(self, name: str, value: Any) -> np.ndarray:
        """`epsilon` or `scale` as one number, or as a flat array with one for each summary."""
        if not hasattr(value, "keys"):
            array = numbers(value, name)
            if array.ndim == 0 or array.shape == (self.form.size,):
                return array
            if array.size != self.form.size:
                raise ValueError(
                    f"{name} must be a number, or one for each of the {self.form.size} summaries, "
                    f"not {array.size}"
                )
        return self.form.flatten(value, name)

    def in_units(self, units: np.ndarray) -> Metric:
        """This metric with each difference divided by its unit. A unit of 0 demands a match."""
        if self.norm == Norm.WASSERSTEIN and np.ptp(units):
            raise ValueError("distance='wasserstein' takes one number for epsilon and for scale")
        scaled = copy.copy(self)
        scaled.weights = self.present / np.where(units > 0, np.minimum(units, 1e300), 1e-100)
        return scaled

    def distances(self, summaries: np.ndarray) -> np.ndarray:
        """Of rows that are summarised already."""
        bare = copy.copy(self)
        bare.summary, bare.learned, bare.cumulative, bare.root = "identity", False, False, False
        bare.outputs = self.form.size
        return Trial(None, NEVER, bare).distances(np.ascontiguousarray(summaries))

    def offsets(self, summaries: np.ndarray) -> np.ndarray:
        """Rows of summaries less the observed ones, without the gaps."""
        if self.norm == Norm.WASSERSTEIN:  # the core sorts each sample, with its gaps last
            return summaries[:, : self.present.sum()] - np.sort(self.target[self.present])
        offsets = summaries - self.target
        return offsets if self.present.all() else offsets[:, self.present]

    def balance(self, summaries: np.ndarray) -> np.ndarray:
        """For each summary, its median distance from the observed one where the two differ.

        Unlike the spread, that is neither 0 for a summary that is mostly constant nor tiny for one
        that the prior seldom brings near the observation.
        """
        misses = np.sort(abs(summaries - self.target), axis=0)
        if not len(misses):
            return np.ones(self.form.size)
        matched = (misses <= 1e-12 * abs(self.target)).sum(axis=0)
        middle = np.minimum((matched + len(misses)) // 2, len(misses) - 1)
        units = misses[middle, np.arange(self.form.size)]
        return np.where(matched < len(misses), units, np.where(self.target, abs(self.target), 1))


def _name(choice: Any) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
