"""The plain constants and the helpers that a user's functions read, found in their bytecode.

A list, a dict or an array may be a counter or scratch space, and so may any name that the code
assigns to. Those are left to the replays.
"""

from __future__ import annotations

import dis
import functools
import inspect
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from oddsocks.files.fingerprint import PLAIN, digest
from oddsocks.runtime.modules import library_folders

LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "STORE_FAST_LOAD_FAST")  # prefixes
LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD")
ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")

Name = tuple[str, ...]  # ("self", "cap") for self.cap


def constants_of(functions: Iterable[object]) -> dict[str, str]:
    """A digest for each, by its name in the code."""
    search = _Search()
    for function in functions:
        search.visit((), function)
    return {
        ".".join(name): digest(values)
        for name, values in search.found.items()
        if search.assigned.isdisjoint(name)
    }


class _Search:
    def __init__(self) -> None:
        self.found: dict[Name, list[object]] = {}
        self.assigned: set[str] = set()
        self._seen: set[tuple[int, int]] = set()
        self._homes: set[str] = set()  # the modules of the functions that the user passed

    def visit(self, name: Name, value: Any, owner: object = None) -> None:
        """`name` is empty for what the user passed. `owner` is the `self` of a method."""
        value = getattr(value, "py_func", value) if callable(value) else value
        if _is_constant(value):
            self._note(name, value)
        elif isinstance(value, functools.partial):
            for key, argument in [*enumerate(value.args), *value.keywords.items()]:
                self.visit((*name, f"argument {key}"), argument)
            self.visit(name, value.func)
        elif isinstance(value, types.MethodType):
            self.visit(name, value.__func__, value.__self__)
        elif isinstance(value, types.FunctionType):
            if not name:
                self._homes.add(value.__module__)
            if self._is_users(value):
                self._note(name, value.__code__)
                self._read(value, owner)
        elif callable(value) and isinstance(type(value).__call__, types.FunctionType):
            self.visit(name, type(value).__call__, value)

    def _note(self, name: Name, value: object) -> None:
        if name:
            self.found.setdefault(name, []).append(value)

    def _is_users(self, function: types.FunctionType) -> bool:
        """A library may be upgraded between two calls."""
        if str(function.__module__).partition(".")[0] == "oddsocks":
            return False
        is_installed = function.__code__.co_filename.startswith(library_folders())
        return function.__module__ in self._homes or not is_installed

    def _read(self, function: types.FunctionType, owner: object) -> None:
        if (id(function), id(owner)) in self._seen:
            return
        self._seen.add((id(function), id(owner)))
        instructions = list(_instructions(function.__code__))
        self.assigned.update(step.argval for step in instructions if step.opname in ASSIGNMENTS)
        enclosed = _enclosed(function, owner)
        for is_global, name in dict.fromkeys(_names_read(instructions)):
            scope = function.__globals__ if is_global else enclosed
            if name[0] in scope:
                self._follow(name, scope[name[0]])

    def _follow(self, name: Name, value: Any) -> None:
        """Along the attributes, as far as that runs none of the user's code."""
        owner = None
        for length, attribute in enumerate(name[1:], 1):
            if _is_constant(value):
                name = name[:length]
                break
            holder, value = value, inspect.getattr_static(value, attribute, NotImplemented)
            is_method = value is getattr(type(holder), attribute, None)
            owner = holder if is_method else None
            if isinstance(value, types.MemberDescriptorType):  # a slot
                value = getattr(holder, attribute, NotImplemented)
            elif isinstance(value, property):
                value = value.fget
        self.visit(name, value, owner)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return isinstance(value, PLAIN)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """With those of its comprehensions and inner functions."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _names_read(instructions: list[dis.Instruction]) -> Iterator[tuple[bool, Name]]:
    """Whether each is a global, and the attributes that are looked up on it."""
    for i, step in enumerate(instructions):
        if step.opname.startswith(LOADS):
            # From Python 3.13, one instruction may load two names.
            *earlier, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
            yield from ((False, (name,)) for name in earlier)
            following = (instructions[j] for j in range(i + 1, len(instructions)))
            lookups = takewhile(lambda later: later.opname in LOOKUPS, following)
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            yield is_global, (last, *(lookup.argval for lookup in lookups))


def _enclosed(function: types.FunctionType, owner: object) -> dict[str, object]:
    """The local names whose values are known before a call."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    known = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
    known |= function.__kwdefaults__ or {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not bound yet
            known[name] = cell.cell_contents
    if owner is not None and positional:
        known[positional[0]] = owner
    return known
