"""The observer of hits: the variables, or any expressions, each time that one statement is about to run."""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .files import ProjectFiles
from .settrace import COMPREHENSIONS, TraceFunction
from .values import describe_value

_MAX_VARIABLES, _MAX_CALL_PATH = 40, 12
_ROOM_OF_AN_EXPRESSION = 1200  # characters; whoever asks for a value by name wants more of it


def start(files: ProjectFiles, options: dict[str, Any]) -> HitTracer:
    """The options are as `inspection.hits` writes them."""
    return HitTracer(files, options)


class HitTracer:
    """Counts the hits from its creation until `stop`, and describes `limit` of them after the first `skip`."""

    def __init__(self, files: ProjectFiles, options: dict[str, Any]) -> None:
        self._files, self._options = files, options
        self._lines = range(options["line"], options["end_line"] + 1)
        self._wanted = range(options["skip"], options["skip"] + options["limit"])
        self._hits: list[dict[str, Any]] = []
        self._count = self._passed_over = 0
        self._condition_error: str | None = None
        self._previous = sys.gettrace()
        self._is_stopped = False
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        sys.settrace(self._previous)
        threading.settrace(self._previous)
        self._is_stopped = True  # for threads that live on
        counts = {"count": self._count, "passed_over": self._passed_over}
        return {"hits": self._hits, **counts, "condition_error": self._condition_error}

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        if not self._may_hold_the_statement(frame.f_code):
            return None
        if frame.f_trace is not None:  # a generator or a coroutine goes on
            return frame.f_trace
        began_at: int | None = None  # the instruction with which the statement last began
        is_inside = False

        def on_event(frame: FrameType, event: str, _arg: Any) -> TraceFunction:
            nonlocal began_at, is_inside
            if event == "line":
                was_inside, is_inside = is_inside, frame.f_lineno in self._lines
                # Python comes back to a statement of several lines, and to a `with` when it ends.
                goes_on = was_inside or self._options["is_with"]
                if is_inside and not (goes_on and began_at is not None and frame.f_lasti > began_at):
                    began_at = frame.f_lasti
                    self._note_hit(frame)
            return on_event

        return on_event

    def _may_hold_the_statement(self, code: CodeType) -> bool:
        if self._is_stopped or code.co_firstlineno >= self._lines.stop or code.co_name in COMPREHENSIONS:
            return False
        file = self._files.of(code)
        return file is not None and file.path == self._options["path"]

    def _note_hit(self, frame: FrameType) -> None:
        if not self._meets_the_condition(frame):
            self._passed_over += 1
            return
        if self._count in self._wanted:
            expressions = self._options["expressions"]
            values = {one: _evaluated(one, frame) for one in expressions} if expressions else _variables(frame)
            self._hits.append({"number": self._count + 1, "values": values, "call_path": self._call_path(frame)})
        self._count += 1

    def _meets_the_condition(self, frame: FrameType) -> bool:
        try:
            return self._options["condition"] is None or bool(_evaluate(self._options["condition"], frame))
        except BaseException as error:
            self._condition_error = describe_value(error)
            return False

    def _call_path(self, innermost: FrameType) -> list[str]:
        names: list[str] = []
        frame: FrameType | None = innermost
        while frame is not None:
            if self._files.of(frame.f_code) is not None:
                names.append(getattr(frame.f_code, "co_qualname", frame.f_code.co_name).replace("<locals>.", ""))
            frame = frame.f_back
        if len(names) > _MAX_CALL_PATH:
            names[_MAX_CALL_PATH // 2 : -_MAX_CALL_PATH // 2] = ["…"]
        return names[::-1]


def _variables(frame: FrameType) -> dict[str, str]:
    """Without those that pytest's rewriting adds, whose names are no identifiers."""
    named = [(name, value) for name, value in frame.f_locals.items() if name.isidentifier() and name[:2] != "__"]
    values = {name: describe_value(value) for name, value in named[:_MAX_VARIABLES]}
    if len(named) > _MAX_VARIABLES:
        values["…"] = f"{len(named) - _MAX_VARIABLES} more variables, which can be asked for by name"
    return values


def _evaluate(expression: str, frame: FrameType) -> Any:
    """In one namespace, since a comprehension in the expression would not see separate locals."""
    return eval(expression, {**frame.f_globals, **frame.f_locals})


def _evaluated(expression: str, frame: FrameType) -> str:
    try:
        value = _evaluate(expression, frame)
    except BaseException as error:  # also SystemExit and pytest's outcomes, which must not end the test
        return f"<raises {describe_value(error)}>"
    if type(value) in (str, bytes):
        return repr(value[:_ROOM_OF_AN_EXPRESSION]) + ("…" if len(value) > _ROOM_OF_AN_EXPRESSION else "")
    return describe_value(value, room=_ROOM_OF_AN_EXPRESSION // 2)
