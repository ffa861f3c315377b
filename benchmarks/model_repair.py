#!/usr/bin/env python3
"""HumanEvalFix by a model alone, with and without simulated debugging. See docs/benchmarks/models.md."""

import argparse
import json
import tempfile
from pathlib import Path

import model_tasks
from cases import project_python
from repairs import passes


def score(task: dict, root: Path, mode: str, options: list[str]) -> dict:
    python, (test, call) = project_python("3.12"), task["test"].rstrip().rsplit("\n", 1)
    root.mkdir()
    (root / "solution.py").write_text(task["prompt"] + task["buggy_solution"], "utf-8")
    (root / "test_solution.py").write_text(f"from solution import *\n{test}\n\ndef test_all():\n    {call}\n", "utf-8")
    fixed = ("fix", "--python", python, "--test-timeout", 5, "--budget", 0, "--apply", "--debug-mode", mode)
    report, uncertainties = model_tasks.run(root, *fixed, *options)
    # Only a patch that faultlens verified in its sandbox has been written, and is run out here.
    is_right = report["applied"] and passes(python, (root / "solution.py").read_text("utf-8"), task["test"])
    return {
        "id": task["task_id"],
        "mode": mode,
        "passes": is_right,
        "false_claim": report["status"] == "fixed" and not is_right,
        "diagnosed": bool(report["diagnoses"]),
        "candidates": report["attempts"],
        "uncertainties": uncertainties,
        "seconds": report["usage"]["seconds"],
        "warnings": report["warnings"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="HumanEvalFix as JSON Lines")
    args = model_tasks.parse(parser)
    tasks = model_tasks.sample(model_tasks.read(args.data), ("prompt", "buggy_solution", "test"), args.sample)
    results, modes = [], ("off", "simulated")
    for task in tasks:
        for mode in modes:
            with tempfile.TemporaryDirectory() as scratch:
                results.append(score(task, Path(scratch, "task"), mode, args.options))
            print(json.dumps(results[-1]), flush=True)
    for mode in modes:
        keys = ("passes", "false_claim", "diagnosed", "candidates", "seconds")
        print(f"{mode}: n={len(tasks)}", *(f"{k}={sum(r[k] for r in results if r['mode'] == mode):.0f}" for k in keys))
    model_tasks.report_uncertainty(results)


if __name__ == "__main__":
    main()
