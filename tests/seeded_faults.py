"""Faults seeded in the project in golden/rota/.

To record their test runs again, into golden/runs/, run this file with the path of a Python that has pytest.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import faultlens

PROJECT = Path(__file__).parent / "golden/rota"
RUNS = Path(__file__).parent / "golden/runs"

# The module, its right text, and the wrong text that replaces it.
FAULTS = {
    "pattern": ("clock", r"\s*(am|pm)", "(am|pm)"),
    "midnight": ("clock", "hours %= 12", "hours %= 24"),
    "afternoon": ("clock", "hours += 12", "hours += 10"),
    "range-check": ("clock", "hours > 23", "hours > 24"),
    "no-minutes": ("clock", "int(match[2] or 0)", "int(match[2])"),
    "long-day-name": ("clock", "first[:3]", "first"),
    "repeated-day": ("clock", "sorted(set(days))", "sorted(days)"),
    "next-day": ("clock", "minute % DAY", "minute"),
    "zero-duration": ("clock", "minutes or not parts", "minutes"),
    "negative-overlap": ("shifts", "max(shared, 0)", "shared"),
    "overnight": ("shifts", "end += DAY", "end = DAY"),
    "touching": ("shifts", "shift.start <= merged", "shift.start < merged"),
    "unsorted": ("shifts", "in sorted(shifts)", "in shifts"),
    "contained": ("shifts", "max(last.end, shift.end)", "shift.end"),
    "empty-gap": ("shifts", "shift.start > reached", "shift.start >= reached"),
    "last-gap": ("shifts", "Shift(reached, opening.end)", "Shift(opening.start, opening.end)"),
    "untidy-name": ("plan", "name.strip().title()", "name.title()"),
    "sort-lost": ("plan", "own.sort()", "sorted(own)"),
    "stranger": ("plan", "self.shifts.get(name, [])", "self.shifts[name]"),
    "rest-boundary": ("plan", "rest < LEAST_REST", "rest <= LEAST_REST"),
    "rest-day": ("plan", "own[index].day()", "own[index - 1].day()"),
    "blank-line": ("plan", "continue", "break"),
    "colon": ("plan", 'line.split(":", 1)', 'line.split(":")'),
    "break-boundary": ("pay", "> longer_than", ">= longer_than"),
    "sunday-rate": ("pay", "6: 50", "7: 50"),
    "night-end": ("pay", "midnight + DAY + 6 * 60", "midnight + DAY"),
    "overtime": ("pay", "rate // 120", "rate // 60"),
    "padding": ("pay", "{cents:02}", "{cents}"),
}


def seed(name, root):
    """Copy the project to `root` with one fault in it. Returns the fault's path and line."""
    module, right, wrong = FAULTS[name]
    shutil.copytree(PROJECT, root, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("__pycache__"))
    path = f"rota/{module}.py"
    before, after = (root / path).read_text("utf-8").split(right)
    (root / path).write_bytes((before + wrong + after).encode())
    for file in root.rglob("*"):
        os.utime(file, (1_700_000_000, 1_700_000_000))  # a newer file would give the fault away
    return path, before.count("\n") + 1


if __name__ == "__main__":
    for name in FAULTS:
        with tempfile.TemporaryDirectory() as scratch:
            seed(name, Path(scratch, "rota"))
            faultlens.record(Path(scratch, "rota"), output=RUNS / f"{name}.run", python=sys.argv[1])
