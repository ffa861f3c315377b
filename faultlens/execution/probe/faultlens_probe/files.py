"""Tells which project file, if any, a code object's file name stands for."""

from __future__ import annotations

import os
import sys
from io import FileIO
from typing import Callable


class ProjectFile:
    __slots__ = ("line_count", "offset", "path")

    def __init__(self, path: str, offset: int, line_count: int) -> None:
        self.path = path
        self.offset = offset
        self.line_count = line_count


class ProjectFiles(dict[str, "ProjectFile | None"]):
    """Maps file names to project files, working each out on first use."""

    def __init__(self, table: str) -> None:
        super().__init__()
        self.on_copy: Callable[[str, str, bool], None] = lambda path, location, identical: None
        self.root, *fields = _read(table).decode("utf-8", "surrogateescape").split("\0")
        self._by_location: dict[str, ProjectFile] = {}
        self._by_import_path: dict[str, ProjectFile] = {}
        for path, import_path, offset, line_count in zip(*[iter(fields)] * 4):
            file = ProjectFile(path, int(offset), int(line_count))
            self._by_location[os.path.normcase(os.path.join(self.root, path))] = file
            self._by_import_path.setdefault(os.path.normcase(import_path), file)

    def __missing__(self, name: str) -> ProjectFile | None:
        self[name] = file = self._by_location.get(name)
        if file is None and name.endswith(".py"):
            try:
                self[name] = file = self._locate(name)
            except RecursionError:
                del self[name]  # the test is at its recursion limit; the next call may have room
            except Exception:  # a test may have replaced any part of `os`
                return None
        return file

    def _locate(self, name: str) -> ProjectFile | None:
        location = os.path.normcase(os.path.abspath(name))
        file = self._by_location.get(location) or self._installed_copy(location)
        if file is None and not location.startswith(_LIBRARY):
            file = self._by_location.get(os.path.normcase(os.path.realpath(location)))
        return file

    def _installed_copy(self, location: str) -> ProjectFile | None:
        for entry in sys.path:
            folder = os.path.normcase(str(entry)).rstrip(os.sep) + os.sep
            file = self._by_import_path.get(location[len(folder) :]) if location.startswith(folder) else None
            if file is None:
                continue
            original = os.path.join(self.root, file.path)
            if os.path.samefile(location, original):
                return file
            content = _read(location).replace(b"\r\n", b"\n")
            identical = content == _read(original).replace(b"\r\n", b"\n")
            if content and (identical or folder.endswith("-packages" + os.sep)):
                self.on_copy(file.path, folder[:-1], identical)
            if identical:
                return file
        return None


# The standard library and installed packages are many, and are not links into the project.
_LIBRARY = tuple(os.path.join(prefix, "lib", "python") for prefix in (sys.prefix, sys.base_prefix))


def _read(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()
