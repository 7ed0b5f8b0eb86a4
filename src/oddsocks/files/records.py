"""Frozen dataclasses as JSON and named arrays, and back. Their annotations are the schema."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

Record = TypeVar("Record")


def encode(value: object, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`. Each array goes into `arrays` once, under its first path from `name`."""
    if isinstance(value, np.ndarray):
        name = next((earlier for earlier, array in arrays.items() if array is value), name)
        arrays[name] = value
        return name
    if isinstance(value, Enum):
        return value.name
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {key: encode(part, f"{name}.{key}", arrays) for key, part in parts.items()}
    if isinstance(value, tuple | list):
        return [encode(part, f"{name}.{i}", arrays) for i, part in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def decode(kind: type[Record], entry: Any, arrays: Mapping[str, np.ndarray]) -> Record:
    """The inverse of `encode`. A field that the entry lacks takes its default."""
    return _decode(kind, entry, arrays)


def _decode(kind: Any, entry: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if get_origin(kind) is types.UnionType:  # always X | None
        return None if entry is None else _decode(get_args(kind)[0], entry, arrays)
    if get_origin(kind) is tuple:  # always tuple[X, ...]
        return tuple(_decode(get_args(kind)[0], part, arrays) for part in entry)
    if kind is np.ndarray:
        return arrays[entry]
    if kind is types.NoneType:
        return None
    if issubclass(kind, Enum):
        return kind[entry]
    if hints := _field_types(kind):
        return kind(**{key: _decode(hints[key], part, arrays) for key, part in entry.items()})
    return kind(entry)


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind) if dataclasses.is_dataclass(kind) else {}
