"""A model's observation times, as numbers or dates."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from oddsocks.data.axes import NOWHERE, Axis, places_of
from oddsocks.data.labelled import take_labels
from oddsocks.data.moments import DAY, Calendar, Moments, are_even
from oddsocks.data.spellings import (
    ambiguity,
    are_year_codes,
    common_order,
    label_text,
    read_times,
    readings,
)
from oddsocks.data.values import Index, as_index, blanks, has_labels, size_of
from oddsocks.validation import listing

MOST_TIMES = 10**6
SAME_LENGTH = 1e-3  # relative. pandas.cut widens its first interval by this share of them all
BY_POSITION = "to match by position instead, pass only its values, as by .to_numpy()"


class Timeline(Axis):
    """Output i covers the interval (times[i - 1], times[i]], and output 0 runs from `start`.

    With a `calendar`, the times are its days. `given` is how the user's own times were read.
    """

    labelled = True
    absent_is_gap = True

    def __init__(
        self,
        times: np.ndarray,
        calendar: Calendar | None = None,
        start: float = -np.inf,
        given: Moments | None = None,
    ) -> None:
        _check_count(len(times))
        super().__init__(len(times))
        self.times, self.calendar, self.start, self.given = times, calendar, start, given
        self.was_sorted = False  # the user gave the dates in another order
        self.was_text = False
        if times.ndim != 1 or not (times > -np.inf).all():
            raise ValueError(f"times must be a flat sequence with no NaN, not {times!r:.100}")
        rising = times[1:] > times[:-1]
        if not rising.all():
            first = int(rising.argmin())
            raise ValueError(
                "times must be sorted and distinct, "
                f"but {self.text(first)} precedes {self.text(first + 1)}"
            )

    @classmethod
    def read(cls, times: object) -> Timeline:
        """A user's `times`. Dates are sorted, and time 0 is one interval before the first."""
        labels, given = _read_sequence(times)
        if not given.dated:
            _refuse_new_year(given.ends)
            start = -np.inf if given.lengths is None else given.ends[0] - given.lengths[0]
            return cls(given.ends, start=start)
        order = common_order([given], labels, "times")
        given = given.take(order)
        calendar = Calendar.of(given)
        timeline = cls(calendar.days(given), calendar, 0.0, given)
        timeline.was_sorted = bool((np.diff(order) < 0).any())
        timeline.was_text = isinstance(labels[0], str)
        return timeline

    def with_open_start(self) -> Timeline | None:
        """The same dates as they were read by the fits in some saved files, if those could be.

        The first row counted all that came before it, the origin was the first step before the
        first date, and time was that of the local clock, or of UTC for text with an offset.
        """
        given = self.given
        if given is None:
            return None
        in_utc = self.was_text and given.offsets is not None
        steps = np.diff(given.instants if in_utc else given.ends)
        if (steps <= np.timedelta64(0)).any():
            return None
        origin = given.ends[0] - (steps[0] if len(steps) else DAY)
        calendar = Calendar(origin, given if in_utc else None, in_utc)
        return EarlierTimeline(calendar.days(given), calendar)

    def extended(self, times: object) -> tuple[Timeline, Timeline]:
        """These times followed by the later `times`, and those alone."""
        future = Timeline(self._as_times(_read_sequence(times)[1], "times"), self.calendar)
        if future.times[0] <= self.times[-1]:
            raise ValueError(
                "the times of a forecast must all come after the model's last, "
                f"{self.text(self.size - 1)}"
            )
        joined = np.append(self.times, future.times)
        _refuse_new_year(joined)
        return Timeline(joined, self.calendar, self.start), future

    def identity(self) -> tuple[object, ...]:
        origin = None if self.calendar is None else self.calendar.saved_origin
        if self.start == -np.inf:
            return self.times, str(origin)
        return self.times, str(origin), self.start

    def time_of(self, value: Any, who: str) -> float:
        """One number or date, as a number."""
        if size_of(value) != 1:
            raise ValueError(f"{who} must be one time, not {value!r:.100}")
        listed = as_index(value) if np.ndim(value) else [np.asarray(value)[()]]
        [time] = self._as_times(self._read_one(listed, who), who)
        if not np.isfinite(time):
            raise ValueError(f"{who} must be a finite time, not {value!r}")
        return float(time)

    def _read_one(self, listed: Index, who: str) -> Moments:
        return read_times(listed, who)

    def _as_times(self, moments: Moments, who: str) -> np.ndarray:
        if not moments.dated:
            if self.calendar is not None and moments.bare and are_year_codes(moments.ends):
                raise _year_code(who, moments.ends[0])
            return moments.ends
        if self.calendar is None:
            raise ValueError(f"{who} has dates, but the model's times are numbers")
        return self.calendar.days(moments)

    # For a reader.

    @property
    def coordinates(self) -> np.ndarray:
        return self.times if self.calendar is None else self.calendar.dates(self.times)

    def text(self, position: int) -> str:
        return str(self._as_written(self.times[[position]])[0])

    def _as_written(self, times: np.ndarray) -> list[float] | list[str]:
        if self.calendar is None:
            return [int(time) if time % 1 == 0 else time for time in times.tolist()]
        return np.datetime_as_string(self.calendar.dates(times), "auto").tolist()

    def warn_of_holes(self) -> None:
        """A date missing from regular ones is likelier a slip than a longer interval."""
        steps = np.diff(self.times[np.isfinite(self.times)]).round(6)
        if self.calendar is None or len(steps) < 2 or (steps % steps.min()).any():
            return
        long = steps > steps.min()
        if 0 < long.sum() <= len(steps) / 2:
            warnings.warn(
                f"times skips dates before {self.text(int(long.argmax()) + 1)}, so that count "
                "covers all the days since the date before. If it should not, list every date in "
                "times: observed may leave some out",
                stacklevel=4,
            )

    # The labels of data.

    def check_positions(self, who: str) -> None:
        if self.was_sorted:
            raise ValueError(
                f"times were not sorted, and {who} has no dates to say which order it is in: "
                "label it with its dates, or sort both"
            )

    def locate(self, given: Index, who: str) -> np.ndarray | None:
        name = getattr(given, "name", None)
        if getattr(given, "nlevels", 1) > 1:
            raise ValueError(
                f"{who}'s index has several levels: .unstack() all but the time, with "
                "fill_value=0 if an absent count is 0"
            )
        if not has_labels(given) and name is None:
            return None
        found = readings(given, f"{who}'s index")
        if not found:
            if len(given) == 1:  # a name for the whole
                return None
            raise ValueError(
                f"{who} has labels that cannot be read as times ({listing(given, 3)}): write "
                f"numbers, or whole dates such as 2024-03-01; or, {BY_POSITION}"
            )
        if found[0].dated != (self.calendar is not None):
            return self._in_turn(found, given, who)
        if found[0].bare and not isinstance(given, list) and name is None:
            self._refuse_row_numbers(found[0].ends, who)

        if self._was_saved_in_utc(found[0], given):
            found = [Moments(reading.instants) for reading in found]

        # Of several readings, the one that gives the model's times is meant.
        placed = [places_of(self._as_times(reading, who), self.times) for reading in found]
        fitting = [i for i, places in enumerate(placed) if (places != NOWHERE).all()]
        if len(found) > 1 and len(fitting) != 1:
            raise ambiguity([found[i] for i in fitting] or found, given, who)
        if fitting:
            self._check_lengths(found[fitting[0]], placed[fitting[0]], given, who)
        return placed[fitting[0] if fitting else 0]

    def _was_saved_in_utc(self, dates: Moments, given: Index) -> bool:
        """A network's file may hold times that were text with an offset as their UTC, unmarked."""
        if self.given is not None or self.calendar is None or self.calendar.zoned is not None:
            return False
        if dates.offsets is None or not isinstance(given[0], str):
            return False
        local, utc = (self.calendar.days(Moments(ends)) for ends in (dates.ends, dates.instants))
        return NOWHERE in places_of(local, self.times) and NOWHERE not in places_of(utc, self.times)

    def _in_turn(self, found: list[Moments], given: Index, who: str) -> np.ndarray | None:
        """For dates against numbers, or numbers against dates: the i-th label is the i-th time."""
        ours, theirs = ("numbers", "dates") if self.calendar is None else ("dates", "numbers")
        order = common_order(found, given, who)
        if found[0].bare:
            self.check_positions(who)
            steps, named = np.diff(order), getattr(given, "name", "keys") is not None
            # Week numbers start again each year, and row numbers survive a sorting by date.
            if not ((steps > 0).all() or (named and (steps < 0).all())):
                raise ValueError(
                    f"{who} has numbers out of order as labels, but the model's times are dates: "
                    "label it with its dates; or sort its rows by time, and then pass only its "
                    "values, as by .to_numpy()"
                )
            if not named:  # the rows that a filter left
                return None
        even = are_even(self.times) or (self.given is not None and self.given.evenly_spaced())
        spaced = not even or any(reading.take(order).evenly_spaced() for reading in found)
        if len(given) != self.size or not spaced:
            fault = "that are not evenly spaced" if not spaced else f"for {self.size} times"
            raise ValueError(
                f"{who} has {len(given)} {theirs} {fault}, and the model's times are {ours}, "
                f"so they cannot be paired: give times as {theirs} too, or give {who} a row for "
                "each time, with NaN for a missing count"
            )
        return np.argsort(order)

    def _refuse_row_numbers(self, when: np.ndarray, who: str) -> None:
        """A default index can look like times, once rows are dropped or shuffled."""
        could_be_rows = ((np.floor(when) == when) & (when >= 0) & (when < self.size)).all()
        if could_be_rows and (self.times[when.astype(int)] != when).any():
            raise ValueError(
                f"{who}'s index could be times or row numbers: for times, .rename_axis('time'); "
                f"for row numbers, .reindex(range({self.size}))"
            )

    def _check_lengths(self, spans: Moments, places: np.ndarray, given: Index, who: str) -> None:
        """A week's count is not that of its last day."""
        if spans.lengths is None:
            return
        own = np.diff(self.times, prepend=self.start)[places]
        slack = SAME_LENGTH * np.nansum(spans.lengths, where=np.isfinite(spans.lengths))
        differ = ~np.isclose(spans.lengths, own, rtol=0, atol=min(slack, spans.lengths.min() / 2))
        differ &= np.isfinite(own)
        if differ.any():
            entry = int(differ.argmax())
            raise ValueError(
                f"{who} has {label_text(given[entry])}, which is {spans.lengths[entry]:g} long, "
                f"but the model's interval that ends there is {own[entry]:g}: give the model "
                "these intervals as its times"
            )

    def stray_message(self, given: Index, strays: np.ndarray, who: str) -> str:
        times = self._as_written(self._as_times(readings(given, who)[0], who)[strays])
        message = f"{who} has {listing(times, 5)}, not in times"
        return f"{message}: {BY_POSITION}" if self.calendar is None else message


