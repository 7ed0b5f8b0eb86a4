"""Issues SamplingWarnings, or holds them for a caller that makes many fits."""

from __future__ import annotations

import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

from oddsocks.validation import SamplingWarning

# Python's own filters are shared by all threads, so changing them for a while is not safe.
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def warn(message: str) -> None:
    """The warning points at the user's own line."""
    held = _held.get()
    if held is None:
        warnings.warn(message, SamplingWarning, stacklevel=_own_frames() + 1)
    else:
        held.append(message)


def _own_frames() -> int:
    """How many calls deep in this package its caller is."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return len(list(takewhile(lambda package: package == "oddsocks", packages)))


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collects what this thread would `warn` of."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
