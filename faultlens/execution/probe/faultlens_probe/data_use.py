"""The observer of how a test uses data: the short texts in the project's variables, which may be keys of a data file.

It also keeps the last exception that a library caught, as a web framework does before it answers with status 500.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any

from .failures import describe_failure
from .files import ProjectFiles
from .objects import fields_of
from .settrace import TraceFunction

_MAX_CALLS, _MAX_VALUES = 200_000, 100_000
_MAX_PARTS, _MAX_LENGTH, _MAX_ERRORS = 20, 60, 5
_RUNNERS = ("_pytest", "pluggy", "unittest", "doctest", __package__)
_ROUTINE = (StopIteration, StopAsyncIteration, GeneratorExit, AssertionError, SystemExit)


def start(files: ProjectFiles, secret_hint: str) -> DataUseTracer:
    return DataUseTracer(files, secret_hint)


class DataUseTracer:
    """Looks at the variables of each project function as it ends, from its creation until `stop`."""

    def __init__(self, files: ProjectFiles, secret_hint: str) -> None:
        self._files, self._secret_hint = files, secret_hint
        self._holders: dict[str, dict[str, str]] = {}  # for each text, the functions that held it, and in what variable
        self._at_error: dict[str, tuple[str, str]] = {}
        self._errors: list[BaseException] = []
        self._calls = self._values = 0
        self._previous = sys.gettrace()
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        sys.settrace(self._previous)
        caught = next(filter(self._was_caught_by_a_library, reversed(self._errors)), None)
        return {
            "holders": self._holders,
            "at_error": self._at_error,
            "caught": None if caught is None else describe_failure(caught, "call", self._files, self._secret_hint),
        }

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        self._calls += 1
        if self._calls > _MAX_CALLS:
            sys.settrace(None)
        elif self._files.of(frame.f_code) is not None:
            frame.f_trace_lines = False
            return self._on_event
        return None

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> TraceFunction:
        function = frame.f_code.co_name
        if event == "return" and self._values < _MAX_VALUES:
            for variable, text in self._texts(frame, (str,)):
                self._holders.setdefault(text, {}).setdefault(function, variable)
        elif event == "exception" and isinstance(arg[1], BaseException) and not issubclass(arg[0], _ROUTINE):
            if not self._errors or self._errors[-1] is not arg[1]:
                self._errors, self._at_error = [*self._errors[1 - _MAX_ERRORS :], arg[1]], {}
            for variable, text in self._texts(frame, (str, int)):
                self._at_error.setdefault(text, (function, variable))
        return self._on_event

    def _texts(self, frame: FrameType, kinds: tuple[type, ...]) -> Iterator[tuple[str, str]]:
        for name, value in list(frame.f_locals.items()):
            if type(name) is not str or not name.isidentifier() or name.startswith("__"):
                continue
            for label, part in ((name, value), *_parts(name, value)):
                self._values += 1
                if type(part) in kinds and (0 < len(part) <= _MAX_LENGTH if type(part) is str else abs(part) < 10**18):
                    yield label, str(part)

    def _was_caught_by_a_library(self, error: BaseException) -> bool:
        if error.__traceback__ is None:
            return False
        catcher = error.__traceback__.tb_frame
        is_runner = str(catcher.f_globals.get("__name__")).startswith(_RUNNERS)
        return not is_runner and self._files.of(catcher.f_code) is None


def _parts(name: str, value: Any) -> list[tuple[str, Any]]:
    """The fields of an object, or the items of a small collection such as a row."""
    try:
        if type(value) in (dict, list, tuple):
            items = value.values() if type(value) is dict else value
            return [(name, item) for item in items] if len(value) <= _MAX_PARTS else []
        if issubclass(type(value), (type, type(sys))):
            return []
        fields = islice(fields_of(value).items(), _MAX_PARTS)
        return [(f"{name}.{field}", part) for field, part in fields if type(field) is str]
    except RuntimeError:  # another thread has changed it
        return []
