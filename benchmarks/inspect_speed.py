#!/usr/bin/env python3
"""The wall time of a second `inspect` question, over that of running its test with pytest. One bug of each package."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from real_bugs import checkout

from faultlens import InspectSession

CORPUS = json.loads(Path(__file__).with_name("real_bugs.json").read_text())
ROUNDS = 5


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def measure(bug: dict) -> dict[str, float]:
    root, python = checkout(bug, CORPUS["projects"][bug["project"]], "3.12")
    test, at = bug["failing"][0], "{}:{}".format(*bug["faulty"][0])
    run = partial(subprocess.run, cwd=root, capture_output=True)
    command = ["faultlens", "inspect", test, "--at", at, "--python", python]
    with InspectSession(root, python=python) as session:
        jobs = {
            "pytest": partial(run, [python, "-m", "pytest", "-q", test]),
            "command": partial(run, command, check=True),
            "session": partial(session.inspect, test, at=at),
        }
        rounds = [{name: seconds(job) for name, job in jobs.items()} for _ in range(1 + ROUNDS)]
    run([*command, "--no-warm"])
    medians = {name: statistics.median(one[name] for one in rounds[1:]) for name in jobs}
    return medians | {"first command": rounds[0]["command"]}


def main() -> None:
    for name in ("PYTHONDONTWRITEBYTECODE", "CI"):
        os.environ.pop(name, None)
    results = []
    for bug in {bug["project"]: bug for bug in reversed(CORPUS["bugs"])}.values():
        results.append(measure(bug))
        print(bug["id"], *(f"{name}={value:.3f}" for name, value in results[-1].items()), flush=True)
    for name in ("first command", "command", "session"):
        ratios = [one[name] / one["pytest"] for one in results]
        print(f"{name}: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
