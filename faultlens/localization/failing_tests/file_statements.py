"""The described statements of a file. They are cached, since parsing would be most of a ranking's time."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from faultlens.engine.cache.analyses import cached
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, Unit, bound_names, python_outline
from faultlens.localization.failing_tests.statements import StatementFacts, describe_statement
from faultlens.project.sources import Source, fingerprint

_NONE = -1  # in place of a statement's number


@dataclass
class FileStatements:
    """The described statements of one file."""

    statements: list[StatementFacts] = field(default_factory=list)
    at_line: dict[int, StatementFacts] = field(default_factory=dict)
    imported: dict[str, str] = field(default_factory=dict)  # from the name that it binds to the original; "*" too


def describe_file(source: Source, lines: Iterable[int]) -> FileStatements:
    """The statements on `lines` with those around them, and all that lie outside functions."""
    key = ("statements", source.path, fingerprint(source.data))
    unit_rows, rows, number_at_line, imported = cached(key, lambda: _as_plain_data(source))
    units = [Unit(source.path, *row) for row in unit_rows]
    wanted = {number for number, (unit, *_) in enumerate(rows) if not units[unit].is_function}
    for line in lines:
        number = number_at_line.get(line, _NONE)
        while number != _NONE and number not in wanted:
            wanted.add(number)
            number = rows[number][1]
    described: dict[int, StatementFacts] = {}
    for number in sorted(wanted):
        unit, parent, function, first_line, line, end_line, kind, details = rows[number]
        around = described.get(parent), described.get(function)
        described[number] = StatementFacts(
            source.path, first_line, line, end_line, units[unit], kind, *around, *details
        )
    at_line = {line: described[number] for line, number in number_at_line.items() if number in wanted}
    return FileStatements(list(described.values()), at_line, imported)


def _as_plain_data(source: Source) -> tuple[list[Any], list[Any], dict[int, int], dict[str, str]]:
    """Its units, its statements, the statement at each line, and what it imports. Numbers stand for objects."""
    outline = python_outline(source)
    numbers: dict[Statement | None, int] = {None: _NONE} | {one: n for n, one in enumerate(outline.statements)}
    unit_of: dict[Statement, Unit] = {}
    unit_numbers: dict[Unit, int] = {}
    imported: dict[str, str] = {}
    rows = []
    for statement in outline.statements:
        node, facts = statement.node, describe_statement(statement)
        if isinstance(node, ast.Import | ast.ImportFrom):
            originals = (alias.name.rpartition(".")[2] if alias.asname else "" for alias in node.names)
            imported |= {name: original or name for name, original in zip(bound_names(node), originals, strict=True)}
        unit = unit_of[statement] = _unit(statement, unit_of)
        links = unit_numbers.setdefault(unit, len(unit_numbers)), numbers[statement.parent], numbers[statement.function]
        details = facts.names, facts.attributes, facts.writes, facts.calls, facts.size, facts.traits
        rows.append((*links, facts.first_line, facts.line, facts.end_line, facts.kind, details))
    units = [(unit.name, unit.line, unit.end_line, unit.is_function) for unit in unit_numbers]
    return units, rows, {line: numbers[statement] for line, statement in outline.at_line.items()}, imported


def _unit(statement: Statement, unit_of: dict[Statement, Unit]) -> Unit:
    """A function that a factory hands out, such as a web route, is a unit of its own. A local helper is not."""
    node, function = statement.node, statement.function
    if function is None:
        return statement.unit
    outer = unit_of[function]
    if isinstance(node, FunctionNode) and _is_handed_out(statement):
        return Unit(
            statement.path, f"{outer.name}.{node.name}", statement.line, node.end_lineno or statement.line, True
        )
    return outer


def _is_handed_out(definition: Statement) -> bool:
    """Whether a nested function is decorated, is a method, or is used in another way than by calling it."""
    node, parent, function = definition.node, definition.parent, definition.function
    assert isinstance(node, FunctionNode) and parent is not None and function is not None
    if node.decorator_list or isinstance(parent.node, ast.ClassDef):
        return True
    uses = calls = 0
    for inner in ast.walk(function.node):
        uses += isinstance(inner, ast.Name) and inner.id == node.name
        calls += isinstance(inner, ast.Call) and isinstance(inner.func, ast.Name) and inner.func.id == node.name
    return uses > calls
