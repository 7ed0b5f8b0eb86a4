"""Damages a saved file in a way that leaves it a sound archive."""

import json

import numpy as np
from hypothesis import strategies as st

from oddsocks.files.archive import checksum

VALUES = [-1, 0, 3, 10**15, 0.5, np.nan, np.inf, None, "text", [], {}]
RESHAPINGS = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[:0],
    lambda array: array[None],
    lambda array: np.concatenate([array, array], axis=-1),
    lambda array: array.ravel(),
    lambda array: array.astype(np.float32),
    lambda array: array.astype(str),
]


def read(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write(path, header, arrays):
    with open(path, "wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def reseal(path):
    """Gives a checkpoint the checksum of what it now holds."""
    header, arrays = read(path)
    header["checksum"] = checksum([header.get("contents"), header.get("state")], arrays)
    write(path, header, arrays)


def places(entry):
    """Each container within some JSON, with each of its keys."""
    if isinstance(entry, dict | list):
        for key in entry if isinstance(entry, dict) else range(len(entry)):
            yield entry, key
            yield from places(entry[key])


def mutate(path, data):
    """Changes or drops one entry of the header, or one array, as Hypothesis's `data` choose."""
    header, arrays = read(path)
    kind = data.draw(st.sampled_from(["entry", "no entry", "shape", "number", "no array"]))
    container, key = data.draw(st.sampled_from(list(places(header))))
    name = data.draw(st.sampled_from(sorted(arrays)))
    if kind == "entry":
        container[key] = data.draw(st.sampled_from(VALUES))
    elif kind == "no entry":
        del container[key]
    elif kind == "shape":
        arrays[name] = data.draw(st.sampled_from(RESHAPINGS))(arrays[name])
    elif kind == "number" and arrays[name].size:
        numbers = [-1, 0, 10**15, *([np.nan, np.inf] if arrays[name].dtype == float else [])]
        place = data.draw(st.integers(0, arrays[name].size - 1))
        arrays[name].flat[place] = data.draw(st.sampled_from(numbers))
    else:
        del arrays[name]
    write(path, header, arrays)
