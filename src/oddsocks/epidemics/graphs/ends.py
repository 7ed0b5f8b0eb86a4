"""Which two columns of an edge list hold the people."""

from __future__ import annotations

import numbers
import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oddsocks.epidemics.graphs.end_names import is_measure, is_vague, named_ends
from oddsocks.epidemics.graphs.people import numbered, stripped, tidied
from oddsocks.epidemics.graphs.table import Column, Table
from oddsocks.validation import listing

Ends = tuple[Column, Column]

CURE = "name the two columns of people 'source' and 'target'"
FAINT = 0.25  # an overlap below this says little
COMPARABLE = 3  # two columns of the same people have about as many ids, within this factor
NUMBER = re.compile(r"\d+(\.\d+)?")  # pandas reads a repeated header 7 as 7.1


class Likeness(NamedTuple):
    """How much two columns look like the same people, meeting each other."""

    overlap: float  # the share of their ids that are in both
    loops: float  # the share of rows in which someone would meet themselves
    pairs: int  # that are distinct
    comparable: bool

    @classmethod
    def of(cls, one: Column, other: Column) -> Likeness:
        labels, places = numbered(one.distinct + other.distinct)
        left, right = np.split(places, [len(one.distinct)])
        fewer, more = sorted((len(left), len(right)))
        overlap = len(np.intersect1d(left, right)) / max(len(labels), 1)
        held = (one.codes >= 0) & (other.codes >= 0)
        left, right = left[one.codes[held]], right[other.codes[held]]
        pairs = np.count_nonzero(np.diff(np.sort(left * len(labels) + right), prepend=-1))
        loops = np.count_nonzero(left == right) / max(len(left), 1)
        return cls(overlap, float(loops), int(pairs), more <= COMPARABLE * fewer)

    @property
    def suspect(self) -> bool:
        return self.loops > 0 or self.overlap < FAINT

    def beats(self, other: Likeness) -> bool:
        """A column of times or row numbers can overlap with the ids, but it meets them by chance:
        now and then the two are equal, and seldom does a pair come again."""
        if self.loops > other.loops:
            return False
        avoids_loops = other.loops > self.loops == 0 and 2 * self.overlap > other.overlap
        repeats = other.suspect and self.comparable and 2 * self.pairs < other.pairs
        return self.overlap > other.overlap or avoids_loops or repeats


def find_ends(table: Table, weight: Hashable | None) -> Ends:
    """By their names, or else the first two columns. `weight` names a column that is not one."""
    _refuse_shifted(table)
    columns = [column for column in table.columns if weight is None or column.name != weight]
    if columns and columns[0].unnamed:  # a saved index
        del columns[0]
    ends = _by_name(columns) or _by_name([*table.levels, *columns])
    if ends is None:
        return _by_position(columns, table)
    could_be_ids = len(str(ends[0].name)) == 1  # people may well be called a and b
    if not could_be_ids and _has_row(ends, [end.name for end in ends]):
        raise ValueError(f"the edge list repeats its header, {_titles(ends)}, as a row: drop it")
    return ends


def _by_name(columns: list[Column]) -> Ends | None:
    places = named_ends([column.name for column in columns])
    places = [pair for pair in places if all(_kind(columns[i]) != "dates" for i in pair)]
    if not places:
        return None
    pairs = [(columns[i], columns[j]) for i, j in places]
    could_be_times = len(pairs) > 1 and columns[0].name == "from"
    if places[0] == (0, 1) and not could_be_times:
        return pairs[0]
    follows_two_columns = places[0][0] >= 2
    if follows_two_columns and is_vague(pairs[0][0].name) and _could_be_people(*columns[:2]):
        pairs.insert(0, (columns[0], columns[1]))
    if len(pairs) > 1:
        raise ValueError(
            f"the edge list's ends could be {_titles(pairs[0])} or {_titles(pairs[1])}: "
            "pass only the two columns of people, and any weight"
        )
    return pairs[0]


def _by_position(columns: list[Column], table: Table) -> Ends:
    if len(columns) < 2 or columns[0].unnamed or columns[1].unnamed:
        raise ValueError(
            f"an edge list needs a column for each end, but has {listing(table.names) or 'none'}. "
            "If it is from a file, check the separator and skip any rows above the header"
        )
    ends = columns[0], columns[1]
    doubt = _doubt(ends, columns[2:]) or _doubt_from_index(ends, table.levels)
    # A lost row does no harm if it comes again.
    if _is_a_row(ends) and (doubt or not _has_row(ends, _headers_as_ids(ends))):
        raise ValueError(
            f"the edge list's headers, {_titles(ends)}, look like its first row. If the file has "
            f"no header, read it with header=None (in polars, has_header=False), and otherwise "
            f"{CURE}"
        )
    if doubt:
        tidied(numbered(ends[0].distinct + ends[1].distinct)[0])  # that error would say more
        raise ValueError(
            f"the edge list's first columns, {_titles(ends)}, do not look like the same people, "
            f"as {doubt}: {CURE}"
        )
    return ends


