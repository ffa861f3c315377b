"""The tracer that works everywhere. It passes events on to a tracer that was there first, such as pytest-cov's."""

from __future__ import annotations

import sys
import threading
from _thread import get_ident
from itertools import cycle
from types import FrameType
from typing import Any, Callable

from . import WHILE_IMPORTING
from .files import RELATIVE, ProjectFile
from .tracer import Tracer

TraceFunction = Callable[[FrameType, Any, Any], Any]

COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")  # the names of code that is part of a statement
_CALLS_BETWEEN_DEPTH_CHECKS = 16


class SettraceTracer(Tracer):
    """Follows lines through `sys.settrace`."""

    name = "sys.settrace"

    def start(self) -> None:
        self._seen: set[int] = set()
        self._importing_thread: int | None = None
        self._line_functions: dict[ProjectFile, TraceFunction] = {}
        self._installed: TraceFunction | None = None
        self._thread_hook: TraceFunction | None = None
        self._home_thread = get_ident()
        self._calls_to_depth_check = cycle(range(_CALLS_BETWEEN_DEPTH_CHECKS))
        self._install()
        frame: FrameType | None = sys._getframe()
        while frame is not None:  # after a fork, project code may already be running
            if (file := self.files.of(frame.f_code)) is not None:
                frame.f_trace = self._line_function(file)
            frame = frame.f_back

    def stop(self) -> None:
        """A tracer that it shares with has the say on when both end."""
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
            threading.settrace(None)

    def cut(self) -> None:
        self._seen.clear()
        if get_ident() == self._home_thread:
            self._install()  # a test may have removed it
        if sys.getprofile() == self._restore_after_overflow:
            sys.setprofile(None)

    def _install(self) -> None:
        other = sys.gettrace()
        if other is None or other is not self._installed:
            self._installed = self._on_call if other is None else self._sharing_with(other)
            sys.settrace(self._installed)
        other_hook = getattr(threading, "_trace_hook", None)
        if other_hook is None or other_hook is not self._thread_hook:
            self._thread_hook = self._on_call if other_hook is None else self._thread_starter(other_hook)
            threading.settrace(self._thread_hook)

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        if not next(self._calls_to_depth_check):
            self._prepare_for_overflow()
        code = frame.f_code  # once, since each reading of it calls the audit hooks
        file = self.files[code.co_filename]
        if file is RELATIVE:
            file = self.files.of(code)
        if file is None:
            return None
        if self.on_function is not None:
            self.on_function()
        on_line = self._line_functions.get(file) or self._line_function(file)
        if code.co_name == "<module>" and self.starts_import(frame, file) and self._importing_thread is None:
            return self._import_function(on_line)
        return on_line

    def _prepare_for_overflow(self) -> None:
        """Python removes a trace function that hits the recursion limit, as it does before the test's own code.

        A profile function is not called at that depth, so it survives. It is slow, and is set only on a deep stack.
        """
        try:
            sys._getframe(sys.getrecursionlimit() // 4)
        except ValueError:
            return
        if sys.getprofile() is None:
            sys.setprofile(self._restore_after_overflow)

    def _restore_after_overflow(self, frame: FrameType, _event: str, _arg: Any) -> None:
        try:
            if sys.gettrace() is None:
                sys.settrace(self._installed)
                if (file := self.files.of(frame.f_code)) is not None:
                    frame.f_trace = self._line_function(file)
        except RecursionError:  # the next event comes from higher up
            return

    def _line_function(self, file: ProjectFile) -> TraceFunction:
        seen, write, offset, line_count = self._seen, self.journal.write, file.offset, file.line_count

        def on_line(frame: FrameType, event: str, _arg: Any) -> TraceFunction:
            if event == "line":
                word = offset + (frame.f_lineno or 0)
                if self._importing_thread is not None and self._importing_thread == get_ident():
                    word += WHILE_IMPORTING
                if word not in seen:
                    seen.add(word)
                    if 0 < (frame.f_lineno or 0) <= line_count:
                        write(word)
            return on_line

        self._line_functions[file] = on_line
        return on_line

    def _import_function(self, on_line: TraceFunction) -> TraceFunction:
        self._importing_thread = get_ident()

        def on_event(frame: FrameType, event: str, arg: Any) -> TraceFunction:
            on_line(frame, event, arg)
            if event == "return":
                self._importing_thread = None
            return on_event

        return on_event

    def _thread_starter(self, other: TraceFunction) -> TraceFunction:
        def on_first_call(frame: FrameType, event: str, arg: Any) -> Any:
            return self._sharing_with(other)(frame, event, arg)

        return on_first_call

    def _sharing_with(self, other: TraceFunction) -> TraceFunction:
        def on_call(frame: FrameType, event: str, arg: Any) -> Any:
            nonlocal other
            before = sys.gettrace()
            theirs = other(frame, event, arg)
            after = sys.gettrace()
            if after is not on_call:  # coverage.py's tracer puts itself back whenever it sees a call
                if after is not None and after is not before:
                    other = after
                sys.settrace(on_call)
            ours = self._on_call(frame, event, arg)
            if ours is not None:
                frame.f_trace_lines = True  # some versions of coverage.py switch it off in the files that they omit
            return (ours or theirs) if ours is None or theirs is None else _both(ours, theirs)

        return on_call


def _both(ours: TraceFunction, theirs: TraceFunction) -> TraceFunction:
    def on_event(frame: FrameType, event: str, arg: Any) -> TraceFunction:
        nonlocal theirs
        ours(frame, event, arg)
        theirs = theirs(frame, event, arg) or theirs
        return on_event

    return on_event
