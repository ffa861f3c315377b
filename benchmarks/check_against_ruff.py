#!/usr/bin/env python3
"""Compare the rules that have a ruff twin with that twin, line by line."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path

from faultlens.api.check import check
from faultlens.rules.registry import built_in_rules

# These codes suppress a rule, but report something else: any built command or query, any starred name.
NOT_COMPARABLE = {"S602", "S604", "S605", "S608", "S611", "F405"}
RULE_OF = {
    code: rule.name for rule in built_in_rules().rules.values() for code in rule.twins if code not in NOT_COMPARABLE
}

Place = tuple[str, Path, int]


def of_ruff(files: list[Path]) -> set[Place]:
    options = ["--isolated", "--no-cache", "--preview", "--target-version", "py313", "--output-format", "json"]
    done = subprocess.run(["ruff", "check", *options, "--select", ",".join(RULE_OF), *files], capture_output=True)
    return {
        (RULE_OF[found["code"]], Path(found["filename"]), found["location"]["row"])
        for found in json.loads(done.stdout)
        if found["code"] in RULE_OF
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print every disagreement with its line")
    args = parser.parse_args()

    ours: set[Place] = set()
    theirs: set[Place] = set()
    for project in args.projects:
        result = check(project, select=set(RULE_OF.values()))
        ours |= {(f.rule, result.root / f.path, f.line) for f in result.findings if f.rule != "syntax-error"}
        theirs |= of_ruff([result.root / path for path in result.files])
    sides = {"both": ours & theirs, "only ruff": theirs - ours, "only faultlens": ours - theirs}
    for side in ("only ruff", "only faultlens") if args.show else ():
        for rule, file, line in sorted(sides[side]):
            text = file.read_bytes().splitlines()[line - 1].decode(errors="replace").strip()
            print(f"{side}: {rule} {file}:{line}: {text}")
    counts = {side: Counter(place[0] for place in places) for side, places in sides.items()}
    for rule in sorted(set(RULE_OF.values())):
        print(f"{rule}: " + ", ".join(f"{side} {count[rule]}" for side, count in counts.items()))


if __name__ == "__main__":
    main()
