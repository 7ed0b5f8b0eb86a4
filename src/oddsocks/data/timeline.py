"""A model's observation times, as numbers or dates."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sized

import numpy as np

from oddsocks.data.axes import NOWHERE, Axis
from oddsocks.data.dates import as_dates
from oddsocks.data.values import Index, has_labels, numbers
from oddsocks.validation import listing

DAY = np.timedelta64(1, "D")
SECONDS_A_DAY = 86_400
MOST_TIMES = 10**6
SAME_TIME = 1e-9  # times this close differ only by rounding


class Timeline(Axis):
    """`times` are days since `origin`, if they were given as dates."""

    labelled = True
    absent_is_gap = True

    def __init__(self, times: object, origin: np.datetime64 | None = None) -> None:
        if not isinstance(times, Sized) or isinstance(times, str | Mapping | set):
            raise TypeError(f"times must be a sequence of numbers or dates, not {times!r}")
        if not 0 < len(times) <= MOST_TIMES:
            raise ValueError(f"times must hold from 1 to {MOST_TIMES:,} times, not {len(times):,}")
        super().__init__(len(times))
        self.dates = as_dates(times, "times")
        self.origin = origin
        if self.dates is not None and origin is None:
            step = self.dates[1] - self.dates[0] if len(self.dates) > 1 else DAY
            self.origin = self.dates[0] - step
        self.times = self.convert(times, "times")
        if self.times.ndim != 1 or not (self.times > -np.inf).all():
            raise ValueError(f"times must be a flat sequence with no NaN, not {times!r:.100}")
        rising = self.times[1:] > self.times[:-1]
        if not rising.all():
            first = int(rising.argmin())
            raise ValueError(
                "times must be sorted and distinct, "
                f"but {self.text(first)} precedes {self.text(first + 1)}"
            )

    @property
    def coordinates(self) -> np.ndarray:
        return self.times if self.origin is None else self._dates(self.times)

    def _dates(self, times: np.ndarray) -> np.ndarray:
        return self.origin + np.round(times * SECONDS_A_DAY).astype("timedelta64[s]")

    def convert(self, values: object, who: str) -> np.ndarray:
        """Numbers or dates, as numbers."""
        dates = as_dates(values, who)
        if dates is None:
            return np.atleast_1d(numbers(values, who))
        if self.origin is None:
            raise ValueError(f"{who} has dates, but the model's times are numbers")
        return (dates - self.origin) / DAY

    def text(self, position: int) -> str:
        return str(self._as_written(self.times[[position]])[0])

    def _as_written(self, times: np.ndarray) -> list[float] | list[str]:
        if self.origin is None:
            return [int(time) if time % 1 == 0 else time for time in times.tolist()]
        return np.datetime_as_string(self._dates(times), "auto").tolist()

    def warn_of_holes(self) -> None:
        """A date missing from regular ones is likelier a slip than a longer interval."""
        steps = np.diff(self.times).round(6)
        if self.origin is None or len(steps) < 2 or (steps % steps.min()).any():
            return
        long = steps > steps.min()
        if 0 < long.sum() <= len(steps) / 2:
            warnings.warn(
                f"times skips dates before {self.text(int(long.argmax()) + 1)}, so that count "
                "covers all the days since the date before. If it should not, list every date in "
                "times: observed may leave some out",
                stacklevel=4,
            )

    def locate(self, given: Index, who: str) -> np.ndarray | None:
        if not has_labels(given):
            return None
        if not isinstance(given, list) and given.nlevels > 1:
            raise ValueError(f"{who}'s index has several levels: .unstack() all but the time")
        if not self._is_comparable(given, who):
            return None
        when = self.convert(given, who)
        if self.origin is None and not isinstance(given, list) and given.name is None:
            self._refuse_ambiguous(when, who)
        nearest = np.searchsorted(self.times, when - SAME_TIME).clip(max=self.size - 1)
        found = np.isclose(self.times[nearest], when, rtol=0, atol=SAME_TIME)
        return np.where(found, nearest, NOWHERE)

    def _is_comparable(self, given: Index, who: str) -> bool:
        """Whether both sides have numbers, or both have dates."""
        if self.origin is not None:
            return as_dates(given, f"{who}'s index") is not None
        labels = np.asarray(given)
        if labels.dtype.kind == "O":
            return all(isinstance(label, int | float | np.number) for label in labels)
        return labels.dtype.kind in "iuf"

    def _refuse_ambiguous(self, when: np.ndarray, who: str) -> None:
        """A default index can look like times, once rows are dropped or shuffled."""
        could_be_rows = ((np.floor(when) == when) & (when >= 0) & (when < self.size)).all()
        if could_be_rows and (self.times[when.astype(int)] != when).any():
            raise ValueError(
                f"{who}'s index could be times or row numbers: for times, .rename_axis('time'); "
                f"for row numbers, .reindex(range({self.size}))"
            )

    def stray_message(self, given: Index, strays: np.ndarray, who: str) -> str:
        times = self._as_written(self.convert(given, who)[strays])
        message = f"{who} has {listing(times, 5)}, not in times"
        if self.origin is None:
            message += ": to match by position instead, pass its .to_numpy()"
        return message
