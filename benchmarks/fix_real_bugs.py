#!/usr/bin/env python3
"""Run `fix` on the real bugs, and judge each patch with a plain pytest run. See docs/benchmarks/fix.md."""

import argparse
import ast
import difflib
import json
import random
import shlex
import statistics
import subprocess
from pathlib import Path

from fix_timing import timed
from real_bugs import checkout
from real_fixes import bugs_of, texts_of

LABELS = Path(__file__).with_name("fix_labels.json")  # a model's verdict on each patch that is not the real fix


def run_fix(root: Path, python: Path, project: dict, flags: list[str]) -> dict:
    """The report's main fields. A patch that is offered is applied, and judged by a plain run."""
    options = ["--python", str(python), "--test-timeout", "10", "--format", "json", *flags]
    done, times = timed(["faultlens", "fix", *options, "--", *project["pytest_args"]], root, 900)
    result = {**times, "passes": False, "false_claim": False}
    if not done.stdout:
        return result | {"status": "error", "error": done.stderr.decode()[-500:]}
    report = json.loads(done.stdout)
    result |= {key: report.get(key) for key in ("status", "stop_reason", "attempts", "diff", "withheld")}
    result["changes"] = [
        {key: one.get(key) for key in ("title", "proposer", "confidence")} for one in report["changes"]
    ]
    if report["status"] == "fixed":
        subprocess.run(["patch", "--quiet", "-p1"], cwd=root, input=report["diff"].encode(), check=True)
        pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *project["pytest_args"]]
        passes = subprocess.run(pytest, cwd=root, capture_output=True).returncode == 0
        result |= {"passes": passes, "false_claim": not passes}
    return result


def score(bug: dict, project: dict, flags: str) -> dict:
    root, python = checkout(bug, project, "3.12")
    result = {"id": bug["id"], **run_fix(root, python, project, shlex.split(flags.format(id=bug["id"])))}
    texts = texts_of(bug, project)
    trees = [(ast.parse((root / path).read_bytes()), ast.parse(fixed)) for path, (_, fixed) in texts.items()]
    diffs = (
        difflib.unified_diff(*(text.splitlines(True) for text in pair), path, path) for path, pair in texts.items()
    )
    is_same = result["passes"] and all(ast.dump(one) == ast.dump(other) for one, other in trees)
    return result | {"same": is_same, "real_fix": "".join(line for diff in diffs for line in diff)}


def report(results: list[dict]) -> None:
    labels = json.loads(LABELS.read_text("utf-8"))
    offered = [one for one in results if one["status"] in ("fixed", "partial")]
    correct = [one for one in offered if one["same"] or (one["passes"] and labels.get(one["id"]))]
    unread = [one["id"] for one in offered if one["passes"] and not one["same"] and one["id"] not in labels]
    print(
        f"n={len(results)} offered={len(offered)} correct={len(correct)}",
        *(
            f"{key}={sum(bool(one.get(key)) for one in results)}"
            for key in ("passes", "same", "withheld", "false_claim", "error")
        ),
        f"seconds={statistics.median(one['seconds'] for one in results):.1f} unread={unread}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="JSON Lines; a later run goes on from what it holds")
    parser.add_argument("only", nargs="*", help="bug ids (default: a sample)")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--count", type=int, default=80, help="how many bugs are drawn at random")
    parser.add_argument("--flags", default="", help="for `faultlens fix`; {id} stands for the bug's")
    args = parser.parse_intermixed_args()

    bugs = bugs_of(args.split)
    random.Random(0).shuffle(bugs)
    bugs = [pair for pair in bugs if pair[0]["id"] in args.only] if args.only else bugs[: args.count]
    args.results.touch()
    results = {one["id"]: one for one in map(json.loads, args.results.read_text("utf-8").splitlines())}
    for bug, project in bugs:
        if bug["id"] not in results:
            results[bug["id"]] = score(bug, project, args.flags)
            with args.results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(results[bug["id"]]) + "\n")
    report([results[bug["id"]] for bug, _ in bugs])


if __name__ == "__main__":
    main()
