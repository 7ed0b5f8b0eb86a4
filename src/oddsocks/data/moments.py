"""Labels that say when, and the calendar that turns dates into a model's days."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

DAY = np.timedelta64(1, "D")
DATE = "datetime64[us]"
SECONDS_A_DAY = 86_400
EVEN = 1e-6  # steps that differ by this share are the same


class Moments(NamedTuple):
    """Numbers, or dates as the local clock shows them. A date stands for the end of its day."""

    ends: np.ndarray
    lengths: np.ndarray | None = None  # of periods and intervals, in days if they are of dates
    offsets: np.ndarray | None = None  # of each date's clock from UTC, if they have a time zone
    bare: bool = False  # plain numbers, which might be anything else than times

    @property
    def dated(self) -> bool:
        return self.ends.dtype.kind == "M"

    @property
    def instants(self) -> np.ndarray:
        """These tell apart the hours that share a local time in autumn."""
        return self.ends if self.offsets is None else self.ends - self.offsets

    def order(self) -> np.ndarray:
        return np.argsort(self.instants, kind="stable")

    def take(self, entries: np.ndarray) -> Moments:
        lengths = None if self.lengths is None else self.lengths[entries]
        offsets = None if self.offsets is None else self.offsets[entries]
        return Moments(self.ends[entries], lengths, offsets, self.bare)

    def evenly_spaced(self) -> bool:
        """For sorted moments. Calendar months count as even."""
        if not self.dated:
            return are_even(self.ends)
        return are_even(Calendar.of(self).days(self)) or _month_before(self.ends) is not None


class Calendar(NamedTuple):
    """Counts the days from `origin`.

    `zoned` are the model's own dates, if they have a time zone. Where those all show one time of
    day, a day is a whole day even when the clocks change. Otherwise time is as it elapses, and
    with `in_utc` it always is.
    """

    origin: np.datetime64
    zoned: Moments | None = None
    in_utc: bool = False

    @classmethod
    def of(cls, dates: Moments) -> Calendar:
        """Its origin is one interval before the first of the sorted `dates`."""
        first = dates.ends[0]
        calendar = cls(first, None if dates.offsets is None else dates)
        if dates.lengths is not None:
            return calendar._replace(origin=first - _duration(dates.lengths[0]))
        if len(dates.ends) == 1:
            return calendar._replace(origin=first - DAY)
        origin = _month_before(dates.ends)
        if origin is None:
            origin = first - (calendar._clock(dates)[1] - first)
        return calendar._replace(origin=origin)

    @property
    def saved_origin(self) -> np.datetime64:
        if self.in_utc and self.zoned is not None and self.zoned.offsets is not None:
            return self.origin - self.zoned.offsets[0]
        return self.origin

    def days(self, dates: Moments) -> np.ndarray:
        return (self._clock(dates) - self.origin) / DAY

    def dates(self, days: np.ndarray) -> np.ndarray:
        """NaT for an infinite time."""
        return self.origin + _duration(np.where(np.isfinite(days), days, np.nan))

    def _clock(self, dates: Moments) -> np.ndarray:
        """`dates` on the clock that the origin is read from."""
        own = self.zoned
        if own is None or own.offsets is None:
            return dates.ends
        daily = not self.in_utc and not ((own.ends - own.ends[0]) % DAY).any()
        if daily and (dates.offsets is None or not ((dates.ends - own.ends[0]) % DAY).any()):
            return dates.ends
        if dates.offsets is None:  # they are taken to be in the model's zone
            nearest = np.searchsorted(own.ends, dates.ends)
            return dates.ends - own.offsets.take(nearest, mode="clip") + own.offsets[0]
        nearest = np.searchsorted(own.instants, dates.instants) if daily else np.zeros(1, int)
        return dates.instants + own.offsets.take(nearest, mode="clip")


def are_even(times: np.ndarray) -> bool:
    steps = np.diff(times)
    return bool(np.isfinite(steps).all() and np.allclose(steps, steps[:1], rtol=EVEN, atol=0))


def _duration(days: np.ndarray) -> np.ndarray:
    return np.round(days * SECONDS_A_DAY).astype("timedelta64[s]")


def _month_before(dates: np.ndarray) -> np.datetime64 | None:
    """The date one step before the first, if the steps are so many calendar months."""
    months = dates.astype("datetime64[M]")
    steps = np.diff(months)
    if not len(steps) or not steps[0] or (steps != steps[0]).any():
        return None
    before = months[0] - steps[0]
    to_end = (months + 1).astype(DATE) - dates
    if (to_end == to_end[0]).all() and to_end[0] <= DAY:  # the last day of each month
        return (before + 1).astype(DATE) - to_end[0]
    from_start = dates - months
    return before + from_start[0] if (from_start == from_start[0]).all() else None
