"""Digests that stay the same from one process to the next."""

from __future__ import annotations

import functools
import hashlib
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
DEEPEST = 4  # containers within containers, which may hold themselves

Filter = Callable[[Any], bool]  # whether a value that a function can see counts toward its digest


def digest(value: Any, surroundings: bool = False) -> str:
    """A function counts by its code and, with `surroundings`, by the numbers that it can see."""
    return _digest(value, _is_plain if surroundings else lambda _: False)


def full_digest(value: Any) -> str:
    """A function counts by the arrays, lists and dicts that it can see too, as they are now.

    They may be a simulator's scratch space, so this is no digest to keep in a file.
    """
    return _digest(value, _is_data)


def _digest(value: Any, counts: Filter) -> str:
    hasher = hashlib.sha256()
    for piece in _pieces(value, counts, set()):
        hasher.update(piece)
    return hasher.hexdigest()[:32]


def _pieces(value: Any, counts: Filter, seen: set[int]) -> Iterator[Any]:
    value = getattr(value, "py_func", value)
    parts: Any = ()
    if isinstance(value, PLAIN):
        yield f"{value.item() if isinstance(value, np.generic) else value!r};".encode()
    elif isinstance(value, np.ndarray) and value.dtype.kind != "O":
        yield f"{value.dtype.str}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, tuple | list):
        parts = len(value), *value
    elif isinstance(value, frozenset | set):
        parts = sorted(map(repr, value))
    elif isinstance(value, dict):
        parts = value.items()
    elif callable(getattr(value, "identity", None)):
        parts = (value.identity(),)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        parts = (array.tolist() if array.dtype.kind == "O" else array,)
    elif isinstance(value, types.CodeType):
        parts = value.co_code, value.co_consts, value.co_names
    elif isinstance(value, functools.partial):
        parts = value.func, list(filter(counts, [*value.args, *value.keywords.values()]))
    elif isinstance(value, types.MethodType):
        parts = value.__func__, value.__self__
    elif isinstance(value, types.FunctionType) and id(value) not in seen:
        seen.add(id(value))
        visible = [value.__globals__.get(name) for name in value.__code__.co_names]
        visible += [cell.cell_contents for cell in value.__closure__ or ()]
        visible += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        parts = value.__code__, list(filter(counts, visible))
    else:
        name = getattr(value, "__name__", type(value).__name__)
        parts = name, list(filter(counts, getattr(value, "__dict__", {}).values()))
    for part in parts:
        yield from _pieces(part, counts, seen)


def _is_plain(value: Any) -> bool:
    return isinstance(value, PLAIN)


def _is_data(value: Any, depth: int = DEEPEST) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return depth > 0 and all(_is_data(part, depth - 1) for part in value)
    return _is_plain(value) or hasattr(type(value), "__array__")
