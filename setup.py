"""Builds every .pyx under src/ against CPython's stable ABI. The metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("ODDSOCKS_BOUNDS_CHECKS") == "1"
SANITIZE = ["-fsanitize=address", "-g"] if os.environ.get("ODDSOCKS_SANITIZE") == "1" else []
SHARED = "oddsocks.core._cyutility"
NUMPY = Path(np.get_include())
# No fused multiply-adds, so that a seed gives the same bits on x86-64 and on ARM.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]


def extension(name: str, source: Path) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[str(NUMPY), "src/oddsocks/core"],
        library_dirs=[str(NUMPY.parent / "lib"), str(NUMPY.parents[1] / "random" / "lib")],
        libraries=["npyrandom", "npymath"] + ([] if sys.platform == "win32" else ["m"]),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS + SANITIZE,
        extra_link_args=SANITIZE,
        py_limited_api=True,
    )


modules = [
    extension(".".join(path.with_suffix("").parts[1:]), path)
    for path in sorted(Path("src").rglob("*.pyx"))
]
setup(
    ext_modules=cythonize(
        [*modules, extension(SHARED, Path("src/oddsocks/core/_cyutility.c"))],
        include_path=["src"],
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
