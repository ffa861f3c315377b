"""Describes an exception, and those chained to it, in terms of project files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from types import FrameType, ModuleType, TracebackType
from typing import Any

from .files import ProjectFiles
from .system import os
from .values import fields_of

MAX_TEXT = 4000
_MAX_EXCEPTIONS = 12
_MAX_FRAMES = 200
_MAX_FRAMES_SEARCHED, _MAX_FIELDS_SEARCHED, _MAX_VALUES_SEARCHED = 40, 200, 5000  # for secrets
_WRAPPERS = ("CollectError", "ConftestImportFailure")  # pytest's own, which say less than their causes


def describe_failure(error: BaseException, phase: str, files: ProjectFiles, secret_hint: str) -> dict[str, Any]:
    """With the values around it that may be secrets, so that the session can mask them in its messages."""
    errors = list(_chain(error))
    frames = [frame for one in errors for frame, _ in _stack(one.__traceback__)[-_MAX_FRAMES_SEARCHED:]]
    return {
        "phase": phase,
        "raised": [_describe_one(one, files) for one in errors],
        **next(filter(None, (_in_templates(one, files) for one in errors)), {}),
        "libraries": sorted({_package_of(frame) for frame in frames if files.of(frame.f_code) is None}),
        "stderr": _child_errors(error),
        "secrets": _possible_secrets(frames, files, secret_hint),
    }


def plain_failure(phase: str, error: str, message: str) -> dict[str, Any]:
    """A failure with no stack."""
    raised = {"error": error, "message": message[-MAX_TEXT:], "frames": []}
    return {"phase": phase, "raised": [raised], "stderr": "", "secrets": []}


def lines_in_the_test(error: BaseException, files: ProjectFiles) -> str:
    """How far the test has come: the numbers of the lines of its own file on the stack, outermost first."""
    places = [(frame.f_code.co_filename, line) for frame, line in _stack(error.__traceback__) if files.of(frame.f_code)]
    return " ".join(str(line) for name, line in places[:_MAX_FRAMES_SEARCHED] if name == places[0][0])


def _package_of(frame: FrameType) -> str:
    """Empty for the runner's own frames, which lie above every failure."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return "" if package in ("_pytest", "pluggy") else package


def _chain(error: BaseException) -> Iterator[BaseException]:
    """The exception that ended the test, and then those that led to it."""
    seen: set[int] = set()
    pending = [error]
    while pending and len(seen) < _MAX_EXCEPTIONS:
        error = pending.pop(0)
        if id(error) not in seen:
            seen.add(id(error))
            causes = list(_causes(error))
            pending += causes
            if not (causes and (type(error).__name__ in _WRAPPERS or _from_doctest(error))):
                yield error


def _possible_secrets(frames: list[FrameType], files: ProjectFiles, hint: str) -> list[tuple[str, str]]:
    """The strings under a name that matches `hint`: in variables, and a few levels down in objects and dictionaries."""
    ours = [frame for frame in frames if files.of(frame.f_code) is not None]
    scopes = [frame.f_locals for frame in ours] + list({id(f.f_globals): f.f_globals for f in ours}.values())
    named = [pair for scope in scopes for pair in list(scope.items()) if not str(pair[0]).startswith("__")]
    limit, searched = len(named) + _MAX_VALUES_SEARCHED, set()
    for _, value in named:  # the list grows, so this goes down level by level
        if id(value) not in searched and len(named) < limit:
            searched.add(id(value))
            named += islice(_searchable_fields(value, files).copy().items(), _MAX_FIELDS_SEARCHED)
    named += [pair for frame in frames for pair in list(frame.f_locals.items())]
    named += os.environ.items()
    texts = {(name, value) for name, value in named if type(name) is str and type(value) in (str, bytes)}
    return [(name, repr(value[:MAX_TEXT])) for name, value in texts if re.search(hint, name, re.IGNORECASE)]


def _searchable_fields(value: Any, files: ProjectFiles) -> dict[Any, Any]:
    """Those of pytest's objects and of libraries' modules would lead to thousands of values, none the project's."""
    if type(value) is dict:
        return value
    if issubclass(type(value), type) or str(type(value).__module__).startswith("_pytest"):
        return {}
    fields = fields_of(value)
    if issubclass(type(value), ModuleType):
        is_ours = files.named(str(fields.get("__file__"))) is not None
        return {name: field for name, field in list(fields.items()) if is_ours and not str(name).startswith("__")}
    return fields


def _child_errors(error: BaseException) -> str:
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
    places = [(files.of(frame.f_code), line, frame.f_code.co_name) for frame, line in _stack(error.__traceback__)]
    if isinstance(error, SyntaxError) and isinstance(error.filename, str) and isinstance(error.lineno, int):
        places.append((files.named(error.filename), max(error.lineno, 1), "<module>"))
    frames = [(file.path, line, name) for file, line, name in places if file is not None]
    if len(frames) > _MAX_FRAMES:
        frames[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2] = []
    message = _message(error)
    if len(message) > MAX_TEXT:  # what to do about it is often said last
        message = f"{message[: MAX_TEXT // 2]}…{message[-MAX_TEXT // 2 :]}"
    return {"error": type(error).__name__, "message": message, "frames": frames}


def _in_templates(error: BaseException, files: ProjectFiles) -> dict[str, Any]:
    """The lines of templates on the way to the error, and whether no Python of the project ran below the last."""
    templates, is_innermost = [], False
    for frame, line in _stack(error.__traceback__):
        name = frame.f_code.co_filename
        if files.of(frame.f_code) is not None:
            is_innermost = False
            continue
        if frame.f_globals.get("__name__") == "django.template.base":
            name, line = _django_place(frame, error)
        elif "__jinja_exception__" not in frame.f_globals:  # Jinja makes such frames, with the template's own lines
            continue
        if type(name) is str and type(line) is int and (path := files.data_path(name)) and os.path.isfile(name):
            templates.append((path, line, ""))
            is_innermost = True
    return {"templates": templates[-_MAX_FRAMES:], "raised_in_template": is_innermost} if templates else {}


def _django_place(frame: FrameType, error: BaseException) -> tuple[Any, Any]:
    """Django's templates have no frames, but the node that renders, or the parser, knows the file and the line."""
    if frame.f_code.co_name not in ("render_annotated", "parse"):
        return None, None
    owner = fields_of(frame.f_locals.get("self"))
    token = owner.get("token") or frame.f_locals.get("token")
    return fields_of(owner.get("origin")).get("name"), fields_of(token).get("lineno")


def _stack(traceback: TracebackType | None) -> list[tuple[FrameType, int]]:
    places = []
    while traceback is not None:
        places.append((traceback.tb_frame, traceback.tb_lineno or traceback.tb_frame.f_code.co_firstlineno))
        traceback = traceback.tb_next
    return places


def _message(error: Any) -> str:
    try:
        if _from_doctest(error):
            return f"{error.example.source.strip()} gave {error.got.strip()}, not {error.example.want.strip()}"
        if type(error).__name__ == "FixtureLookupError":
            return str(error.msg or f"fixture {error.argname!r} not found")
        return "\n".join([str(error), *fields_of(error).get("__notes__", ())])
    except Exception:
        return "(its message cannot be printed)"
