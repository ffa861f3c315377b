name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint

  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        launcher: [spawn]
        include:
          - system: ubuntu-latest
            launcher: fork
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      FAULTLENS_LAUNCHER: ${{ matrix.launcher }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --editable ".[dev]"
      - run: faultlens doctor fixtures/bookshop
      - run: python -m pytest -q -n auto --dist worksteal -m "not slow" -rs

  action:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: python -m pip install pytest
      - uses: ./
        with:
          working-directory: fixtures/bookshop
          arguments: -- -k "not school and not library" # the two tests that show the fixture's bug
