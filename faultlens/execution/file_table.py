"""The project's files as they are before a run, and the copy of that list which the probe reads."""

from pathlib import Path, PurePosixPath

from faultlens.execution.runs import FileTable, RecordedFile
from faultlens.project.discovery import discover
from faultlens.project.root import Project, is_test_name
from faultlens.project.sources import UnusableSource, fingerprint, read_bytes


def survey_files(project: Project) -> tuple[FileTable, list[str]]:
    """The table, and a warning for each file that is left out."""
    found = discover(project)
    files, warnings = [], list(found.skipped)
    for path in found.files:
        try:
            data = read_bytes(project.root, path)
        except UnusableSource as reason:
            warnings.append(f"{path} was skipped: {reason}.")
        else:
            line_ends = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
            files.append(RecordedFile(path, fingerprint(data), line_ends + 1))
    return FileTable(tuple(files)), warnings


def write_for_probe(table: FileTable, root: Path, destination: Path) -> None:
    fields = [str(root)]
    for file in table.files:
        fields += [file.path, import_path(file.path, table), str(table.offsets[file.path]), str(file.line_count)]
    destination.write_bytes("\0".join(fields).encode("utf-8", "surrogateescape"))


def import_path(path: str, table: FileTable) -> str:
    """Where the file would lie in `site-packages` if the project were installed; empty if it would not be."""
    parts = PurePosixPath(path).parts
    if is_test_name(path) or parts[0] in ("tests", "test", "docs", "setup.py"):
        return ""
    for depth, folder in enumerate(parts[:-1], 1):
        if "/".join((*parts[:depth], "__init__.py")) in table.offsets:
            return "/".join(parts[depth - 1 :])
        if folder in ("src", "lib"):
            return "/".join(parts[depth:])
    return path
