name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    # Python 3.11 gets ArviZ 0.23, and the later ones 1.x.
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  checked:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { check: bounds, tests: "" }
          # The slow tests measure memory and build an extension, which the sanitizer upsets.
          - { check: address, tests: not slow }
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install build ".[test]"
      - run: bash .ci/checked.sh ${{ matrix.check }} -m "${{ matrix.tests }}" --ignore tests/test_docs.py

  oldest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "pip>=25.1" && pip install --group wheels
      - run: bash .ci/build.sh dist
      - run: bash .ci/bare.sh dist/*.whl
      - run: bash .ci/versions.sh dist/*.whl oldest python3 -m ""
