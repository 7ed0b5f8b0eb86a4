#!/usr/bin/env bash
# build.sh [DIR]: builds the sdist and a Linux wheel from it, and audits both.
# Needs the dependency group "wheels".
set -euo pipefail
out=$(realpath "${1:-dist}")
cd "$(dirname "$0")/.."
source .ci/common.sh

python -m build --outdir "$scratch"
auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/*.whl
wheel=$(echo "$scratch"/repaired/*.whl)
abi3audit --strict --summary "$wheel"
twine check --strict "$scratch"/*.tar.gz "$wheel"
python .ci/contents.py "$scratch"/*.tar.gz "$wheel"
mkdir -p "$out"
cp "$scratch"/*.tar.gz "$wheel" "$out"
