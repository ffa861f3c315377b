"""Gives functions that are already imported new code."""

from __future__ import annotations
import __future__

import gc
import sys
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .system import os


class LiveFunctions:
    """The functions of the files under `root`, wherever decorators and tables have put them."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._swapped: list[tuple[FunctionType, CodeType]] = []
        by_name: dict[str, list[FunctionType]] = {}
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                by_name.setdefault(thing.__code__.co_filename, []).append(thing)
        self._by_file: dict[str, list[FunctionType]] = {}
        for name, functions in by_name.items():
            self._by_file.setdefault(os.path.realpath(name), []).extend(functions)

    def swap_all(self, swaps: Sequence[dict[str, Any]]) -> bool:
        """False where only importing a changed file can show what it does."""
        # All are found first, since new code may begin at the line of another old function.
        found = [self._code_at(swap["path"], swap["names"][-1], swap["line"]) for swap in swaps]
        return all(self._swap(old, swap["path"], swap["names"], swap["code"]) for old, swap in zip(found, swaps))

    def undo_swaps(self) -> None:
        while self._swapped:
            function, code = self._swapped.pop()
            function.__code__ = code

    def _functions_in(self, path: str) -> list[FunctionType]:
        return self._by_file.get(os.path.join(self._root, *path.split("/")), [])

    def _code_at(self, path: str, name: str, line: int) -> CodeType | None:
        codes = (function.__code__ for function in self._functions_in(path))
        return next((code for code in codes if (code.co_name, code.co_firstlineno) == (name, line)), None)

    def _swap(self, old: CodeType | None, path: str, names: list[str], code: str) -> bool:
        new = None if old is None else code_of(code, names, old)
        if old is None or new is None:
            return False
        successors = dict(_pairs(old, new))
        for function in self._functions_in(path):
            if function.__code__ in successors:
                successor = successors[function.__code__]
                if successor is None or successor.co_freevars != function.__code__.co_freevars:
                    return False
                self._swapped.append((function, function.__code__))
                function.__code__ = successor
        return True


def code_of(source: str, names: list[str], like: CodeType) -> CodeType | None:
    """That of the function which `names` lead to, compiled as `like` was."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flags = like.co_flags & __future__.annotations.compiler_flag
        code: CodeType | None = compile(source, like.co_filename, "exec", flags, True, sys.flags.optimize)
    for name in names:
        code = next((inner for inner in _nested(code) if inner.co_name == name), None) if code else None
    return code


def imported_files(root: str) -> list[str]:
    """The files under `root` that have been imported, as paths from there."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    # Through `object`, since a lazy module would load itself when it is asked.
    names = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    files = [os.path.realpath(name) for name in names if isinstance(name, str)]
    return [os.path.relpath(file, root).replace(os.sep, "/") for file in files if file.startswith(root + os.sep)]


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
