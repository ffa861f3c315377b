#!/usr/bin/env python3
"""Run `fix` on the real bugs, and judge each patch with a plain pytest run. See docs/benchmarks/fix.md."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from fix_timing import timed
from locations import units
from real_bugs import checkout


def score(bug: dict, project: dict, budget: float) -> dict:
    root, python = checkout(bug, project, "3.12")
    options = ["--python", str(python), "--budget", str(budget), "--test-timeout", "10", "--format", "json"]
    done, times = timed(["faultlens", "fix", *options, "--", *project["pytest_args"]], root, 900)
    result = {"id": bug["id"], "kind": bug["kind"], **times, "passes": False, "at_fault": False, "false_claim": False}
    if not done.stdout:
        return result | {"status": "error", "error": done.stderr.decode()[-500:]}
    report = json.loads(done.stdout)
    result |= {key: report[key] for key in ("status", "stop_reason", "attempts")}
    result["changes"] = [f"{one['path']}:{one['line']} {one['title']}" for one in report["changes"]]
    if report["status"] == "fixed":
        changed = units(root, ((one["path"], one["line"]) for one in report["changes"]), "statement")
        at_fault = set(changed) <= set(units(root, map(tuple, bug["faulty"]), "statement"))
        subprocess.run(["patch", "--quiet", "-p1"], cwd=root, input=report["diff"].encode(), check=True)
        pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *project["pytest_args"]]
        passes = subprocess.run(pytest, cwd=root, capture_output=True).returncode == 0
        result |= {"passes": passes, "at_fault": passes and at_fault, "false_claim": not passes}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="bug ids or project names (default: all)")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).with_name("real_bugs.json"))
    parser.add_argument("--every", type=int, default=1, help="take every Nth bug")
    parser.add_argument("--budget", type=float, default=120, help="seconds of search for each bug")
    args = parser.parse_args()

    corpus, results = json.loads(args.corpus.read_text()), []
    bugs = [bug for bug in corpus["bugs"] if not args.only or {bug["id"], bug["project"]} & set(args.only)]
    for bug in bugs[:: args.every]:
        results.append(score(bug, corpus["projects"][bug["project"]], args.budget))
        print(json.dumps(results[-1]), flush=True)
    counts = (f"{key}={sum(r[key] for r in results)}" for key in ("passes", "at_fault", "false_claim"))
    others = (f"{status}={sum(r['status'] == status for r in results)}" for status in ("partial", "error"))
    medians = (f"{key}={statistics.median(r[key] for r in results):.1f}" for key in ("seconds", "cpu", "load"))
    print(f"n={len(results)}", *counts, *others, *medians)


if __name__ == "__main__":
    main()
