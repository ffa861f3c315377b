"""The state that belongs to the process: its environment, working folder, files, imports and settings."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from io import FileIO
from types import ModuleType
from typing import Any, Callable

from .holders import EntryHolder, Holder
from .objects import MISSING, fields_of
from .system import os, read_file

_MAX_FILE_BYTES = 10_000_000
_DECIMAL_SETTINGS = ("prec", "rounding", "Emin", "Emax")


def process_holders(is_project_module: Callable[[Any], bool]) -> Iterator[Holder]:
    def is_library_import(_name: Any, module: Any) -> bool:
        """Many libraries cannot be imported twice, so that cannot be undone."""
        is_imported = issubclass(type(module), ModuleType) and fields_of(module).get("__spec__") is not None
        return is_imported and not is_project_module(module)

    yield EntryHolder(
        "os.environ",
        lambda: [*os.environ, *os.environ.values()],
        _put_variable,
        is_namespace=False,
        ignores=lambda name, _: name == "PYTEST_CURRENT_TEST",
    )
    yield _setting("the working folder", _working_folder, os.chdir)
    yield Holder("sys.path", lambda: list(sys.path), lambda saved: sys.path.__setitem__(slice(None), saved))
    yield Holder("sys.argv", lambda: list(sys.argv), lambda saved: setattr(sys, "argv", list(saved)))
    yield _setting("the recursion limit", sys.getrecursionlimit, sys.setrecursionlimit)
    yield EntryHolder(
        "sys.modules",
        lambda: [*sys.modules, *sys.modules.values()],
        _put_module,
        is_namespace=False,
        ignores=is_library_import,
    )
    if locale := sys.modules.get("_locale"):
        yield _setting(
            "the locale", lambda: locale.setlocale(locale.LC_ALL), lambda name: locale.setlocale(locale.LC_ALL, name)
        )
    if decimal := sys.modules.get("decimal"):
        yield EntryHolder(
            "decimal.getcontext()",
            lambda: [*_DECIMAL_SETTINGS, *(getattr(decimal.getcontext(), name) for name in _DECIMAL_SETTINGS)],
            lambda name, value: setattr(decimal.getcontext(), name, value),
            is_namespace=True,
        )


def file_holder(name: str, path: str) -> Holder:
    def read() -> list[Any]:
        if not os.path.exists(path):
            return [MISSING]
        if os.path.getsize(path) > _MAX_FILE_BYTES:
            raise OSError("it is too large to keep")
        return [read_file(path)]

    def write(saved: list[Any]) -> None:
        if saved[0] is MISSING:
            os.remove(path)
        else:
            with FileIO(path, "w") as file:
                file.write(saved[0])

    def as_text(reading: list[Any]) -> Any:
        try:
            return MISSING if reading[0] is MISSING else reading[0].decode()
        except UnicodeDecodeError:
            return reading[0]

    return Holder(f"the file {name}", read, write, as_text)


def _setting(name: str, get: Callable[[], Any], put: Callable[[Any], object]) -> Holder:
    return Holder(name, lambda: [get()], lambda saved: put(saved[0]), lambda reading: reading[0])


def _working_folder() -> str | None:
    with contextlib.suppress(OSError):  # it has been removed
        return os.getcwd()
    return None


def _put_variable(name: str, value: Any) -> None:
    if value is MISSING:
        del os.environ[name]
    else:
        os.environ[name] = value
    if name == "TZ" and hasattr(time, "tzset"):
        time.tzset()


def _put_module(name: str, module: Any) -> None:
    package, _, last = name.rpartition(".")
    namespace, present = fields_of(sys.modules.get(package)), sys.modules.pop(name, MISSING)
    if last in namespace and namespace[last] is present:
        del namespace[last]
    if module is not MISSING:
        sys.modules[name] = module
        namespace.setdefault(last, module)
