#!/usr/bin/env bash
# Compiles the generated C for the other platforms, after `pip install -e .` has generated it.
# Nothing is linked or run. Needs NumPy and ziglang.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

cp -r "$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')" "$scratch/python"
cp -r "$(python -c 'import numpy; print(numpy.get_include())')" "$scratch/numpy"
sed -i '/define NPY_HAVE_ENDIAN_H/d' "$scratch/numpy/numpy/_numpyconfig.h"  # only Linux has it

compile() {
    find src -name '*.c' -not -path '*/_avx*' | grep . | xargs -n 1 python -m ziglang cc -c -o "$scratch/object" \
        -O0 -g0 -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
        -DPy_LIMITED_API=0x030B0000 -I"$scratch/python" -I"$scratch/numpy" -Isrc/oddsocks/core \
        -target "$@"
    echo "compiled for $*"
}

for target in aarch64-linux-gnu {x86_64,aarch64}-linux-musl {x86_64,aarch64}-macos; do
    compile "$target"
done

# The headers describe this machine. Windows has a 32-bit long, and lacks these parts of POSIX.
sed -i -E 's/(define (NPY_)?SIZEOF_LONG) 8/\1 4/; /define HAVE_(SYS_SELECT|ALLOCA|CRYPT)_H/d' \
    "$scratch/python/pyconfig.h" "$scratch/numpy/numpy/_numpyconfig.h"
compile x86_64-windows-gnu -U__SIZEOF_INT128__
