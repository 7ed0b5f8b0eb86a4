"""Gives a Numba function a C entry point, so that the loops call it without the interpreter."""

from __future__ import annotations

import itertools
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from oddsocks.core.columns import Columns
from oddsocks.core.random import NumpyStream
from oddsocks.data.forms import Form
from oddsocks.models._function import Batched, Compiled, Function, OneAtATime
from oddsocks.models.jit_calls import Dispatcher, Overload, for_numba, from_python
from oddsocks.models.jit_slot import Slot, reader

# The entry returns 0 if the function raised, or gave a result of the wrong shape.
ENTRY = """
@numba.njit
def attempt(first, theta, output):
    raised, result = call((first, {arguments}))
    if raised:
        return 0
{store}
    return 1

def entry(slot, theta, output):
    return attempt(borrow(slot)[0], numba.carray(theta, {width}), numba.carray(output, {size}))
"""
STORE_ARRAY = """\
    if {fits}:
        for i, value in enumerate(result.flat):
            output[i] = value
    elif result.size == 1 and np.isnan(np.float64(result.flat[0])):
        for i in range(len(output)):
            output[i] = np.nan
    else:
        return 0"""
POINTER = types.CPointer(types.float64)
SCALARS = (types.Integer, types.Float, types.Boolean)


class _Argument(NamedTuple):
    """A parameter's `Place`, as a key for the cache."""

    start: int
    size: int
    shape: tuple[int, ...]
    whole: bool

    def kind(self, batch: bool) -> types.Type:
        number = types.int64 if self.whole else types.float64
        dimensions = len(self.shape) + batch
        return types.Array(number, dimensions, "C") if dimensions else number

    def code(self) -> str:
        if self.shape:
            value = f"theta[{self.start}:{self.start + self.size}].copy().reshape({self.shape})"
            return f"{value}.astype(np.int64)" if self.whole else value
        return f"np.int64(theta[{self.start}])" if self.whole else f"theta[{self.start}]"


class _Entry(NamedTuple):
    cfunc: Any
    parallel: bool  # it, or something that it calls, starts Numba's own threads


def compile_simulator(function: Dispatcher, columns: Columns, form: Form, batch: bool) -> Function:
    if not batch:
        return _compile(function, columns, form, None, _generator_type())
    kinds = {name: argument.kind(batch) for name, argument in _arguments(columns).items()}
    Overload.of(function, _generator_type(), kinds)  # compiling starts any threading layer
    return _thread_safe(Batched(from_python(function), columns, form))


def compile_likelihood(function: Dispatcher, columns: Columns, observed: object) -> Function:
    converted = for_numba(observed)
    if converted is None:
        return _thread_safe(Function(function.py_func, columns, Form(()), observed))
    return _compile(function, columns, Form(()), *converted)


def _compile(
    function: Dispatcher, columns: Columns, form: Form, observed: object, first: types.Type
) -> Function:
    arguments = _arguments(columns)
    overload = Overload.of(function, first, {n: a.kind(False) for n, a in arguments.items()})
    store = overload and _storing_code(overload.signature.return_type, form)
    if not overload or not store:  # it returns what only Python can read, such as a dict
        return _thread_safe(Function(from_python(function), columns, form, observed))

    passed = ", ".join(arguments[name].code() for name in overload.names)
    code = ENTRY.format(arguments=passed, store=store, width=max(columns.width, 1), size=form.size)
    entry = _entry(function, overload, first, code)
    source = NumpyStream()
    slot = Slot(source.generator if first == _generator_type() else observed, first)
    compiled = Compiled(
        from_python(function),
        columns,
        form,
        observed,
        source,
        entry=entry.cfunc.address,
        first=slot.address,
        kept=(entry, slot),
    )
    return _thread_safe(compiled) if entry.parallel else compiled


def _arguments(columns: Columns) -> dict[str, _Argument]:
    return {p.name: _Argument(p.start, p.size, p.shape, p.whole) for p in columns.places.values()}


@lru_cache(maxsize=64)
def _entry(function: Dispatcher, overload: Overload, first: types.Type, code: str) -> _Entry:
    scope = {"numba": numba, "np": np, "call": overload.caller(function), "borrow": reader(first)}
    exec(code, scope)
    cfunc = numba.cfunc(types.intc(types.intp, POINTER, POINTER))(scope["entry"])
    return _Entry(cfunc, "numba_parallel_for" in cfunc.inspect_llvm())


def _thread_safe(function: Function) -> Function:
    """Numba's workqueue layer aborts the process if two threads start parallel loops at once."""
    try:
        layer = numba.threading_layer()
    except ValueError:  # nothing parallel has been compiled
        return function
    return OneAtATime(function) if layer == "workqueue" else function


def _storing_code(result: types.Type, form: Form) -> str | None:
    """Lines that do what `form.flatten` does to a `result` of this type, if there can be such."""
    if isinstance(result, SCALARS) and form.size == 1:
        return "    output[0] = result"
    if isinstance(result, types.BaseTuple) and (order := _order_of_entries(result, form)):
        return "\n".join(f"    output[{i}] = result[{entry}]" for i, entry in enumerate(order))
    if isinstance(result, types.Array) and isinstance(result.dtype, SCALARS):
        shapes = _equivalent_shapes(form.shape, result.ndim)
        if shapes:
            return STORE_ARRAY.format(fits=" or ".join(f"result.shape == {s}" for s in shapes))
    return None


def _order_of_entries(result: Any, form: Form) -> list[int] | None:
    """For each output, the entry of a tuple of numbers that holds it. Names may reorder them."""
    if not all(isinstance(part, SCALARS) for part in result):
        return None
    positions = range(len(result))
    named = isinstance(result, types.BaseNamedTuple)
    try:
        flat = form.flatten(result.instance_class(*positions) if named else tuple(positions))
    except (TypeError, ValueError):  # a call from Python will say why
        return None
    return flat.astype(int).tolist()


def _equivalent_shapes(shape: tuple[int, ...], dimensions: int) -> list[tuple[int, ...]]:
    """Those of so many dimensions that differ from `shape` only by axes of length 1."""
    lengths = [length for length in shape if length != 1]
    shapes = []
    for axes in itertools.combinations(range(dimensions), len(lengths)):
        placed = dict(zip(axes, lengths, strict=True))
        shapes.append(tuple(placed.get(axis, 1) for axis in range(dimensions)))
    return shapes


@cache
def _generator_type() -> types.Type:
    return numba.typeof(np.random.default_rng(0))
