"""Passes a Numba function the arguments that its Python function would get.

Numba binds keyword-only arguments and their defaults wrongly, so all go by position here.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oddsocks.data.values import is_named_tuple
from oddsocks.jit import Dispatcher


@lru_cache(maxsize=64)
def _later_parameters(function: Dispatcher, leading: int) -> dict[str, object]:
    """The name and default of each parameter after so many, in order."""
    later = list(inspect.signature(function.py_func).parameters.values())[leading:]
    return {parameter.name: parameter.default for parameter in later}


def from_python(function: Dispatcher, leading: int = 1) -> Callable[..., object]:
    """`function`, made safe to call with keywords after its `leading` arguments."""
    if not function.py_func.__code__.co_kwonlyargcount:
        return function
    defaults = _later_parameters(function, leading)
    return lambda *first, **named: function(*first, *(defaults | named).values())


class Overload(NamedTuple):
    """One compilation of a function. After `recompile()`, the new one does not equal it."""

    library: Any
    descriptor: Any
    signature: Any
    leading: int  # arguments that go by position
    names: tuple[str, ...]  # of the later ones that a call must give, in order

    @classmethod
    def of(
        cls,
        function: Dispatcher,
        leading: Sequence[types.Type],
        named: Mapping[str, types.Type],
        if_called: bool = False,
    ) -> Overload | None:
        """The one that takes these types. None if only the interpreter can make such a call.

        With `if_called`, also None unless it has been compiled for such leading arguments.
        """
        later = _later_parameters(function, len(leading))
        kinds = *leading, *(named.get(name, types.Omitted(later[name])) for name in later)
        if kinds not in function.overloads and function._can_compile:
            if if_called and all(
                met[: len(leading)] != tuple(leading) for met in function.signatures
            ):
                return None
            function.compile(kinds)
        compiled = function.overloads.get(kinds)
        if compiled is None or compiled.objectmode:
            signatures = function.nopython_signatures
            signature = function.typingctx.resolve_overload(function, signatures, kinds, {})
            if signature is None:
                return None
            compiled = function.overloads[signature.args]
        names = tuple(name for name in later if name in named)
        return cls(compiled.library, compiled.fndesc, compiled.signature, len(leading), names)

    def caller(self, function: Dispatcher) -> Any:
        """An intrinsic that calls it with a tuple of the leading arguments and those of `names`.

        That gives whether it raised, and its result. An exception is left set for the caller.
        """
        later = _later_parameters(function, self.leading)
        names = [None] * self.leading + list(later)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
            values = [
                context.cast(builder, *next(given), wanted)
                if name is None or name in self.names
                else context.get_constant_generic(builder, wanted, later[name])
                for name, wanted in zip(names, self.signature.args, strict=True)
            ]
            context.add_linking_libs([self.library])
            status, result = context.call_internal_no_propagate(
                builder, self.descriptor, self.signature, values
            )
            with builder.if_then(status.is_error, likely=False):
                python = context.get_python_api(builder)
                gil = python.gil_ensure()
                context.call_conv.raise_error(builder, python, status)
                python.gil_release(gil)
            return context.make_tuple(builder, signature.return_type, [status.is_error, result])

        @intrinsic
        def call(typing: Any, arguments: Any) -> Any:
            return types.Tuple([types.boolean, self.signature.return_type])(arguments), generate

        return call


def for_numba(observed: Any) -> tuple[object, types.Type] | None:
    """The data as Numba can take them, and their type. None if that would lose something."""
    try:
        data = _as_arrays(observed)
        return data, numba.typeof(data)
    except ValueError:
        return None


def _as_arrays(data: Any) -> object:
    """Lists and pandas objects become arrays, and a ragged list a tuple."""
    if np.ma.is_masked(data):
        raise ValueError("Numba has no masked arrays")
    if np.isscalar(data) or data is None:
        return data
    if not isinstance(data, list | tuple):
        return _plain_array(data)
    if isinstance(data, list) and not any(map(np.ma.is_masked, data)):
        with suppress(ValueError):
            return _plain_array(data)
    parts = map(_as_arrays, data)
    return type(data)(*parts) if is_named_tuple(data) else tuple(parts)


def _plain_array(data: object) -> np.ndarray:
    array = np.array(data)
    if array.dtype.hasobject:
        raise ValueError("Numba has no arrays of objects")
    return array
