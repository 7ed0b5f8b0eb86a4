"""Builds every .pyx under src/ against CPython's stable ABI. The metadata is in pyproject.toml."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("ODDSOCKS_BOUNDS_CHECKS") == "1"
SANITIZE = ["-fsanitize=address", "-g"] if os.environ.get("ODDSOCKS_SANITIZE") == "1" else []
SHARED = "oddsocks.core._cyutility"
NUMPY = Path(np.get_include())
MSVC = sys.platform == "win32"
# No fused multiply-adds, so that a seed gives the same bits at every width, on x86-64 and on ARM.
# The other two let a compiler vectorise loops that hold square roots and comparisons.
FLAGS = [] if MSVC else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]

# These are built again for each wider instruction set: see core/vector/instructions.py.
VECTORISED = {
    "oddsocks.core.distance",
    "oddsocks.core.kernel",
    "oddsocks.core.mixture",
    "oddsocks.core.prior",
    "oddsocks.core.vector.maths",
    "oddsocks.core.vector.streams",
    "oddsocks.models._socks",
    "oddsocks.neural.dense",
    "oddsocks.neural.density.adam",
    "oddsocks.neural.density.loss",
    "oddsocks.neural.density.perceptron",
}
AVX512 = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
WIDER_SETS = {
    "avx2": ["/arch:AVX2"] if MSVC else ["-mavx2"],
    "avx512": ["/arch:AVX512"] if MSVC else AVX512,
}


def extension(name: str, source: Path, flags: Sequence[str] = (), depends: Sequence[str] = ()):
    return Extension(
        name,
        [source.as_posix()],
        depends=list(depends),
        include_dirs=[str(NUMPY), "src", "src/oddsocks/core"],
        library_dirs=[str(NUMPY.parent / "lib"), str(NUMPY.parents[1] / "random" / "lib")],
        libraries=["npyrandom", "npymath"] + ([] if MSVC else ["m"]),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=[*FLAGS, *flags, *SANITIZE],
        extra_link_args=SANITIZE,
        py_limited_api=True,
    )


def wider_build(name: str, instructions: str) -> Extension:
    """The same C, by way of a file of its own, since setuptools names objects after sources."""
    *package, module = name.split(".")
    generated = f"{name.replace('.', '/')}.c"
    source = Path("src", *package, f"_{instructions}", f"{module}.c")
    if not source.exists():
        source.parent.mkdir(exist_ok=True)
        source.write_text(f'#include "{generated}"\n')
    wider_name = ".".join([*package, f"_{instructions}", module])
    return extension(wider_name, source, WIDER_SETS[instructions], [f"src/{generated}"])


modules = [
    extension(".".join(path.with_suffix("").parts[1:]), path)
    for path in sorted(Path("src").rglob("*.pyx"))
]
modules = cythonize(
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
)
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    modules += [wider_build(name, wider) for name in sorted(VECTORISED) for wider in WIDER_SETS]
setup(
    ext_modules=modules,
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
