"""Gives a Numba function a C entry point, so that the loops call it without the interpreter."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from oddsocks.core.columns import Columns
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
SCALARS = (types.Integer, types.Float, types.Boolean)


@intrinsic
def _store(typing: Any, address: Any, value: Any) -> Any:
    """Leaves a reference to Numba's own form of `value` at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, value, arguments[1])
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(address, value), generate


def _loader(kind: Any, borrow: bool) -> Any:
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
def _park(address: int, value: Any) -> None:
    _store(address, value)  # type: ignore[call-arg]  # Numba supplies the first argument


@lru_cache(maxsize=32)
def _releaser(kind: Any) -> Callable[[int], None]:
    take = _loader(kind, borrow=False)

    @numba.njit(types.none(types.intp))
    def release(address: int) -> None:
        take(address)

    return release


class _Slot:
    """The entry's first argument, unboxed once: a Generator, or the observed data."""

    def __init__(self, value: Any) -> None:
        memory = np.zeros(64 + 8 * np.size(value) * isinstance(value, tuple), np.int64)
        self.address, release = memory.ctypes.data, _releaser(numba.typeof(value))
        _park(self.address, value)
        weakref.finalize(self, lambda: (release(memory.ctypes.data), value))


@lru_cache(maxsize=64)
def _entry(function: Any, first: Any, places: tuple[Any, ...], width: int, shape: Any) -> Any:
    """None if the function returns something that only Python can read, such as a dict."""
    arguments = []
    for name, start, size, own, whole in places:
        value = f"theta[{start}:{start + size}].copy().reshape({own})" if own else f"theta[{start}]"
        typed = f"{value}.astype(np.int64)" if own else f"np.int64({value})"
        arguments.append(f"{name}={typed if whole else value}")
    scope = {"function": function, "numba": numba, "np": np, "load": _loader(first, borrow=True)}
    exec(f"def by_name(first, theta): return function(first, {', '.join(arguments)})", scope)
    by_name = scope["by_name"] = numba.njit((first, types.float64[::1]))(scope["by_name"])
    result: Any = by_name.nopython_signatures[0].return_type
    size, parts = int(np.prod(shape)), getattr(result, "types", ())

    if isinstance(result, SCALARS) and size == 1:
        store = "    output[0] = result"
    elif isinstance(result, types.BaseTuple) and shape == (len(parts),):
        if not all(isinstance(part, SCALARS) for part in parts):
            return None
        store = "\n".join(f"    output[{i}] = result[{i}]" for i in range(size))
    elif isinstance(result, types.Array) and isinstance(result.dtype, SCALARS):
        padded = (1,) * (result.ndim - len(shape)) + shape
        if len(padded) != result.ndim:
            return None
        store = STORE_ARRAY.format(shape=padded)
    else:
        return None
    exec(ENTRY.format(store=store, width=width, size=size), scope)
    return numba.cfunc(types.intc(types.intp, POINTER, POINTER))(scope["entry"])


def _compile(function: Any, columns: Columns, form: Form, observed: Any, first: Any) -> Function:
    places = tuple((p.name, p.start, p.size, p.shape, p.whole) for p in columns.places.values())
    entry = _entry(function, first, places, max(columns.width, 1), form.shape)
    if entry is None:
        return Function(function, columns, form, observed)

    def bind(generator: Any) -> _Slot:
        slot = _Slot(generator if observed is None else observed)
        slot.entry = entry  # type: ignore[attr-defined]  # outlives the cache
        return slot

    return Compiled(function, columns, form, observed).attach(entry.address, bind)


def compile_simulator(function: Any, columns: Columns, form: Form) -> Function:
    return _compile(function, columns, form, None, _generator_type())


def compile_likelihood(function: Any, columns: Columns, observed: Any) -> Function:
    observed = (
        observed if isinstance(observed, tuple) or np.isscalar(observed) else np.array(observed)
    )
    return _compile(function, columns, Form(()), observed, numba.typeof(observed))


@lru_cache(maxsize=1)
def _generator_type() -> Any:
    return numba.typeof(np.random.default_rng(0))
