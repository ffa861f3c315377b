# Copy to .github/workflows/, and put in your own shards and the address that you install faultlens from.
name: Tests

on: [push, pull_request]

permissions:
  contents: read

env:
  FAULTLENS_SOURCE: git+https://example.com/faultlens.git

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [unit, integration]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --editable . pytest pytest-xdist
      - run: pipx install "$FAULTLENS_SOURCE"
      - run: faultlens record -o "$RUNNER_TEMP/$SHARD.run" -- -n auto "tests/$SHARD"
        env:
          SHARD: ${{ matrix.shard }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: run-${{ matrix.shard }}
          path: ${{ runner.temp }}/*.run

  localize:
    needs: test
    # Also when the tests pass: GitHub closes an alert only when a later upload no longer has it.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      actions: read # upload-sarif needs it in a private repository
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # --since needs the history
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          merge-multiple: true
          path: ${{ runner.temp }}/runs
      - run: pipx install "$FAULTLENS_SOURCE"
      - name: Rank the suspects
        env:
          BASE: ${{ github.event.pull_request.base.sha || 'HEAD' }}
        run: |
          # Status 1 means that there are suspects; the test job has already failed for that.
          rank() { faultlens localize --since "$BASE" "$@" --from "$RUNNER_TEMP"/runs/*.run || [ $? -eq 1 ]; }
          rank --format github
          rank --format markdown >> "$GITHUB_STEP_SUMMARY"
          rank --output faultlens.sarif
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: faultlens.sarif
          category: faultlens

  check:
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v6
      - run: pipx install "$FAULTLENS_SOURCE"
      - run: faultlens check --format sarif --output faultlens.sarif --exit-zero
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: faultlens.sarif
          category: faultlens-check # with one category, each job would close the other's alerts
      - run: faultlens check --format github
