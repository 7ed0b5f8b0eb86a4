"""A fit's summary and distance: checked once, and compiled for each thread."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsocks.core.distance import (
    Distance,
    FunctionDistance,
    Norm,
    ProjectedNorm,
    ScaledNorm,
    Wasserstein,
)
from oddsocks.core.early_stop import EarlyStop
from oddsocks.core.entry import Entry
from oddsocks.core.model import Simulator, Summary
from oddsocks.core.scorer import DistanceScorer
from oddsocks.core.summary import SeriesSummary, WithGaps
from oddsocks.data._forms import FunctionSummary
from oddsocks.data.forms import Form, Observation, form_of
from oddsocks.data.values import is_pandas, numbers
from oddsocks.distances.scaling import Scaling
from oddsocks.jit import is_jitted
from oddsocks.models.protocols import Learned
from oddsocks.validation import one_of

# Each built-in summary can be undone, so an exact match of summaries is one of the data.
SERIES_SUMMARIES = ("identity", "cumulative", "sqrt")
NORMS = {norm.name.lower(): norm for norm in Norm}
WASSERSTEIN = "wasserstein"
EXACT_MATCH = 1e100  # the inverse scale that stands for a unit of 0

SummaryChoice = str | Learned | Callable[[Any], Any]
PerSummary = ArrayLike | Mapping[Any, ArrayLike]  # one number, or one for each summary
DistanceChoice = str | Callable[[Any, Any], float]


class Metric:
    """Measures simulations against one observation, under any `Scaling`."""

    stop_early = True  # it changes no draw, as the tests show by turning it off

    def __init__(
        self, observation: Observation, summary: SummaryChoice, distance: DistanceChoice
    ) -> None:
        self.observation = observation
        self.summary = summary
        self.distance = distance
        self.form, self.observed = self._summarise_observation()
        self.present = ~np.isnan(self.observed)

        self.norm: Norm | None = None
        if isinstance(distance, str) or not callable(distance):
            self.norm = NORMS.get(one_of("distance", distance, [*NORMS, WASSERSTEIN]))
        else:
            self.distances(self.observed[None], self.scaling())  # meets a faulty function at once
        if distance == WASSERSTEIN and sum(len(places) > 1 for places in self.form.series()) > 1:
            raise ValueError(
                "distance='wasserstein' compares samples of single numbers: for several columns "
                "pass a function, such as scipy.stats.wasserstein_distance_nd"
            )

    def _summarise_observation(self) -> tuple[Form, np.ndarray]:
        """The form of the summaries, and the observed ones, with NaN at each gap."""
        form, flat = self.observation.form, self.observation.flat
        if isinstance(self.summary, Learned):
            observed = self.summary.evaluator(form).run(flat[None])[0]
            return Form(observed.shape), observed
        if callable(self.summary):
            function, given = _python_call(self.summary, form, 1)
            example = function(given.build(flat.copy()))
            form = form_of(example, "summary(observed)")
            observed = form.flatten(example)
            if not np.isfinite(observed).all():
                message = "summary(observed) holds NaN or infinity"
                if len(self.observation.gaps):
                    message += ": it must skip the gaps, as np.nanmean does"
                raise ValueError(message)
            return form, observed
        one_of("summary, unless a function or from learn_summary,", self.summary, SERIES_SUMMARIES)
        return form, np.where(np.isnan(flat), np.nan, self.summarise(flat[None])[0])

    @property
    def built_in_summary(self) -> bool:
        return isinstance(self.summary, str)

    @property
    def has_functions(self) -> bool:
        """Whether the summary or the distance is a user's own."""
        return not (isinstance(self.summary, str | Learned) and isinstance(self.distance, str))

    @property
    def compiled(self) -> bool:
        """Whether it runs without the interpreter."""
        summary = isinstance(self.summary, str | Learned) or self._summary_entry() is not None
        return summary and (isinstance(self.distance, str) or self._distance_entry() is not None)

    @property
    def summary_name(self) -> str:
        return _name(self.summary)

    @property
    def distance_name(self) -> str:
        return _name(self.distance)

    def check_scale(self, scale: PerSummary) -> np.ndarray:
        units = self.per_summary("scale", scale)
        if not ((units > 0) & (units < np.inf) | ~self.present).all():
            raise ValueError(f"scale must be positive and finite, not {scale!r}")
        return units

    def per_summary(self, name: str, value: PerSummary) -> np.ndarray:
        """`epsilon` or `scale` as one number, or as a flat array with one for each summary."""
        if not isinstance(value, Mapping) and not is_pandas(value):
            array = numbers(value, name)
            if array.ndim == 0 or array.shape == (self.form.size,):
                return array
            if array.size != self.form.size:
                raise ValueError(
                    f"{name} must be a number, or one for each of the {self.form.size} summaries, "
                    f"not {array.size}"
                )
        return self.form.flatten(value, name)

    def scaling(self, units: np.ndarray | float = 1.0) -> Scaling:
        """Divides each difference by its unit. A unit of 0 demands a match."""
        if self.distance == WASSERSTEIN and np.ptp(units):
            raise ValueError("distance='wasserstein' takes one number for epsilon and for scale")
        # An infinite unit must not give 0, which marks a gap.
        return Scaling(
            self.present / np.where(units > 0, np.minimum(units, 1e300), 1 / EXACT_MATCH)
        )

    def summarise(self, outputs: np.ndarray) -> np.ndarray:
        """The summaries of each row of outputs."""
        summary = self._compile_summary()
        return outputs if summary is None else summary.run(outputs)

    def distances(self, summaries: np.ndarray, scaling: Scaling) -> np.ndarray:
        """The distance of each row of summaries from the observed ones."""
        return self.compile_distance(scaling, self.observed).run(np.ascontiguousarray(summaries))

    def offsets(self, summaries: np.ndarray) -> np.ndarray:
        """Rows of summaries less the observed ones, without the gaps."""
        if not self.present.all():
            summaries = summaries[:, self.present]
        if self.distance == WASSERSTEIN:  # it pairs the two samples in order
            return np.sort(summaries, axis=1) - np.sort(self.observed[self.present])
        return summaries - self.observed[self.present]

    def scorer(self, simulator: Simulator, scaling: Scaling) -> DistanceScorer:
        """For one thread."""
        summary = self._compile_summary()
        distance = self.compile_distance(scaling, self.observed)
        early_stop = None
        if (
            self.stop_early
            and isinstance(summary, SeriesSummary | None)
            and isinstance(distance, ScaledNorm)
        ):
            early_stop = EarlyStop(summary, distance)
        checksums = not self.built_in_summary  # which tells simulations apart by itself
        return DistanceScorer(simulator, summary, distance, early_stop, checksums=checksums)

    def _compile_summary(self) -> Summary | None:
        """None if the outputs are the summaries."""
        form, gaps = self.observation.form, self.observation.gaps
        if isinstance(self.summary, Learned):
            return WithGaps(self.summary.evaluator(form), gaps, form.size)
        if callable(self.summary):
            function, given = _python_call(self.summary, form, 1)
            summary = FunctionSummary(function, given, self.form, self._summary_entry())
            return WithGaps(summary, gaps, form.size)
        if self.summary == "identity":
            return None
        present = ~np.isnan(self.observation.flat)
        previous = form.previous if self.summary == "cumulative" else np.full(form.size, -1)
        return SeriesSummary(present.view(np.uint8), previous, root=self.summary == "sqrt")

    def compile_distance(self, scaling: Scaling, origin: np.ndarray) -> Distance:
        """The distance from the summaries `origin`, for one thread."""
        inverse_scale, learned = scaling.inverse_scale, scaling.projection
        if inverse_scale.shape != origin.shape:
            raise ValueError(f"the scaling is not one of {len(origin)} summaries")
        if learned is not None:
            return ProjectedNorm(
                learned.norm,
                origin,
                learned.sorts,
                learned.centre,
                inverse_scale,
                learned.groups,
                learned.directions,
                learned.floor,
            )
        if self.norm is not None:
            return ScaledNorm(self.norm, origin, inverse_scale)
        if isinstance(self.distance, str):
            return Wasserstein(origin, inverse_scale)
        return self._function_distance(self.distance, inverse_scale, origin)

    def _function_distance(
        self, distance: Callable[[Any, Any], float], inverse_scale: np.ndarray, origin: np.ndarray
    ) -> FunctionDistance:
        """Only the scales' ratios are applied to the summaries.

        So under one scale for all, the function sees the user's own numbers.
        """
        common = inverse_scale.max()
        relative = inverse_scale / common
        flat = np.where(self.present, origin, 0) * relative
        function, form = _python_call(distance, self.form, 2)
        observed = form.build(flat.copy())

        def measure(summaries: np.ndarray) -> float:
            value = function(form.build(summaries), observed)
            if isinstance(value, float):
                return value
            if np.size(value) != 1:
                raise ValueError(f"distance must return one number, not {value!r:.200}")
            return numbers(value, "the distance").item()

        return FunctionDistance(measure, self._distance_entry(), flat, relative, common)

    def _summary_entry(self) -> Entry | None:
        return _entry(self.summary, self.observation.form, 1, self.form)

    def _distance_entry(self) -> Entry | None:
        return _entry(self.distance, self.form, 2, Form(()))


def _python_call(
    function: Callable[..., Any], given: Form, count: int
) -> tuple[Callable[..., Any], Form]:
    """What to call for a user's function of `count` sets of data, and the form to pass it."""
    if not is_jitted(function):
        return function, given
    from oddsocks.jit.callbacks import data_call

    return data_call(function, given, count)


def _entry(function: object, given: Form, count: int, returned: Form) -> Entry | None:
    if not is_jitted(function):
        return None
    from oddsocks.jit.callbacks import data_entry

    return data_entry(function, given, count, returned)


def _name(choice: SummaryChoice | DistanceChoice) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
