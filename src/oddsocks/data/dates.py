"""Dates, in the spellings that people use."""

from __future__ import annotations

import datetime
import re
from typing import Any

import numpy as np

from oddsocks.data.values import Index, is_pandas

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?\s*")
DATE_TYPES = datetime.date, np.datetime64


def as_dates(values: Any, who: str) -> np.ndarray | None:
    """As the local clock shows them, or None if they are numbers.

    Text must be ISO, as 2024-03-01: other orders are ambiguous.
    """
    values = getattr(values, "array", values)
    if hasattr(values, "end_time"):  # periods
        values = values.end_time.normalize()
    if getattr(values, "tz", None) is not None:
        values = values.tz_localize(None)
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind != "M":
        entries = array.ravel().tolist()
        if not any(isinstance(entry, (str, *DATE_TYPES)) for entry in entries):
            return None
        array = np.array([_local(entry, who) for entry in entries], object).reshape(array.shape)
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


def _local(entry: object, who: str) -> object:
    if isinstance(entry, datetime.datetime) and entry.tzinfo:
        return entry.replace(tzinfo=None)
    if not isinstance(entry, DATE_TYPES) and not ISO_DATE.fullmatch(str(entry)):
        raise ValueError(f"{who} has {entry!r}: write whole dates, as 2024-03-01, and numbers bare")
    return entry


def are_dates(labels: Index) -> bool:
    """False for numbers, and for text such as "week 1", which says nothing of the order."""
    if not isinstance(labels, list):
        if _is_time_index(labels):
            return True
        if labels.dtype.kind != "O":
            return False
    dated = False
    for label in labels:
        if isinstance(label, str) and not ISO_DATE.fullmatch(label):
            return False
        dated = dated or isinstance(label, (str, *DATE_TYPES))
    return dated


def _is_time_index(labels: Index) -> bool:
    return is_pandas(labels, "DatetimeIndex", "PeriodIndex")


def time_order(labels: Index, who: str) -> np.ndarray | None:
    """The order that sorts these labels, if they are dates."""
    if not are_dates(labels):
        return None
    if _is_time_index(labels) and not labels.hasnans:
        moments = labels.asi8  # it tells apart the hours that share a local time in autumn
    else:
        moments = as_dates(labels, who)
    order = np.argsort(moments, kind="stable")
    repeats = order[1:][moments[order[1:]] == moments[order[:-1]]]
    if len(repeats):
        raise ValueError(f"{who} has {label_text(labels[repeats[0]])} more than once")
    return order


def label_text(label: object) -> str:
    """A label for a reader: a date has no more digits than it needs."""
    if isinstance(label, datetime.datetime):
        label = np.datetime64(label.replace(tzinfo=None))
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, tuple):
        return ", ".join(map(label_text, label))
    return str(label)
