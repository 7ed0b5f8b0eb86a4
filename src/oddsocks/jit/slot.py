"""Keeps a Python value in Numba's own form, so that compiled code reads it without unboxing."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic


class Slot:
    """Compiled code gets `value` back as `borrow(address)[0]`, with `borrow = reader(kind)`.

    The value lies in a tuple. Through 0.65, Numba strips all reference counting from a function
    that takes only arrays and numbers, and would free a bare array as soon as it was stored.
    """

    def __init__(self, value: object, kind: types.Type) -> None:
        self.kind = kind
        self.address = _store_tuple((value,))
        release = _releaser(kind)
        # Numba's form of a Generator points into `value`, which must live as long.
        finalizer = weakref.finalize(self, lambda address, _: release(address), self.address, value)
        finalizer.atexit = False  # an abandoned block may still be reading it


def reader(kind: types.Type, take: bool = False) -> Any:
    """An intrinsic that reads a slot's tuple. With `take`, it also frees the slot."""
    boxed = types.Tuple([kind])

    @intrinsic
    def read(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(boxed).as_pointer())
            value = builder.load(pointer)
            if take:
                memory = builder.bitcast(pointer, context.get_value_type(types.voidptr))
                context.nrt.free(builder, memory)
            else:
                context.nrt.incref(builder, boxed, value)
            return value

        return boxed(address), generate

    return read


@intrinsic
def _store(typing: Any, kind: Any) -> Any:
    """The address of new memory that holds a reference to the argument."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [value] = arguments
        size = context.get_constant(types.intp, context.get_abi_sizeof(value.type))
        memory = context.nrt.allocate(builder, size)
        context.nrt.incref(builder, kind, value)
        builder.store(value, builder.bitcast(memory, value.type.as_pointer()))
        return builder.ptrtoint(memory, context.get_value_type(types.intp))

    return types.intp(kind), generate


@numba.njit
def _store_tuple(boxed: tuple[object]) -> int:
    return _store(boxed)  # type: ignore[call-arg]  # Numba supplies the first argument


@lru_cache(maxsize=32)
def _releaser(kind: types.Type) -> Callable[[int], None]:
    take = reader(kind, take=True)

    @numba.njit(types.none(types.intp))
    def release(address: int) -> None:
        take(address)

    return release
