"""Keeps a user's `np.seterr` for the user's code.

Underflow is routine in weights and densities, so a public call runs with NumPy no stricter than
it is by default. Simulations get the caller's own setting back, on whichever worker they run.
NumPy keeps the setting for each thread and context, so nothing here is seen from outside a call.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Class = TypeVar("Class", bound=type)
Modes = Mapping[str, Any]  # as from np.geterr

PUBLIC_SPECIAL_METHODS = ("__init__", "__call__")
PORTABLE = ("ignore", "warn", "raise", "print")  # the others need a handler, which stays behind

_callers_modes: ContextVar[Modes | None] = ContextVar("callers_modes", default=None)


def lenient(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """For each public function."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        modes: Modes = np.geterr()
        ours: dict[str, Any] = {
            kind: mode if mode == "ignore" else "warn" for kind, mode in modes.items()
        }
        ours["under"] = "ignore"
        if ours == modes:
            return function(*arguments, **options)
        token = _callers_modes.set(modes)
        try:
            with np.errstate(**ours):
                return function(*arguments, **options)
        finally:
            _callers_modes.reset(token)

    return call


def lenient_methods(cls: Class) -> Class:
    """For each public class."""
    for name, method in list(vars(cls).items()):
        is_public = not name.startswith("_") or name in PUBLIC_SPECIAL_METHODS
        if is_public and inspect.isfunction(method):
            setattr(cls, name, lenient(method))
    return cls


def as_caller(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """`function` under the setting of whoever made the public call, in any thread or process."""
    modes: Modes = _callers_modes.get() or np.geterr()
    portable = {kind: mode if mode in PORTABLE else "warn" for kind, mode in modes.items()}
    return functools.partial(_call_under, portable, function)


def _call_under(modes: Modes, function: Callable[..., Returned], *arguments: object) -> Returned:
    token = _callers_modes.set(None)
    try:
        with np.errstate(**modes):
            return function(*arguments)
    finally:
        _callers_modes.reset(token)
