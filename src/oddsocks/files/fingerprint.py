"""Digests that stay the same from one process to the next."""

from __future__ import annotations

import functools
import hashlib
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)


def digest(value: Any, surroundings: bool = False) -> str:
    """A function counts by its code and, with `surroundings`, by the numbers that it can see."""
    hasher = hashlib.sha256()
    for piece in _pieces(value, surroundings, set()):
        hasher.update(piece)
    return hasher.hexdigest()[:32]


def _pieces(value: Any, surroundings: bool, seen: set[int]) -> Iterator[Any]:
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
        parts = value.func, _steady([*value.args, *value.keywords.values()]) * surroundings
    elif isinstance(value, types.MethodType):
        parts = value.__func__, value.__self__
    elif isinstance(value, types.FunctionType) and id(value) not in seen:
        seen.add(id(value))
        visible = [value.__globals__.get(name) for name in value.__code__.co_names]
        visible += [cell.cell_contents for cell in value.__closure__ or ()]
        visible += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        parts = value.__code__, _steady(visible) * surroundings
    else:
        name = getattr(value, "__name__", type(value).__name__)
        parts = name, _steady(list(getattr(value, "__dict__", {}).values())) * surroundings
    for part in parts:
        yield from _pieces(part, surroundings, seen)


def _steady(values: list[Any]) -> list[Any]:
    """Lists, dicts and arrays are left out: they may be a simulator's scratch space."""
    return [value for value in values if isinstance(value, PLAIN)]
