#!/usr/bin/env python3
"""Put a slip into one commit of a real history, and time `localize --bisect` beside `git bisect run pytest`."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from commits import GIT
from mutations import mutated_line

from faultlens.engine.syntax.outline import outline_of
from faultlens.project.sources import read_source


def git(root: Path, *args: str, stdin: bytes = b"", check: bool = True) -> bytes:
    return subprocess.run([*GIT, *args], cwd=root, input=stdin, capture_output=True, check=check).stdout


def timed(command: list[str], root: Path) -> tuple[subprocess.CompletedProcess, float]:
    """By the clock, which is what one waits for."""
    started = time.monotonic()
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=900)
    return done, time.monotonic() - started


def find_slip(root: Path, package: str, guilty: str, pytest: list[str], rng: random.Random) -> tuple[str, bytes, bytes]:
    """A line that has stood since `guilty`, and a slip in it that makes some tests fail."""
    paths = git(root, "ls-files", f"{package}/*.py").decode().split()
    while True:
        source = read_source(root, rng.choice(paths))
        inside = [one for one in outline_of(source).statements if one.function]
        slip = mutated_line(rng.choice(inside), source.lines, [], rng) if inside else None
        if slip is None:
            continue
        old, new = (f"\n{line}\n".encode() for line in (source.lines[slip[0] - 1], slip[1]))
        if source.data.count(old) != 1 or git(root, "show", f"{guilty}:{source.path}", check=False).count(old) != 1:
            continue
        (root / source.path).write_bytes(source.data.replace(old, new))
        try:
            status = subprocess.run([*pytest, "-x"], cwd=root, capture_output=True, timeout=60).returncode
        except subprocess.TimeoutExpired:
            status = None
        git(root, "checkout", "--", ".")
        if status == 1:
            return source.path, old, new


def rewrite(root: Path, commits: list[str], first: int, slip: tuple[str, bytes, bytes]) -> list[str]:
    """The same commits, oldest first, with the slip in `first` and all after it."""
    path, old, new = slip
    made = commits[:first]
    for commit in commits[first:]:
        git(root, "read-tree", commit)
        content = git(root, "show", f"{commit}:{path}", check=False).replace(old, new)
        blob = git(root, "hash-object", "-w", "--stdin", stdin=content).decode().strip()
        git(root, "update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
        tree, message = git(root, "write-tree").decode().strip(), git(root, "log", "-n1", "--format=%s", commit)
        made.append(git(root, "commit-tree", tree, "-p", made[-1], stdin=message).decode().strip())
    git(root, "checkout", "-qf", made[-1])
    return made


def measure(clone: Path, args: argparse.Namespace, seed: int) -> dict:
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        git(Path(scratch), "clone", "-q", "--shared", str(clone.resolve()), "project")
        commits = git(root, "rev-list", "--first-parent", "--reverse", f"-n{args.commits}", "HEAD").decode().split()
        first = rng.randrange(1, len(commits))
        pytest = [args.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", args.tests]
        commits = rewrite(root, commits, first, find_slip(root, args.package, commits[first], pytest, rng))
        tool = [shutil.which("faultlens"), "localize", "--bisect", "--format", "json", "--python", args.python]
        done, ours = timed([*tool, "--", args.tests], root)
        report = json.loads(done.stdout)
        git(root, "bisect", "start", "--first-parent", commits[-1], commits[0])
        done, theirs = timed(["git", "bisect", "run", *pytest], root)
    return {
        "commits_back": len(commits) - first,
        "failing": len(report["failed"]),
        "right": {cause["commit"] for cause in report["causes"]} == {commits[first]},
        "git_right": f"{commits[first]} is the first bad commit" in done.stdout,
        "experiments": report["experiments"]["count"],
        "seconds": round(ours, 1),
        "ratio": round(ours / theirs, 2),
        "notes": report["experiments"]["notes"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a repository whose tests run from its root, with no installing")
    parser.add_argument("package", help="the folder of its source")
    parser.add_argument("--python", required=True, help="an interpreter that has pytest")
    parser.add_argument("--tests", default="tests")
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = []
    for seed in args.seeds:
        results.append(measure(args.clone, args, seed))
        print(json.dumps(results[-1]), flush=True)
    right, git_right = (sum(result[key] for result in results) for key in ("right", "git_right"))
    ratio = statistics.median(result["ratio"] for result in results)
    print(f"n={len(results)} right={right} git_right={git_right} ratio={ratio:.2f}")


if __name__ == "__main__":
    main()
