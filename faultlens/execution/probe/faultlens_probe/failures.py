"""Describes an exception, and those chained to it, in terms of project files."""

from __future__ import annotations

from collections.abc import Iterator
from types import TracebackType
from typing import Any

from .files import ProjectFiles

MAX_TEXT = 4000
_MAX_EXCEPTIONS = 12
_MAX_FRAMES = 200
_WRAPPERS = ("CollectError", "ConftestImportFailure")  # pytest's own, which say less than their causes


def describe(error: BaseException, files: ProjectFiles) -> list[dict[str, Any]]:
    """The exception that ended the test, and then those that led to it."""
    described: list[dict[str, Any]] = []
    seen: set[int] = set()
    pending = [error]
    while pending and len(described) < _MAX_EXCEPTIONS:
        error = pending.pop(0)
        if id(error) not in seen:
            seen.add(id(error))
            causes = list(_causes(error))
            pending += causes
            if not (causes and (type(error).__name__ in _WRAPPERS or _from_doctest(error))):
                described.append(_describe_one(error, files))
    return described


def child_errors(error: BaseException) -> str:
    """What a failed child process wrote, which may hold its traceback."""
    if type(error).__module__ != "subprocess":
        return ""
    text = getattr(error, "stderr", None) or getattr(error, "output", None) or ""
    return text.decode("utf-8", "replace") if isinstance(text, bytes) else str(text)


def _from_doctest(error: BaseException) -> bool:
    return type(error).__module__ in ("doctest", "_pytest.doctest")


def _causes(error: BaseException) -> Iterator[BaseException]:
    if _from_doctest(error):
        yield from getattr(error, "failures", ())
        yield from getattr(error, "exc_info", ())[1:2]
        return
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        yield from error.exceptions  # type: ignore[attr-defined]
    cause = error.__cause__ if error.__cause__ is not None else error.__context__
    if cause is not None:  # `from None` hides a cause from readers, but it is evidence all the same
        yield cause


def _describe_one(error: BaseException, files: ProjectFiles) -> dict[str, Any]:
    places = list(_places(error.__traceback__))
    if isinstance(error, SyntaxError) and isinstance(error.filename, str) and isinstance(error.lineno, int):
        places.append((error.filename, max(error.lineno, 1), "<module>"))
    frames = [(file.path, line, name) for filename, line, name in places if (file := files[filename]) is not None]
    if len(frames) > _MAX_FRAMES:
        frames[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2] = []
    return {"error": type(error).__name__, "message": _message(error)[:MAX_TEXT], "frames": frames}


def _places(traceback: TracebackType | None) -> Iterator[tuple[str, int, str]]:
    while traceback is not None:
        code = traceback.tb_frame.f_code
        yield code.co_filename, traceback.tb_lineno or code.co_firstlineno, code.co_name
        traceback = traceback.tb_next


def _message(error: Any) -> str:
    try:
        if _from_doctest(error):
            return f"{error.example.source.strip()} gave {error.got.strip()}, not {error.example.want.strip()}"
        if type(error).__name__ == "FixtureLookupError":
            return str(error.msg or f"fixture {error.argname!r} not found")
        return str(error)
    except Exception:
        return "(its message cannot be printed)"
