"""Notices what the tests depend on beside the lines that they run: files, folders, modules and other processes."""

from __future__ import annotations

import sys
from sys import _getframe
from types import FrameType
from typing import Any, Callable

from .children import escapes_recording
from .files import LIBRARY, PROBE_FOLDER, ProjectFiles
from .protocol import Read
from .system import os

_WRITING = os.O_WRONLY | os.O_RDWR
_NOT_INPUT = (*LIBRARY, "/proc/", "/dev/", "/sys/", PROBE_FOLDER, os.devnull)
_RUNNERS = ("_pytest", "pluggy", "coverage", "hypothesis", "xdist", "execnet")  # they read source only to show it
_SET_BY_THE_RUNNER = ("PYTEST_", "FAULTLENS_", "DJANGO_SETTINGS_MODULE")
_PROCESSES = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.system": 0}  # with the command's position


class ReadWatcher:
    """Reports each read once a test, from an audit hook."""

    def __init__(self, files: ProjectFiles, report: Callable[[Read], None]) -> None:
        self._files, self._report = files, report
        self._reported: set[Read] = set()
        self._written: set[str] = set()
        self._is_on, self._is_in_test = True, False
        handlers = {
            "open": self._open,
            "sqlite3.connect": self._open,
            "_winapi.CopyFile2": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "exec": self._exec,
            "os.fork": self._start_process,
            **dict.fromkeys(_PROCESSES, self._start_process),
        }

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self._is_on:
                try:
                    handlers[event](event, arguments, _getframe(1))
                except Exception:  # it would become the error of the call that is audited
                    return

        for module in list(sys.modules.values()):
            self._note_module(getattr(module, "__dict__", {}).get("__file__"))
        sys.addaudithook(on_event)

    def begin(self, *, is_test: bool) -> None:
        self._reported.clear()
        self._is_in_test = is_test

    def stop(self) -> None:
        """Python cannot remove an audit hook."""
        self._is_on = False

    def _open(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        path = self._path(arguments[0])
        if path is None or path in self._written:
            return
        flags = arguments[2] if event == "open" else os.O_RDWR
        if flags & _WRITING and flags & (os.O_CREAT | os.O_TRUNC):
            self._written.add(path)
            if not os.path.isabs(path):
                self._send(Read("write", path))
            return
        line, library = self._reader(frame)
        if not path.endswith(".py"):
            if line or not os.path.isabs(path):
                self._send(Read("file", path, line, bool(library) and library not in _RUNNERS))
        elif line and library not in _RUNNERS and not _is_importing_or_quoting(frame):
            self._send(Read("file", path, line))

    def _list(self, _event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        path = self._path(arguments[0] or ".")
        if path is not None and not os.path.isabs(path) and "importlib" not in frame.f_code.co_filename:
            line, library = self._reader(frame)
            if (line or self._is_in_test) and library not in _RUNNERS:
                self._send(Read("folder", path, line))

    def _exec(self, _event: str, arguments: tuple[Any, ...], _frame: FrameType) -> None:
        self._note_module(arguments[0].co_filename)

    def _note_module(self, name: Any) -> None:
        if isinstance(name, str) and name.endswith(".py") and (path := self._path(name)) not in (None, *self._written):
            self._send(Read("module", path or ""))

    def _start_process(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        line, _ = self._reader(frame)
        if line or self._is_in_test:
            is_untraced = event in _PROCESSES and escapes_recording(arguments[_PROCESSES[event]])
            self._send(Read("untraced process" if is_untraced else "process", "", line))

    def _path(self, name: Any) -> str | None:
        """From the root, with `/`, for a file of the project, and else absolute. None for what cannot be edited."""
        if not isinstance(name, (str, bytes, os.PathLike)):
            return None
        name = os.fsdecode(name)
        if name.startswith(_NOT_INPUT) or "__pycache__" in name:
            return None
        location, root = os.path.join(os.path.realpath(name), ""), os.path.join(self._files.root, "")
        if location.startswith(_NOT_INPUT) or "-packages" + os.sep in location or "pytest-of-" in location[len(root) :]:
            return None
        return location[len(root) : -1].replace(os.sep, "/") if location.startswith(root) else location[:-1]

    def _reader(self, frame: FrameType | None) -> tuple[int, str]:
        """The key of the innermost line of the project, or 0; and the installed package through which it reads."""
        library = ""
        while frame is not None:
            if (file := self._files.of(frame.f_code)) is not None:
                return file.offset + min(frame.f_lineno or 1, file.line_count), library
            if not library and "-packages" + os.sep in frame.f_code.co_filename:
                library = str(frame.f_globals.get("__name__")).partition(".")[0].replace("faultlens_probe", "")
            frame = frame.f_back
        return 0, library

    def _send(self, read: Read) -> None:
        if read not in self._reported:
            self._reported.add(read)
            self._report(read)


def _is_importing_or_quoting(frame: FrameType) -> bool:
    """An import is known by its lines, and `linecache` reads source for tracebacks and warnings."""
    callers = (frame, frame.f_back or frame)
    return any("importlib" in one.f_code.co_filename or "linecache" in one.f_code.co_filename for one in callers)


def libraries_to_preload(first_variables: dict[str, str]) -> list[str]:
    """None where the project may prepare the way for them, by setting variables or by patching the standard library."""
    set_since = {name for name, value in os.environ.items() if first_variables.get(name) != value}
    if not all(name.startswith(_SET_BY_THE_RUNNER) for name in set_since) or {"gevent", "eventlet"} & set(sys.modules):
        return []
    top_level = (pair for pair in list(sys.modules.items()) if "." not in pair[0] and not pair[0].startswith("_"))
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in top_level}
    return [name for name, file in files.items() if isinstance(file, str) and file.startswith(LIBRARY)]
