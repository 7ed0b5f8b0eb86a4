#!/usr/bin/env bash
# checked.sh bounds|address [PYTEST-ARGUMENTS...]: tests a build with bounds checks, or one under
# AddressSanitizer (Linux and GCC). It uses the current environment, which needs build and pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

case $1 in
    bounds) export ODDSOCKS_BOUNDS_CHECKS=1 ;;
    address) export ODDSOCKS_SANITIZE=1 ;;
    *) echo "choose bounds or address, not $1" >&2 && exit 2 ;;
esac
# By way of the sdist, so that no C or object file of another build is reused.
python -m build --outdir "$scratch"
python -m zipfile --extract "$scratch"/*.whl "$scratch/site"
export PYTHONPATH=$scratch/site

if [[ $1 == address ]]; then
    # Python itself is not instrumented: it needs the runtime first, and must use plain malloc.
    # The runtime looks for C++'s exception functions when it starts.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    export LD_PRELOAD PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
fi
python -m pytest --capture=sys "${@:2}"
