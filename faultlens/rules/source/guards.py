"""Code whose author expects an error, or that is meant for another version or platform."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from faultlens.engine.syntax.nodes import FUNCTIONS, last_name
from faultlens.rules.source.module import SourceModule

_Problem = TypeVar("_Problem")

EXPECTS_AN_ERROR = re.compile(r"suppress$|raises|Raises")
_OF_PYTHON_2 = frozenset(
    f"__{name}__" for name in ("cmp", "unicode", "getslice", "setslice", "coerce", "long", "div", "rdiv", "idiv")
)
_ASKS_THE_ENVIRONMENT = re.compile(
    r"version_info|hexversion|__version__|python_version|VERSION\b|(?<![A-Za-z])(?:PY_?[23]|[Pp]y(?:thon)?_?[23]|PYTHON_?[23]|PYPY)"
    r"|sys\.version|sys\.platform|os\.name|platform\.\w+\(|\bhasattr\(|\bin (?:globals|locals|vars|dir)\(|\bstr is\b"
    r"|\bis str\b|^\s*if (?:False|0|(?:\w+\.)?TYPE_CHECKING):"
)


@functools.lru_cache(maxsize=8)  # several rules ask the same about each file in turn
def guarded_lines(module: SourceModule, *errors: str) -> set[int]:
    """The lines on which one of these errors is caught or expected, or that run only in some environments."""
    return expecting_lines(module, *errors) | _lines(_conditional(module))


def expecting_lines(module: SourceModule, *errors: str) -> set[int]:
    return _lines([*_catching(module, errors), *_expecting(module, errors)])


def _lines(stretches: Iterable[tuple[Any, Any]]) -> set[int]:
    lines: set[int] = set()
    for first, last in stretches:
        lines.update(range(first.lineno, last.end_lineno + 1))
    return lines


def unguarded(module: SourceModule, problems: Iterable[_Problem], *errors: str) -> Iterator[_Problem]:
    """Those in code that is evaluated, and that neither expects one of the errors nor is a fallback after one."""
    found: list[Any] = list(problems)
    # Any handler after an import is likely to hold an older one; after other code, a catch-all only reports.
    expected = [error for error in errors if error != "Exception" or "ImportError" in errors]
    lines = guarded_lines(module, *errors) | fallback_lines(module, *expected) if found else ()
    return (one for one in found if one.node.lineno not in lines and not module.is_annotation(one.node))


def fallback_lines(module: SourceModule, *errors: str) -> set[int]:
    """The lines of the handlers of just such errors, which often try the same thing in an older way."""
    handlers = (handler for handler in module.nodes(ast.ExceptHandler) if _names(handler.type) <= {*errors})
    return {line for handler in handlers for line in range(handler.lineno, (handler.end_lineno or 0) + 1)}


def _names(kinds: ast.expr | None) -> set[str]:
    if kinds is None or last_name(kinds) == "BaseException":
        return {"Exception"}
    return {last_name(kind) for kind in getattr(kinds, "elts", [kinds])}


def _catching(module: SourceModule, errors: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    statement: Any
    for statement in module.nodes(ast.Try, ast.TryStar):
        for handler in statement.handlers:
            caught = _names(handler.type)
            # A catch-all around a long block is a safety net, not a probe for something that may be missing.
            if caught.intersection(errors) and (caught != {"Exception"} or len(statement.body) <= 2):
                yield statement.body[0], statement.body[-1]


def _expecting(module: SourceModule, errors: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    if not any(word in module.text for word in ("suppress", "raises", "Raises")):
        return
    for call in module.nodes(ast.Call):
        if not (call.args and EXPECTS_AN_ERROR.search(last_name(call))):
            continue
        named = {name for argument in call.args for name in _names(argument) if name[:1].isupper()}
        if named and named.isdisjoint({*errors, "Exception"}):
            continue
        parent = module.parent(call)
        place = module.parent(parent) if isinstance(parent, ast.withitem) else call
        yield place, place
        for name in (node for node in ast.walk(place) if isinstance(node, ast.Name) and node in module.walk.scope_of):
            for binding in module.bindings(name):  # a local function that the test runs to see it fail
                if isinstance(binding.node, FUNCTIONS) and module.scope(binding.node).kind == "function":
                    yield binding.node, binding.node


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def _conditional(module: SourceModule) -> list[tuple[Any, Any]]:
    lines = module.source.lines
    found: list[tuple[Any, Any]] = [(one, one) for one in module.nodes(ast.FunctionDef) if one.name in _OF_PYTHON_2]
    for attempt in module.nodes(ast.Try):  # at module level, one that is decided by whether an import works
        caught = {name for handler in attempt.handlers for name in _names(handler.type)}
        if module.scope(attempt) is module.walk.top and caught & {"ImportError", "ModuleNotFoundError"}:
            found.append((attempt, attempt.handlers[-1]))
    branch: Any
    for branch in module.nodes(ast.If, ast.IfExp):
        if _ASKS_THE_ENVIRONMENT.search(" ".join(lines[branch.test.lineno - 1 : branch.test.end_lineno])):
            is_about_an_object = isinstance(branch, ast.If) and _only_probes_a_variable(module, branch.test)
            if is_about_an_object:  # that says nothing about the environment, nor about the other branches
                found.append((branch.test, branch.body[-1]))
                continue
            found.append((branch, branch))
            if isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Return) and not branch.orelse:
                found.append((branch, module.block(branch)[-1]))
    return found


def _only_probes_a_variable(module: SourceModule, test: ast.expr) -> bool:
    if not (isinstance(test, ast.Call) and last_name(test) == "hasattr" and test.args):
        return False
    bindings = module.bindings(test.args[0]) if isinstance(test.args[0], ast.Name) else ()
    return bool(bindings) and all(binding.kind in ("parameter", "variable") for binding in bindings)
