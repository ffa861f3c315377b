"""The units and statements of a foreign file, in the shape that rankings and prompts use for Python."""

import ast
from collections.abc import Iterator

from tree_sitter import Node

from faultlens.engine.languages.parsing import ForeignFile, parsed
from faultlens.engine.syntax.outline import Statement, Unit
from faultlens.project.sources import Source, UnusableSource

_SIMPLE = ("_statement", "declaration", "_definition", "command", "variable_assignment", "pipeline", "preproc_def")
_BLOCKS = ("compound_statement", "block", "statement_block", "do_group", "constructor_body", "switch_block")
_WITH_A_HEADER = ("if", "for", "while", "do", "switch", "try", "case", "enhanced", "labeled", "c_style", "synchronized")
_IMPORTS = ("import", "package", "using")
# Evidence tells statements apart by the class of their node, so each gets an empty one of the nearest Python kind.
_STAND_INS: dict[str, type[ast.AST]] = {"if": ast.If, "return": ast.Return, "throw": ast.Raise}


def foreign_statements(source: Source) -> list[Statement]:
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
            header_end = _header_end(file, node) if own or is_compound else end_line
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


def _header_end(file: ForeignFile, node: Node) -> int:
    body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
    before = body.prev_sibling if body else None
    return _lines(file, before)[1] if before else file.span(node)[0]


def _placed(kind: type[ast.AST], line: int) -> ast.AST:
    node = kind.__new__(kind)
    vars(node).update(lineno=line, decorator_list=[], body=[], value=None)
    return node
