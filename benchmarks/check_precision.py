#!/usr/bin/env python3
"""How many findings of the bug rules are true, in packages that no rule was tuned on. See docs/benchmarks/check.md."""

import argparse
import json
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from faultlens.rules.registry import BUG_RULES, built_in_rules

HERE = Path(__file__).parent
SAMPLE_OF_EACH_RULE = 20


def findings_in(requirement: str, folder: Path) -> list[dict]:
    """Only the wheel is unpacked, and none of its code runs."""
    root = folder / requirement.partition("==")[0]
    if not root.exists():
        install = ["pip", "install", "-q", "--no-deps", "--only-binary", ":all:", "--target", root, requirement]
        subprocess.run([sys.executable, "-m", "uv", *install], check=True)
        (root / "pyproject.toml").touch()
    check = [sys.executable, "-m", "faultlens", "check", "--select", ",".join(BUG_RULES), "--format", "json"]
    found = json.loads(subprocess.run(check, cwd=root, capture_output=True).stdout)["findings"]
    return [
        {
            "id": f"{root.name}/{one['path']}:{one['line']}:{one['column']}",
            "rule": one["rule"],
            "message": one["message"],
        }
        for one in found
        if one["rule"] in BUG_RULES
    ]


def report(by_rule: dict[str, list[dict]], labels: dict[str, bool]) -> None:
    """A rule's share of true findings stands for all that it found."""
    expected = {}
    for rule, findings in sorted(by_rule.items()):
        verdicts = [labels[key] for one in findings if (key := f"{rule} {one['id']}") in labels]
        expected[rule] = len(findings) * sum(verdicts) / max(len(verdicts), 1)
        print(f"{rule:26} {len(findings):4} found, {sum(verdicts):2} true of {len(verdicts):2} read")
    for name, rules in (
        ("default", [rule for rule in BUG_RULES if built_in_rules().rules[rule].default]),
        ("all", BUG_RULES),
    ):
        found, true = sum(len(by_rule.get(rule, ())) for rule in rules), sum(expected.get(rule, 0) for rule in rules)
        print(f"{name} rules: {found} found, about {true:.0f} true ({true / max(found, 1):.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages are unpacked")
    parser.add_argument("--sample", type=Path, help="write a sample for a reader to label, as JSON Lines")
    args = parser.parse_args()

    data = json.loads((HERE / "check_precision.json").read_text("utf-8"))
    by_rule = defaultdict(list)
    for requirement in data["packages"]:
        for finding in findings_in(requirement, args.folder):
            by_rule[finding["rule"]].append(finding)
    if args.sample:
        chosen = (random.Random(0).sample(found, min(len(found), SAMPLE_OF_EACH_RULE)) for found in by_rule.values())
        args.sample.write_text("".join(json.dumps(one) + "\n" for some in chosen for one in some), "utf-8")
    report(by_rule, data["model_labels"])


if __name__ == "__main__":
    main()
