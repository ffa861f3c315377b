#!/usr/bin/env python3
"""Replay a package's last commits, each followed by a seeded edit, under `--incremental` and under pytest-testmon.

A whole run is the truth for each step. See docs/benchmarks/incremental.md.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from real_bugs import CACHE, base_python
from seeded_edits import edited, slips, source_files

PROJECTS = json.loads(Path(__file__).with_name("real_bugs.json").read_text())["projects"]
HOME = CACHE / "incremental"
LONGEST_STEP = 60  # seconds under testmon; an edit that takes longer has made an endless loop, and is drawn again


def git(root: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


def install(name: str, repository: str) -> None:
    home, uv = HOME / name, [sys.executable, "-m", "uv", "--quiet"]
    shutil.rmtree(home, ignore_errors=True)
    subprocess.run(["git", "clone", "-q", repository, home / "tree"], check=True)
    subprocess.run([*uv, "venv", "-p", base_python("3.12"), home / "env"], check=True)
    requires = [*PROJECTS[name]["requires"], "pytest-testmon", "pytz", "-e", home / "tree"]  # older commits use pytz
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", home / "env", *requires], check=True)
    (home / "tip").write_text(git(home / "tree", "rev-parse", "HEAD").strip())


def timed(command: list, root: Path, timeout: float | None = None, **variables: str) -> tuple[str, float]:
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=root, capture_output=True, text=True, timeout=timeout, env=os.environ | variables
    )
    return done.stdout, time.perf_counter() - started


def step(name: str) -> dict:
    """Raises TimeoutExpired."""
    home, arguments = HOME / name, list(PROJECTS[name]["pytest_args"])
    if any(one.startswith("pytest-cov") for one in PROJECTS[name]["requires"]):
        arguments.append("--override-ini=addopts=")  # testmon does not run beside it
    root, python, junit = home / "tree", home / "env/bin/python", home / "junit.xml"
    junit.write_text("<none/>")
    # Without the second option, a `-m` in the settings switches its selection off.
    testmon = [
        python,
        "-m",
        "pytest",
        "-q",
        "--tb=no",
        "--testmon",
        "--testmon-forceselect",
        "--junitxml",
        junit,
        *arguments,
    ]
    _, testmon_seconds = timed(testmon, root, LONGEST_STEP, TESTMON_DATAFILE=str(home / "testmondata"))
    cases = list(ElementTree.parse(junit).iter("testcase"))
    localize = ["faultlens", "localize", "--python", python, "--format", "json", "--test-timeout", "10"]
    arguments = ["--", "-p", "no:pytest-testmon", *arguments]
    output, seconds = timed([*localize, "--incremental", *arguments], root)
    whole_output, whole_seconds = timed([*localize, *arguments], root)
    part, whole = json.loads(output), json.loads(whole_output)

    def outcomes(report: dict) -> tuple:
        return sorted(test["id"] for test in report["failed"]), report["passed"], report["skipped"]

    def top_five(report: dict) -> list:
        return [[(one["path"], one["line"]) for one in report[level][:5]] for level in ("functions", "lines")]

    tests = len(whole["failed"]) + whole["passed"] + whole["skipped"]
    return {
        "tests": tests,
        "failing": len(whole["failed"]),
        "ran": tests - part["reused"],
        "why_all": part["why_none_reused"],
        "same_outcomes": outcomes(part) == outcomes(whole),
        "same_top_five": top_five(part) == top_five(whole),
        "seconds": seconds,
        "whole_seconds": whole_seconds,
        "testmon_ran": len(cases),
        "testmon_failing": sum(case.find("failure") is not None or case.find("error") is not None for case in cases),
        "testmon_seconds": testmon_seconds,
    }


def replay(name: str, count: int) -> None:
    home = HOME / name
    root, results = home / "tree", home / "results.jsonl"
    done = {json.loads(line)["commit"] for line in results.read_text().splitlines()} if results.exists() else set()
    tip = (home / "tip").read_text()
    commits = git(root, "rev-list", "--first-parent", "--reverse", f"-n{count + 1}", tip, "--", "*.py").split()
    commits = [commit for commit in commits[:-1] if commit in done][-1:] + [one for one in commits if one not in done]
    for position, commit in enumerate(commits):
        git(root, "checkout", "-qf", commit)
        rows = [{"kind": "commit"} | step(name)]
        if not position:  # it only gives both tools their first run
            continue
        for file, line, text in slips(
            source_files(root, PROJECTS[name]["source"]), random.Random(commit), only_in_functions=False
        ):
            try:
                with edited(file, line, text):
                    rows.append(
                        {"kind": "seeded", "edit": f"{file.relative_to(root)}:{line} {text.strip()}"} | step(name)
                    )
                break
            except subprocess.TimeoutExpired:
                continue
        with results.open("a") as log:
            log.writelines(json.dumps({"commit": commit} | row) + "\n" for row in rows)


def summary(label: str, rows: list[dict]) -> str:
    def share(key: str) -> str:
        shares = [min(row[key] / row["tests"], 1) for row in rows]
        return f"{statistics.median(shares):.0%} (mean {statistics.mean(shares):.0%})"

    def seconds(key: str) -> str:
        return f"{statistics.median(row[key] for row in rows):.1f}"

    failing = [row for row in rows if row["failing"]]
    return (
        f"{label}: {len(rows)} steps, outcomes differ in {sum(not row['same_outcomes'] for row in rows)}, "
        f"top five differ in {sum(not row['same_top_five'] for row in failing)} of {len(failing)}; "
        f"ran {share('ran')} in {seconds('seconds')} s, a whole run {seconds('whole_seconds')} s; "
        f"testmon ran {share('testmon_ran')} in {seconds('testmon_seconds')} s "
        f"and had too few failures in {sum(row['testmon_failing'] < row['failing'] for row in rows)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("install", "replay", "report"))
    parser.add_argument("packages", nargs="+", help="of real_bugs.json; to install, NAME=REPOSITORY")
    parser.add_argument("--commits", type=int, default=20)
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows: dict[str, list[dict]] = {}
    for name in args.packages:
        if args.action == "install":
            install(*name.split("=", 1))
            continue
        if args.action == "replay":
            replay(name, args.commits)
        rows[name] = list(map(json.loads, (HOME / name / "results.jsonl").read_text().splitlines()))
        print(summary(name, rows[name]), flush=True)
    everything = [row for own in rows.values() for row in own]
    for kind in ("commit", "seeded") if everything else ():
        print(summary(kind, [row for row in everything if row["kind"] == kind]))


if __name__ == "__main__":
    main()
