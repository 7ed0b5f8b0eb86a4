"""Users' Numba functions, called without the interpreter. Only the submodules import Numba."""

from __future__ import annotations

from typing import Any

Dispatcher = Any  # what `numba.njit` returns


def is_jitted(function: object) -> bool:
    return hasattr(function, "py_func") and hasattr(function, "nopython_signatures")
