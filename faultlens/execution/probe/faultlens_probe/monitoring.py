"""The tracer from Python 3.12: each line reports itself once and is then switched off until the next test."""

from __future__ import annotations

import sys
from _thread import get_ident
from types import CodeType, FrameType
from typing import Any, Callable

from . import WHILE_IMPORTING
from .instructions import lines_of_instructions
from .tracer import Tracer

monitoring: Any = getattr(sys, "monitoring", None)


def free_tool_ids() -> list[int]:
    """The ids that no convention reserves come first."""
    return [] if monitoring is None else [tool for tool in (4, 3, 5) if monitoring.get_tool(tool) is None]


class MonitoringTracer(Tracer):
    name = "sys.monitoring"

    def start(self) -> None:
        self._tool = free_tool_ids()[0]
        self._touched: dict[int, CodeType] = {}  # by id, since hashing a code object is slow
        self._by_instruction: dict[int, tuple[CodeType, dict[int, int]]] = {}  # with the code, so that its id lasts
        self._importing: FrameType | None = None
        self._importing_thread = 0
        events = monitoring.events
        monitoring.use_tool_id(self._tool, "faultlens")
        monitoring.register_callback(self._tool, events.PY_START, self._on_start)
        monitoring.register_callback(self._tool, events.PY_RETURN, self._on_return)
        self._on_line = self._line_callback()
        monitoring.register_callback(self._tool, events.LINE, self._on_line)
        monitoring.register_callback(self._tool, events.INSTRUCTION, self._on_instruction)
        monitoring.set_events(self._tool, events.PY_START)

    def stop(self) -> None:
        events = monitoring.events
        monitoring.set_events(self._tool, 0)
        for event in (events.PY_START, events.PY_RETURN, events.LINE, events.INSTRUCTION):
            monitoring.register_callback(self._tool, event, None)
        monitoring.free_tool_id(self._tool)
        monitoring.restart_events()  # or the next user of the id would miss what was switched off

    def cut(self) -> None:
        # `restart_events` would also wake all of pytest's own code, and other tools' events, for every test.
        touched, tool = self._touched, self._tool
        get_events, set_events = monitoring.get_local_events, monitoring.set_local_events
        while touched:
            code = touched.popitem()[1]
            events = get_events(tool, code)
            set_events(tool, code, 0)
            set_events(tool, code, events)

    def watch_functions(self, callback: Callable[[], None]) -> None:
        super().watch_functions(callback)
        monitoring.restart_events()

    def _on_start(self, code: CodeType, offset: int) -> Any:
        if self.files[code.co_filename] is None:
            return monitoring.DISABLE
        present = monitoring.get_local_events(self._tool, code)
        is_known = present == monitoring.events.LINE or id(code) in self._by_instruction
        if not is_known and (lines := lines_of_instructions(code, offset)):
            self._by_instruction[id(code)] = code, lines
        events = monitoring.events.INSTRUCTION if id(code) in self._by_instruction else monitoring.events.LINE
        if self._importing is None and self.starts_import(frame := sys._getframe(1)):
            self._importing, self._importing_thread = frame, get_ident()
            events |= monitoring.events.PY_RETURN
        if present != events:
            monitoring.set_local_events(self._tool, code, events)
        if self.on_function is None:
            return monitoring.DISABLE
        self.on_function()
        return None

    def _on_instruction(self, code: CodeType, offset: int) -> Any:
        _, lines = self._by_instruction.get(id(code), (code, {}))
        return self._on_line(code, lines.get(offset, 0))

    def _on_return(self, _code: CodeType, _offset: int, _value: object) -> None:
        if sys._getframe(1) is self._importing:
            self._end_import()

    def _end_import(self) -> None:
        self._importing = None
        self.cut()

    def _import_flag(self) -> int:
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if frame is self._importing:
                return WHILE_IMPORTING
            frame = frame.f_back
        if get_ident() == self._importing_thread:  # the import raised, which no local event reports
            self._end_import()
        return 0

    def _line_callback(self) -> Callable[[CodeType, int], Any]:
        files, journal, touched, disable = self.files, self.journal, self._touched, monitoring.DISABLE
        identity = id

        def on_line(code: CodeType, line: int) -> Any:
            file = files[code.co_filename]
            if file is not None and 0 < line <= file.line_count:
                word = file.offset + line if self._importing is None else file.offset + line + self._import_flag()
                try:  # Journal.write, spelled out: calling it took a fifth of the probe's time
                    journal.page[next(journal.slots)] = word
                except StopIteration:
                    journal.turn_page(word)
            touched[identity(code)] = code
            return disable

        return on_line
