#!/usr/bin/env python3
"""How many real bugs each checker finds. A bug is found if a finding that describes it is gone after the fix.

See docs/benchmarks/check.md. No code of the projects is run.
"""

import argparse
import io
import json
import re
import shutil
import subprocess
import tarfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from crash_fixes import MANIFEST, changed_sources
from mine_history import git

from faultlens.rules.registry import BUG_RULES, built_in_rules

# Each peer runs what it has for bugs, and none of its rules of style. Each prints `path:line:column: message`.
COMMANDS = {
    "faultlens": f"faultlens check --format json --select {','.join(BUG_RULES)}",
    "ruff": "ruff check --isolated --no-cache --output-format concise --select F,B,PLE,PLW --target-version py311",
    "pylint": "pylint --rcfile=/dev/null --disable=C,R,I,import-error --enable=used-before-assignment --score=n",
    "mypy": "mypy --config-file= --check-untyped-defs --ignore-missing-imports --follow-imports=silent"
    " --enable-error-code possibly-undefined --show-column-numbers --cache-dir ../mypy-cache",
}
LINE = re.compile(r"^(?P<path>[^:\n]+):(?P<line>\d+):\d+: (?!note:)(?P<message>.*)$", re.MULTILINE)


class Bug(NamedTuple):
    """The commit that fixes it."""

    project: str
    commit: str
    clone: Path

    @property
    def id(self) -> str:
        return f"{self.project.partition('/')[2]}-{self.commit}"


def lay_out(bug: Bug, root: Path) -> None:
    """The Python files as they were before the fix."""
    shutil.rmtree(root, ignore_errors=True)
    archive = subprocess.check_output(
        ["git", "-C", bug.clone, "archive", f"{bug.commit}^", "--", "*.py"],
        stderr=subprocess.DEVNULL,  # it complains of large files that a mirror lacks
    )
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(root, filter="data")
    (root / "pyproject.toml").touch()


def findings_of(command: str, root: Path, paths: list[str]) -> list[tuple[str, int, str]]:
    output = subprocess.run([*command.split(), *paths], cwd=root, capture_output=True, text=True).stdout
    if "--format json" in command:
        found = json.loads(output)["findings"]
        return [(one["path"], one["line"], f"{one['rule']}: {one['message']}") for one in found]
    return [(one["path"], int(one["line"]), one["message"]) for one in LINE.finditer(output)]


def measure(bug: Bug, command: str, root: Path) -> dict:
    """The count of findings and of lines in the files that the fix changes, and the findings that it ends."""
    paths = changed_sources(bug.clone, bug.commit)
    lay_out(bug, root)
    lines = sum((root / path).read_bytes().count(b"\n") for path in paths)
    before = findings_of(command, root, paths)
    for path in paths:
        (root / path).write_bytes(subprocess.check_output(["git", "-C", bug.clone, "show", f"{bug.commit}:{path}"]))
    after = findings_of(command, root, paths) if before else []
    fewer = Counter(map(_without_lines, before)) - Counter(map(_without_lines, after))
    gone = [one for one in before if _without_lines(one) in fewer]
    by_rule = Counter(message.partition(":")[0] for _, _, message in before)
    return {"lines": lines, "findings": len(before), "by_rule": by_rule, "gone": gone}


def _without_lines(finding: tuple[str, int, str]) -> tuple[str, str]:
    return finding[0], re.sub(r"(?<=line )\d+|(?<=\.py:)\d+", "", finding[2])


def label_key(bug: Bug, message: str) -> str:
    return f"{bug.id} {message[:100]}"


def write_sample(bugs: list[Bug], results: dict[str, dict[str, dict]], labels: dict[str, bool], file: Path) -> None:
    """For each fix, the findings that it ends and that have no label yet."""
    with file.open("w", encoding="utf-8") as out:
        for bug in bugs:
            places = defaultdict(list)
            for path, line, message in (one for of_tool in results.values() for one in of_tool[bug.id]["gone"]):
                if label_key(bug, message) not in labels:
                    places[message].append(f"{path}:{line}")
            if places:
                paths = changed_sources(bug.clone, bug.commit)
                out.write(git(bug.clone, "show", "-U8", "--format=%n======== %h%n%B", bug.commit, "--", *paths))
                for message, where in sorted(places.items()):
                    finding = {"key": label_key(bug, message), "message": message, "at": where[:6]}
                    out.write(f"FINDING {json.dumps(finding)}\n")


def report(bugs: list[Bug], results: dict[str, dict[str, dict]], labels: dict[str, bool]) -> None:
    found = {}
    for tool, of_tool in results.items():
        rows = [of_tool[bug.id] for bug in bugs]
        keys = {bug.id: [label_key(bug, one[2]) for one in of_tool[bug.id]["gone"]] for bug in bugs}
        found[tool] = {name for name, some in keys.items() if any(map(labels.get, some))}
        unread = sum(any(key not in labels for key in some) for name, some in keys.items() if name not in found[tool])
        noise = 1000 * sum(row["findings"] for row in rows) / sum(row["lines"] for row in rows)
        print(
            f"{tool:25} {len(found[tool]):3} of {len(bugs)}, {unread} more unread; {noise:.1f} findings a 1,000 lines"
        )
    print(f"any of them: {len(set().union(*found.values()))}")
    by_peers = set().union(*(some for tool, some in found.items() if not tool.startswith("faultlens")))
    print("only faultlens:", *sorted(found.get("faultlens", set()) - by_peers))


def only_of_default_rules(result: dict) -> dict:
    off = {name for name in BUG_RULES if not built_in_rules().rules[name].default}
    return result | {
        "findings": sum(count for rule, count in result["by_rule"].items() if rule not in off),
        "gone": [one for one in result["gone"] if one[2].partition(":")[0] not in off],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="holds a git directory OWNER+NAME/repo for each project")
    parser.add_argument(
        "folder", type=Path, help="for the trees and each tool's results; a later run goes on from them"
    )
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    parser.add_argument("--tools", default=",".join(COMMANDS))
    parser.add_argument("--sample", type=Path, help="write what a reader has still to label")
    args = parser.parse_args()

    manifest = json.loads(MANIFEST.read_text("utf-8"))
    bugs = [
        Bug(project, commit, args.clones / project.replace("/", "+") / "repo")
        for project, commits in manifest[args.split].items()
        for commit in commits.split()
    ]
    results: dict[str, dict[str, dict]] = {}
    for tool in args.tools.split(","):
        folder = args.folder / tool
        folder.mkdir(parents=True, exist_ok=True)
        for bug in bugs:
            if not (file := folder / f"{bug.id}.json").exists():
                result = measure(bug, COMMANDS[tool], folder / "tree")
                file.write_text(json.dumps(result), "utf-8")
            results.setdefault(tool, {})[bug.id] = json.loads(file.read_text("utf-8"))
    if args.sample:
        write_sample(bugs, results, manifest["model_labels"], args.sample)
    if ours := results.get("faultlens"):
        results["faultlens, all bug rules"] = ours
        results["faultlens"] = {name: only_of_default_rules(result) for name, result in ours.items()}
    report(bugs, results, manifest["model_labels"])


if __name__ == "__main__":
    main()
