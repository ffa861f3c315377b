#!/usr/bin/env python3
"""MBPP-Pro at 1 and at 5 attempts, with and without retrieval. See docs/benchmarks/models.md.

Needs `pip install --no-deps "codebleu>=0.7" tree-sitter-python`: codebleu asks for an older tree-sitter than it needs.
"""

import argparse
import json
import re
import statistics
import tempfile
from pathlib import Path

import model_tasks
from cases import project_python
from codebleu import calc_codebleu

from faultlens.engine.terms import words

SAME_PROBLEM = 0.6  # the share of their words that two statements have in common


def other_problems(task: dict, examples: list[dict]) -> list[dict]:
    """Each task is built on a problem of MBPP, whose solution would give half of it away."""
    names = re.findall(r"def (\w+)\(", task["raw_problem"])
    own = set(words(" ".join(re.findall(r"#(.*)", task["raw_problem"]))))

    def is_base(example: dict) -> bool:
        other = set(words(example["text"]))
        return any(f"def {name}" in example["code"] for name in names) or len(own & other) >= SAME_PROBLEM * len(
            own | other
        )

    return [{"task": one["text"], "code": one["code"]} for one in examples if not is_base(one)]


def score(task: dict, examples: list[dict], root: Path, variant: tuple[str, int], options: list[str]) -> dict:
    root.mkdir()
    (root / "checks.py").write_text(task["test_code"], "utf-8")
    (root / "examples.jsonl").write_text("\n".join(map(json.dumps, other_problems(task, examples))))
    fixed = ("generate", "--task", "-", "--tests", "checks.py", "--python", project_python("3.12"), "--test-timeout", 5)
    varied = ("--examples", "examples.jsonl", "--retrieval", variant[0], "--max-attempts", variant[1])
    text = f"Write both functions. The second can call the first.\n\n{task['raw_problem']}\n{task['new_problem']}"
    report, uncertainties = model_tasks.run(root, *fixed, *varied, *options, stdin=text)
    reference = "\n".join(task[f"{part}_problem"] + task[f"{part}_solution"] for part in ("raw", "new"))
    code = report["code"] or report["draft"]
    return {
        "id": task["id"],
        "variant": variant,
        "passes": report["status"] == "verified",
        "codebleu": round(calc_codebleu([reference], [code], "python")["codebleu"], 3) if code else 0.0,
        "uncertainties": uncertainties,
        "seconds": report["usage"]["seconds"],
        "warnings": report["warnings"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="MBPP-Pro as JSON Lines")
    parser.add_argument("examples", type=Path, help="MBPP as JSON Lines")
    parser.add_argument("--retrieval", default="bm25", choices=["bm25", "embeddings"])
    args = model_tasks.parse(parser)
    fields = ("raw_problem", "raw_solution", "new_problem", "new_solution", "test_code")
    tasks, examples = (
        model_tasks.sample(model_tasks.read(args.data), fields, args.sample),
        model_tasks.read(args.examples),
    )
    results, variants = [], [(retrieval, attempts) for retrieval in ("none", args.retrieval) for attempts in (1, 5)]
    for task in tasks:
        for variant in variants:
            with tempfile.TemporaryDirectory() as scratch:
                results.append(score(task, examples, Path(scratch, "task"), variant, args.options))
            print(json.dumps(results[-1]), flush=True)
    for variant in variants:
        own = [one for one in results if one["variant"] == variant]
        print(
            f"retrieval={variant[0]} attempts={variant[1]}: n={len(own)} passes={sum(one['passes'] for one in own)}",
            f"codebleu={statistics.mean(one['codebleu'] for one in own):.2f}",
            f"seconds={sum(one['seconds'] for one in own):.0f}",
        )
    model_tasks.report_uncertainty([one for one in results if one["variant"][1] == 5])


if __name__ == "__main__":
    main()
