#!/usr/bin/env bash
# versions.sh WHEEL oldest|newest [PYTHON [PYTEST-ARGUMENTS...]]: tests the wheel with only its
# required dependencies and then with Numba too, at the floors that pyproject.toml declares or at
# their latest releases.
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/.."
source .ci/common.sh

environment "$scratch/venv" "${3:-python3}"
pip install --quiet uv # pip cannot resolve to the lowest versions
case $2 in
    oldest) resolution=lowest-direct ;;
    newest) resolution=highest ;;
    *) echo "choose oldest or newest, not $2" >&2 && exit 2 ;;
esac
uv pip install --quiet --only-binary :all: --resolution "$resolution" -r pyproject.toml
uv pip install --quiet "$wheel" hypothesis pytest
uv pip list --quiet | grep -E '^(numpy|scipy|arviz-stats|cloudpickle|loky|tqdm) '
pytest --ignore tests/test_docs.py "${@:4}"

uv pip install --quiet --only-binary :all: --resolution "$resolution" -r pyproject.toml --extra numba
uv pip list --quiet | grep -E '^(numpy|numba) '
pytest tests/models/test_numba.py -m ""
