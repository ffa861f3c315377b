"""The statements of a file, and the function that each belongs to: the units that are ranked."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from tree_sitter import Node

from faultlens.engine.syntax.foreign import ForeignFile, parsed
from faultlens.engine.syntax.nodes import BLOCK_FIELDS, FunctionNode, child_statements
from faultlens.engine.syntax.parsing import parse
from faultlens.project.languages.language import language_of
from faultlens.project.sources import Source, UnusableSource

# Kinds of node in the grammars of other languages.
_SIMPLE = ("_statement", "declaration", "_definition", "command", "variable_assignment", "pipeline", "preproc_def")
_BLOCKS = ("compound_statement", "block", "statement_block", "do_group", "constructor_body", "switch_block")
_WITH_A_HEADER = ("if", "for", "while", "do", "switch", "try", "case", "enhanced", "labeled", "c_style", "synchronized")
_IMPORTS = ("import", "package", "using")
# Evidence tells statements apart by the class of their node, so each gets an empty one of the nearest Python kind.
_STAND_INS: dict[str, type[ast.AST]] = {"if": ast.If, "return": ast.Return, "throw": ast.Raise}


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
    """The statements of one file, and the statement at each line."""

    statements: list[Statement] = field(default_factory=list)  # in source order
    at_line: dict[int, Statement] = field(default_factory=dict)


def outline_of(source: Source) -> Outline:
    """In any language. Raises SyntaxError or UnusableSource."""
    if language_of(source.path) is None:
        return python_outline(source)
    statements = _foreign_statements(source)
    return Outline(statements, {line: one for one in statements for line in range(one.line, one.end_line + 1)})


@lru_cache(maxsize=32)
def python_outline(source: Source) -> Outline:
    """Remembered, since several steps of one run ask for the same files. It must not be changed."""
    return build_outline(source.path, parse(source))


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


def _foreign_statements(source: Source) -> list[Statement]:
    """In source order. A unit is an outermost function, the header of a class, or a statement outside these."""
    file = parsed(source)
    path, defined = file.source.path, {one.node.id: one for one in file.definitions}
    found: list[Statement] = []

    def visit(node: Node, function: Statement | None, parent: Statement | None) -> None:
        own, kind = defined.get(node.id), node.type.partition("_")[0]
        line, end_line = _lines(file, node)
        is_compound = kind in _WITH_A_HEADER and node.type.endswith("_statement")
        is_wrapper = function is None and not own and any(one.id in defined for one in _near(node))
        is_simple = node.type.endswith(_SIMPLE) and node.type not in (*_BLOCKS, "namespace_definition")
        if own or (is_simple and not is_wrapper):
            header_end = _foreign_header_end(file, node) if own or is_compound else end_line
            is_function = own is not None and own.kind != "class"
            last = end_line if is_function else header_end
            unit = function.unit if function else Unit(path, own.name if own else "<module>", line, last, is_function)
            stand_in = _STAND_INS.get(kind, ast.Import if kind in _IMPORTS else ast.Expr)
            stand_in = stand_in if own is None else ast.FunctionDef if is_function else ast.ClassDef
            parent = Statement(path, line, header_end, _placed(stand_in, line), unit, parent, function)
            if not found or found[-1].end_line < line:
                found.append(parent)
            if not (own or is_compound):
                return
            function = parent if is_function else function
        for child in node.named_children:
            visit(child, function, parent)

    try:
        visit(file.root, None, None)
    except RecursionError:
        raise UnusableSource("it is nested too deeply") from None
    return found


def _near(node: Node) -> Iterator[Node]:
    """What a statement may merely wrap, as in `export const f = () => {}` or a module inside a called function."""
    level = [node]
    for _ in range(7):
        level = [child for one in level[:200] for child in one.named_children]
        yield from level


def _lines(file: ForeignFile, node: Node) -> tuple[int, int]:
    line, _, end_line, end_column = file.span(node)
    return line, max(line, end_line - (end_column == 1))


def _foreign_header_end(file: ForeignFile, node: Node) -> int:
    body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
    before = body.prev_sibling if body else None
    return _lines(file, before)[1] if before else file.span(node)[0]


def _placed(kind: type[ast.AST], line: int) -> ast.AST:
    node = kind.__new__(kind)
    vars(node).update(lineno=line, decorator_list=[], body=[], value=None)
    return node
