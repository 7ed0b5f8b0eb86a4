"""Gives a Numba function a C entry point, so that the loops call it without the interpreter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from oddsocks.core.columns import LARGEST_INTEGER, Columns
from oddsocks.core.entry import Entry, Status
from oddsocks.data.forms import Form
from oddsocks.jit import Dispatcher
from oddsocks.jit.calls import Overload
from oddsocks.jit.slot import Slot, reader
from oddsocks.jit.storing import storing_code

ENTRY = """
def entry(slot, given_address, output_address):
    given = numba.carray(given_address, {width})
    output = numba.carray(output_address, {size})
    if not ({fits}):
        return UNFIT
    raised, result = call(({arguments}))
    if raised:
        return FAILED
{store}
    return DONE
"""
POINTER = types.CPointer(types.float64)


class Argument(NamedTuple):
    """A number or an array within the row of doubles that an entry point is given.

    From Python, one that should be `whole` comes as integers, unless it has `fractions` after all.
    """

    start: int
    size: int
    shape: tuple[int, ...]
    whole: bool
    fractions: bool = False

    @property
    def _integers(self) -> bool:
        return self.whole and not self.fractions

    @property
    def _values(self) -> str:
        return f"given[{self.start}:{self.start + self.size}]"

    def kind(self, batch: bool = False) -> types.Type:
        number = types.int64 if self._integers else types.float64
        dimensions = len(self.shape) + batch
        return types.Array(number, dimensions, "C") if dimensions else number

    def condition(self) -> str:
        """Code that says whether the row's values are of this kind."""
        return f"all_whole({self._values}) == {self._integers}" if self.whole else "True"

    def code(self) -> str:
        if not self.shape:
            return f"np.int64(given[{self.start}])" if self._integers else f"given[{self.start}]"
        copy = "astype(np.int64)" if self._integers else "copy()"
        return f"{self._values}.{copy}.reshape({self.shape})"


@numba.njit
def all_whole(values: np.ndarray) -> bool:
    whole = True
    for value in values:
        whole &= (abs(value) < LARGEST_INTEGER) & (np.floor(value) == value)
    return whole


def arguments_at(columns: Columns) -> dict[str, Argument]:
    return {p.name: Argument(p.start, p.size, p.shape, p.whole) for p in columns.places.values()}


def compile_entry(
    function: Dispatcher,
    leading: Sequence[Argument | Slot],
    named: Mapping[str, Argument],
    returned: Form,
    *,
    if_called: bool = False,
    otherwise: Entry | None = None,
) -> Entry | None:
    """For `function(*leading, **named)`. None if only Python can make the call or read its result.

    One of `leading` may be a slot. With `if_called`, it is also None unless Numba has already
    compiled the function for such arguments.
    """
    kinds = {name: argument.kind() for name, argument in named.items()}
    first_kinds = [a.kind if isinstance(a, Slot) else a.kind() for a in leading]
    overload = Overload.of(function, first_kinds, kinds, if_called)
    store = overload and storing_code(overload.signature.return_type, returned)
    if not overload or not store:
        return None

    arguments = [*leading, *(named[name] for name in overload.names)]
    read = [argument for argument in arguments if isinstance(argument, Argument)]
    slot = next((argument for argument in leading if isinstance(argument, Slot)), None)
    code = ENTRY.format(
        width=max((argument.start + argument.size for argument in read), default=1),
        size=returned.size,
        fits=" and ".join(argument.condition() for argument in read) or "True",
        arguments="".join(
            "borrow(slot)[0], " if isinstance(a, Slot) else f"{a.code()}, " for a in arguments
        ),
        store=store,
    )
    cfunc, parallel = _compiled(function, overload, slot.kind if slot else None, code)
    address = slot.address if slot else 0
    return Entry(cfunc.address, address, (cfunc, slot), parallel, otherwise)


@lru_cache(maxsize=64)
def _compiled(
    function: Dispatcher, overload: Overload, in_slot: types.Type | None, code: str
) -> tuple[Any, bool]:
    """The C function, and whether it or something that it calls starts Numba's own threads."""
    scope: dict[str, Any] = {status.name: int(status) for status in Status}
    scope |= {"numba": numba, "np": np, "all_whole": all_whole, "call": overload.caller(function)}
    if in_slot is not None:
        scope["borrow"] = reader(in_slot)
    exec(code, scope)
    cfunc = numba.cfunc(types.intc(types.intp, POINTER, POINTER))(scope["entry"])
    return cfunc, "numba_parallel_for" in cfunc.inspect_llvm()


def needs_turns() -> bool:
    """Numba's workqueue layer aborts the process if two threads start parallel loops at once."""
    try:
        return bool(numba.threading_layer() == "workqueue")
    except ValueError:  # nothing parallel has been compiled
        return False
