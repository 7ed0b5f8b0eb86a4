"""Writes the code by which an entry point stores a function's result in a row of doubles."""

from __future__ import annotations

import itertools
from typing import Any

from numba import types

from oddsocks.data.forms import Form, Keyed

SCALARS = (types.Integer, types.Float, types.Boolean)
STORE_ARRAY = """\
    if {fits}:
        for i, value in enumerate({name}.flat):
            output[{start} + i] = value
    elif {name}.size == 1 and np.isnan(np.float64({name}.flat[0])):
        for i in range({size}):
            output[{start} + i] = np.nan
    else:
        return FAILED"""
# Python may still match other keys, such as dates in another spelling.
CHECK_KEYS = """\
    if len({name}) != {count} or {lacks}:
        return UNFIT"""


def storing_code(kind: types.Type, form: Form, name: str = "result", start: int = 0) -> str | None:
    """Lines that do what `form.flatten` does to a variable of this type, if there can be such.

    They fill `output` from `start` on, or return a `Status`.
    """
    if isinstance(kind, SCALARS) and form.size == 1:
        return f"    output[{start}] = {name}"
    if isinstance(kind, types.DictType | types.LiteralStrKeyDict):
        return _storing_dict(kind, form, name, start) if isinstance(form, Keyed) else None
    if isinstance(kind, types.BaseTuple) and (order := _order_of_entries(kind, form)):
        lines = [f"    output[{i}] = {name}[{entry}]" for i, entry in enumerate(order, start)]
        return "\n".join(lines)
    if isinstance(kind, types.Array) and isinstance(kind.dtype, SCALARS):
        shapes = _equivalent_shapes(form.shape, kind.ndim)
        if shapes:
            fits = " or ".join(f"{name}.shape == {shape}" for shape in shapes)
            return STORE_ARRAY.format(fits=fits, name=name, start=start, size=form.size)
    return None


def _storing_dict(kind: Any, form: Keyed, name: str, start: int) -> str | None:
    """Numba knows the keys of a dict of mixed values as it compiles, and of others as it runs."""
    lines = []
    if isinstance(kind, types.LiteralStrKeyDict):
        kinds = dict(zip(kind.fields, kind.types, strict=True))
    elif kind.key_type == types.unicode_type:
        kinds = {key: kind.value_type for key in form.parts if type(key) is str}
        lacks = " or ".join(f"{key!r} not in {name}" for key in kinds)
        lines.append(CHECK_KEYS.format(name=name, count=len(kinds), lacks=lacks))
    else:
        return None
    if kinds.keys() != form.parts.keys():
        return None
    for i, (key, part) in enumerate(form.parts.items()):
        stored = storing_code(kinds[key], part, f"{name}_{i}", start + form.starts[i])
        if stored is None:
            return None
        lines += [f"    {name}_{i} = {name}[{str(key)!r}]", stored]
    return "\n".join(lines)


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
