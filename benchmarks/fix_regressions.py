#!/usr/bin/env python3
"""Hide a real bug among harmless edits, one of them in its own hunk, and score whether `fix` keeps them all."""

import argparse
import json
import statistics
from pathlib import Path

from commits import commit
from fix_real_bugs import run_fix
from real_bugs import checkout
from regressions import decoys, lay

from faultlens.engine.syntax.outline import outline_of
from faultlens.project.sources import read_source

IN_THE_HUNK = "unused_here = None"


def add_to_the_hunk(root: Path, bug: dict) -> bool:
    """A new line right above a faulty statement in a hunk or at its edge, so that git joins the two."""
    for path, line in bug["faulty"]:
        source = read_source(root, path)
        statement = outline_of(source).at_line.get(line)
        text = source.lines[line - 1]
        is_a_clause = text.split()[0].rstrip(":") in (
            "elif",
            "else",
            "except",
            "finally",
            "case",
            "def",
            "async",
            "class",
        )
        if statement and statement.line == line and not is_a_clause and _starts_a_hunk(bug, path, line):
            lines = source.text.split("\n")
            lines.insert(line - 1, text.removesuffix(text.lstrip()) + IN_THE_HUNK)
            (root / path).write_text("\n".join(lines), "utf-8")
            return True
    return False


def _starts_a_hunk(bug: dict, path: str, line: int) -> bool:
    shift = 0
    for edit in sorted((edit for edit in bug["edits"] if edit["path"] == path), key=lambda edit: edit["line"]):
        count = edit.get("from", {}).get("count", 0)
        if edit["line"] + shift <= line <= edit["line"] + shift + count:
            return True
        shift += count - edit["count"]
    return False


def score(bug: dict, project: dict) -> dict:
    def texts() -> dict[str, list[str]]:
        return {edit["path"]: (root / edit["path"]).read_text("utf-8").split("\n") for edit in bug["edits"]}

    def harmless_edits() -> int:
        return sum("unused = None; " in line or IN_THE_HUNK in line for lines in texts().values() for line in lines)

    root, python = checkout(bug, project, "3.12")
    faulty = texts()
    checkout({**bug, "edits": []}, project, "3.12")
    harmless = decoys(texts(), bug)
    commit(root)
    lay(root, faulty, harmless, bug["edits"])
    in_the_hunk, before = add_to_the_hunk(root, bug), harmless_edits()
    result = run_fix(root, python, project, [])
    shown = {key: result.get(key) for key in ("status", "seconds", "false_claim", "changes")}
    return {
        "id": bug["id"],
        "in_the_hunk": in_the_hunk,
        "kept": result["passes"] and harmless_edits() == before,
        **shown,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="bug ids or project names (default: all)")
    parser.add_argument("--every", type=int, default=1, help="take every Nth bug")
    args = parser.parse_args()

    corpus, results = json.loads(Path(__file__).with_name("real_bugs.json").read_text("utf-8")), []
    bugs = [bug for bug in corpus["bugs"] if not args.only or {bug["id"], bug["project"]} & set(args.only)]
    for bug in bugs[:: args.every]:
        results.append(score(bug, corpus["projects"][bug["project"]]))
        print(json.dumps(results[-1]), flush=True)
    counts = (f"{key}={sum(one[key] for one in results)}" for key in ("in_the_hunk", "kept", "false_claim"))
    print(f"n={len(results)}", *counts, f"seconds={statistics.median(one['seconds'] for one in results):.1f}")


if __name__ == "__main__":
    main()
