"""Compiles the simulator against the contracts of the installed oddsocks."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import oddsocks

PACKAGE = Path(oddsocks.__file__).parent

extension = Extension(
    "_arrivals",
    ["_arrivals.pyx"],
    include_dirs=[str(PACKAGE / "core")],
    # The base classes use the stable ABI. A subclass that does not will crash when it is freed.
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
)
setup(
    ext_modules=cythonize(
        [extension], include_path=[str(PACKAGE.parent)], compiler_directives={"cdivision": True}
    )
)
