"""Issues SamplingWarnings, or holds them for a caller that makes many fits."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from oddsocks.validation import SamplingWarning

# Python's own filters are shared by all threads, so changing them for a while is not safe.
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def warn(message: str, stacklevel: int) -> None:
    """`stacklevel` counts as it does for `warnings.warn`."""
    held = _held.get()
    if held is None:
        warnings.warn(message, SamplingWarning, stacklevel=stacklevel + 1)
    else:
        held.append(message)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collects what this thread would `warn` of."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
