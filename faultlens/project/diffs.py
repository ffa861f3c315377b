"""The difference between two snapshots as hunks, any of which can be undone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Literal

from faultlens.project import git
from faultlens.project.snapshot import Edits, Snapshot
from faultlens.project.sources import UnusableSource

HunkKind = Literal["lines", "new file", "deleted file", "binary file", "moved file"]


@dataclass(frozen=True, eq=False)
class Hunk:
    """One change, as `git diff -U0` divides them."""

    kind: HunkKind
    path: str  # in the newer snapshot
    old_path: str
    start: int = 0  # how many lines stand above it in the newer file
    old_start: int = 0
    old: tuple[bytes, ...] = ()  # lines, with their ends
    new: tuple[bytes, ...] = ()

    @property
    def growth(self) -> int:
        return len(self.new) - len(self.old)


class Diff:
    """The hunks that lead from `old` to `new`, by file and line. A file that is too large to read is left out."""

    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self.old, self.new = old, new
        self.unread: list[str] = []
        before, after = {}, {}
        for path in sorted({*old.edits, *new.edits}):
            try:
                one, other = _content(old, path), _content(new, path)
            except UnusableSource:
                self.unread.append(path)
                continue
            if one != other:
                before[path], after[path] = one, other
        files = git.compare(before, after)
        self.hunks = [hunk for one in files for hunk in self._hunks_of(one, before[one.old_path], after[one.path])]

    @staticmethod
    def _hunks_of(compared: git.ComparedFile, before: bytes | None, after: bytes | None) -> Iterator[Hunk]:
        old_path, path, ranges = compared
        old, new = _lines(before), _lines(after)
        if before is None or after is None:
            yield Hunk("new file" if before is None else "deleted file", path, old_path, old=old, new=new)
            return
        if old_path != path:
            yield Hunk("moved file", path, old_path)
        if not ranges and before != after and b"\0" in before + after:
            yield Hunk("binary file", path, old_path, old=old, new=new)
        ending = b"\r\n" if new and new[0].endswith(b"\r\n") else b"\n"  # a checkout's may differ from git's
        for old_start, old_count, start, count in ranges:
            removed = (line.replace(b"\r\n", b"\n").replace(b"\n", ending) for line in old[old_start:][:old_count])
            yield Hunk("lines", path, old_path, start, old_start, tuple(removed), new[start : start + count])

    def moved(self, hunk: Hunk) -> Hunk | None:
        """A hunk that led to the older snapshot, at its place in the newer. None if its lines have changed again."""
        own = [one for one in self.hunks if one.old_path == hunk.path]
        end = hunk.start + len(hunk.new)
        above = [one for one in own if one.kind == "lines" and one.old_start + len(one.old) <= hunk.start]
        below = [one for one in own if one.kind == "lines" and one.old_start >= end and one not in above]
        if len(above) + len(below) < len(own) or (own and hunk.kind != "lines"):
            return None
        return replace(hunk, start=hunk.start + sum(one.growth for one in above))

    def newer_place(self, path: str, first: int, last: int) -> tuple[str, int, int] | None:
        """Where some lines of the older file are in the newer one, or what took their place. None if it is gone."""
        own = [hunk for hunk in self.hunks if hunk.old_path == path and hunk.kind != "new file"]
        if any(hunk.kind == "deleted file" for hunk in own):
            return None
        start, end = _newer_lines(own, first)[0], _newer_lines(own, last)[1]
        return own[0].path if own else path, start, max(start, end)


def undoing(snapshot: Snapshot, hunks: Collection[Hunk]) -> Edits:
    """The edits that take back some of the hunks that led to this snapshot."""
    by_file: defaultdict[str, list[Hunk]] = defaultdict(list)
    for hunk in hunks:
        by_file[hunk.path].append(hunk)
    edits: dict[str, bytes | None] = {}
    for path, own in by_file.items():
        lines, kinds = list(_lines(_content(snapshot, path))), {hunk.kind for hunk in own}
        for hunk in sorted(own, key=lambda hunk: -hunk.start):
            lines[hunk.start : hunk.start + len(hunk.new)] = hunk.old
        edits[path] = None
        if "new file" not in kinds:
            edits[own[0].old_path if "moved file" in kinds else path] = b"".join(lines)
    return edits


def line_after_undoing(hunks: Iterable[Hunk], path: str, line: int) -> int:
    """The number that a line of the newer file, outside these hunks, gets once they are undone."""
    return line - sum(hunk.growth for hunk in hunks if hunk.path == path and hunk.start < line)


def _newer_lines(hunks: Sequence[Hunk], line: int) -> tuple[int, int]:
    shift = 0
    for hunk in hunks:
        if hunk.old_start + len(hunk.old) < line:
            shift += hunk.growth
        elif hunk.old_start < line and hunk.growth:
            return hunk.start + 1, hunk.start + len(hunk.new)
    return line + shift, line + shift


def _content(snapshot: Snapshot, path: str) -> bytes | None:
    return snapshot.read_bytes(path) if snapshot.exists(path) else None


def _lines(data: bytes | None) -> tuple[bytes, ...]:
    return tuple(BytesIO(data or b""))
