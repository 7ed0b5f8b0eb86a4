"""Numba simulators and likelihoods."""

from __future__ import annotations

from functools import cache

import numba
import numpy as np
from numba import types

from oddsocks.core.columns import Columns
from oddsocks.core.random import NumpyStream
from oddsocks.data.forms import Form
from oddsocks.jit import Dispatcher
from oddsocks.jit.calls import Overload, for_numba, from_python
from oddsocks.jit.entries import arguments_at, compile_entry, needs_turns
from oddsocks.jit.slot import Slot
from oddsocks.models._function import Batched, Compiled, Function, OneAtATime


def compile_simulator(function: Dispatcher, columns: Columns, form: Form, batch: bool) -> Function:
    if not batch:
        return _compile(function, columns, form, None, _generator_type())
    kinds = {name: argument.kind(batch) for name, argument in arguments_at(columns).items()}
    Overload.of(function, [_generator_type()], kinds)  # compiling starts any threading layer
    return _thread_safe(Batched(from_python(function), columns, form))


def compile_likelihood(function: Dispatcher, columns: Columns, observed: object) -> Function:
    converted = for_numba(observed)
    if converted is None:
        return _thread_safe(Function(function.py_func, columns, Form(()), observed))
    return _compile(function, columns, Form(()), *converted)


def _compile(
    function: Dispatcher, columns: Columns, form: Form, observed: object, first: types.Type
) -> Function:
    source = NumpyStream()
    slot = Slot(source.generator if first == _generator_type() else observed, first)
    entry = compile_entry(function, [slot], arguments_at(columns), form)
    if entry is None:  # it returns what only Python can read, such as a list
        return _thread_safe(Function(from_python(function), columns, form, observed))
    compiled = Compiled(from_python(function), columns, form, observed, source, entry)
    return _thread_safe(compiled) if entry.parallel else compiled


def _thread_safe(function: Function) -> Function:
    return OneAtATime(function) if needs_turns() else function


@cache
def _generator_type() -> types.Type:
    return numba.typeof(np.random.default_rng(0))
