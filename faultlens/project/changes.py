"""The lines that git sees as changed: in the working tree, or since a revision."""

import codecs
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.project import git
from faultlens.project.languages.language import languages

_HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Changes:
    """Changed lines of code by path. Blank lines and comments do not count."""

    since: str | None = None
    lines: dict[str, set[int]] = field(default_factory=dict)  # as numbered now
    removals: dict[str, set[int]] = field(default_factory=dict)  # lines after which code was only taken out
    new_files: frozenset[str] = frozenset()


def find_changes(root: Path, since: str | None, *, every_language: bool = False) -> Changes:
    """Empty outside a repository, unless `since` asks for one."""
    base = "HEAD" if since is None else git.branch_point(root, since)
    patterns = ["*.py"]
    if every_language:
        patterns += [f"*{suffix}" for suffix in languages()]
    if (diff := git.diff_from(root, base, patterns)) is None:
        return Changes(since)
    return Changes(since, *_parse(diff), git.untracked_files(root, patterns))


def _parse(diff: bytes) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
    changed: defaultdict[str, set[int]] = defaultdict(set)
    removals: defaultdict[str, set[int]] = defaultdict(set)
    path = ""
    rows = (row for row in diff.split(b"\n") if not row.startswith(b"\\"))
    for row in rows:
        if row.startswith(b"+++ "):
            path = _path(row[4:].rstrip(b"\t"))
        elif hunk := _HUNK.match(row):
            old = [next(rows, b"")[1:] for _ in range(int(hunk[1] or 1))]
            new = [next(rows, b"")[1:] for _ in range(int(hunk[3] or 1))]
            written = {number for number, text in enumerate(new, int(hunk[2])) if _is_code(text)}
            changed[path] |= written
            if not written and any(map(_is_code, old)):
                removals[path].add(int(hunk[2]))
    return dict(changed), dict(removals)


def _path(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name.removeprefix(b"b/"))


def _is_code(line: bytes) -> bool:
    return line.strip()[:1] not in (b"", b"#")
