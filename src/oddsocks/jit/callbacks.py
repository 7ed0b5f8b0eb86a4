"""Entry points for a Numba summary, distance, `where` or `derive`.

These draw nothing at random, so whatever an entry point declines is simply asked of Python.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from oddsocks.core.columns import Columns
from oddsocks.core.entry import Entry
from oddsocks.data.forms import Form, Keyed
from oddsocks.jit import Dispatcher
from oddsocks.jit.calls import from_python
from oddsocks.jit.entries import Argument, arguments_at, compile_entry, needs_turns


def rule_entry(function: Dispatcher, given: Columns, derived: Columns | None) -> Entry | None:
    """For `derive`, or without `derived` for `where`."""
    returned = Form(())
    if derived is not None:
        returned = Keyed({name: Form(place.shape) for name, place in derived.places.items()})
    return _if_thread_safe(compile_entry(function, (), arguments_at(given), returned))


def data_entry(function: Dispatcher, given: Form, count: int, returned: Form) -> Entry | None:
    """For a function of `count` sets of data, which lie end to end in the entry point's row.

    Counts may or may not come as integers, and the function may compile for only one of those. So
    each kind of arguments gets its entry point once a call from Python has met it.
    """
    if isinstance(given, Keyed):
        return None
    entry = None
    for fractions in itertools.product({False, given.whole}, repeat=count):
        arguments = [
            Argument(i * given.size, given.size, given.shape, given.whole, fractions[i])
            for i in range(count)
        ]
        added = compile_entry(function, arguments, {}, returned, if_called=True, otherwise=entry)
        entry = _if_thread_safe(added) or entry
    return entry


def data_call(function: Dispatcher, given: Form, count: int) -> tuple[Callable[..., Any], Form]:
    """The same from Python, and the form to pass it. Numba takes no dicts or pandas objects."""
    if isinstance(given, Keyed):
        return function.py_func, given
    return from_python(function, count), Form(given.shape, given.whole)


def _if_thread_safe(entry: Entry | None) -> Entry | None:
    return None if entry is None or (entry.parallel and needs_turns()) else entry
