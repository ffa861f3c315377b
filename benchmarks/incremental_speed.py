#!/usr/bin/env python3
"""The wall time of an answer after a slip in one function, over that of plain pytest on the whole suite."""

import argparse
import json
import os
import random
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from seeded_edits import edited, slips, source_files

LONGEST_TEST = "20"  # seconds, for a slip that makes an endless loop


def seconds_of(command: list[str]) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True).stdout
    return time.perf_counter() - started, output


def answers(watch: subprocess.Popen) -> tuple[float, float]:
    """The seconds until it tells the outcomes, and until it has finished."""
    started, first = time.perf_counter(), None
    for line in filter(str.strip, watch.stdout):
        first = first or time.perf_counter() - started
        if line.startswith("Watching."):
            return first, time.perf_counter() - started
    raise SystemExit("watch has ended")


def measure(args: argparse.Namespace) -> Iterator[dict]:
    arguments = shlex.split(args.pytest_args)
    pytest = [args.python, "-m", "pytest", "-q", *arguments]
    options = ["--python", args.python, "--test-timeout", LONGEST_TEST, "--", *arguments]
    localize = ["faultlens", "localize", "--incremental", "--format", "json", *options]
    edits = list(
        islice(slips(source_files(Path.cwd(), args.source), random.Random(0), only_in_functions=True), args.edits)
    )
    if json.loads(seconds_of(localize)[1])["failed"]:
        raise SystemExit("Some tests fail with no edit. Deselect them.")
    plain, rows = [seconds_of(pytest)[0]], []
    for edit in edits:
        with edited(*edit):
            seconds, output = seconds_of(localize)
        report = json.loads(output)
        rows.append(
            {
                "edit": f"{edit[0].name}:{edit[1]}",
                "failing": len(report["failed"]),
                "reused": report["reused"],
                "command": seconds,
            }
        )
        seconds_of(localize)
    pipe = subprocess.PIPE
    with subprocess.Popen(["faultlens", "watch", *options], stdin=pipe, stdout=pipe, text=True) as watch:
        answers(watch)
        for edit, row in zip(edits, rows, strict=True):
            time.sleep(args.pause)
            with edited(*edit):
                row["outcomes"], row["watch"] = answers(watch)
            answers(watch)
        watch.communicate("q")
    plain.append(seconds_of(pytest)[0])
    return ({"suite": args.name, "pytest": statistics.mean(plain)} | row for row in rows)


def report(rows: list[dict]) -> None:
    groups = {
        name: [row for row in rows if row["suite"] == name] for name in dict.fromkeys(row["suite"] for row in rows)
    }
    groups |= {
        "no test fails": [row for row in rows if not row["failing"]],
        "some fail": [row for row in rows if row["failing"]],
    }
    for name, own in (groups | {"all": rows}).items():
        if own:
            ratios = (
                f"{key} {statistics.median(row[key] / row['pytest'] for row in own):.2f}"
                for key in ("command", "outcomes", "watch")
            )
            print(f"{name}: {len(own)} edits, pytest {statistics.median(row['pytest'] for row in own):.1f} s,", *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} Run it in a scratch copy of the project.")
    parser.add_argument("results", type=Path, help="a file of JSON lines, which is added to")
    parser.add_argument("--name", help="of the suite; without it, the results are only summed up")
    parser.add_argument("--python")
    parser.add_argument("--source", nargs="+", help="the folders to edit")
    parser.add_argument("--pytest-args", default="")
    parser.add_argument("--edits", type=int, default=10)
    parser.add_argument("--pause", type=float, default=1.5, help="seconds between an answer of watch and the next save")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if args.name:
        with args.results.open("a") as log:
            log.writelines(json.dumps(row) + "\n" for row in measure(args))
    report(list(map(json.loads, args.results.read_text().splitlines())))


if __name__ == "__main__":
    main()
