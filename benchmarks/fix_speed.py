#!/usr/bin/env python3
"""Candidates a second, against starting pytest on the failing tests for each. See docs/benchmarks/fix.md."""

import argparse
import json
import os
import tempfile
from datetime import datetime
from pathlib import Path

from fix_timing import timed
from real_bugs import checkout

STARTS = 10


def measure(bug: dict, project: dict, budget: float) -> dict:
    root, python = checkout(bug, project, "3.12")
    pytest = [python, "-m", "pytest", "-qx", "--tb=no", "-p", "no:cacheprovider", *bug["failing"]]
    timed(pytest, root, 120)  # so that the timed starts find bytecode
    starts = STARTS / sum(timed(pytest, root, 120)[1]["seconds"] for _ in range(STARTS))
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.jsonl")
        options = ["--python", str(python), "--budget", str(budget), "--max-rounds", "1", "--trace", str(trace)]
        _, times = timed(["faultlens", "fix", *options, "--", *project["pytest_args"]], root, 900)
        events = list(map(json.loads, trace.read_text().splitlines()))
    tries = [datetime.fromisoformat(event["time"]) for event in events if event["action"] == "try"]
    rate = (len(tries) - 1) / (tries[-1] - tries[0]).total_seconds()
    figures = {"candidates": len(tries), "per_second": rate, "starts_per_second": starts, "ratio": rate / starts}
    return {"id": bug["id"], **{name: round(value, 1) for name, value in figures.items()}, "load": times["load"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="+", help="real bugs")
    parser.add_argument("--budget", type=float, default=10, help="seconds of search for each bug")
    args = parser.parse_args()

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # one core for both sides
    corpus = json.loads(Path(__file__).with_name("real_bugs.json").read_text())
    for bug in corpus["bugs"]:
        if bug["id"] in args.ids:
            print(json.dumps(measure(bug, corpus["projects"][bug["project"]], args.budget)), flush=True)


if __name__ == "__main__":
    main()
