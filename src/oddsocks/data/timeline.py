"""Observation times, as numbers or dates, and series that are labelled by them."""

from __future__ import annotations

import datetime
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.data.forms import has_labels, is_pandas, numbers
from oddsocks.validation import listing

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
            if not isinstance(x, datetime.date | np.datetime64) and not _is_iso(str(x)):
                raise ValueError(
                    f"{who} has {x!r}: write whole dates, as 2024-03-01, and numbers bare"
                )
        local = [x.replace(tzinfo=None) if getattr(x, "tzinfo", None) else x for x in entries]
        array = np.array(local, object).reshape(array.shape)
    elif np.datetime_data(array.dtype)[0] in ("Y", "M", "W"):
        raise ValueError(
            f"{who} must name the last day of each interval, not a week, month or year"
        )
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

    def warn_of_holes(self) -> None:
        """A date missing from regular ones is likelier a slip than a longer interval."""
        steps = np.diff(self.times).round(6)
        if self.origin is None or len(steps) < 2 or (steps % steps.min()).any():
            return
        if 0 < (long := steps > steps.min()).sum() <= len(steps) / 2:
            warnings.warn(
                f"times skips dates before {self.describe(self.times[1:][long])[0]}, so that count "
                "covers all the days since the date before. If it should not, list every date in "
                "times: observed may leave some out",
                stacklevel=4,
            )

    def table(self, observed: Any, columns: list[Any] | None) -> np.ndarray:
        """`align`, for data whose `columns` are matched by name if they have names."""
        labelled = is_pandas(observed, "DataFrame") and has_labels(observed.columns)
        if columns is None or not (labelled or isinstance(observed, Mapping)):
            return self.align(observed, "observed")
        if set(observed) != set(columns):
            raise ValueError(
                f"observed has the columns {listing(observed)}, "
                f"but the model's are {listing(columns)}"
            )
        return np.column_stack([self.align(observed[c], f"observed[{c!r}]") for c in columns])

    def _refuse_ambiguous(self, labels: np.ndarray, who: str) -> None:
        """A default index can look like times, once rows are dropped or shuffled."""
        count = len(self.times)
        if ((labels % 1 == 0) & (labels >= 0) & (labels < count)).all() and (
            self.times[labels.astype(int)] != labels
        ).any():
            raise ValueError(
                f"{who}'s index could be times or row numbers: for times, .rename_axis('time'); "
                f"for row numbers, .reindex(range({count}))"
            )

    def align(self, series: Any, who: str) -> np.ndarray:
        """One row for each time. A labelled series is matched by label, with NaN for the rest."""
        labels: Any
        if isinstance(series, Mapping):
            labels, values = list(series), numbers(list(series.values()), who)
        else:
            values = np.atleast_1d(numbers(series, who))
            labels = series.index if is_pandas(series) and has_labels(series.index) else None
        if getattr(labels, "nlevels", 1) > 1:
            raise ValueError(f"{who}'s index has several levels: .unstack() all but the time")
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
        if self.origin is None and is_pandas(series) and series.index.name is None:
            self._refuse_ambiguous(when, who)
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


def _is_iso(text: str) -> bool:
    return text[4:5] + text[7:8] == "--"


def _is_text(labels: Any) -> bool:
    """Labels such as "week 1", which say nothing of the order."""
    return any(isinstance(label, str) and not _is_iso(label) for label in labels)
