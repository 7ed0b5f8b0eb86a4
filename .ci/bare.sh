#!/usr/bin/env bash
# bare.sh WHEEL-OR-URL: installs it alone, and runs the two main examples outside the checkout.
set -euo pipefail
package=$1
[[ -f $package ]] && package=$(realpath "$package")
cd "$(dirname "$0")/.."
source .ci/common.sh

environment "$scratch/venv"
cp -r examples "$scratch"
cd "$scratch"
bare() { PATH=$VIRTUAL_ENV/bin "$@"; } # with no compiler to be found
if [[ $package == *.whl ]]; then
    bare pip install --quiet --only-binary :all: "$package"
else
    pip install --quiet "$package"
fi
bare python examples/socks.py
bare python examples/outbreak.py
