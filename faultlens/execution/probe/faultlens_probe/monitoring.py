"""The tracer from Python 3.12: each line reports itself once and is then switched off until the next test."""

from __future__ import annotations

import sys
from _thread import get_ident
from types import CodeType, FrameType
from typing import Any, Callable

from . import WHILE_IMPORTING
from .files import RELATIVE
from .tracer import Tracer

monitoring: Any = getattr(sys, "monitoring", None)

_IS_A_FUNCTION = 1  # inspect.CO_OPTIMIZED
_QUICKLY_SEARCHED = 500  # bytes of line table
_FARTHEST_LINE, _BYTES_TO_A_LINE = 126, 32  # of CPython's estimate


def free_tool_ids() -> list[int]:
    """The ids that no convention reserves come first."""
    return [] if monitoring is None else [tool for tool in (4, 3, 5) if monitoring.get_tool(tool) is None]


class MonitoringTracer(Tracer):
    """Follows lines through `sys.monitoring`, and instructions in the few functions where line events fail us."""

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
        if (file := self.files.of(code)) is None:
            return monitoring.DISABLE
        present = monitoring.get_local_events(self._tool, code)
        is_known = present == monitoring.events.LINE or id(code) in self._by_instruction
        if not is_known and (lines := _lines_of_instructions(code, offset)):
            self._by_instruction[id(code)] = code, lines
        events = monitoring.events.INSTRUCTION if id(code) in self._by_instruction else monitoring.events.LINE
        if code.co_name == "<module>" and self.starts_import(frame := sys._getframe(1), file) and not self._importing:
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
            if file is RELATIVE:
                file = files.of(code)
            if file is not None and 0 < line <= file.line_count:
                word = file.offset + line if self._importing is None else file.offset + line + self._import_flag()
                try:  # Journal.write, spelled out: calling it took a fifth of the probe's time
                    journal.page[next(journal.slots)] = word
                except StopIteration:
                    journal.turn_page(word)
            touched[identity(code)] = code
            return disable

        return on_line


def _lines_of_instructions(code: CodeType, start: int) -> dict[int, int] | None:
    """The line at each offset, or None where line events will do. `start` is the offset at which a call begins."""
    if code.co_flags & _IS_A_FUNCTION and (_skips_its_first_line(code, start) or _searches_for_lines(code)):
        return {offset: line for begin, end, line in code.co_lines() if line for offset in range(begin, end, 2)}
    return None


def _skips_its_first_line(code: CodeType, start: int) -> bool:
    """From 3.13, a body on the line of its `def` or `lambda` is reported only while the event of its start is on."""
    if sys.version_info < (3, 13) or code.co_name == "<genexpr>":  # the code around that has reported the line
        return False
    return next((line for _, end, line in code.co_lines() if end > start + 2), None) == code.co_firstlineno


def _searches_for_lines(code: CodeType) -> bool:
    """Before 3.13.3, a line that is far from an estimate is searched for each time that a jump lands there.

    A loop within one line reports nothing, so it is never switched off, and can run a thousand times slower.
    """
    if sys.version_info >= (3, 13, 3) or len(code.co_linetable) <= _QUICKLY_SEARCHED:
        return False
    return any(
        abs(line - code.co_firstlineno - begin // _BYTES_TO_A_LINE) >= _FARTHEST_LINE
        for begin, _, line in code.co_lines()
        if line
    )
