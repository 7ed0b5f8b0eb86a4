"""The one file format: a NumPy .npz archive of plain arrays, with a JSON header. No pickle."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from oddsocks.files.replacing import replacing

VERSION = 2
MOST_BYTES = 2**35
# What a reader meets in a header or arrays that are not as they were written.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError)
Loaded = TypeVar("Loaded")


def write_archive(
    path: str | os.PathLike[str], kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"format": "oddsocks", "version": VERSION, "kind": kind, **header})
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def checksum(entries: object, arrays: Mapping[str, np.ndarray]) -> int:
    """Of some JSON and its arrays. An archive's own would not notice a member that was replaced."""
    total = zlib.crc32(json.dumps(entries).encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, total)
    return total


def read_archive(
    path: str | os.PathLike[str],
    readers: Mapping[str, Callable[[dict[str, Any], dict[str, np.ndarray]], Loaded]],
) -> Loaded:
    """`readers` has, for each kind of file that is welcome, a function of header and arrays."""
    damaged = ValueError(f"{path} is not an oddsocks file, or is cut short or damaged")
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                # Members are stored uncompressed, so a small file cannot unpack to a huge one.
                unpacked = sum(member.file_size for member in archive.zip.infolist())
                if unpacked > min(os.fstat(file.fileno()).st_size, MOST_BYTES):
                    raise damaged
                arrays = {name: archive[name] for name in archive.files}
            header = json.loads(arrays.pop("header").tobytes())
            ours, newer = header["format"] == "oddsocks", header["version"] > VERSION
            kind = str(header["kind"])
        except Exception as error:
            raise damaged from error
    if not ours:
        raise damaged
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this oddsocks reads up to "
            f"{VERSION}: upgrade oddsocks"
        )
    if kind not in readers:
        raise ValueError(f"{path} holds a {kind}, not a {' or '.join(readers)}")
    try:
        return readers[kind](header, arrays)
    except MALFORMED as error:
        raise damaged from error
