"""The project's files as a run sees them: the table that numbers their lines, and the paths that stacks print."""

import contextlib
import functools
from collections.abc import Iterable
from pathlib import Path

from faultlens.base.secrets import mask_secrets, names_a_secret, remember_secrets_in
from faultlens.engine.cache.analyses import summarize
from faultlens.engine.tracebacks import Frame, Traceback, parse_tracebacks
from faultlens.execution.runs import FileTable, RecordedFile
from faultlens.project.path_matching import PathMatcher
from faultlens.project.root import is_test_name
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource, decode_source, fingerprint

_TEMPLATES = (".example", ".sample", ".template")  # of `.env` files, which hold no real value


def read_table(snapshot: Snapshot, scripts: Iterable[str] = ()) -> tuple[FileTable, list[str]]:
    """The table of its Python files and scripts and of these `scripts`, and a warning for each file that is left out.

    The secrets that these files and the root's `.env` files spell out are masked from here on, wherever they turn up.
    """
    summaries, failures = summarize(snapshot, sorted({*snapshot.files(), *snapshot.scripts(), *scripts}), _summary)
    with_secrets = [path for path, (_, _, has_secrets) in summaries.items() if has_secrets]
    variable_files = [file.name for file in snapshot.root.glob(".env*") if not file.name.endswith(_TEMPLATES)]
    for path in filter(snapshot.exists, (*with_secrets, *variable_files)):  # reading a named pipe would wait for ever
        with contextlib.suppress(UnusableSource):
            remember_secrets_in(snapshot.source(path).text)
    files = tuple(RecordedFile(path, content, line_count) for path, (content, line_count, _) in summaries.items())
    return FileTable(files), [*snapshot.discovery.skipped, *(why.warning(path) for path, why in failures.items())]


def _summary(path: str, data: bytes) -> tuple[str, int, bool]:
    """Its fingerprint, its number of lines, and whether it spells out a secret. The secret itself is never cached."""
    file = _recorded(path, data)
    try:
        has_secrets = names_a_secret(decode_source(path, data).text)
    except UnusableSource:
        has_secrets = False
    return file.fingerprint, file.line_count, has_secrets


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
