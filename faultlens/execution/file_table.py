"""The project's files as a run sees them: the table that numbers their lines, and the paths that stacks print."""

import functools
from collections.abc import Iterable
from pathlib import Path

from faultlens.base.secrets import mask_secrets
from faultlens.engine.tracebacks import Frame, Traceback, parse_tracebacks
from faultlens.execution.runs import FileTable, RecordedFile
from faultlens.project.path_matching import PathMatcher
from faultlens.project.root import is_test_name
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource, fingerprint


def read_table(snapshot: Snapshot, scripts: Iterable[str] = ()) -> tuple[FileTable, list[str]]:
    """The table of its Python files and scripts and of these `scripts`, and a warning for each file that is left out.

    The secrets that these files spell out are masked from here on, in whatever a run of them shows.
    """
    files, warnings = [], list(snapshot.discovery.skipped)
    for path in sorted({*snapshot.files(), *snapshot.scripts(), *scripts}):
        try:
            files.append(_recorded(path, snapshot.read_bytes(path)))
        except UnusableSource as reason:
            warnings.append(f"{path} was skipped: {reason}.")
    snapshot.remember_secrets()
    return FileTable(tuple(files)), warnings


def edited_table(table: FileTable, snapshot: Snapshot, *, without: str) -> FileTable:
    """The table with the snapshot's edits. `without` is for a runner's script, which is on every stack."""
    files = {file.path: file for file in table.files}
    for path, data in snapshot.edits.items():
        if data is None:
            files.pop(path, None)
        elif path in files or path.endswith(".py"):
            files[path] = _recorded(path, data)
    return FileTable(tuple(files[path] for path in sorted(files) if path != without))


def _recorded(path: str, data: bytes) -> RecordedFile:
    line_ends = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    return RecordedFile(path, fingerprint(data), line_ends + 1)


def write_for_probe(table: FileTable, root: Path, destination: Path) -> None:
    fields = [str(root)]
    for file in table.files:
        fields += [file.path, import_path(file.path, table), str(table.offsets[file.path]), str(file.line_count)]
    destination.write_bytes("\0".join(fields).encode("utf-8", "surrogateescape"))


def import_path(path: str, table: FileTable) -> str:
    """Where the file would lie in `site-packages` if the project were installed; empty if it would not be."""
    parts = path.split("/")
    if is_test_name(path) or parts[0] in ("tests", "test", "docs", "setup.py"):
        return ""
    for depth, folder in enumerate(parts[:-1], 1):
        if "/".join((*parts[:depth], "__init__.py")) in table.offsets:
            return "/".join(parts[depth - 1 :])
        if folder in ("src", "lib"):
            return "/".join(parts[depth:])
    return path


class ProjectPaths:
    """Keeps the frames of a printed stack that lie in the project, or in an installed copy of it."""

    def __init__(self, root: Path, table: FileTable) -> None:
        self.table = table
        self.copy_folders: set[str] = set()
        self._root = root

    @functools.cached_property
    def _matcher(self) -> PathMatcher:
        return PathMatcher(self.table.offsets)

    def frames(self, frames: Iterable[Frame]) -> tuple[Frame, ...]:
        kept = []
        for frame in frames:
            location = (self._root / frame.path).resolve()
            path = location.relative_to(self._root).as_posix() if location.is_relative_to(self._root) else None
            if path not in self.table.offsets and frame.path.startswith(tuple(self.copy_folders)):
                path = self._matcher.match(frame.path)
            if path is not None and path in self.table.offsets:
                kept.append(Frame(path, frame.line, frame.function))
        return tuple(kept)

    def tracebacks(self, text: str) -> list[Traceback]:
        """The last few tracebacks in some output that pass through the project, latest first."""
        found = parse_tracebacks(text) if 'File "' in text else []
        placed = [Traceback(self.frames(one.frames), one.error, mask_secrets(one.message)) for one in found[:-4:-1]]
        return [one for one in placed if one.frames]
