"""The observer of calls: the arguments and the result of each call of some functions."""

from __future__ import annotations

import opcode
import sys
import threading
from types import FrameType
from typing import Any

from .files import ProjectFiles
from .settrace import TraceFunction
from .values import describe_value

_MAX_YIELDS = 10
_STARRED = (0x04, 0x08)  # the flags of code that takes `*args` and `**kwargs`
_GENERATOR = 0x20


def start(files: ProjectFiles, options: dict[str, Any]) -> CallTracer:
    """Each of the `functions` has a `path`, a `name`, and the `lines` of its decorators and its `def`."""
    return CallTracer(files, options["functions"], range(options["skip"], options["skip"] + options["limit"]))


class CallTracer:
    """Counts the calls in the order in which they begin, and describes those at the `wanted` positions."""

    def __init__(self, files: ProjectFiles, functions: list[dict[str, Any]], wanted: range) -> None:
        self._files, self._wanted = files, wanted
        self._names = {one["name"] for one in functions}
        self._numbers = {
            (one["path"], one["name"], line): number for number, one in enumerate(functions) for line in one["lines"]
        }
        self._calls: list[dict[str, Any]] = []
        self._count = 0
        self._previous = sys.gettrace()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        sys.settrace(self._previous)
        threading.settrace(self._previous)
        self._names = set()  # for threads that live on
        return {"calls": self._calls, "count": self._count}

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        code = frame.f_code
        if code.co_name not in self._names:
            return None
        if frame.f_trace is not None:  # a generator or a coroutine goes on
            return frame.f_trace
        file = self._files.of(code)
        number = self._numbers.get((file.path, code.co_name, code.co_firstlineno)) if file else None
        if number is None:
            return None
        self._count += 1
        if self._count - 1 not in self._wanted:
            return _ignore  # by which a generator that goes on is told from a new call
        count = code.co_argcount + code.co_kwonlyargcount + sum(bool(code.co_flags & flag) for flag in _STARRED)
        given = {name: value for name, value in frame.f_locals.items() if name in code.co_varnames[:count]}
        call: dict[str, Any] = {"function": number, "arguments": _described(given), "yielded": []}
        call["number"] = self._count
        self._calls.append(call)
        error, is_raising = "", False

        def on_event(frame: FrameType, event: str, arg: Any) -> TraceFunction:
            nonlocal error, is_raising
            if event == "return":
                instruction = opcode.opname[code.co_code[frame.f_lasti]]
                if instruction.startswith("RETURN"):
                    call.update(returned=_described({"": arg})[""], afterwards=_described(given))
                    given.clear()
                elif is_raising or instruction in ("RERAISE", "RAISE_VARARGS"):
                    call["raised"] = error
                    given.clear()
                elif code.co_flags & _GENERATOR and len(call["yielded"]) < _MAX_YIELDS:
                    call["yielded"].append(_described({"": arg})[""])
            is_raising = event == "exception" and not issubclass(arg[0], (StopIteration, StopAsyncIteration))
            if is_raising:
                error = arg[0].__name__
            return on_event

        return on_event


def _ignore(frame: FrameType, _event: str, _arg: Any) -> TraceFunction:
    frame.f_trace_lines = False
    return _ignore


def _described(values: dict[str, Any]) -> dict[str, str]:
    try:
        return {name: describe_value(value) for name, value in values.items()}
    except Exception:  # another thread changed it, or the stack is nearly full
        return dict.fromkeys(values, "<unreadable>")