def _doubt(ends: Ends, rest: list[Column]) -> str | None:
    """Why these may not be the ends. Two columns that share no one may still be, as in couples."""
    for end in ends:
        if is_measure(end.name):
            return f"{end.name!r} is not a name for people"
    kinds = [_kind(end) for end in ends]
    plain = kinds[0] == kinds[1] and kinds[0] not in ("dates", "fractions")
    rivals = [pair for pair in pairwise([ends[1], *rest[:2]]) if _could_be_people(*pair)]
    if plain and not rivals:
        return None
    likeness = Likeness.of(*ends)
    if not plain and likeness.overlap < FAINT:
        return f"they hold {' and '.join(dict.fromkeys(kinds))}"
    for rival in rivals:
        # Two later columns, such as a start and an end, may well be alike without being people.
        if (rival[0] is ends[1] or likeness.suspect) and Likeness.of(*rival).beats(likeness):
            return f"{_titles(rival)} are more alike"
    return None


def _doubt_from_index(ends: Ends, levels: Sequence[Column]) -> str | None:
    """Reading a file with `index_col` can move one end, or both, out of the columns."""
    one, other = [*levels, *ends][:2]
    if not levels or not _could_be_people(one, other):
        return None
    likeness = Likeness.of(*ends)
    names_rows = len(one.distinct) == len(one.codes)
    if (likeness.suspect or not names_rows) and Likeness.of(one, other).beats(likeness):
        return f"{_titles((one, other))} are more alike, though {one.name!r} is in the index"
    return None


def _refuse_shifted(table: Table) -> None:
    """If only the rows end with a separator, pandas makes their first field the index."""
    if len(table.columns) < 2 or not len(table.index) or table.levels:
        return
    last, index = table.columns[-1], np.asarray(table.index)
    counts_rows = index.dtype.kind == "i" and index[0] == 0 and (np.diff(index) > 0).all()
    if not counts_rows and last.missing().all():
        raise ValueError(
            f"the edge list's last column, {last.name!r}, is empty. If the file's rows end with a "
            "separator, read it with index_col=False, and otherwise drop that column"
        )


def _is_a_row(ends: Ends) -> bool:
    """Whether the headers look like ids. A file without any gives up its first edge for them."""
    ids = _headers_as_ids(ends)
    known = [any(label in map(stripped, end.distinct) for end in ends) for label in ids]
    if [end.name for end in ends] == ["0", "1"]:  # which pandas writes for a frame without names
        return all(known)
    return any(known) or any(isinstance(label, float) for label in ids)


def _headers_as_ids(ends: Ends) -> list[Hashable]:
    names = [end.name for end in ends if isinstance(end.name, str)]
    numeric = all(end.numeric for end in ends)
    if len(names) < 2 or (numeric and not all(map(NUMBER.fullmatch, names))):
        return []
    return [float(name) if numeric else name for name in names]


def _has_row(ends: Ends, ids: Sequence[Hashable]) -> bool:
    if not all(label in end.distinct for end, label in zip(ends, ids, strict=True)):
        return False
    one, other = (e.codes == e.distinct.index(label) for e, label in zip(ends, ids, strict=True))
    return bool((one & other).any())


def _kind(column: Column) -> str:
    """What it holds, in words."""
    if column.values.dtype.kind in "biu":
        return "whole numbers"
    if column.values.dtype.kind == "f":
        return "fractions" if np.nansum(column.array() % 1) else "whole numbers"
    first = column.distinct[0] if column.distinct else ""
    if column.values.dtype.kind in "mM" or hasattr(first, "isoformat"):
        return "dates"
    return "whole numbers" if isinstance(first, numbers.Real) else "text"


def _could_be_people(one: Column, other: Column) -> bool:
    if is_measure(one.name) or is_measure(other.name):
        return False
    return _kind(one) == _kind(other) and _kind(one) in ("whole numbers", "text")


def _titles(pair: Ends) -> str:
    return f"{pair[0].name!r} and {pair[1].name!r}"
