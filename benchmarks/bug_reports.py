#!/usr/bin/env python3
"""Score a localizer that is given only a bug report and a repository."""

import argparse
import json
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from locations import Unit, first_hit, line_maps, top_k, units

COMMAND = "faultlens localize --issue {issue} --no-tests --format json --top 200"
HUNK = re.compile(r"@@ -(\d+)")


def changed_lines(patch: str) -> list[tuple[str, int]]:
    """The old lines that a patch removes; for a pure insertion, the last old line of text before it."""
    places, path, line, anchor, replacing = [], None, 0, 0, False
    for text in patch.split("\n"):
        if text.startswith("diff --git"):
            path, line = None, 0
        elif not line and text.startswith("--- a/"):
            path = text[6:].strip()
        elif hunk := HUNK.match(text):
            line = anchor = int(hunk[1])
        elif path and line and text.startswith("+"):
            if text[1:].strip() and not replacing:
                places.append((path, anchor))
        elif path and line and text[:1] in ("-", " "):
            replacing = text[0] == "-"
            if text[1:].strip():
                anchor = line
                if replacing:
                    places.append((path, line))
            line += 1
    return [place for place in places if place[0].endswith(".py")]


def function_texts(source: bytes) -> dict[int, bytes]:
    """Each outermost function's text, by its first line."""
    lines, texts = source.split(b"\n"), {}
    for line, start in sorted(line_maps(source)[1].items()):
        texts[start] = texts.get(start, b"") + lines[line - 1]
    return texts


def changed_functions(root: Path, patch: str) -> list[Unit]:
    """The functions whose text the patch changes; one that only gains a neighbour is not among them."""
    changed = changed_lines(patch)
    before = {path: (root / path).read_bytes() for path, _ in changed}
    only = [f"--include={path}" for path in before]
    subprocess.run(["git", "apply", "--whitespace=nowarn", *only], input=patch.encode(), cwd=root, check=True)
    found = []
    for path, source in before.items():
        after = (root / path).read_bytes() if (root / path).exists() else b""
        (root / path).write_bytes(source)
        kept = set(function_texts(after).values())
        found += [(path, start) for start, text in function_texts(source).items() if text not in kept]
    return found


def checkout(clone: str, commit: str, root: Path) -> None:
    """Check a commit out with no branch or tag beside it, so that later history stays out of sight."""
    if not root.exists():
        git_dir = subprocess.check_output(["git", "-C", clone, "rev-parse", "--absolute-git-dir"], text=True)
        subprocess.run(["git", "init", "-q", root], check=True)
        (root / ".git/objects/info/alternates").write_text(f"{git_dir.strip()}/objects\n")
    no_log = ["-c", "core.logAllRefUpdates=false"]
    # A clone may lack a large file. Then git fails, but only after it has checked out all the others.
    done = subprocess.run(["git", *no_log, "-C", root, "checkout", "-qf", "--detach", commit], capture_output=True)
    if (root / ".git/HEAD").read_text().strip() != commit:
        raise SystemExit(f"{commit} cannot be checked out from {clone}: {done.stderr.decode()}")


def score(instance: dict, root: Path, args: argparse.Namespace) -> dict:
    issue = root.with_suffix(".md")
    issue.write_text(instance["problem_statement"], "utf-8")
    command = shlex.split(args.command.format(issue=shlex.quote(str(issue))))
    started = time.perf_counter()
    output = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    result = {"id": instance["instance_id"], "seconds": round(time.perf_counter() - started, 2)}
    try:
        report = json.loads(output)
    except ValueError:
        report, result["error"] = {"files": [], "functions": []}, "no JSON report"
    changed = changed_lines(instance["patch"])
    result["file"] = first_hit([entry["path"] for entry in report["files"]], (p for p, _ in changed))
    if wanted := changed_functions(root, instance["patch"]):
        ranking = units(root, ((e["path"], e["line"]) for e in report["functions"]), "function")
        ranks = [first_hit(ranking, [unit]) for unit in wanted]
        result["function"] = None if None in ranks else max(ranks)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help='JSON: {"django/django": "path of a git clone", ...}')
    parser.add_argument("--instances", type=Path, required=True, help="the reports, as JSON lines")
    parser.add_argument("--command", default=COMMAND, help="run in each tree (default: %(default)s)")
    parser.add_argument("--every", type=int, default=1, help="take every Nth report")
    args = parser.parse_args()

    clones = json.loads(args.clones.read_text())
    with args.instances.open(encoding="utf-8") as lines:
        instances = sorted(map(json.loads, lines), key=lambda i: i["instance_id"])[:: args.every]
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for instance in instances:
            root = Path(scratch, instance["repo"].replace("/", "_"))
            checkout(clones[instance["repo"]], instance["base_commit"], root)
            results.append(score(instance, root, args))
            print(json.dumps(results[-1]), flush=True)
    functions = [r["function"] for r in results if "function" in r]
    print(
        f"n={len(results)} errors={sum('error' in r for r in results)}",
        f"file {top_k([r['file'] for r in results])}",
        f"function (n={len(functions)}) {top_k(functions)}",
        sep=" | ",
    )


if __name__ == "__main__":
    main()
