"""The axes of a model's outputs. `Axis.match` is the one place where labels are matched."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from oddsocks.data.moments import Calendar, Moments
from oddsocks.data.spellings import ambiguity, label_text, readings, time_order
from oddsocks.data.values import Index, has_labels
from oddsocks.validation import did_you_mean, listing

NOWHERE = -1
SAME_TIME = 1e-9  # times this close differ only by rounding


class Axis:
    """Positions, without labels. A subclass says where a label lies, and how it is written."""

    labelled = False
    absent_is_gap = False  # observed data may leave labels out

    def __init__(self, size: int) -> None:
        self.size = size
        self._last_match: tuple[Index, np.ndarray | None] | None = None

    def match_simulated(self, given: Index, who: str) -> np.ndarray | None:
        """For a simulation's table, which may have spare labels and often has the last one's."""
        last = self._last_match
        if last is None or not _are_same(last[0], given):
            last = self._last_match = given, self.match(given, who, observed=False, spare=True)
        return last[1]

    def match(
        self, given: Index, who: str, *, observed: bool, spare: bool = False
    ) -> np.ndarray | None:
        """For each position, the entry of `given` that belongs there, or NOWHERE for a gap.

        Where both sides have labels, those decide. Otherwise position does, and the answer is
        None, except that times are put in order. With `spare`, `given` may have more
        labels than the axis.
        """
        sources = self.permutation(given)
        if sources is not None:
            return sources
        positions = self.locate(given, who)
        if positions is None:
            if observed:
                self.check_positions(who)
            return time_order(given, who)

        known = positions != NOWHERE
        if not spare and not known.all():
            raise ValueError(self.stray_message(given, np.flatnonzero(~known), who))
        uses = np.bincount(positions[known], minlength=self.size)
        if (uses > 1).any():
            raise ValueError(f"{who} has {self.text(int(uses.argmax()))} more than once")
        if not uses.all() and not (observed and self.absent_is_gap):
            absent = listing(map(self.text, np.flatnonzero(uses == 0).tolist()))
            raise ValueError(f"{who} lacks {absent}: mark a gap with NaN")
        sources = np.full(self.size, NOWHERE)
        sources[positions[known]] = np.flatnonzero(known)
        return sources

    def permutation(self, given: Index) -> np.ndarray | None:
        """A short cut for `match` in the usual case, where `given` has just these labels."""
        return None

    def locate(self, given: Index, who: str) -> np.ndarray | None:
        """The position of each label, or NOWHERE. None if only one side has labels."""
        return None

    def check_positions(self, who: str) -> None:
        """Refuses observed data without labels, if their order would be in doubt."""

    def stray_message(self, given: Index, strays: np.ndarray, who: str) -> str:
        """The error for the entries `strays` of `given`, which `locate` could not place."""
        raise NotImplementedError

    def text(self, position: int) -> str:
        """The label at a position, for a reader."""
        return str(position)

    def holds_words(self) -> bool:
        """Whether each label can stand alone as a name."""
        return False

    @property
    def coordinates(self) -> np.ndarray | None:
        """Numbers or dates for a plot, if it has such."""
        return np.arange(self.size)


class Labels(Axis):
    """Distinct labels: the keys of a dict, a model's columns, or a pandas index."""

    def __init__(self, labels: Index, noun: str = "labels") -> None:
        super().__init__(len(labels))
        self.labels = labels
        self.noun = noun
        self.labelled = has_labels(labels)

    def permutation(self, given: Index) -> np.ndarray | None:
        if len(given) != self.size:
            return None
        if _are_alike(self.labels, given):
            return np.arange(self.size) if given.equals(self.labels) else None
        entry_of = {label: entry for entry, label in enumerate(given)}
        try:
            return np.array([entry_of[label] for label in self._listed])
        except KeyError:
            return None

    @cached_property
    def _listed(self) -> list[Hashable]:
        return list(self.labels)

    def locate(self, given: Index, who: str) -> np.ndarray | None:
        positions = _positions(self.labels, given)
        if self.labelled and has_labels(given):
            return self._respelled(positions, given, who)
        # A default index still names its rows, after they are shuffled or some are dropped.
        covered = np.bincount(positions[positions != NOWHERE], minlength=self.size).all()
        if covered and (self.labelled or len(given) == self.size):
            return positions
        return None

    @cached_property
    def _readings(self) -> list[Moments]:
        try:
            return readings(self.labels, "the model")
        except ValueError:  # as names they can still be matched
            return []

    def _respelled(self, positions: np.ndarray, given: Index, who: str) -> np.ndarray:
        """`positions`, unless the two sides spell the same times or numbers differently."""
        if (positions != NOWHERE).sum() in (self.size, len(given)) or not self._readings:
            return positions
        found = readings(given, who)
        placed = [
            _places_among(theirs, ours)
            for ours in self._readings
            for theirs in found
            if ours.dated == theirs.dated
        ]
        counts = [(places != NOWHERE).sum() for places in placed]
        best = [placed[i] for i, count in enumerate(counts) if count == max(counts) > 0]
        if any((places != best[0]).any() for places in best):
            if len(found) > 1:
                raise ambiguity(found, given, who)
            raise ambiguity(self._readings, self.labels, "observed")
        return best[0] if best else positions

    def stray_message(self, given: Index, strays: np.ndarray, who: str) -> str:
        label = given[strays[0]]
        return (
            f"{who} has {listing([label])}{did_you_mean(label, self.labels)}, "
            f"where the {self.noun} {listing(self.labels)} were expected"
        )

    def text(self, position: int) -> str:
        return label_text(self.labels[position])

    def holds_words(self) -> bool:
        return all(isinstance(label, str) for label in self.labels) and not self._readings

    @property
    def coordinates(self) -> np.ndarray | None:
        return self._readings[0].ends if len(self._readings) == 1 else None


