#!/usr/bin/env python3
"""Time `faultlens localize --issue` on a tree, beside pyflakes. Runs alternate, and medians are printed."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from check_speed import timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("report", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    ours = [sys.executable, "-m", "faultlens", "localize", "--issue", str(args.report.resolve()), "--no-tests"]
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch)
        times = {"cold": [timed(ours, args.tree, cache)], "warm": [], "pyflakes": []}
        for _ in range(args.runs):
            times["warm"].append(timed(ours, args.tree, cache))
            times["pyflakes"].append(timed([sys.executable, "-m", "pyflakes", "."], args.tree, cache))
    walls = {name: statistics.median(wall for wall, _ in runs) for name, runs in times.items()}
    for name, wall in walls.items():
        print(f"{name}: {wall:.2f} s wall, {wall / walls['pyflakes']:.2f} of pyflakes")


if __name__ == "__main__":
    main()
