"""The user's own modules, which a worker imports for itself and then keeps."""

from __future__ import annotations

import importlib
import os
import site
import sys
import sysconfig
import threading
from functools import cache
from types import ModuleType
from typing import NamedTuple


class Version(NamedTuple):
    modified: float | None  # its file's time
    reloads: int


_sent: dict[str, tuple[object, Version]] = {}  # with the module's spec, which a reload replaces
_received: dict[str, Version] = {}  # in a worker
_reloading = threading.Lock()


def own_modules() -> dict[str, ModuleType]:
    """Those that come from neither the standard library nor an installed package."""
    modules = {}
    for name, module in sys.modules.copy().items():
        # A lazy module may load itself on any look at its attributes.
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and not file.startswith(library_folders()):
            modules[name] = module
    return modules


def versions() -> dict[str, Version]:
    """In the order of their latest loading. What `__main__` defines is sent to workers whole."""
    modules = own_modules().items()
    return {name: _version(name, m) for name, m in modules if m.__name__ != "__main__"}


def _version(name: str, module: ModuleType) -> Version:
    spec, version = _sent.get(name) or (module.__spec__, Version(_modified(module), 0))
    # IPython follows an edited file by patching its functions, which leaves the spec.
    patched = (
        "IPython.extensions.autoreload" in sys.modules and _modified(module) != version.modified
    )
    if patched or spec is not module.__spec__:
        version = Version(_modified(module), version.reloads + 1)
    _sent[name] = module.__spec__, version
    return version


def follow(wanted: dict[str, Version]) -> None:
    """In a worker, reloads what the caller has reloaded since its last call."""
    with _reloading:
        for name, version in wanted.items():
            if name in sys.modules and _received.get(name, version) != version:
                importlib.invalidate_caches()
                importlib.reload(sys.modules[name])
            _received[name] = version


def _modified(module: ModuleType) -> float | None:
    try:
        return os.path.getmtime(str(module.__file__))
    except OSError:
        return None


@cache
def library_folders() -> tuple[str, ...]:
    """Where code lies that is not the user's own."""
    stdlib = sysconfig.get_path("stdlib")
    folders = stdlib, *site.getsitepackages(), site.getusersitepackages()
    this_package = os.path.dirname(os.path.dirname(__file__))
    return tuple(folder + os.sep for folder in (*folders, this_package) if folder != sys.prefix)
