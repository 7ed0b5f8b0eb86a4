"""Chooses the instruction set.

On x86-64, setup.py builds the modules that have vector loops again for each wider set, into the
folders `_avx2` and `_avx512` of their packages. No build reorders a sum or fuses a multiply-add,
so all give the same bits.
"""

from __future__ import annotations

import os
from collections.abc import MutableSequence

import numpy as np

VARIABLE = "ODDSOCKS_INSTRUCTIONS"
# Narrowest first, with NumPy's names for each. AVX-512 counts from Ice Lake on, since it slows
# the clock of older processors, and so the scalar code around it.
WIDER_SETS = {"avx2": {"AVX2", "X86_V3"}, "avx512": {"AVX512_ICL"}}


def supported() -> list[str]:
    """The instruction sets that this machine can run, narrowest first."""
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    features = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return ["baseline", *(name for name, needed in WIDER_SETS.items() if features & needed)]


def _choose() -> str:
    names = supported()
    name = os.environ.get(VARIABLE) or names[-1]
    if name not in names:
        raise ValueError(f"on this machine {VARIABLE} must be one of {names}, not {name!r}")
    return name


CHOSEN = _choose()


def prefer_widest_build(package_path: MutableSequence[str]) -> None:
    """Makes a package look for its modules among those of the chosen set first."""
    package_path.insert(0, os.path.join(package_path[0], f"_{CHOSEN}"))
