#!/usr/bin/env python3
"""Restore DebugBench's Python programs that have one bug and do not compile. See docs/benchmarks/fix.md."""

import argparse
import ast
import gzip
import json
import tempfile
import warnings
import zlib
from collections import defaultdict
from pathlib import Path

from faultlens import fix

SEVERAL_BUGS = ("double", "triple", "quadruple")


def tree(code: str) -> str | None:
    try:
        compile(code, "", "exec")
    except SyntaxError:
        return None
    return ast.dump(ast.parse(code))


def repaired(code: str) -> str:
    """Only the syntax error is the target: the programs count on imports that their judge supplies."""
    with tempfile.TemporaryDirectory() as root:
        Path(root, "pyproject.toml").write_text('[tool.faultlens]\nselect = ["syntax-error"]\n')
        program = Path(root, "solution.py")
        program.write_text(code, "utf-8")
        fix(program, apply=True)
        return program.read_text("utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="DebugBench as gzipped JSON Lines")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    results = defaultdict(list)
    for task in map(json.loads, gzip.decompress(args.data.read_bytes()).splitlines()):
        if task["language"] == "python3" and task["bug_type"] not in SEVERAL_BUGS and not tree(task["buggy_code"]):
            result = tree(repaired(task["buggy_code"]))
            half = "held-out problems" if zlib.crc32(task["slug"].encode()) % 2 else "problems used in development"
            for group in (task["bug_type"], f"~ {half}", "~~ all"):
                results[group].append((result is not None, result is not None and result == tree(task["oracle_code"])))
    for group, rows in sorted(results.items()):
        compiles, same = (100 * sum(column) / len(rows) for column in zip(*rows, strict=True))
        print(f"{group.lstrip('~ ')}: n={len(rows)} compiles={compiles:.1f} same={same:.1f}")


if __name__ == "__main__":
    main()
