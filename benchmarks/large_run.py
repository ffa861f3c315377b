#!/usr/bin/env python3
"""Rank a synthetic run of 50,000 tests, each covering 2,000 of 500,000 lines, and one with a tenth of the tests."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from faultlens.engine.tracebacks import Traceback
from faultlens.execution.file_table import read_table
from faultlens.execution.run_files import save_run
from faultlens.execution.runs import Failure, Run, TestRecord
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

FILES, FUNCTIONS, STATEMENTS = 1000, 25, 19  # each function also has its `def` line
LINES_PER_TEST, FAILING = 2000, 20
BUG_FILE, BUG_LINE = "big/module_0500.py", 110


def write_project(root: Path) -> None:
    (root / "big").mkdir()
    (root / "pyproject.toml").touch()
    body = "".join(f"    value = value + {number}\n" for number in range(STATEMENTS))
    for file in range(FILES):
        text = "".join(f"def function_{file}_{number}(value):\n{body}" for number in range(FUNCTIONS))
        (root / f"big/module_{file:04}.py").write_text(text)


def write_run(root: Path, count: int) -> None:
    """Each test runs lines scattered over the whole project, the worst case for sharing blocks and for parsing."""
    table, _ = read_table(Snapshot(find_project(root)))
    lines = [n for n in range(1, FUNCTIONS * (STATEMENTS + 1) + 1) if n % (STATEMENTS + 1) != 1]
    bug = table.offsets[BUG_FILE] + BUG_LINE
    keys = np.add.outer(list(table.offsets.values()), lines).ravel().astype(np.uint32)
    keys = keys[keys != bug]
    rng = np.random.default_rng(0)
    failure = Failure("call", (Traceback((), "AssertionError", "assert 1 == 2"),))
    tests = []
    for number in range(count):
        ran, fails = rng.choice(keys, LINES_PER_TEST, replace=False), number < FAILING
        ran[0] = bug if fails else ran[0]
        outcome = "failed" if fails else "passed"
        name = f"tests/test_big.py::test_{number}"
        tests.append(TestRecord(name, outcome, blocks=(ran.tobytes(),), failure=failure if fails else None))
    save_run(Run(table, tuple(tests)), root / "run")


def measure(root: Path, count: int) -> float:
    # In its own process, since a child starts out with the peak memory of its parent.
    writer = multiprocessing.Process(target=write_run, args=(root, count))
    writer.start()
    writer.join()
    command = [sys.executable, "-m", "faultlens", "localize", "--from", "run", "-o", "report.json"]
    usage = os.wait4(subprocess.Popen(command, cwd=root).pid, 0)[2]
    first = json.loads((root / "report.json").read_text())["lines"][0]
    assert (first["path"], first["line"]) == (BUG_FILE, BUG_LINE), first
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{count} tests: {seconds:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_project(Path(scratch))
        tenth, whole = (measure(Path(scratch), count) for count in (5_000, 50_000))
    print(f"ten times the tests take {whole / tenth:.1f} times as long")


if __name__ == "__main__":
    main()
