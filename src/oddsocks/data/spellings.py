"""Times in the spellings that people use: numbers, dates, periods, timedeltas and intervals."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from oddsocks.data.date_text import from_datetimes, read_dates, whole_days
from oddsocks.data.moments import DATE, DAY, Moments
from oddsocks.data.values import Index, is_missing, is_pandas
from oddsocks.validation import optional

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
DURATION = re.compile(r"-?\d+ days?( [+\d:.]+)?")  # as pandas writes a timedelta
COMPACT_DATES = (1500_01_01, 2200_01_01)  # whole numbers between these may be yyyymmdd
COARSE_DATES = [np.dtype(f"datetime64[{unit}]") for unit in "YMW"]
CYCLE_ENDS = (12, 23, 24, 28, 29, 30, 31, 52, 53, 365, 366)  # of months, hours, days and weeks
YEAR_CODES = (1900_01, 2200_01)  # and between these, yyyyww or yyyymm
MOST_WEEKS = 53
TIME_NAMES = ("t", "time", "date", "hour", "day", "week", "month", "year")


def readings(labels: Index, who: str) -> list[Moments]:
    """Each way to read all these labels as times: none for names, and two for 11/01/2026."""
    try:
        return _readings(labels)
    except ValueError as error:
        raise ValueError(f"{who} has a date that cannot be read: {error}") from None


def read_times(values: Index, who: str) -> Moments:
    """For values that must be times, and can be read in only one way."""
    if isinstance(values, np.ndarray) and values.dtype in COARSE_DATES:
        raise ValueError(f"{who} must name the last day of each interval, not a week or month")
    found = readings(values, who)
    if not found:
        raise ValueError(
            f"{who} must hold numbers, or whole dates such as 2024-03-01, not {values!r:.100}"
        )
    if len(found) > 1:
        raise ambiguity(found, values, who)
    return found[0]


def ambiguity(found: list[Moments], labels: Index, who: str) -> ValueError:
    one, other = (reading.ends for reading in found[:2])
    entry = int((one != other).argmax())
    return ValueError(
        f"{who} has {str(labels[entry])!r}, which is ambiguous: it could be "
        f"{label_text(one[entry])} or {label_text(other[entry])}. Write whole dates, as "
        "2024-03-01, or convert them with pandas.to_datetime(..., format=...)"
    )


def time_order(labels: Index, who: str) -> np.ndarray | None:
    """The order that sorts these labels, if they are times. Bare numbers need a name to say so."""
    if is_pandas(labels, "RangeIndex") and not is_time_name(labels.name):
        return None
    found = readings(labels, who)
    if not found or (found[0].bare and not is_time_name(getattr(labels, "name", None))):
        return None
    if found[0].bare and _starts_again(found[0].ends):
        return None
    return common_order(found, labels, who)


def _starts_again(numbers: np.ndarray) -> bool:
    """Whether they are in order as 51, 52, 1, 2 are."""
    before_a_fall = numbers[:-1][np.diff(numbers) < 0]
    return len(before_a_fall) == 1 and before_a_fall[0] in CYCLE_ENDS and numbers[-1] < numbers[0]


def common_order(found: list[Moments], labels: Index, who: str) -> np.ndarray:
    """The order that sorts the labels, whichever of their readings is right."""
    order = found[0].order()
    if any((reading.order() != order).any() for reading in found[1:]):
        raise ambiguity(found, labels, who)
    instants = found[0].instants[order]
    repeats = order[1:][instants[1:] == instants[:-1]]
    if len(repeats):
        raise ValueError(f"{who} has {label_text(labels[repeats[0]])} more than once")
    return order


def are_year_codes(numbers: np.ndarray) -> bool:
    """Whether each could be a year and its week or month, as 202611."""
    low, high = YEAR_CODES
    if not ((low <= numbers) & (numbers < high)).all():
        return False
    return bool(np.isin(numbers % 100, range(1, MOST_WEEKS + 1)).all())


def is_time_name(name: object) -> bool:
    return isinstance(name, str) and name.strip().lower().removesuffix("s") in TIME_NAMES


def label_text(label: object) -> str:
    """A label for a reader: a date has no more digits than it needs."""
    if isinstance(label, datetime.datetime) and not is_missing(label):
        label = np.datetime64(label.replace(tzinfo=None))
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, tuple):
        return ", ".join(map(label_text, label))
    return str(label)


def _readings(labels: Index) -> list[Moments]:
    if is_pandas(labels, "DatetimeIndex"):
        return [_timestamps(labels)]
    if is_pandas(labels, "PeriodIndex"):
        return [_periods(labels)]
    if is_pandas(labels, "IntervalIndex"):
        return [_intervals(labels)]
    if isinstance(labels, list) or labels.dtype.kind not in "iufmM":
        return _from_objects(labels if isinstance(labels, list) else labels.tolist())
    return [_from_array(np.asarray(labels))]


def _from_array(array: np.ndarray) -> Moments:
    if array.dtype.kind in "mM" and np.isnat(array).any():
        raise ValueError("one is missing")
    if array.dtype.kind == "M":
        return Moments(array.astype(DATE))
    if array.dtype.kind == "m":
        return Moments(array / DAY)
    numbers = array.astype(float)
    low, high = COMPACT_DATES
    if numbers.ndim == 1 and len(numbers) and low < numbers.min() and numbers.max() < high:
        with suppress(ValueError):
            texts = [str(number).removesuffix(".0") for number in numbers.tolist()]
            return Moments(np.array([datetime.date.fromisoformat(text) for text in texts], DATE))
    return Moments(numbers, bare=True)


def _timestamps(index: Index) -> Moments:
    if index.tz is None:
        return _from_array(index.to_numpy())
    clock, utc = _timestamps(index.tz_localize(None)), _timestamps(index.tz_convert(None))
    return clock._replace(offsets=clock.ends - utc.ends)


def _periods(index: Index) -> Moments:
    starts, ends = _timestamps(index.start_time).ends, _timestamps((index + 1).start_time).ends
    if (ends - starts < DAY).any():
        return Moments(ends, (ends - starts) / DAY)
    return whole_days(starts, index.end_time.to_numpy())


def _intervals(index: Index) -> Moments:
    """Each stands for its right end. [Monday, next Monday) ends with the Sunday."""
    [left], [right] = _readings(index.left), _readings(index.right)
    if not right.dated:
        return Moments(right.ends, right.ends - left.ends)
    lengths = (right.ends - left.ends) / DAY
    if not (right.ends == right.ends.astype("datetime64[D]")).all():
        return right._replace(lengths=(right.instants - left.instants) / DAY)
    ends = right.ends if index.closed_right else right.ends - DAY
    return Moments(ends, lengths + index.closed_left + index.closed_right - 1, right.offsets)


def _from_objects(entries: list[Any]) -> list[Moments]:
    def all_are(*kinds: type) -> bool:
        return all(isinstance(entry, kinds) for entry in entries)

    if not entries or all_are(bool, np.bool_):
        return []
    if all_are(str):
        return _from_text(entries)
    if all_are(datetime.timedelta, np.timedelta64):
        return [_from_array(np.array(entries, "timedelta64[us]"))]
    if all_are(Real):
        return [_from_array(np.array(entries, float))]
    if all(is_pandas(entry, "Period", "Interval") for entry in entries):
        index = optional("pandas", "pandas").Index(entries)
        return [] if index.dtype == object else _readings(index)
    if all_are(datetime.datetime) and not any(map(is_missing, entries)):
        return [from_datetimes(entries)]
    return _from_text(list(map(str, entries)))  # a spreadsheet mixes dates and text


def _from_text(entries: list[str]) -> list[Moments]:
    texts = [" ".join(entry.split()) for entry in entries]
    if all(map(NUMBER.fullmatch, texts)):
        return [_from_array(np.array(texts, float))]
    if all(map(DURATION.fullmatch, texts)):
        return _readings(optional("pandas", "pandas").to_timedelta(texts))
    return read_dates(texts)