class EarlierTimeline(Timeline):
    """It reads the time of a change as saved fits did: on its own clock, or if text, in UTC."""

    def _read_one(self, listed: Index, who: str) -> Moments:
        moment = read_times(listed, who)
        if not moment.dated or self.calendar is None:
            return moment
        clock = moment.instants if isinstance(listed[0], str) else moment.ends
        return Moments((clock - self.calendar.saved_origin) / DAY)


def _refuse_new_year(times: np.ndarray) -> None:
    """As numbers, the weeks 202552 and 202601 are 49 apart."""
    if are_year_codes(times) and 1 in np.diff(times) and np.ptp(times // 100):
        raise _year_code("times", times[-1])


def _year_code(who: str, code: float) -> ValueError:
    year, part = divmod(int(code), 100)
    return ValueError(
        f"{who} has {int(code)}, which looks like a year and its week or month, and not a count "
        f"of time: write dates, weeks as '{year}-W{part:02}', or months as 'Jan {year}'"
    )


def _check_count(count: int) -> None:
    if not 0 < count <= MOST_TIMES:
        raise ValueError(f"times must hold from 1 to {MOST_TIMES:,} times, not {count:,}")


def _read_sequence(times: Any) -> tuple[Index, Moments]:
    """Its labels and their reading. Among dates, the blanks of empty rows are left out."""
    if not isinstance(times, Sized) or isinstance(times, str | Mapping | set):
        raise TypeError(f"times must be a sequence of numbers or dates, not {times!r:.100}")
    _check_count(len(times))
    if size_of(times) > len(times) or len(getattr(times, "shape", [0])) != 1:
        raise ValueError(f"times must be a flat sequence, not {times!r:.100}")
    labels = as_index(times)
    blank = blanks(labels)
    if blank.any() and not blank.all():
        rest = take_labels(labels, np.flatnonzero(~blank))
        if (moments := read_times(rest, "times")).dated:
            return rest, moments
    return labels, read_times(labels, "times")
