"""People's ids: which are the same, which only look it, and the order that numbers them.

That order never changes, because saved forecasts replay on it.
"""

from __future__ import annotations

import numbers
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from oddsocks.data.values import is_missing

MOST_PEOPLE = 10**9
MOST_LABELS = 10**8  # people whose ids are not 0, 1, 2, ...
INVISIBLE = "\ufeff\u200b"  # the byte order mark and the space of no width, which `strip` leaves
NUMBERED = re.compile(r"(\D*)0*(\d+?)(?:\.0+)?")  # such as 007, 7.0 and p07
LEADING_ZERO = re.compile(r"\D0\d")


def check_size(people: int, labelled: bool = False) -> None:
    most, whose = (MOST_LABELS, " with ids of their own") if labelled else (MOST_PEOPLE, "")
    if people > most:
        raise ValueError(f"graph has {people:,} people{whose}, and the limit is {most:,}")


def stripped(label: Any) -> Any:
    return label.strip().strip(INVISIBLE).strip() if isinstance(label, str) else label


def spelling(label: Hashable) -> Hashable:
    """The same for ids that differ only by spaces, case, Unicode form, leading zeros or type."""
    if not isinstance(label, str):
        if not isinstance(label, bytes | numbers.Real):
            return label
        label = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    if not label.isascii():
        label = unicodedata.normalize("NFKC", stripped(label))
    text = " ".join(label.casefold().split())
    match = NUMBERED.fullmatch(text) if "0" in text else None
    return match[1] + match[2] if match else text


def may_have_spaces(labels: Collection[Any]) -> bool:
    """A quick test, which spares most graphs a look at each id."""
    if not _has_text(labels):
        return False
    text = _joined(labels)
    return text is None or not text.isascii() or len(text.split()) > 1


def _has_text(labels: Collection[Hashable]) -> bool:
    kinds = () if isinstance(labels, range) else set(map(type, labels))
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _joined(labels: Collection[Any]) -> str | None:
    """All the ids between commas, if they are all text."""
    try:
        return f",{','.join(labels)},"
    except TypeError:
        return None


def ordered(labels: Iterable[Any]) -> Sequence[Hashable]:
    """Sorted, where they can be. The numbers 0, 1, 2, ... become a range."""
    listed = list(labels)
    try:
        listed = sorted(listed)
    except TypeError:
        if isinstance(labels, Set):  # its own order changes from one run to the next
            listed = sorted(listed, key=repr)
    return range(len(listed)) if listed == list(range(len(listed))) else listed


def numbered(ids: Sequence[Hashable]) -> tuple[Sequence[Hashable], np.ndarray]:
    """The people in order, and the number of each of `ids`, which may repeat.

    Stray spaces are dropped here only if they split someone in two, since they affect the order.
    """
    if ids and type(ids[0]) is int and set(map(type, ids)) == {int}:
        with suppress(OverflowError):  # sorting an array is far quicker than hashing
            found, places = np.unique(np.array(ids, np.int64), return_inverse=True)
            return ordered(found.tolist()), places
    distinct = dict.fromkeys(ids)
    if may_have_spaces(distinct) and len(set(map(stripped, distinct))) < len(distinct):
        ids = list(map(stripped, ids))
        distinct = dict.fromkeys(ids)
    labels = ordered(distinct)
    number = {label: i for i, label in enumerate(labels)}
    return labels, np.fromiter(map(number.__getitem__, ids), np.int64, len(ids))


def present(ids: Sequence[Any]) -> tuple[Sequence[Hashable], np.ndarray]:
    """Those that are not missing or blank, and the place of each of `ids` among them, or -1."""
    kinds = {int} if isinstance(ids, range) else set(map(type, ids))
    if kinds <= {int} or (kinds == {str} and all(map(str.strip, ids))):
        return ids, np.arange(len(ids))
    held = np.array([not is_missing(stripped(x)) for x in ids])
    # One empty cell turns a column of whole numbers into floats.
    kept = [int(x) if isinstance(x, float) and x.is_integer() else x for x in compress(ids, held)]
    return kept, np.where(held, held.cumsum() - 1, -1)


def distinct_people(ids: Sequence[Hashable]) -> tuple[Sequence[Hashable], np.ndarray]:
    """As `numbered`, for a list that should name no one twice."""
    labels, places = numbered(ids)
    if len(labels) < len(ids):
        raise ValueError(f"graph has {labels[int(np.bincount(places).argmax())]!r} more than once")
    return labels, places


def tidied(labels: Sequence[Hashable]) -> Sequence[Hashable]:
    """Without stray spaces. Refuses two ids that are probably one person, written in two ways."""
    if may_have_spaces(labels):
        labels = list(map(stripped, labels))
    elif not _has_text(labels) or _are_plainly_distinct(labels):
        return labels
    seen: dict[Hashable, Hashable] = {}
    for label in labels:
        twin = seen.setdefault(spelling(label), label)
        if twin is not label:
            show = ascii if _look_the_same(twin, label) else repr
            raise ValueError(
                f"graph has both {show(twin)} and {show(label)}, which differ only by case, "
                "spacing, Unicode form, leading zeros or type. Write them alike if they are one "
                "person, and otherwise rename one"
            )
    return labels


def _are_plainly_distinct(labels: Sequence[Any]) -> bool:
    """For ASCII text without spaces. Ids of one length cannot differ only by their zeros."""
    text = _joined(labels) or ""
    padded = len(set(map(len, labels))) > 1 and LEADING_ZERO.search(text)
    return not padded and ".0" not in text and len(set(map(str.lower, labels))) == len(labels)


def _look_the_same(one: Hashable, other: Hashable) -> bool:
    return unicodedata.normalize("NFKC", repr(one)) == unicodedata.normalize("NFKC", repr(other))
