"""Pickles a run's shared object, with the user's functions in it, for other processes."""

from __future__ import annotations

import hashlib
import io
import pickle
import sys
from typing import Any

import cloudpickle

from oddsocks.runtime.modules import follow, versions
from oddsocks.runtime.randomness import reduce_generator, reseed


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        dispatchers = sys.modules.get("numba.core.dispatcher")
        if dispatchers is not None and issubclass(type(value), dispatchers.Dispatcher):
            return _reduce_jitted(value)
        reduced = reduce_generator(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced


def _reduce_jitted(function: Any) -> Any:
    """A worker keeps a Numba function by its id, so that must change with its globals."""
    contents = hashlib.sha256(cloudpickle.dumps(function.py_func)).hexdigest()
    state = function._reduce_states()
    return _rebuild_jitted, (type(function), state | {"uuid": state["uuid"] + contents})


def _rebuild_jitted(kind: Any, state: dict[str, object]) -> Any:
    return kind._rebuild(**state)


def pickled(shared: object) -> bytes:
    file = io.BytesIO()
    pickle.dump(versions(), file)
    try:
        _Pickler(file).dump(shared)
    except Exception as error:
        raise TypeError(
            f"workers in other processes need a model that can be pickled ({error}): "
            "open files and connections inside the simulator, or pass a ThreadPoolExecutor"
        ) from error
    return file.getvalue()


def unpickled(payload: bytes, elsewhere: bool) -> object:
    """`elsewhere` says that another process pickled it. An executor's workers may be threads."""
    file = io.BytesIO(payload)
    modules = pickle.load(file)
    if not elsewhere:
        return pickle.load(file)
    follow(modules)
    shared = pickle.load(file)
    reseed()
    return shared
