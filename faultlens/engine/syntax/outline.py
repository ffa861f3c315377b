"""The statements of a file, and the function that each belongs to: the units that are ranked."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from faultlens.engine.syntax.nodes import BLOCK_FIELDS, FunctionNode
from faultlens.engine.syntax.parsing import parse
from faultlens.project.languages.language import language_of
from faultlens.project.sources import Source


@dataclass(frozen=True, eq=False, slots=True)
class Unit:
    """An outermost function or method, or one statement at module or class level."""

    path: str
    name: str  # within the file: `Cart.total`, `BULK_FROM`
    line: int
    end_line: int
    is_function: bool


@dataclass(frozen=True, eq=False, slots=True)
class Statement:
    """A simple statement, or the header of a compound one. A definition's header takes in its decorators."""

    path: str
    line: int
    end_line: int
    node: ast.AST
    unit: Unit
    parent: "Statement | None"  # the compound statement that holds it
    function: "Statement | None"  # the innermost `def` that holds it

    @property
    def first_line(self) -> int:
        return _first_line(self.node)


@dataclass(frozen=True)
class Outline:
    statements: list[Statement] = field(default_factory=list)  # in source order
    at_line: dict[int, Statement] = field(default_factory=dict)


def outline_of(source: Source) -> Outline:
    """In any language. Raises SyntaxError or UnusableSource."""
    if language_of(source.path) is None:
        return build_outline(source.path, parse(source))
    from faultlens.engine.languages.statements import foreign_statements

    statements = foreign_statements(source)
    return Outline(statements, {line: one for one in statements for line in range(one.line, one.end_line + 1)})


def build_outline(path: str, tree: ast.Module) -> Outline:
    outline = Outline()
    pending: list[tuple[ast.AST, Statement | None, str]] = [(node, None, "") for node in reversed(tree.body)]
    while pending:
        node, parent, owner = pending.pop()
        children = list(child_statements(node))
        line = node.pattern.lineno if isinstance(node, ast.match_case) else node.lineno  # type: ignore[attr-defined]
        end_line = _header_end(node, line) if children else node.end_lineno  # type: ignore[attr-defined]
        function = parent and (parent if isinstance(parent.node, FunctionNode) else parent.function)
        if function:
            unit = function.unit
        elif isinstance(node, FunctionNode):
            unit = Unit(path, owner + node.name, line, node.end_lineno or line, True)
        else:
            unit = Unit(path, _label(node, owner), line, end_line, False)
        statement = Statement(path, line, end_line, node, unit, parent, function)
        outline.statements.append(statement)
        for number in range(statement.first_line, end_line + 1):
            outline.at_line[number] = statement  # in `if x: y`, the line goes to the inner statement
        inner_owner = f"{owner}{node.name}." if isinstance(node, ast.ClassDef) else owner
        pending.extend((child, statement, inner_owner) for child in reversed(children))
    return outline


def child_statements(node: ast.AST) -> Iterator[ast.AST]:
    for name in BLOCK_FIELDS:
        yield from getattr(node, name, ())


def header_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's node and all nodes inside it, leaving out the statements of its blocks."""
    yield node
    for name, value in ast.iter_fields(node):
        if name not in BLOCK_FIELDS:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from ast.walk(child)


def bound_names(node: ast.AST) -> list[str]:
    """The plain names that a statement defines, imports or assigns."""
    if isinstance(node, FunctionNode | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    names = (inner for target in targets if target is not None for inner in ast.walk(target))
    return [name.id for name in names if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)]


def _first_line(node: ast.AST) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    decorators = getattr(node, "decorator_list", None)
    return int((decorators[0] if decorators else node).lineno)  # type: ignore[union-attr]


def _header_end(node: ast.AST, line: int) -> int:
    ends = [line]
    for name, value in ast.iter_fields(node):
        if name not in BLOCK_FIELDS:
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, ast.arguments | ast.withitem):
                    ends += [getattr(inner, "end_lineno", line) for inner in ast.iter_child_nodes(part)]
                else:
                    ends.append(getattr(part, "end_lineno", line))
    return max(ends)


def _label(node: ast.AST, owner: str) -> str:
    names = [] if isinstance(node, ast.Import | ast.ImportFrom) else bound_names(node)
    return owner + names[0] if names else owner.removesuffix(".") or "<module>"
