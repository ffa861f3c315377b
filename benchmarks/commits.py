"""Commits for the projects that the benchmarks build."""

import subprocess
from pathlib import Path

GIT = ["git", "-c", "user.name=Cases", "-c", "user.email=cases@example.invalid", "-c", "commit.gpgsign=false"]


def commit(root: Path) -> str:
    """Commit the whole tree, in a new repository if there is none."""
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "Change"]):
        subprocess.run([*GIT, *arguments], cwd=root, check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()
