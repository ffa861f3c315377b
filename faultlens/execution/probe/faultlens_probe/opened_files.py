"""Notices which of the project's files, apart from Python source, the tests open for reading."""

from __future__ import annotations

import sys
from sys import _getframe
from types import FrameType
from typing import Any, Callable

from .files import ProjectFiles
from .protocol import Opened
from .system import os

_WRITING = os.O_WRONLY | os.O_RDWR
_MAX_FILES = 300  # for one test


class OpenWatcher:
    """Reports each file once a test. An audit hook sees every `open`, and replaces nothing that a test could notice."""

    def __init__(self, files: ProjectFiles, report: Callable[[Opened], None]) -> None:
        self._files, self._report = files, report
        self._reported: set[str] = set()
        self._written: set[str] = set()  # what the tests have made is their output, and not a source of faults
        self._is_on = self._is_in_test = False

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "open" and self._is_on:
                try:
                    self._notice(arguments[0], arguments[2])
                except Exception:  # it would become the error of that `open`
                    return

        sys.addaudithook(on_event)

    def begin(self, *, is_test: bool) -> None:
        self._reported.clear()
        self._is_on, self._is_in_test = True, is_test

    def stop(self) -> None:
        """Python cannot remove an audit hook."""
        self._is_on = False

    def _notice(self, name: Any, flags: int) -> None:
        if type(name) is not str or name.endswith((".py", ".pyc")) or len(self._reported) >= _MAX_FILES:
            return
        path = self._files.data_path(name)
        if path is None or path in self._reported or path in self._written:
            return
        if flags & _WRITING:
            self._written.add(path)
        # Outside tests, the runner and its plug-ins read their own settings.
        elif ((opener := self._opener()) or self._is_in_test) and os.path.isfile(name):
            self._reported.add(path)
            self._report(Opened(path, opener))

    def _opener(self) -> tuple[str, int, str] | None:
        frame: FrameType | None = _getframe()
        while frame is not None:
            if (file := self._files.of(frame.f_code)) is not None:
                return file.path, frame.f_lineno or 1, frame.f_code.co_name
            frame = frame.f_back
        return None
