"""The commits up to HEAD: what each one's message says, and which files and functions it changed."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from faultlens.engine import terms
from faultlens.engine.cache.analyses import cached
from faultlens.project import git

MAX_COMMITS = 6000
_MAX_FILES = 20  # a commit that touches more is a sweep, and says little about any of them
_MAX_TEST_NAMES = 8
_DEFINITION = re.compile(
    r"^(?:\+\+\+ (?:b/)?(.+?)\t?$|(@@ [^@\n]+ @@ |[-+])[ \t]*(?:async )?(?:def|class) (\w+))", re.M
)

Commit = tuple[str, str, str, dict[str, list[str]]]  # id, subject, stems, and the changed definitions of each file


def read_commits(root: Path) -> list[Commit]:
    """Newest first, without merges, sweeps and those that touch no Python. Empty where there is no history."""
    key = ("commits", git.prefix(root))
    batches = _batches(git.recent_commits(root, MAX_COMMITS))
    return [commit for ids in batches for commit in cached((*key, ids), partial(_read, root, ids))]


def _batches(ids: list[str]) -> Iterator[list[str]]:
    """Cut where the ids say, not by count, so that a new commit leaves the older batches in the cache."""
    start = 0
    for position, name in enumerate(ids, 1):
        if name < "02" or position == len(ids) or position - start == 500:
            yield ids[start:position]
            start = position


def _read(root: Path, ids: list[str]) -> list[Commit]:
    found = {}
    for message in git.messages_of(root, ids):
        paths = [path for path in message.paths if path.endswith(".py")]
        if 0 < len(paths) <= _MAX_FILES:
            found[message.id] = (message.subject, message.body[:400], paths)
    diffs = git.patches_of(root, list(found))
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
