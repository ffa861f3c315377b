#!/usr/bin/env python3
"""Write a model's patches for bug reports in SWE-bench's format of predictions. See docs/benchmarks/models.md."""

import argparse
import json
import tempfile
from pathlib import Path

import model_tasks
from bug_reports import checkout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help='JSON: {"django/django": "path of a git clone", ...}')
    parser.add_argument("instances", type=Path, help="the reports, as for bug_reports.py")
    parser.add_argument("predictions", type=Path, help="the file to add to; instances that it has are skipped")
    args = model_tasks.parse(parser)
    clones, name = json.loads(args.clones.read_text()), args.options[args.options.index("--model") + 1]
    done = {one["instance_id"] for one in model_tasks.read(args.predictions)} if args.predictions.exists() else set()
    instances = model_tasks.sample(model_tasks.read(args.instances), ("problem_statement",), args.sample)
    with tempfile.TemporaryDirectory() as scratch, args.predictions.open("a") as output:
        for instance in (one for one in instances if one["instance_id"] not in done):
            root = Path(scratch, instance["repo"].replace("/", "_"))
            checkout(clones[instance["repo"]], instance["base_commit"], root)
            arguments = ("fix", "--issue", "-", "--no-tests", "--budget", 0, *args.options)
            report, _ = model_tasks.run(root, *arguments, stdin=instance["problem_statement"])
            row = {"instance_id": instance["instance_id"], "model_name_or_path": name, "model_patch": report["diff"]}
            print(json.dumps(row), file=output, flush=True)
            print(instance["instance_id"], report["status"], *report["warnings"], flush=True)


if __name__ == "__main__":
    main()
