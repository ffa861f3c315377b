#!/usr/bin/env python3
"""Time `faultlens check` on a copy of a package, beside other linters. Runs alternate, and medians are printed."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEERS = {
    "pyflakes": [],
    "ruff": ["check", "--isolated", "--no-cache"],
    "flake8": ["--isolated"],
    "pylint": ["--jobs=0", "--persistent=n"],
    "mypy": ["--check-untyped-defs", "--ignore-missing-imports", "--cache-dir=/dev/null"],
}


def timed(command: list[str], folder: Path, cache: Path) -> tuple[float, float]:
    """Wall and CPU seconds, the workers' included."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env={**env, "FAULTLENS_CACHE_DIR": str(cache)}, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if "faultlens" in command and done.returncode > 1:
        raise SystemExit(done.stderr.decode())
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--edit", required=True, help="the file that gains a function, relative to the package")
    parser.add_argument("--peers", default="pyflakes", help=f"any of {','.join(PEERS)}, found on PATH")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    name = args.package.resolve().name
    ours = [sys.executable, "-m", "faultlens", "check", name]
    times: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        shutil.copytree(args.package, root / name)
        (root / "pyproject.toml").touch()
        timed(ours, root, Path(scratch, "warm-up"))
        for run in range(args.runs):
            cache = Path(scratch, f"cache-{run}")
            times.setdefault("faultlens, cold", []).append(timed(ours, root, cache))
            with open(root / name / args.edit, "a") as file:
                file.write(f"\n\ndef added_{run}(value):\n    return value\n")
            times.setdefault("faultlens, after one edit", []).append(timed(ours, root, cache))
            for peer in args.peers.split(","):
                if peer not in ("pylint", "mypy") or run == 0:  # those take long
                    times.setdefault(peer, []).append(timed([peer, *PEERS[peer], name], root, cache))

    medians = {tool: [statistics.median(column) for column in zip(*runs, strict=True)] for tool, runs in times.items()}
    for tool, (wall, cpu) in medians.items():
        share = f", {wall / medians['pyflakes'][0]:.2f} of pyflakes" if "pyflakes" in medians else ""
        print(f"{tool}: {wall:.2f} s wall{share}; {cpu:.2f} s CPU")
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
