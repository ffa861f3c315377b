"""The fast tracer before Python 3.12: coverage.py's C extension, where the project has it.

It keeps lines in memory and in no order, so a test that crashes is run again under `sys.settrace`.
"""

from __future__ import annotations

import sys
import threading
import warnings
from _thread import get_ident
from importlib import import_module
from types import FrameType
from typing import Any, Callable

from .files import RELATIVE, ProjectFiles
from .journal import Journal
from .tracer import Tracer

_TRIAL = "<faultlens trial>"


class CoverageTracer(Tracer):
    """Switching coverage.py's contexts would write to a database for each test, so this reads its collector instead."""

    name = "coverage.py's C tracer"

    def __init__(self, files: ProjectFiles, journal: Journal, hand_over: Callable[[], None]) -> None:
        """It knows files only by name, so it calls `hand_over` when a project file has a relative one."""
        super().__init__(files, journal)
        self._hand_over = hand_over
        self._home_thread = get_ident()

    def start(self) -> None:
        """Raises if it does not work. The collector is not a public interface, so it must prove itself on a line."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                measurement = self._new_measurement()
                measurement.start()
            self._collector = measurement._collector
            exec(compile("\nx = 1", _TRIAL, "exec"), {})
            if type(sys.gettrace()).__name__ != "CTracer" or list(self._collector.data[_TRIAL]) != [2]:
                raise RuntimeError("coverage.py has no working C tracer")
        except Exception:
            self.stop()
            raise

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)

    def cut(self) -> None:
        write = self.journal.write
        for name, lines in list(self._collector.data.items()):
            if lines and (file := self.files.named(name)) is not None:
                numbers = sorted(lines)
                lines.clear()  # in place: running frames hold on to it
                for number in numbers:
                    if 0 < number <= file.line_count:
                        write(file.offset + number)
        if sys.gettrace() is None and get_ident() == self._home_thread:
            self._collector.resume()  # a recursion error or a test removed it

    def _new_measurement(self) -> Any:
        measurement = import_module("coverage").Coverage(data_file=None, config_file=False)
        ask_coverage = measurement._should_trace

        def should_trace(name: str, frame: FrameType) -> Any:
            decision = ask_coverage("<outside the project>", None)
            decision.trace = name == _TRIAL or self.files.named(name) is not None
            if decision.trace and self.files[name] is RELATIVE and get_ident() == self._home_thread:
                self._hand_over()
            decision.source_filename = name
            return decision

        measurement._should_trace = should_trace
        return measurement
