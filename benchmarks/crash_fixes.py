#!/usr/bin/env python3
"""List the small commits whose message names a crash, for check_recall.py. Histories are only read."""

import argparse
import ast
import json
import random
import re
import warnings
from pathlib import Path

from mine_history import HUNK, MAX_FILES, MAX_HUNKS, MAX_LINES, TEST_PATH, git

MANIFEST = Path(__file__).with_name("check_recall.json")
SINCE = "2014-01-01"
NAMES_A_CRASH = re.compile(
    r"(?i)\b(name|unbound ?local|attribute|type|import) ?errors?\b|\bundefined\b|\bunbound\b|\bnot defined\b"
    r"|referenced before|has no attribute|\bmissing import|\bcrash"
)
NOT_A_FIX = re.compile(r"(?i)\b(mypy|pyright|typing|type (hints?|annotations?|check\w*)|annotations?|revert|docs?)\b")
NOT_THE_PACKAGE = re.compile(r"(^|/)(docs?|examples?|benchmarks?|devscripts|scripts|tools)/|(^|/)(setup|conftest)\.py$")
MOST_OF_A_PROJECT = {"tune": 60, "test": 20}


def changed_sources(clone: Path, commit: str) -> list[str]:
    paths = git(clone, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit, "--", "*.py").splitlines()
    return [path for path in paths if not TEST_PATH.search(path) and not NOT_THE_PACKAGE.search(path)]


def is_small_fix(clone: Path, commit: str) -> bool:
    """It changes the code of a few lines, in files that Python 3 can read."""
    paths = changed_sources(clone, commit)
    if not 0 < len(paths) <= MAX_FILES:
        return False
    diff = git(clone, "diff", "-U0", f"{commit}^", commit, "--", *paths)
    if len(HUNK.findall(diff)) > MAX_HUNKS or len(re.findall(r"^[-+](?![-+])", diff, re.MULTILINE)) > MAX_LINES:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            old, new = (
                [ast.dump(ast.parse(git(clone, "show", f"{revision}:{path}"))) for path in paths]
                for revision in (f"{commit}^", commit)
            )
    except (SyntaxError, ValueError):
        return False
    return old != new


def crash_fixes(clone: Path, most: int) -> list[str]:
    log = git(clone, "log", "--no-merges", f"--since={SINCE}", "--format=%x00%H%B").split("\0")[1:]
    # By subject, since a fix may have been applied to several branches.
    named = {entry[40:].partition("\n")[0]: entry[:10] for entry in log if NAMES_A_CRASH.search(entry)}
    fixes = [commit for subject, commit in named.items() if not NOT_A_FIX.search(subject)]
    small = sorted(commit for commit in fixes if is_small_fix(clone, commit))
    return sorted(random.Random(0).sample(small, min(most, len(small))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="holds a git directory OWNER+NAME/repo for each project")
    clones = parser.parse_args().clones
    manifest = json.loads(MANIFEST.read_text("utf-8"))
    for split, most in MOST_OF_A_PROJECT.items():
        for project in manifest[split]:
            manifest[split][project] = " ".join(crash_fixes(clones / project.replace("/", "+") / "repo", most))
            print(split, project, len(manifest[split][project].split()))
    MANIFEST.write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
