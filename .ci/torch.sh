#!/usr/bin/env bash
# Installs PyTorch. Its default build for Linux brings gigabytes of CUDA, so a hosted runner takes
# the CPU build from PyTorch's own index, whose address uv knows.
set -euo pipefail
torch=torch==2.13.0
if [[ -n ${GITHUB_ACTIONS:-} ]]; then
    pip install --quiet uv
    uv pip install --python "$(command -v python)" --torch-backend cpu "$torch"
else
    pip install --quiet "$torch"
fi
