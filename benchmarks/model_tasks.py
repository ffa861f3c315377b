"""What the benchmarks of a real model share: their options, the sample of tasks, and the worth of uncertainty."""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
from pathlib import Path


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--sample", type=int, metavar="N", help="the N shortest tasks (default: all)")
    parser.epilog = "What follows -- goes to faultlens: --model, --base-url and the budgets."
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])
    args.options = sys.argv[split + 1 :]
    if "--model" not in args.options:
        parser.error("name a model: -- --model BACKEND:NAME")
    return args


def read(file: Path) -> list[dict]:
    data = file.read_bytes()
    return list(map(json.loads, (gzip.decompress(data) if file.suffix == ".gz" else data).splitlines()))


def sample(tasks: list[dict], fields: tuple[str, ...], count: int | None) -> list[dict]:
    return sorted(tasks, key=lambda task: sum(len(task[field]) for field in fields))[:count]


def run(root: Path, *arguments: object, stdin: str = "") -> tuple[dict, list[float]]:
    """The JSON report, and the uncertainty of each attempt. Replies come from the cache when a run is repeated."""
    trace = root.parent / "trace.jsonl"
    command = ["faultlens", *map(str, arguments), "--format", "json", "--trace", str(trace)]
    done = subprocess.run(command, cwd=root, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode > 1:
        sys.exit(done.stderr)
    events = map(json.loads, trace.read_text().splitlines())
    return json.loads(done.stdout), [event["details"]["uncertainty"] for event in events if event["action"] == "draw"]


def report_uncertainty(results: list[dict]) -> None:
    """Only the last attempt of a solved task succeeded. An area of 0.5 is chance, and 1 a perfect prediction."""
    right = [one["uncertainties"][-1] for one in results if one["passes"] and one["uncertainties"]]
    wrong = [value for one in results for value in one["uncertainties"][: -1 if one["passes"] else None]]
    for name, values in (("right", right), ("wrong", wrong)):
        mean = f"{statistics.mean(values):.3f}" if values else "-"
        print(f"{name} attempts: n={len(values)} mean uncertainty={mean} over 0.2={sum(v > 0.2 for v in values)}")
    if right and wrong:
        print(f"area under the ROC curve={statistics.mean((w > r) + (w == r) / 2 for r in right for w in wrong):.2f}")
