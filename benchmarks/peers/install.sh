#!/usr/bin/env bash
# Gives each peer its own environment, since their requirements clash. Needs Python 3.11.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
for peer in pyabc elfi pymc sbi; do
    home=${ODDSOCKS_PEERS:-$root/.venv-peers}/$peer
    python3 -m venv "$home"
    "$home/bin/python" -m pip install --quiet "pip>=25.1"
    "$home/bin/python" -m pip install --quiet --group "$root/pyproject.toml:$peer"
done
