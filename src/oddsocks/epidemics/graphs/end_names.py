"""What the headers of an edge list say about its columns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from itertools import combinations, product

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")  # userID_2 is user, ID and 2


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _pairs(text: str) -> set[frozenset[str]]:
    return {frozenset(pair.split("/")) for pair in text.split()}


SOURCES = _words("source src from sender origin ego infector caller")
TARGETS = _words("target tgt dst dest destination to receiver recipient alter infectee callee")
# The two ends' headers differ by one of these pairs, and may share any of PERSON.
ENDS = set(map(frozenset, product(SOURCES, TARGETS))) | _pairs("i/j u/v a/b s/t")
SUFFIXES = _pairs("1/2 0/1 x/y one/two first/second left/right")  # only beside one of PERSON
PERSON = _words(
    "id ids pid uid name label node vertex person people individual ind participant user agent "
    "actor subject member student pupil patient animal host case contact tag device p"
)
# A header that has only these words is not an end's.
MEASURES = _words(
    "t time times timestamp timestep datetime date day week month year hour hours minute minutes "
    "second seconds step start stop duration distance weight count row index"
)


def words(name: Hashable) -> list[str]:
    return [word.casefold() for word in WORD.findall(name)] if isinstance(name, str) else []


def named_ends(names: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The places of each two headers that could be the ends', such as user1_id and user2_id."""
    known = PERSON.union(*ENDS, *SUFFIXES)
    headers = {i: words(name) for i, name in enumerate(names)}
    # A wide matrix has many headers like p1 and p2, but few that are made of known words.
    usable = [i for i, header in headers.items() if header and known.issuperset(header)]
    return [(i, j) for i, j in combinations(usable, 2) if _are_ends(headers[i], headers[j])]


def _are_ends(one: list[str], other: list[str]) -> bool:
    shared, differing = set(one) & set(other), frozenset(one) ^ frozenset(other)
    if len(one) != len(other) or not shared <= PERSON:
        return False
    return differing in ENDS or (bool(shared) and differing in SUFFIXES)


def is_vague(name: Hashable) -> bool:
    """Whether an end's usual name is also usual for other things: times, or people themselves."""
    header = words(name)
    return header in (["from"], ["to"]) or (len(header) == 1 and len(header[0]) == 1)


def is_measure(name: Hashable) -> bool:
    header = words(name)
    return bool(header) and MEASURES.issuperset(header)
