#!/usr/bin/env python3
"""Seed one-token slips in real packages, and time `fix` on each beside a plain run of the suite."""

import argparse
import json
import random
import statistics
import subprocess
from pathlib import Path

from commits import commit
from fix_timing import timed
from real_bugs import checkout
from seeded_edits import edited, slips, source_files


def measure(root: Path, python: Path, project: dict, slip: tuple[Path, int, str], commands: list[str]) -> dict | None:
    """None if no test notices the slip."""
    pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *project["pytest_args"]]
    _, plain = timed(pytest, root, 120)
    with edited(*slip):
        if subprocess.run(["timeout", "30", *pytest, "-x"], cwd=root, capture_output=True).returncode != 1:
            return None
        result = {"slip": f"{slip[0].name}:{slip[1]} {slip[2].strip()}", "plain": plain["seconds"]}
        for name, command in zip(("now", "earlier"), commands, strict=False):
            options = ["--python", str(python), "--test-timeout", "10", "--format", "json"]
            done, times = timed([*command.split(), "fix", *options, "--", *project["pytest_args"]], root, 600)
            result[name] = times["seconds"] if done.stdout and json.loads(done.stdout)["status"] == "fixed" else None
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", help="of real_bugs.json")
    parser.add_argument("--count", type=int, default=4, help="slips in each project")
    parser.add_argument("--uncommitted", action="store_true", help="git shows the slip as a change")
    parser.add_argument("--earlier", help="the command of another faultlens, to compare with")
    args = parser.parse_args()

    corpus, results = json.loads(Path(__file__).with_name("real_bugs.json").read_text("utf-8")), []
    for name in args.projects:
        project, found = corpus["projects"][name], []
        root, python = checkout({"project": name, "edits": []}, project, "3.12")
        if args.uncommitted:
            commit(root)
        candidates = slips(source_files(root, project["source"]), random.Random(name), only_in_functions=True)
        while len(found) < args.count:
            if result := measure(root, python, project, next(candidates), ["faultlens", *filter(None, [args.earlier])]):
                found.append(result)
                print(json.dumps(result), flush=True)
        results += found
    print(f"n={len(results)} fixed={sum(one['now'] is not None for one in results)}")
    for base in ("plain", "earlier"):
        if ratios := [one["now"] / one[base] for one in results if one["now"] and one.get(base)]:
            print(f"median time as a multiple of {base}: {statistics.median(ratios):.2f}, over {len(ratios)}")


if __name__ == "__main__":
    main()
