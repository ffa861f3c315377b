#!/usr/bin/env python3
"""Record each real bug once and keep its tree beside its run, so that rankings can be fitted without running tests."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from real_bugs import CACHE, checkout

CORPUS = json.loads(Path(__file__).with_name("real_bugs.json").read_text())
SAVED = CACHE / "saved"
VERSION = "3.12"


def save(name: str, root: Path, python: Path, project: dict, faulty: list[list]) -> None:
    """Record the tree as it is. `faulty` holds the faulty places of each bug in it."""
    folder = SAVED / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "faultlens", "record", "-o", folder / "run", "--python", python]
    done = subprocess.run(
        [*command, "--test-timeout", "20", "--", *project["pytest_args"]], cwd=root, capture_output=True
    )
    if done.returncode != 1:
        print(name, "is left out:", (done.stdout + done.stderr).decode()[-300:])
        shutil.rmtree(folder)
        return
    shutil.copytree(root, folder / "tree", ignore=lambda at, names: [n for n in names if not _is_needed(Path(at, n))])
    (folder / "faulty.json").write_text(json.dumps(faulty))
    print(name, done.stdout.decode().rpartition(";")[2].strip(), done.stderr.decode()[-300:], flush=True)


def _is_needed(path: Path) -> bool:
    return path.name != "__pycache__" and (path.is_dir() or path.suffix in (".py", ".toml", ".cfg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="bug ids or project names (default: all)")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for bug in CORPUS["bugs"]:
        if not args.only or {bug["id"], bug["project"]} & set(args.only):
            project = CORPUS["projects"][bug["project"]]
            save(f"real/{bug['id']}", *checkout(bug, project, VERSION), project, [bug["faulty"]])


if __name__ == "__main__":
    main()