def places_of(times: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each time is in the sorted `among`, or NOWHERE."""
    nearest = np.searchsorted(among, times - SAME_TIME).clip(max=len(among) - 1)
    return np.where(np.isclose(among[nearest], times, rtol=0, atol=SAME_TIME), nearest, NOWHERE)


def _places_among(theirs: Moments, ours: Moments) -> np.ndarray:
    order = ours.order()
    ours = ours.take(order)
    if ours.dated:
        calendar = Calendar.of(ours)
        places = places_of(calendar.days(theirs), calendar.days(ours))
    else:
        places = places_of(theirs.ends, ours.ends)
    if theirs.lengths is not None and ours.lengths is not None:
        places[~np.isclose(theirs.lengths, ours.lengths[places])] = NOWHERE
    return np.where(places == NOWHERE, NOWHERE, order[places])


def _are_same(one: Index, other: Index) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, list):
        return one == other
    return one.is_(other) or (one.dtype == other.dtype and one.equals(other))


def _are_alike(one: Index, other: Index) -> bool:
    """Whether pandas can compare them, without guessing how to convert one."""
    if isinstance(one, list) or isinstance(other, list) or one.nlevels != other.nlevels:
        return False
    kinds = {one.dtype.kind, other.dtype.kind}
    if "O" in kinds:  # it would parse text, to compare that with periods
        return one.dtype == other.dtype
    return len(kinds) == 1 or kinds <= set("iuf")


def _positions(labels: Index, given: Index) -> np.ndarray:
    if _are_alike(labels, given):
        return labels.get_indexer(given)
    position_of = {label: position for position, label in enumerate(labels)}
    return np.array([position_of.get(label, NOWHERE) for label in given], np.intp)


def arrange(array: np.ndarray, sources: np.ndarray | None, dimension: int) -> np.ndarray:
    """`array` in the order that `Axis.match` found, with NaN at each gap."""
    if sources is None:
        return array
    if len(sources) <= array.shape[dimension]:  # a gap means that there are too few entries
        return array.take(sources, dimension)
    # NOWHERE indexes the last entry, so one of NaN goes there.
    padding = [(0, int(d == dimension)) for d in range(array.ndim)]
    return np.pad(array, padding, constant_values=np.nan).take(sources, dimension)
