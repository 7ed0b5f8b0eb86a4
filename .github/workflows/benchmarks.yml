name: Benchmarks

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      full:
        description: The full suite, with the peers
        type: boolean

permissions:
  contents: read

jobs:
  benchmarks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/torch.sh
      - run: pip install "pip>=25.1" && pip install . --group benchmarks
      - if: inputs.full
        run: bash benchmarks/peers/install.sh
      - run: python benchmarks/run.py ${{ !inputs.full && '--quick' || '' }}
      - if: ${{ !cancelled() }}
        run: cat benchmarks/results/results.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: benchmarks
          path: benchmarks/results
