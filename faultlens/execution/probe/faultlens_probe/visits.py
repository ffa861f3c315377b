"""The observer of values: traces a test in detail, for the values, branches and calls at chosen statements."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .files import ProjectFiles
from .settrace import TraceFunction
from .values import MISSING, describe_value, look_up

_MAX_STEPS = 300_000
_MAX_DESCRIBED_VISITS = 200
_MAX_PATH = 40
_PARTS_OF_A_STATEMENT = ("<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")


def start(files: ProjectFiles, watches: list[dict[str, Any]]) -> VisitTracer:
    """A watch has a statement's `keys`, the expressions that it `reads` and `writes`, and `keeps_history`."""
    return VisitTracer(files, watches)


class VisitTracer:
    """Describes each visit to a watched statement, from its creation until `stop`."""

    def __init__(self, files: ProjectFiles, watches: list[dict[str, Any]]) -> None:
        self._files = files
        self._watches = watches
        self._watch_at = {key: number for number, watch in enumerate(watches) for key in watch["keys"]}
        self._calls: list[str] = []
        self._steps = 0
        self._times = [0] * len(watches)
        self._visits: dict[int, dict[str, Any]] = {}
        self._histories: list[dict[tuple[str, str], None]] = [{} for _ in watches]
        self._previous = sys.gettrace()
        sys.settrace(self._on_call)

    def stop(self) -> list[dict[str, Any]]:
        """The latest described visit of each statement, in the order in which they happened."""
        sys.settrace(self._previous)
        visits = sorted(self._visits.values(), key=lambda visit: visit["step"])
        for visit in visits:
            times = self._times[visit["watch"]]
            is_whole = times <= _MAX_DESCRIBED_VISITS and self._steps <= _MAX_STEPS
            visit.update(times=times, history=list(self._histories[visit["watch"]]), is_whole=is_whole)
        return visits

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        file = self._files.of(frame.f_code)
        if file is None or self._steps > _MAX_STEPS or frame.f_code.co_name in _PARTS_OF_A_STATEMENT:
            return None
        self._calls.append(getattr(frame.f_code, "co_qualname", frame.f_code.co_name).replace("<locals>.", ""))
        depth, offset = len(self._calls), file.offset
        watch: int | None = None
        visit: dict[str, Any] | None = None

        def on_event(frame: FrameType, event: str, arg: Any) -> TraceFunction:
            nonlocal watch, visit
            if event == "line":
                self._steps += 1
                reached = self._watch_at.get(offset + (frame.f_lineno or 0))
                if reached != watch:
                    if visit is not None:
                        visit.update(next_line=frame.f_lineno, after=self._values(frame, visit["watch"], "writes"))
                    watch, visit = reached, None if reached is None else self._arrive(frame, reached)
                if self._steps > _MAX_STEPS:
                    frame.f_trace_lines = False
            elif event == "exception" and visit is not None and not issubclass(arg[0], StopIteration):
                visit["raised"] = arg[0].__name__
            elif event == "return":
                del self._calls[depth - 1 :]
                if visit is not None and "raised" not in visit:
                    visit.update(result=_safely_described(arg), after=self._values(frame, visit["watch"], "writes"))
            return on_event

        return on_event

    def _arrive(self, frame: FrameType, watch: int) -> dict[str, Any] | None:
        self._times[watch] += 1
        if self._times[watch] > _MAX_DESCRIBED_VISITS:
            return None
        calls = self._calls
        visit = self._visits[watch] = {
            "watch": watch,
            "step": self._steps,
            "visit": self._times[watch],
            "calls": calls[:]
            if len(calls) <= _MAX_PATH
            else [*calls[: _MAX_PATH // 2], "…", *calls[-_MAX_PATH // 2 :]],
            "before": self._values(frame, watch, "reads"),
        }
        return visit

    def _values(self, frame: FrameType, watch: int, role: str) -> list[tuple[str, str]]:
        found = ((expression, look_up(frame, expression)) for expression in self._watches[watch][role])
        values = [(expression, _safely_described(value)) for expression, value in found if value is not MISSING]
        if self._watches[watch]["keeps_history"]:
            self._histories[watch].update(dict.fromkeys(values))
        return values


def _safely_described(value: Any) -> str:
    try:
        return describe_value(value)
    except Exception:  # another thread changed it, or the stack is nearly full
        return "<unreadable>"
