"""Keeps workers from repeating each other's noise, where a simulator does not draw from `rng`.

A copy of a generator would give the same draws in each process, and again in each call.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from oddsocks.runtime.modules import own_modules

NUMPY_GLOBAL = np.random.mtrand._rand  # behind `np.random.normal`, and SciPy's distributions
PYTHON_GLOBAL = random._inst  # behind `random.gauss`
SELF_SEEDING = (  # called with no arguments, each takes fresh entropy
    random.Random,
    np.random.RandomState,
    np.random.MT19937,
    np.random.PCG64,
    np.random.PCG64DXSM,
    np.random.Philox,
    np.random.SFC64,
)


def reduce_generator(value: object) -> Any:
    """For a pickler. A global generator arrives as the worker's own, and any other newly seeded."""
    if value is NUMPY_GLOBAL:
        return _numpy_global, ()
    if value is PYTHON_GLOBAL:
        return _python_global, ()
    if type(value) is np.random.RandomState:
        return np.random.RandomState, (value._bit_generator,)
    if type(value) in SELF_SEEDING:
        return type(value), ()
    return NotImplemented


def _numpy_global() -> np.random.RandomState:
    return NUMPY_GLOBAL


def _python_global() -> random.Random:
    return PYTHON_GLOBAL


def reseed() -> None:
    """Workers that were forked, or that import a module which seeds, all start in one state."""
    values = [value for module in own_modules().values() for value in list(vars(module).values())]
    value: Any
    for value in (NUMPY_GLOBAL, PYTHON_GLOBAL, *values):
        if type(value) is np.random.Generator:
            value = value.bit_generator
        if type(value) in (random.Random, np.random.RandomState):
            value.seed()
        elif type(value) in SELF_SEEDING:
            value.state = type(value)().state
