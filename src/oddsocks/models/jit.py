"""Gives a Numba function a C entry point, so that the loops call it without the interpreter."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from oddsocks.core.columns import Columns
from oddsocks.core.random import NumpyStream
from oddsocks.data.forms import Form
from oddsocks.models._function import Compiled, Function

# Numba has no keyword expansion, so the call is written out, in a function of its own: within a
# `try`, Numba binds keywords by position. An exception cannot cross a C boundary, so the entry
# returns 0, and the same call is then repeated from Python, where it raises.
ENTRY = """
def call(first, theta, output):
    try:
        result = by_name(first, theta)
    except Exception:
        return 0
{store}
    return 1

call = numba.njit(call)

def entry(slot, theta, output):
    return call(load(slot), numba.carray(theta, {width}), numba.carray(output, {size}))
"""
STORE_ARRAY = """\
    if result.shape != {shape}:
        return 0
    for i, value in enumerate(result.flat):
        output[i] = value"""
POINTER = types.CPointer(types.float64)
SLOT_WORDS = 64  # room for Numba's form of a Generator or an array
WORDS_AN_ENTRY = 8  # and for each entry of a tuple
SCALARS = (types.Integer, types.Float, types.Boolean)


@intrinsic
def _store(typing: Any, address: Any, value: Any) -> Any:
    """Leaves a reference to Numba's own form of `value` at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, value, arguments[1])
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(address, value), generate


def _loader(kind: types.Type, borrow: bool) -> Any:
    """Reads what `_store` left. Unless it borrows, it takes the reference away."""

    @intrinsic
    def load(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer())
            value = builder.load(pointer)
            if borrow:
                context.nrt.incref(builder, kind, value)
            return value

        return kind(address), generate

    return load


@numba.njit
def _park(address: int, value: object) -> None:
    _store(address, value)  # type: ignore[call-arg]  # Numba supplies the first argument


@lru_cache(maxsize=32)
def _releaser(kind: types.Type) -> Callable[[int], None]:
    take = _loader(kind, borrow=False)

    @numba.njit(types.none(types.intp))
    def release(address: int) -> None:
        take(address)

    return release


class _Slot:
    """The entry's first argument, unboxed once: a Generator, or the observed data."""

    def __init__(self, value: Any) -> None:
        words = SLOT_WORDS
        if isinstance(value, tuple):
            words += WORDS_AN_ENTRY * np.size(value)
        memory = np.zeros(words, np.int64)
        self.address = memory.ctypes.data
        release = _releaser(numba.typeof(value))
        _park(self.address, value)
        weakref.finalize(self, lambda: (release(memory.ctypes.data), value))


class _Argument(NamedTuple):
    """A parameter's `Place`, as a key for the cache."""

    name: str
    start: int
    size: int
    shape: tuple[int, ...]
    whole: bool

    def code(self) -> str:
        if self.shape:
            value = f"theta[{self.start}:{self.start + self.size}].copy().reshape({self.shape})"
            whole = f"{value}.astype(np.int64)"
        else:
            value = f"theta[{self.start}]"
            whole = f"np.int64({value})"
        return f"{self.name}={whole if self.whole else value}"


@lru_cache(maxsize=64)
def _entry(
    function: Callable[..., object],
    first: types.Type,
    arguments: tuple[_Argument, ...],
    width: int,
    shape: tuple[int, ...],
) -> Any:
    """None if the function returns something that only Python can read, such as a dict."""
    scope = {"function": function, "numba": numba, "np": np, "load": _loader(first, borrow=True)}
    keywords = ", ".join(argument.code() for argument in arguments)
    exec(f"def by_name(first, theta): return function(first, {keywords})", scope)
    by_name = scope["by_name"] = numba.njit((first, types.float64[::1]))(scope["by_name"])
    store = _storing_code(by_name.nopython_signatures[0].return_type, shape)
    if store is None:
        return None
    exec(ENTRY.format(store=store, width=width, size=math.prod(shape)), scope)
    return numba.cfunc(types.intc(types.intp, POINTER, POINTER))(scope["entry"])


def _storing_code(result: types.Type, shape: tuple[int, ...]) -> str | None:
    """Lines that copy a `result` of this Numba type to `output`, if there can be such."""
    if isinstance(result, SCALARS) and math.prod(shape) == 1:
        return "    output[0] = result"
    if isinstance(result, types.BaseTuple):
        parts = list(result)  # type: ignore[call-overload]
        if shape == (len(parts),) and all(isinstance(part, SCALARS) for part in parts):
            return "\n".join(f"    output[{i}] = result[{i}]" for i in range(len(parts)))
    if isinstance(result, types.Array) and isinstance(result.dtype, SCALARS):
        padded = (1,) * (result.ndim - len(shape)) + shape
        if len(padded) == result.ndim:
            return STORE_ARRAY.format(shape=padded)
    return None


def _compile(
    function: Callable[..., object],
    columns: Columns,
    form: Form,
    observed: object,
    first: types.Type,
) -> Function:
    places = columns.places.values()
    arguments = tuple(_Argument(p.name, p.start, p.size, p.shape, p.whole) for p in places)
    entry = _entry(function, first, arguments, max(columns.width, 1), form.shape)
    if entry is None:
        return Function(function, columns, form, observed)
    source = NumpyStream()
    slot = _Slot(source.generator if observed is None else observed)
    return Compiled(
        function,
        columns,
        form,
        observed,
        source,
        entry=entry.address,
        first=slot.address,
        kept=(entry, slot),
    )


def compile_simulator(function: Callable[..., object], columns: Columns, form: Form) -> Function:
    return _compile(function, columns, form, None, _generator_type())


def compile_likelihood(
    function: Callable[..., object], columns: Columns, observed: Any
) -> Function:
    if not (isinstance(observed, tuple) or np.isscalar(observed)):
        observed = np.array(observed)
    return _compile(function, columns, Form(()), observed, numba.typeof(observed))


@lru_cache(maxsize=1)
def _generator_type() -> types.Type:
    return numba.typeof(np.random.default_rng(0))
