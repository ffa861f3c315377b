"""Tells which project file, if any, a code object comes from."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Callable

from .system import os, read_file

# The standard library and installed packages are many, and are not links into the project.
_LIBRARY_FOLDERS = ("Lib\\", "lib\\", "DLLs\\") if os.name == "nt" else ("lib/python", "lib64/python")
_PREFIXES = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}  # Homebrew's is a link
LIBRARY = tuple(os.path.join(prefix, name) for prefix in _PREFIXES for name in _LIBRARY_FOLDERS)
PROBE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_FOREIGN_FOLDERS = ("__pycache__", "site-packages", "dist-packages", "node_modules", ".egg-info", ".dist-info")


def has_imported_editable_code() -> bool:
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    fixed = (*LIBRARY, PROBE_FOLDER)
    return any(
        isinstance(file, str) and not file.startswith(fixed) and "-packages" + os.sep not in file for file in files
    )


class ProjectFile:
    """A file of the project. Its lines are recorded as their number plus its offset."""

    __slots__ = ("line_count", "offset", "path")

    def __init__(self, path: str, offset: int, line_count: int) -> None:
        self.path = path
        self.offset = offset
        self.line_count = line_count


RELATIVE = ProjectFile("", 0, 0)  # stands for a name such as "run.py", which may mean another file after `chdir`


class ProjectFiles(dict[str, "ProjectFile | None"]):
    """Maps file names to project files, working each out on first use.

    Tracers look names up directly, which is fastest, and call `of` when they get RELATIVE.
    """

    def __init__(self, table: str) -> None:
        super().__init__()
        self.on_copy: Callable[[str, str, bool], None] = lambda path, folder, is_identical: None
        self.root, *fields = read_file(table).decode("utf-8", "surrogateescape").split("\0")
        self._by_location: dict[str, ProjectFile] = {}
        self._by_import_path: dict[str, ProjectFile] = {}
        self._by_code: dict[int, tuple[CodeType, ProjectFile | None]] = {}  # with the code, so that its id lasts
        for path, import_path, offset, line_count in zip(*[iter(fields)] * 4):
            file = ProjectFile(path, int(offset), int(line_count))
            self._by_location[os.path.normcase(os.path.join(self.root, path))] = file
            self._by_import_path.setdefault(os.path.normcase(import_path), file)

    def __missing__(self, name: str) -> ProjectFile | None:
        if name.startswith("<"):  # "<string>", "<frozen os>" and the like
            self[name] = None
            return None
        try:
            file = self._locate(name) if os.path.isabs(name) else RELATIVE
        except RecursionError:  # the test is at its recursion limit; the next call may have room
            return None
        self[name] = file
        return file

    def named(self, name: str) -> ProjectFile | None:
        """The file that a name means in the present working folder."""
        file = self[name]
        return self._locate(name) if file is RELATIVE else file

    def of(self, code: CodeType) -> ProjectFile | None:
        """A relative name means what it meant when its module ran, also for the functions that it defined."""
        file = self[code.co_filename]
        if file is not RELATIVE:
            return file
        if id(code) not in self._by_code:
            if (file := self._locate(code.co_filename)) is None:
                return None  # and nothing is kept: templates and `eval` make such code by the thousand
            pending = [code]
            while pending:
                inner = pending.pop()
                self._by_code[id(inner)] = inner, file
                pending += [constant for constant in inner.co_consts if type(constant) is CodeType]
        return self._by_code[id(code)][1]

    def data_path(self, name: str) -> str | None:
        """The path from the root of any file of the project, but not of one in an environment or a hidden folder."""
        root = os.path.join(self.root, "")
        try:
            location = os.path.abspath(name)
            if not location.startswith((root, *LIBRARY)):
                location = os.path.realpath(location)
        except (OSError, ValueError):
            return None
        if not location.startswith(root):
            return None
        *folders, file = location[len(root) :].split(os.sep)
        is_foreign = any(folder.startswith(".") or folder.endswith(_FOREIGN_FOLDERS) for folder in folders)
        return None if is_foreign else "/".join([*folders, file])

    def _locate(self, name: str) -> ProjectFile | None:
        try:
            location = os.path.normcase(os.path.abspath(name))
            file = self._by_location.get(location) or self._installed_copy(location)
            if file is None and not location.startswith(LIBRARY):
                file = self._by_location.get(os.path.normcase(os.path.realpath(location)))
        except (OSError, ValueError):  # the working folder is gone, or the name is no path
            return None
        return file

    def _installed_copy(self, location: str) -> ProjectFile | None:
        for entry in sys.path:
            folder = os.path.normcase(str(entry)).rstrip(os.sep) + os.sep
            file = self._by_import_path.get(location[len(folder) :]) if location.startswith(folder) else None
            if file is None:
                continue
            original = os.path.join(self.root, file.path)
            if os.path.samestat(os.stat(location), os.stat(original)):
                return file
            content = read_file(location).replace(b"\r\n", b"\n")
            identical = content == read_file(original).replace(b"\r\n", b"\n")
            if content and (identical or folder.endswith("-packages" + os.sep)):
                self.on_copy(file.path, folder[:-1], identical)
            if identical:
                return file
        return None
