"""Edits that make a function call an observer of the probe. Where that is not running, they do nothing."""

import ast
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import is_docstring
from faultlens.execution.probe.faultlens_probe import alternatives, versions
from faultlens.repair.parsed_source import ParsedSource


def _hook(name: str, otherwise: str) -> str:
    return f"getattr(__import__('builtins'), {name!r}, {otherwise})"


def _alternatives_at(place: int) -> str:
    return f"{_hook(alternatives.HOOK, 'lambda place: lambda value: value')}({place})"


def around_expression(text: ParsedSource, node: ast.AST, place: int) -> list[Edit]:
    """Two insertions, so that marked expressions can lie inside one another."""
    start, end = text.start(node), text.end(node)
    return [
        Edit(start, start, f"{' ' * text.source.text[start - 1].isalpha()}{_alternatives_at(place)}(("),
        Edit(end, end, ")) "),
    ]


def before_statement(text: ParsedSource, node: Any, place: int) -> list[Edit]:
    start = text.line_start(node.lineno)
    return [Edit(start, start, f"{text.indent(node)}{_alternatives_at(place)}\n")]


def at_start_of_function(text: ParsedSource, function: ast.FunctionDef) -> Edit | None:
    """None for a function on one line."""
    first = next((one for one in function.body if not is_docstring(one)), function.body[0])
    start = text.line_start(min(one.lineno for one in (first, *getattr(first, "decorator_list", ()))))
    line = f"{text.indent(first)}{_hook(versions.HOOK, 'lambda: None')}()\n"
    return Edit(start, start, line) if first.lineno > function.lineno and text.has_own_lines(first) else None
