#!/usr/bin/env python3
"""The time of `faultlens --help`, and what the pytest plug-in costs while it is off. Runs alternate."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from check_speed import timed

RUNS = 71  # with fewer, the noise is a fifth of so short a time
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
PAIRS = {
    "--help, against importing libcst, networkx and pydantic": (
        [shutil.which("faultlens"), "--help"],
        [sys.executable, "-c", "import libcst, networkx, pydantic"],
    ),
    "one empty test with the plug-in off, against it blocked": (PYTEST, [*PYTEST, "-p", "no:faultlens"]),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "test_empty.py").write_text("def test_empty(): pass\n")
        for name, pair in PAIRS.items():
            runs = [[timed(command, folder, folder)[0] for command in pair] for _ in range(RUNS)]
            ours, theirs = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: {ours:.3f} s and {theirs:.3f} s, {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
