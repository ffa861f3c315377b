#!/usr/bin/env python3
"""DebugBench by one reviewer, the panel, and the panel with documentation. See docs/benchmarks/models.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from math import comb
from pathlib import Path

import model_tasks
from check_debugbench import FILES, changed_lines

SEVERAL_BUGS = ("double", "triple", "quadruple")
VARIANTS = {
    "one reviewer": ("--no-documentation", "--reviewers", "semantics"),
    "panel": ("--no-documentation",),
    "panel with documentation": (),
}


def run(root: Path, *arguments: str) -> subprocess.CompletedProcess:
    environment = {**os.environ, "FAULTLENS_STATE_DIR": str(root.parent)}
    command = ["faultlens", *arguments, "--format", "json"]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, encoding="utf-8")


def chance(code: str, faulty: set[int], count: int) -> float:
    """That so many lines, picked at random, hold a faulty one. In a short program it is high."""
    written = {number for number, line in enumerate(code.split("\n"), 1) if line.strip()}
    count = min(count, len(written))
    return 1 - comb(len(written - faulty), count) / comb(len(written), count)


def score(task: dict, root: Path, options: list[str]) -> dict[str, dict]:
    """Only what the panel itself says counts, and not the rules' findings."""
    name, faulty, results = FILES[task["language"]], changed_lines(task), {one: {} for one in VARIANTS}
    root.mkdir()
    (root / name).write_text(task["buggy_code"], "utf-8")
    for variant, own in VARIANTS.items():
        if "--no-documentation" not in own:
            # Python that does not parse gets no documentation, and is reviewed without it.
            results[variant]["documented"] = run(root, "document", name, *options).returncode == 0
        done = run(root, "review", name, *own, *options)
        if not done.stdout:  # a model that gave no usable reply still leaves a report
            sys.exit(done.stderr)
        lines = {one["line"] for one in json.loads(done.stdout)["findings"] if "review" in one}
        results[variant] |= {"detected": bool(lines & faulty), "lines": len(lines), "faulty": len(lines & faulty)}
        results[variant]["by_chance"] = round(chance(task["buggy_code"], faulty, len(lines)), 2)
    return results


def chosen(tasks: list[dict], count: int | None) -> list[dict]:
    """A sample is the shortest programs with one bug, of different problems, taking the languages in turn."""
    if count is None:
        return tasks
    left = model_tasks.sample([one for one in tasks if one["bug_type"] not in SEVERAL_BUGS], ("buggy_code",), None)
    picked: dict[str, dict] = {}
    for number in range(count):
        language = list(FILES)[number % len(FILES)]
        task = next(
            one for one in left if one["language"] == language and one["slug"] not in picked and changed_lines(one)
        )
        picked[task["slug"]] = task
    return list(picked.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="DebugBench as JSON Lines")
    args = model_tasks.parse(parser)
    results = []
    for task in chosen(model_tasks.read(args.data), args.sample):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(score(task, Path(scratch, "task"), args.options))
        print(task["language"], task["slug"], json.dumps(results[-1]), flush=True)
    for variant in VARIANTS:
        keys = ("detected", "by_chance", "lines", "faulty")
        totals = (f"{key}={sum(one[variant][key] for one in results):g}" for key in keys)
        print(f"{variant}: n={len(results)}", *totals)


if __name__ == "__main__":
    main()
