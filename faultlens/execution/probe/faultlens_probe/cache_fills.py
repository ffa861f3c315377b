"""Notices when changed code runs on behalf of a cache, which later tests would read without running that code."""

from __future__ import annotations

import sys
import threading
from collections import Counter
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, Callable

from .files import ProjectFiles
from .monitoring import free_tool_ids, monitoring
from .protocol import CacheFill

_FIRST_CALLS, _THEN_EVERY = 100, 50  # of a function in one test, the calls whose stack is looked at


class CacheFillWatcher:
    """Both `changed` and `fills` are ranges of line keys, each given by its first and its last."""

    def __init__(
        self,
        files: ProjectFiles,
        report: Callable[[CacheFill], None],
        changed: Sequence[Sequence[int]],
        fills: Sequence[Sequence[int]],
    ) -> None:
        self._files, self._report = files, report
        self._changed = {key for first, last in changed for key in range(first, last + 1)}
        self._unseen = dict(enumerate(fills))
        self._calls: Counter[int] = Counter()
        self._tool = next(iter(free_tool_ids()[1:]), None)  # the first is the tracer's
        if self._tool is not None:
            monitoring.use_tool_id(self._tool, "faultlens caches")
            monitoring.register_callback(self._tool, monitoring.events.PY_START, self._on_start)
            monitoring.set_events(self._tool, monitoring.events.PY_START)

    def begin(self, *, is_test: bool) -> None:
        self._calls.clear()
        if self._tool is None and (sys.getprofile() in (None, self._on_event)):
            hook = self._on_event if is_test and self._unseen else None
            sys.setprofile(hook)
            threading.setprofile(hook)

    def stop(self) -> None:
        self._unseen.clear()
        self.begin(is_test=False)

    def _on_start(self, code: CodeType, _offset: int) -> Any:
        return None if self._look_at(code, sys._getframe(1)) else monitoring.DISABLE

    def _on_event(self, frame: FrameType, event: str, _argument: Any) -> None:
        if event == "call":
            self._look_at(frame.f_code, frame)

    def _look_at(self, code: CodeType, frame: FrameType | None) -> bool:
        """False if no call of this code is of interest."""
        file = self._files.of(code)
        if file is None or not self._unseen or (key := file.offset + code.co_firstlineno) not in self._changed:
            return False
        self._calls[key] += 1
        if self._calls[key] <= _FIRST_CALLS or self._calls[key] % _THEN_EVERY == 0:
            while frame is not None:
                if (file := self._files.of(frame.f_code)) is not None:
                    self._note(file.offset + (frame.f_lineno or 0))
                frame = frame.f_back
        return True

    def _note(self, key: int) -> None:
        for number, (first, last) in list(self._unseen.items()):
            if first <= key <= last:
                self._unseen.pop(number, None)
                self._report(CacheFill(number))
