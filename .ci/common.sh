# shellcheck shell=bash
# Sourced by the scripts here, from the repository's root.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

# environment DIR [PYTHON]: makes a virtual environment, and enters it.
environment() {
    "${2:-python3}" -m venv "$1"
    # shellcheck disable=SC1091
    source "$1/bin/activate"
}
