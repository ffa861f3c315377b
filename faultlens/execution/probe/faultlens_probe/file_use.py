"""The observer of which of some files each test looks at, and which it changes."""

from __future__ import annotations

import contextlib
import os as _shared_os
import sys
from typing import Any

from .files import ProjectFiles
from .guard import _CHANGES, _changed_paths
from .system import os


def start(files: ProjectFiles, paths: list[str]) -> FileUse:
    return FileUse(files.root, paths)


def paths_written(event: str, arguments: tuple[Any, ...]) -> list[str]:
    """The real paths of the files that an audited event is about to change."""
    if event == "sqlite3.connect":
        return _real_paths(arguments[0])
    return _changed_paths(event, arguments) if event in _CHANGES else []


def _real_paths(name: Any) -> list[str]:
    return [os.path.realpath(os.fsdecode(name))] if isinstance(name, (str, bytes, os.PathLike)) else []


class FileUse:
    """Notes the use of those files from its creation until `stop`."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self._paths = {os.path.realpath(os.path.join(root, path)): path for path in paths}
        self._seen: dict[str, set[str]] = {"read": set(), "written": set()}
        self._stat = stat = _shared_os.stat

        def noting_stat(path: Any, *arguments: Any, **options: Any) -> Any:  # to ask if a file exists is not audited
            self._note("read", _real_paths(path))
            return stat(path, *arguments, **options)

        _shared_os.stat = noting_stat
        if not _running:
            sys.addaudithook(_on_event)  # it cannot be removed, so all tests share one
        _running[:] = [self]

    def stop(self) -> dict[str, list[str]]:
        _shared_os.stat, self._paths = self._stat, {}
        return {use: sorted(paths) for use, paths in self._seen.items()}

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        written = paths_written(event, arguments)
        self._note("written", written)
        if event == "sqlite3.connect" or (event == "open" and not written):
            self._note("read", _real_paths(arguments[0]))

    def _note(self, use: str, real_paths: list[str]) -> None:
        self._seen[use].update(self._paths[path] for path in real_paths if path in self._paths)


_running: list[FileUse] = []


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    with contextlib.suppress(OSError, ValueError):  # the working folder is gone, or the name is no path
        _running[0].notice(event, arguments)
