"""The axes of a model's outputs. `Axis.match` is the one place where labels are matched."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from oddsocks.data.dates import are_dates, as_dates, label_text, time_order
from oddsocks.data.values import Index, has_labels
from oddsocks.validation import did_you_mean, listing

NOWHERE = -1


class Axis:
    """Positions, without labels. A subclass says where a label lies, and how it is written."""

    labelled = False
    absent_is_gap = False  # observed data may leave labels out

    def __init__(self, size: int) -> None:
        self.size = size

    def match(
        self, given: Index, who: str, *, observed: bool, spare: bool = False
    ) -> np.ndarray | None:
        """For each position, the entry of `given` that belongs there, or NOWHERE for a gap.

        Where both sides have labels, those decide. Otherwise position does, and the answer is
        None, except that `observed` dates are put in order. With `spare`, `given` may have more
        labels than the axis.
        """
        sources = self.permutation(given)
        if sources is not None:
            return sources
        positions = self.locate(given, who)
        if positions is None:
            return time_order(given, who) if observed else None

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
        found = positions[positions != NOWHERE]
        if not len(found) and are_dates(self.labels) and are_dates(given):
            return self._locate_dates(given, who)
        if self.labelled and has_labels(given):
            return positions
        # A default index still names its rows, after they are shuffled or some are dropped.
        covered = np.bincount(found, minlength=self.size).all()
        if covered and (self.labelled or len(given) == self.size):
            return positions
        return None

    def _locate_dates(self, given: Index, who: str) -> np.ndarray:
        """The two sides may spell them differently."""
        ours, theirs = as_dates(self.labels, "the model"), as_dates(given, who)
        assert ours is not None and theirs is not None
        return _positions(ours.tolist(), theirs.tolist())

    def stray_message(self, given: Index, strays: np.ndarray, who: str) -> str:
        label = given[strays[0]]
        return (
            f"{who} has {listing([label])}{did_you_mean(label, self.labels)}, "
            f"where the {self.noun} {listing(self.labels)} were expected"
        )

    def text(self, position: int) -> str:
        return label_text(self.labels[position])

    def holds_words(self) -> bool:
        return all(isinstance(label, str) for label in self.labels) and not are_dates(self.labels)

    @property
    def coordinates(self) -> np.ndarray | None:
        if isinstance(self.labels, list) or self.labels.dtype.kind not in "iufM":
            return None
        return np.asarray(self.labels)


def _are_alike(one: Index, other: Index) -> bool:
    """Whether pandas can compare them, without guessing how to convert one."""
    if isinstance(one, list) or isinstance(other, list) or one.nlevels != other.nlevels:
        return False
    kinds = {one.dtype.kind, other.dtype.kind}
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
