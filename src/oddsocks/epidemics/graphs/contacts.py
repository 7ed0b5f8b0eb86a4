"""What every reader of a graph returns, and the weights on its edges."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsocks.epidemics.graphs.people import spelling

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Weight = Hashable  # the name of the edges' attribute, or True, False or None


class Contacts(NamedTuple):
    """One graph as it was read. Without a matrix, its people mix freely."""

    labels: Sequence[Hashable]
    matrix: csr_array | None = None  # sparse rows: row infects column
    labelled: bool = True  # or else the labels only count the people
    has_attributes: bool = False  # it is of a kind whose edges could carry a named weight


def adjacency(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> csr_array:
    """Parallel edges add their weights."""
    from scipy import sparse

    return sparse.csr_array((weights, (rows, columns)), shape=(size, size))


def is_named(weight: Weight) -> bool:
    return weight is not None and not isinstance(weight, bool)


def weight_name(weight: Weight, names: Collection[Hashable]) -> Hashable | None:
    """Which of the edges' attributes multiplies the rates, if any. It may not be among `names`."""
    if weight is False:
        return None
    wanted = weight if is_named(weight) else "weight"
    alike = [wanted] if wanted in names else [n for n in names if spelling(n) == spelling(wanted)]
    if weight is not None:
        return alike[0] if len(alike) == 1 else wanted
    if alike:
        raise ValueError(
            f"the edges carry a {alike[0]!r}: pass weight={alike[0]!r} to multiply each rate by "
            "it, or weight=False to ignore it"
        )
    return None


def checked_weights(weights: Any, ends_of: Callable[[int], object]) -> np.ndarray:
    """As floats. `ends_of` names the edge at a place, for an error."""
    array = as_weights(weights)
    if len(array) and not (array.min() >= 0 and array.max() < np.inf):
        bad = int(np.flatnonzero(~((array >= 0) & (array < np.inf)))[0])
        if np.isnan(array[bad]):
            raise ValueError(f"edge {ends_of(bad)} has a NaN weight: put 0 for no contact")
        kind = "a negative" if array[bad] < 0 else "an infinite"
        raise ValueError(f"edge {ends_of(bad)} has {kind} weight, {array[bad]}")
    return array


def as_weights(weights: Any) -> np.ndarray:
    try:
        if np.asarray(weights).dtype.kind in "mMc":
            raise TypeError("convert a duration to a number of seconds, say")
        return np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the weights must be numbers: {error}") from None
