#!/usr/bin/env python3
"""What `check` detects in DebugBench, and its errors on the references. See docs/benchmarks/languages.md."""

import argparse
import ast
import builtins
import importlib
import json
import subprocess
import tempfile
import warnings
import zlib
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from model_tasks import read

from faultlens.engine.syntax.foreign import ForeignFile, descendants
from faultlens.project.sources import decode_source

FILES = {"python3": "solution.py", "cpp": "solution.cpp", "java": "Solution.java"}
SYNTAX = (
    *("illegal comment", "illegal indentation", "illegal separation", "missing colons"),
    *("misused == or =", "unclosed parentheses", "unclosed string"),
)
# What the judge of these programs imports and defines for them.
JUDGES_MODULES = "string re datetime collections heapq bisect copy math random statistics itertools functools operator"
JUDGES_NAMES = "sys io json typing ListNode TreeNode Node NestedInteger SortedList"


def provided_names() -> list[str]:
    modules = [importlib.import_module(name) for name in (*JUDGES_MODULES.split(), "typing")]
    names = {name for module in modules for name in getattr(module, "__all__", dir(module)) if name[0] != "_"}
    return sorted(names.union(JUDGES_MODULES.split(), JUDGES_NAMES.split()) - set(dir(builtins)))


def changed_lines(task: dict) -> set[int]:
    """Those of the buggy program. Where the reference only adds lines, the two around them."""
    clean = str.rstrip if task["language"] == "python3" else lambda line: "".join(line.split())
    old, new = (list(map(clean, task[field].split("\n"))) for field in ("buggy_code", "oracle_code"))
    lines: set[int] = set()
    for action, first, last, new_first, new_last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if action != "equal":
            own = {number + 1 for number in range(first, last) if old[number]}
            lines |= own or ({first, first + 1} if any(new[new_first:new_last]) else set())
    return lines


def bare_error(language: str, code: str) -> int | None:
    """The line of the parser's first error."""
    if language == "python3":
        try:
            ast.parse(code)
        except SyntaxError as error:
            return error.lineno
        return None
    file = ForeignFile(decode_source(FILES[language], code.encode()))
    return next((file.span(node)[0] for node in descendants(file.root) if node.is_error or node.is_missing), None)


def findings_of(tasks: list[dict], field: str) -> list[list[dict]]:
    found: list[list[dict]] = [[] for _ in tasks]
    with tempfile.TemporaryDirectory() as root:
        Path(root, "pyproject.toml").write_text(f"[tool.faultlens]\nbuiltins = {json.dumps(provided_names())}\n")
        for number, task in enumerate(tasks):
            Path(root, f"p{number}").mkdir()
            Path(root, f"p{number}", FILES[task["language"]]).write_text(task[field], "utf-8")
        done = subprocess.run(["faultlens", "check", "--format", "json"], cwd=root, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    for finding in json.loads(done.stdout)["findings"]:
        found[int(finding["path"][1:].partition("/")[0])].append(finding)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="DebugBench as gzipped JSON Lines")
    tasks = read(parser.parse_args().data)
    warnings.simplefilter("ignore")
    rows: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for task, buggy, right in zip(tasks, *(findings_of(tasks, f) for f in ("buggy_code", "oracle_code")), strict=True):
        language, lines = task["language"], changed_lines(task)
        is_found = any(one["line"] in lines for one in buggy)
        results = {task["bug_type"]: is_found, "~ all": is_found}
        results["~ references with an error"] = any(one["severity"] == "error" for one in right)
        results["~ references that the parser rejects"] = bare_error(language, task["oracle_code"]) is not None
        if task["bug_type"] in SYNTAX:
            results["~ single syntax errors"] = is_found
            results["~ single syntax errors, by the parser"] = bare_error(language, task["buggy_code"]) in lines
            if zlib.crc32(task["slug"].encode()) % 2:
                results["~ single syntax errors, held-out problems"] = is_found
        for group, result in results.items():
            rows[group, language].append(result)
    for group in sorted({group for group, _ in rows}):
        shares = {name: rows[group, name] for name in FILES if rows[group, name]}
        print(f"{group.lstrip('~ ')}:", *(f"{k}={100 * sum(v) / len(v):.1f} (n={len(v)})" for k, v in shares.items()))


if __name__ == "__main__":
    main()
