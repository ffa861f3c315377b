#!/usr/bin/env python3
"""The CPU time of `faultlens record` over that of plain pytest, side by side on one real bug of each project."""

import argparse
import os
import shutil
import statistics
import tempfile

from real_bugs import checkout, run
from saved_bugs import CORPUS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="project names (default: all)")
    parser.add_argument("--python", default="3.12", help="the version that runs the tests")
    parser.add_argument("--repeat", type=int, default=3, help="the median of this many pairs of runs counts")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    ratios = []
    for name in args.only or CORPUS["projects"]:
        project = CORPUS["projects"][name]
        root, python = checkout(next(bug for bug in CORPUS["bugs"] if bug["project"] == name), project, args.python)
        pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *project["pytest_args"]]
        run([*pytest, "--collect-only"], root, 600)  # both sides then start with bytecode
        with tempfile.TemporaryDirectory() as scratch:
            record = [shutil.which("faultlens"), "record", "-o", f"{scratch}/run", "--python", python, "--"]
            pairs = []
            for _ in range(args.repeat):
                plain = run(pytest, root, 600)[1]
                said, ours = run([*record, *project["pytest_args"]], root, 600)
                assert said.startswith("Recorded"), f"faultlens record failed on {name}"
                pairs.append((ours / plain, plain))
        ratio, plain = sorted(pairs)[len(pairs) // 2]
        ratios.append(ratio)
        print(f"{name}: {ratio:.2f} times pytest's {plain:.1f} s", flush=True)
    print(f"median={statistics.median(ratios):.2f} worst={max(ratios):.2f}")


if __name__ == "__main__":
    main()
