"""The commits up to HEAD: what each one's message says, and which files and functions it changed."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from faultlens.engine import terms
from faultlens.engine.cache.analyses import cached
from faultlens.project.git import run_git

MAX_COMMITS = 6000
_MAX_FILES = 20  # a commit that touches more is a sweep, and says little about any of them
_MAX_TEST_NAMES = 8
_DEFINITION = re.compile(
    r"^(?:\+\+\+ (?:b/)?(.+?)\t?$|(@@ [^@\n]+ @@ |[-+])[ \t]*(?:async )?(?:def|class) (\w+))", re.M
)
_OPTIONS = ("--no-walk=unsorted", "--no-renames", "--relative", "--encoding=UTF-8")

Commit = tuple[str, str, str, dict[str, list[str]]]  # id, subject, stems, and the changed definitions of each file


def read_commits(root: Path) -> list[Commit]:
    """Newest first, without merges, sweeps and those that touch no Python. Empty where there is no history."""
    place = run_git(root, "rev-parse", "--show-prefix")
    listing = run_git(root, "rev-list", f"-n{MAX_COMMITS}", "--min-parents=1", "--max-parents=1", "HEAD", "--")
    key = ("commits", place)
    batches = _batches((listing or b"").decode().split())
    return [commit for ids in batches for commit in cached((*key, ids), partial(_read, root, ids))]


def _batches(ids: list[str]) -> Iterator[list[str]]:
    """Cut where the ids say, not by count, so that a new commit leaves the older batches in the cache."""
    start = 0
    for position, name in enumerate(ids, 1):
        if name < "02" or position == len(ids) or position - start == 500:
            yield ids[start:position]
            start = position


def _read(root: Path, ids: list[str]) -> list[Commit]:
    log = run_git(root, "log", *_OPTIONS, "--name-only", "-z", "--format=%x01%H%x02%s%x02%b%x02", *ids, "--") or b""
    found = {}
    for entry in log.decode("utf-8", "replace").split("\x01"):
        if len(fields := entry.split("\x02")) == 4:
            name, subject, body, listing = fields
            paths = [path.lstrip("\n") for path in listing.split("\0") if path.endswith(".py")]
            if 0 < len(paths) <= _MAX_FILES:
                found[name] = (subject, body[:400], paths)
    shown = run_git(root, "log", *_OPTIONS, "-U0", "--format=%x00%H", *found, "--", "*.py") if found else None
    parts = (entry.partition("\n") for entry in (shown or b"").decode("utf-8", "replace").split("\0"))
    diffs = {name: diff for name, _, diff in parts}
    commits = []
    for name, (subject, body, paths) in found.items():
        changed, new_tests = _definitions(diffs.get(name, ""), paths)
        commits.append((name, subject, " ".join(terms.words(" ".join([subject, body, *new_tests]))), changed))
    return commits


def _definitions(diff: str, paths: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The definitions that a diff touches, and the tests that it adds, whose names describe the change."""
    changed: dict[str, dict[str, None]] = {path: {} for path in paths}
    new_tests = []
    names: dict[str, None] = {}
    for path, mark, name in _DEFINITION.findall(diff):
        if path:
            names = changed.get(path, {})
        elif not name.startswith("test_"):
            names[name] = None
        elif mark == "+":
            new_tests.append(name.removeprefix("test_"))
    return {path: list(names) for path, names in changed.items()}, new_tests[:_MAX_TEST_NAMES]
