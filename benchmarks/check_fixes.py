#!/usr/bin/env python3
"""Apply every rule's fixes to copies of the benchmark packages, and run their tests before and after.

The packages and their environments are those that `real_bugs.py` has built.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

PROJECTS = json.loads(Path(__file__).with_name("real_bugs.json").read_bytes())["projects"]


def passing_tests(tree: Path, python: Path, project: dict) -> set[str]:
    package = tree / project["source"][0]
    env = {**os.environ, "PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    # The environment has another copy of the package installed, and it must not be the one that is tested.
    probe = f"import {package.name}; assert {package.name}.__file__.startswith({str(tree)!r})"
    subprocess.run([python, "-c", probe], cwd=tree, env=env, check=True)
    report = tree.parent / "junit.xml"
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}", *project["pytest_args"]]
    subprocess.run(command, cwd=tree, env=env, capture_output=True, stdin=subprocess.DEVNULL)
    return {
        f"{case.get('classname')}::{case.get('name')}"
        for case in ElementTree.parse(report).iter("testcase")
        if not any(child.tag in ("failure", "error", "skipped") for child in case)
    }


def fix(tree: Path, flags: list[str]) -> int:
    command = [sys.executable, "-m", "faultlens", "check", "--select", "all", "--fix", "--exit-zero", *flags]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=True)
    count = re.search(r"^Fixed (\d+)", done.stderr, re.MULTILINE)
    return int(count[1]) if count else 0


def contents(tree: Path) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in tree.rglob("*.py")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="the folder with NAME/pristine and NAME/env for each package")
    parser.add_argument("only", nargs="*", help="package names (default: all)")
    args = parser.parse_args()

    is_sound = True
    for name in args.only or PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            tree, python = Path(scratch).resolve() / name, args.packages / name / "env" / "bin" / "python"
            shutil.copytree(args.packages / name / "pristine", tree, ignore=shutil.ignore_patterns("__pycache__"))
            before = passing_tests(tree, python, PROJECTS[name])
            row = [f"{name}: {len(before)} tests pass"]
            for kind, flags in (("safe", []), ("unsafe", ["--unsafe-fixes"])):
                count, fixed = fix(tree, flags), contents(tree)
                is_stable = fix(tree, flags) == 0 and contents(tree) == fixed
                lost = before - passing_tests(tree, python, PROJECTS[name]) if count else set()
                row.append(f"{count} {kind} fixes, {len(lost)} tests lost, {'stable' if is_stable else 'NOT STABLE'}")
                row += sorted(lost)[:3]
                is_sound = is_sound and bool(before) and is_stable and not (lost and kind == "safe")
            print("; ".join(row), flush=True)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
