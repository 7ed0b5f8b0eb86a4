"""Observation times, as numbers or dates, and series that are labelled by them."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.checks import listing
from oddsocks.data.forms import has_labels, is_pandas, numbers

DAY = np.timedelta64(1, "D")
MOST_TIMES = 10**6


def as_dates(values: Any, who: str) -> np.ndarray | None:
    """None if they are numbers. Text must be ISO, as 2024-03-01: other orders are ambiguous."""
    values = getattr(values, "array", values)
    if hasattr(values, "end_time"):  # periods
        values = values.end_time.normalize()
    if getattr(values, "tz", None) is not None:
        values = values.tz_localize(None)
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind != "M":
        entries = array.ravel().tolist()
        if not any(isinstance(x, str | datetime.date | np.datetime64) for x in entries):
            return None
        for x in entries:
            if not isinstance(x, datetime.date | np.datetime64) and str(x)[4:5] != "-":
                raise ValueError(f"{who} has {x!r}: write dates as 2024-03-01, and numbers bare")
        local = [x.replace(tzinfo=None) if getattr(x, "tzinfo", None) else x for x in entries]
        array = np.array(local, object).reshape(array.shape)
    try:
        dates = array.astype("datetime64[us]")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{who} has a date that cannot be read: {error}") from None
    if np.isnat(dates).any():
        raise ValueError(f"{who} has a missing date")
    return dates


class Timeline:
    """`times` are days since `origin`, if they were given as dates."""

    def __init__(self, times: Any, origin: np.datetime64 | None = None) -> None:
        if not hasattr(times, "__len__") or isinstance(times, str | Mapping | set):
            raise TypeError(f"times must be a sequence of numbers or dates, not {times!r}")
        if not 0 < len(times) <= MOST_TIMES:
            raise ValueError(f"times must hold from 1 to {MOST_TIMES:,} times, not {len(times):,}")
        self.dates, self.origin = as_dates(times, "times"), origin
        if self.dates is not None and origin is None:
            step = self.dates[1] - self.dates[0] if len(self.dates) > 1 else DAY
            self.origin = self.dates[0] - step
        self.times = self.convert(times, "times")
        if self.times.ndim != 1 or not (self.times > -np.inf).all():
            raise ValueError(f"times must be a flat sequence with no NaN, not {times!r:.100}")
        if not (rising := self.times[1:] > self.times[:-1]).all():
            first, second = self.describe(self.times[rising.argmin() :][:2])
            raise ValueError(f"times must be sorted and distinct, but {first} precedes {second}")

    @property
    def axis(self) -> np.ndarray:
        """The times as they were given, for a plot."""
        if self.origin is None:
            return self.times
        return self.origin + np.round(self.times * 86400).astype("timedelta64[s]")

    def convert(self, values: Any, who: str) -> np.ndarray:
        """Numbers or dates, as numbers."""
        if (dates := as_dates(values, who)) is None:
            return np.atleast_1d(numbers(values, who))
        if self.origin is None:
            raise ValueError(f"{who} has dates, but the model's times are numbers")
        return (dates - self.origin) / DAY

    def describe(self, times: np.ndarray) -> list[Any]:
        if self.origin is None:
            return [int(time) if time % 1 == 0 else time for time in times.tolist()]
        dates = self.origin + np.round(times * 86400).astype("timedelta64[s]")
        return np.datetime_as_string(dates, "auto").tolist()

    def align(self, series: Any, who: str) -> np.ndarray:
        """One row for each time. A labelled series is matched by label, with NaN for the rest."""
        labels: Any
        if isinstance(series, Mapping):
            labels, values = list(series), numbers(list(series.values()), who)
        else:
            values = np.atleast_1d(numbers(series, who))
            labels = series.index if is_pandas(series) and has_labels(series.index) else None
        if labels is not None and self.origin is None:
            if np.asarray(labels).dtype.kind not in "iuf":  # only one side has dates
                dates = as_dates(labels, who) if not _is_text(labels) else None
                values, labels = values if dates is None else values[np.argsort(dates)], None
        elif labels is not None and as_dates(labels, f"{who}'s index") is None:
            labels = None
        if labels is None:
            if len(values) != len(self.times):
                raise ValueError(
                    f"{who} has length {len(values)}, but there are {len(self.times)} times: "
                    "mark a missing count with NaN"
                )
            return values
        when = self.convert(labels, who)
        rows = np.searchsorted(self.times, when - 1e-9).clip(max=len(self.times) - 1)
        if (stray := ~np.isclose(self.times[rows], when, rtol=0, atol=1e-9)).any():
            cure = ": to match by position instead, pass its .to_numpy()" * (self.origin is None)
            raise ValueError(
                f"{who} has {listing(self.describe(when[stray]), 5)}, not in times{cure}"
            )
        if (repeats := np.bincount(rows, minlength=len(self.times))).max() > 1:
            raise ValueError(
                f"{who} has {self.describe(self.times[repeats > 1])[0]} more than once"
            )
        aligned = np.full((len(self.times), *values.shape[1:]), np.nan)
        aligned[rows] = values
        return aligned


def _is_text(labels: Any) -> bool:
    """Labels such as "week 1", which say nothing of the order."""
    return any(isinstance(label, str) and label[4:5] + label[7:8] != "--" for label in labels)
