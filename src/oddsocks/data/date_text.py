"""Dates that are written as text. pandas parses all but ISO dates, which need no pandas.

It would also make a date of "t1" or "10-14", so the patterns here say what it may be shown.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import TypeVar

import numpy as np

from oddsocks.data.moments import DATE, DAY, Moments
from oddsocks.validation import optional

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
FOREIGN_MONTH = r"[^\W\d]{3,}(?=\.? \d{4})"  # any word before a year, so that it is refused
DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th)?"
HAS_A_YEAR = r"(?=\d\d|\d\D+\d+\D+\d\d)"  # two digits at one end, which 1.2.3 lacks
IN_FIGURES = re.compile(
    rf"{HAS_A_YEAR}(\d{{4}}|\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{{4}}|\d\d?)([T ,].*)?"
)
IN_WORDS = re.compile(
    rf"(?:[a-z]+,? )?(?:{DAY_OF_MONTH}[-/. ]*(?:{MONTH}|{FOREIGN_MONTH})[-/., ]*\d\d+"
    rf"|{MONTH}[-/ ]*{DAY_OF_MONTH}[-/, ]+\d\d+|\d{{4}}[-/ ]{MONTH}[-/ ]\d\d?)(?:[ ,].*)?",
    re.IGNORECASE,
)
WITHOUT_YEAR = re.compile(rf"\d\d?[- ]{MONTH}|{MONTH} \d\d?", re.IGNORECASE)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
ISO_WEEK = re.compile(r"(\d{4})[- ]?W(\d\d?)(?:-?([1-7]))?", re.IGNORECASE)
YEAR_AND_NUMBER = re.compile(r"(\d{4})[-/](\d\d?)")  # of a month or of a week
MONTH_OR_QUARTER = re.compile(rf"{MONTH}[-, ]+\d{{4}}|\d{{4}}-?Q[1-4]", re.IGNORECASE)
FIRST_TO_LAST = re.compile(r"(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)")  # as pandas writes a week

FIELD_ORDERS = ("dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1969  # of the century that two digits stand for, as in POSIX
SUNDAY = 7
LEAP_YEAR = 2000

Choice = TypeVar("Choice")


def read_dates(texts: Sequence[str]) -> list[Moments]:
    """Each different way to read the whole column. None at all if most of it is not dates."""
    if not texts:
        return []
    if all(map(ISO_DATE.fullmatch, texts)):
        with suppress(ValueError):
            return [Moments(np.array(texts, DATE))]
    if weeks := _matches(ISO_WEEK, texts):
        return [_weeks(weeks)]
    if numbered := _matches(YEAR_AND_NUMBER, texts):
        return _possible(lambda read: read(numbered), [_months, _weeks])
    if spans := _matches(FIRST_TO_LAST, texts):
        first, last = np.array([span.groups() for span in spans], DATE).T
        return [whole_days(first, last)]
    if _matches(MONTH_OR_QUARTER, texts):
        pandas = optional("pandas", "pandas")
        periods = pandas.PeriodIndex([pandas.Period(text) for text in texts])
        return [whole_days(periods.start_time.to_numpy(), periods.end_time.to_numpy())]
    if _matches(WITHOUT_YEAR, texts):
        _refuse_unless_forward(texts)
        return []

    others = [text for text in texts if not IN_FIGURES.fullmatch(text)]
    others = [text for text in others if not IN_WORDS.fullmatch(text)]
    if 2 * len(others) >= len(texts):
        return []
    if others:
        raise ValueError(f"{others[0]!r} is not a date, as the others are")
    with suppress(ValueError):
        return [from_datetimes([datetime.fromisoformat(text) for text in texts])]
    readings = _possible(lambda order: _in_order(texts, order), FIELD_ORDERS)
    if not readings:
        for text in texts:
            if not _possible(lambda order: _in_order([text], order), FIELD_ORDERS):  # noqa: B023
                raise ValueError(f"{text!r} is not a date")
        raise ValueError("some have the day first, and some the month")
    return readings


def from_datetimes(values: Sequence[datetime]) -> Moments:
    clock = np.array([value.replace(tzinfo=None) for value in values], DATE)
    offsets = [value.utcoffset() for value in values]
    if None not in offsets:
        return Moments(clock, offsets=np.array(offsets, "timedelta64[us]"))
    return Moments(clock)


def whole_days(first: np.ndarray, last: np.ndarray) -> Moments:
    """Periods that run from the start of one day to the end of another."""
    first, last = first.astype("datetime64[D]"), last.astype("datetime64[D]")
    return Moments(last.astype(DATE), (last - first) / DAY + 1)


def _refuse_unless_forward(texts: Sequence[str]) -> None:
    """Dates without a year cannot be sorted, but may serve in the order that they have."""
    dated = [f"{text} {LEAP_YEAR}" for text in texts]
    dates = optional("pandas", "pandas").to_datetime(dated, format="mixed", errors="coerce")
    if (np.diff(dates.day_of_year) % 366 > 366 / 2).any():
        raise ValueError(f"{texts[0]!r} has no year, so the dates cannot be put in order")


def _matches(pattern: re.Pattern[str], texts: Sequence[str]) -> list[re.Match[str]]:
    """None at all, unless every text has the pattern."""
    matches = []
    for text in texts:
        if not (match := pattern.fullmatch(text)):
            return []
        matches.append(match)
    return matches


def _possible(read: Callable[[Choice], Moments], choices: Sequence[Choice]) -> list[Moments]:
    readings: list[Moments] = []
    for choice in choices:
        with suppress(ValueError):
            reading = read(choice)
            if not any(np.array_equal(reading.ends, other.ends) for other in readings):
                readings.append(reading)
    return readings


def _weeks(matches: Sequence[re.Match[str]]) -> Moments:
    """ISO weeks, or days of them."""
    fields = [[int(field) for field in match.groups() if field] for match in matches]
    last = np.array([date.fromisocalendar(*[*field, SUNDAY][:3]) for field in fields], DATE)
    if any(len(field) == 3 for field in fields):
        return Moments(last)
    return Moments(last, np.full(len(last), float(SUNDAY)))


def _months(matches: Sequence[re.Match[str]]) -> Moments:
    months = np.array([f"{match[1]}-{match[2]:0>2}" for match in matches], "datetime64[M]")
    return whole_days(months, (months + 1) - DAY)


def _in_order(texts: Sequence[str], order: str) -> Moments:
    """`order` is that of the fields of any date in figures that does not start with its year."""
    pandas = optional("pandas", "pandas")
    texts = [_year_first(text, order) for text in texts]
    return from_datetimes(pandas.to_datetime(texts, format="mixed").to_pydatetime())


def _year_first(text: str, order: str) -> str:
    """Told an order, pandas still swaps the day and the month of any date that it does not suit."""
    match = IN_FIGURES.fullmatch(text)
    if match is None:
        return text
    fields = dict(zip("ymd" if len(match[1]) == 4 else order, match.groups(), strict=False))
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    elif len(fields["y"]) != 4:
        raise ValueError(f"{text!r} has no year")
    return f"{date(year, int(fields['m']), int(fields['d']))}{match[4] or ''}"
