"""An observer that runs several versions of one function on copies of its real arguments, and on others like them.

The session has put a call of HOOK at the start of the function.
"""

from __future__ import annotations

import builtins
import copy
import functools
import gc
import inspect
import re
import sys
import time
import zlib
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType, FunctionType
from typing import Any

from .files import ProjectFiles
from .nearby_inputs import nearby
from .swapping import code_of
from .values import describe_value

HOOK = "faultlens_versions"
RAISES, HANGS = "raises ", "does not end"

_MAX_STEPS, _MAX_ITEMS = 20_000, 100
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_spent = [0.0]  # seconds, in all tests of this process


class _TooLong(BaseException):
    """No `except Exception` of the project may swallow it."""


def start(files: ProjectFiles, options: dict[str, Any]) -> VersionRunner:
    return VersionRunner(**options)


class VersionRunner:
    """A row has a call's arguments, the real ones that they are like, whether they are those, and each result."""

    def __init__(self, names: list[str], codes: list[str], calls: int, nearby_calls: int, seconds: float) -> None:
        """The first of `codes` is today's. `calls` is for a test, `nearby_calls` for a call, `seconds` for all."""
        self._names, self._codes = names, codes
        self._calls_left, self._nearby_calls, self._seconds = calls, nearby_calls, seconds
        self._rows: list[list[Any]] = []
        self._is_busy = False
        setattr(builtins, HOOK, self._on_call)

    def stop(self) -> list[list[Any]]:
        delattr(builtins, HOOK)
        return self._rows

    def _on_call(self) -> None:
        if self._is_busy or not self._calls_left or _spent[0] > self._seconds:
            return
        self._is_busy, self._calls_left, started = True, self._calls_left - 1, time.monotonic()
        try:
            self._compare(sys._getframe(1), started + self._seconds - _spent[0])
        except Exception:  # the arguments cannot be copied
            self._calls_left = 0
        finally:
            self._is_busy = False
            _spent[0] += time.monotonic() - started

    def _compare(self, frame: FrameType, deadline: float) -> None:
        marked = frame.f_code
        function = _function_of(marked)
        versions = [code_of(code, self._names, marked) for code in self._codes]
        signature = inspect.signature(function, follow_wrapped=False)
        real = {name: frame.f_locals[name] for name in signature.parameters}
        try:
            for arguments in (real, *islice(nearby(real), self._nearby_calls)):
                if time.monotonic() > deadline:
                    return
                results = [_result(function, code, signature, arguments) for code in (versions[0], *versions)]
                if results[0] == results[1]:  # or else it depends on time or chance
                    self._rows.append([_described(arguments), _described(real), arguments is real, results[1:]])
        finally:
            function.__code__ = marked


def _described(arguments: dict[str, Any]) -> dict[str, str]:
    return {name: describe_value(value, 2, 40) for name, value in arguments.items() if name not in ("self", "cls")}


@functools.lru_cache(maxsize=1)
def _function_of(code: CodeType) -> FunctionType:
    gc.unfreeze()  # a server hides from the collector what it has imported
    return next(one for one in gc.get_referrers(code) if type(one) is FunctionType)


def _result(function: FunctionType, code: Any, signature: inspect.Signature, arguments: dict[str, Any]) -> list[Any]:
    """What the call gave, in short; a checksum of all that it gave and left in its arguments; and its own lines."""
    function.__code__ = code
    call = inspect.BoundArguments(signature, copy.deepcopy(arguments))
    lines: set[int] = set()
    earlier = sys.gettrace()
    sys.settrace(_step_counter(code, lines))
    try:
        value = function(*call.args, **call.kwargs)
        if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):  # not an open file
            value = list(islice(value, _MAX_ITEMS))
        sys.settrace(None)
        shown, whole = describe_value(value, 2, 40), describe_value([value, call.arguments], 6, 2000)
        whole += repr(value) if type(value) in (str, bytes) else ""  # a description cuts a long text short
    except _TooLong:
        shown = whole = HANGS
    except (Exception, SystemExit) as error:
        shown = whole = RAISES + type(error).__name__
    finally:
        sys.settrace(earlier)
    return [shown, zlib.crc32(_ADDRESS.sub("", whole).encode("utf-8", "replace")), sorted(lines)]


def _step_counter(code: CodeType, lines: set[int]) -> Any:
    steps = [0]

    def on_step(frame: FrameType, event: str, _value: Any) -> Any:
        steps[0] += 1
        if steps[0] > _MAX_STEPS:
            raise _TooLong
        if event == "line" and frame.f_code is code:
            lines.add(frame.f_lineno)
        return on_step

    return on_step
