"""Gives functions that are already imported new code."""

from __future__ import annotations
import __future__

import gc
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from .system import os


class LiveFunctions:
    """The functions of the files under `root`, wherever decorators and tables have put them."""

    def __init__(self, root: str) -> None:
        self._root = root
        by_name: dict[str, list[FunctionType]] = {}
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                by_name.setdefault(thing.__code__.co_filename, []).append(thing)
        self._by_file: dict[str, list[FunctionType]] = {}
        for name, functions in by_name.items():
            self._by_file.setdefault(os.path.realpath(name), []).extend(functions)

    def swap(self, path: str, line: int, names: list[str], code: str) -> bool:
        """False where only importing the changed file can show what it does."""
        functions = self._by_file.get(os.path.join(self._root, path), [])
        place = (names[-1], line)
        old = next((f.__code__ for f in functions if (f.__code__.co_name, f.__code__.co_firstlineno) == place), None)
        if old is None:
            return False
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            flags = old.co_flags & __future__.annotations.compiler_flag
            new = compile(code, old.co_filename, "exec", flags, True, sys.flags.optimize)
        for name in names:
            new = next((inner for inner in _nested(new) if inner.co_name == name), None)
            if new is None:
                return False
        successors = dict(_pairs(old, new))
        for function in functions:
            if function.__code__ in successors:
                successor = successors[function.__code__]
                if successor is None or successor.co_freevars != function.__code__.co_freevars:
                    return False
                function.__code__ = successor
        return True


def imported_files(root: str) -> list[str]:
    """The files under `root` that have been imported, as paths from there."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    # Through `object`, since a lazy module would load itself when it is asked.
    names = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    files = [os.path.realpath(name) for name in names if isinstance(name, str)]
    return [os.path.relpath(file, root) for file in files if file.startswith(root + os.sep)]


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _pairs(old: CodeType, new: CodeType | None) -> Iterator[tuple[CodeType, CodeType | None]]:
    """Inner functions too, since a decorator has made its wrappers before the swap."""
    yield old, new
    unpaired = _nested(new) if new else []
    for inner in _nested(old):
        twin = next((other for other in unpaired if other.co_name == inner.co_name), None)
        if twin is not None:
            unpaired.remove(twin)
        yield from _pairs(inner, twin)
