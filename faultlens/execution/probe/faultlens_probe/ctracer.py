"""The fast tracer before Python 3.12: coverage.py's C extension, where the project has it.

It keeps lines in memory and in no order, so a test that crashes is run again under `sys.settrace`.
"""

from __future__ import annotations

import sys
import threading
from importlib import import_module
from types import FrameType
from typing import Any

from .tracer import Tracer


class CoverageTracer(Tracer):
    name = "coverage.py's C tracer"

    def is_usable(self) -> bool:
        """The extension is not a public interface, so it must prove itself on a line of ours."""
        self._lines: dict[str, Any] = {}
        self._decisions: dict[str, Any] = {}
        self._active: Any = None
        try:
            if not (5,) <= import_module("coverage").version_info < (8,):
                return False
            self._extension = import_module("coverage.tracer")
            trial = compile("\nx = 1", "<trial>", "exec")
            self._decisions["<trial>"] = self._decision("<trial>", True)
            self._new_tracer().start()
            exec(trial, {})
            return list(self._lines.pop("<trial>")) == [2]
        except Exception:
            return False
        finally:
            sys.settrace(None)

    def start(self) -> None:
        self._active = self._new_tracer()
        self._active.start()
        threading.settrace(self._start_in_thread)

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)

    def cut(self) -> None:
        write = self.journal.write
        for name, lines in list(self._lines.items()):
            if lines and (file := self.files[name]) is not None:
                numbers = sorted(lines)
                lines.clear()  # in place: running frames hold on to it
                for number in numbers:
                    if 0 < number <= file.line_count:
                        write(file.offset + number)
        if sys.gettrace() is None and threading.current_thread() is threading.main_thread():
            self.start()  # a recursion error or a test removed it

    def _start_in_thread(self, frame: FrameType, event: str, arg: Any) -> Any:
        sys.settrace(None)
        return self._new_tracer().start()(frame, event, arg)

    def _new_tracer(self) -> Any:
        tracer = self._extension.CTracer()
        tracer.data = self._lines
        tracer.trace_arcs = False
        tracer.should_trace = lambda name, frame: self._decision(name, self.files[name] is not None)
        tracer.should_trace_cache = self._decisions
        for hook in ("warn", "lock_data", "unlock_data"):
            if hasattr(type(tracer), hook):
                setattr(tracer, hook, lambda *args, **options: None)
        return tracer

    def _decision(self, name: str, trace: bool) -> Any:
        decision = self._extension.CFileDisposition()
        decision.original_filename = decision.canonical_filename = decision.source_filename = name
        decision.trace = trace
        decision.reason = ""
        decision.file_tracer = None
        decision.has_dynamic_filename = False
        return decision
