name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
    paths: [pyproject.toml, setup.py, MANIFEST.in, .github/workflows/wheels.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    outputs:
      file: ${{ steps.built.outputs.file }}
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - id: built
        run: echo "file=$(ls dist)" >> "$GITHUB_OUTPUT"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test -f "dist/oddsocks-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v5
        with:
          name: dist-source
          path: dist

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist-source
      # It also runs abi3audit and the quick tests on each wheel.
      - uses: pypa/cibuildwheel@v4.4.0
        with:
          package-dir: ${{ needs.sdist.outputs.file }}
      - uses: actions/upload-artifact@v5
        with:
          name: dist-${{ matrix.os }}
          path: wheelhouse/*.whl

  contents:
    needs: wheels
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v6
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: python3 .ci/contents.py dist/*.tar.gz dist/*.whl

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: contents
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
