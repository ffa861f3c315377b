"""Edits to a parsed file that leave every other character as it is, with brackets only where they are needed."""

import ast
import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.outline import bound_names, build_outline
from faultlens.engine.syntax.parsing import parse, without_warnings
from faultlens.engine.syntax.scopes import Scopes
from faultlens.project.sources import Source

# How tightly an expression binds.
TUPLE, TEST, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = range(15)
OPERATORS: dict[type, tuple[str, int]] = {
    ast.Or: ("or", OR),
    ast.And: ("and", AND),
    ast.BitOr: ("|", BIT_OR),
    ast.BitXor: ("^", BIT_XOR),
    ast.BitAnd: ("&", BIT_AND),
    ast.LShift: ("<<", SHIFT),
    ast.RShift: (">>", SHIFT),
    ast.Add: ("+", SUM),
    ast.Sub: ("-", SUM),
    ast.Mult: ("*", PRODUCT),
    ast.MatMult: ("@", PRODUCT),
    ast.Div: ("/", PRODUCT),
    ast.FloorDiv: ("//", PRODUCT),
    ast.Mod: ("%", PRODUCT),
    ast.Pow: ("**", POWER),
}
_CLOSING = re.compile(r"(?:\s*\))+")
_OPERATOR_IN_GAP = re.compile(r"#.*|(is\s+not|not\s+in|[^\s()#\\]+)")


class ParsedSource:
    """A file with its syntax tree, which turns changes of nodes into edits. Raises SyntaxError or UnusableSource."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = parse(source)
        self.outline = build_outline(source.path, self.tree)
        self.scopes = Scopes(self.tree)
        self.parents = self.scopes.parents
        self.start, self.end, self.line_start = source.start, source.end, source.line_start

    @cached_property
    def attributes(self) -> list[ast.Attribute]:
        return self.scopes.by_type[ast.Attribute]

    @cached_property
    def strings(self) -> Counter[str]:
        return Counter(one.value for one in self.scopes.by_type[ast.Constant] if isinstance(one.value, str))

    @cached_property
    def definitions(self) -> dict[str, type]:
        """The names that the module's top level binds, each with the kind of statement that does."""
        return {name: type(statement) for statement in self.tree.body for name in bound_names(statement)}

    @cached_property
    def indent_step(self) -> str:
        indents = (self.indent(one.node) for one in self.outline.statements if isinstance(one.node, ast.stmt))
        return next(filter(None, indents), "    ")

    def of(self, node: ast.AST) -> str:
        return self.source.text[self.start(node) : self.end(node)]

    def operand(self, node: ast.AST, level: int) -> str:
        """The node's code, fit to stand where that level is needed."""
        return _bracketed(self.of(node), level)

    def end_with_brackets(self, last: ast.AST, whole: ast.AST) -> int:
        """Of the last item in a call or a display. Its own position leaves out the brackets around it."""
        closing = _CLOSING.match(self.source.text, self.end(last), self.end(whole) - 1)
        return closing.end() if closing else self.end(last)

    def indent(self, node: Any) -> str:
        line: str = self.source.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def has_own_lines(self, node: Any) -> bool:
        rest = self.source.text[self.end(node) : self.line_start(node.end_lineno + 1)].strip()
        return self.start(node) == self.line_start(node.lineno) + len(self.indent(node)) and rest[:1] in ("", "#")

    def overwrite(self, node: ast.AST, code: str) -> Edit:
        return Edit(self.start(node), self.end(node), code)

    def put(self, node: ast.AST, code: str) -> Edit:
        """Replace an expression."""
        start, end, text = self.start(node), self.end(node), self.source.text
        parent = self.parents[node]
        if isinstance(node, ast.GeneratorExp) and isinstance(parent, ast.Call) and end == self.end(parent):
            return Edit(start, end, f"({code})")  # its brackets are the call's
        level = self._needed_level(node)
        if text[start - 1 : start] == "(" and text[end : end + 1] == ")":
            level = min(level, TEST)
        code = _bracketed(code, level)
        if text[start - 1 : start].isalpha():
            code = f" {code}"
        if text[end : end + 1].isalpha():
            code = f"{code} "
        return Edit(start, end, code)

    def between(self, left: ast.AST, right: ast.AST, operator: str) -> Edit:
        """Replace the operator that stands between two operands."""
        text, start, end = self.source.text, self.end(left), self.start(right)
        found = next((one for one in _OPERATOR_IN_GAP.finditer(text, start, end) if one[1]), None)
        start, end = found.span() if found else (start, end)
        if operator[0].isalpha() and not text[start - 1].isspace():
            operator = f" {operator}"
        if operator[-1].isalpha() and not text[end].isspace():
            operator = f"{operator} "
        return Edit(start, end, operator)

    def _needed_level(self, node: ast.AST) -> int:
        parent = self.parents[node]
        match parent:
            case ast.BinOp(op=ast.Pow()):
                return ATOM if node is parent.left else SIGN
            case ast.BinOp():
                level = OPERATORS[type(parent.op)][1]
                return level + 1 if node is parent.right else level
            case ast.BoolOp():
                return OPERATORS[type(parent.op)][1]
            case ast.UnaryOp():
                return NOT if isinstance(parent.op, ast.Not) else SIGN
            case ast.Compare() | ast.Starred():
                return BIT_OR
            case ast.IfExp() | ast.comprehension():
                return TEST if node is getattr(parent, "orelse", None) else OR
            case ast.Attribute() | ast.Await():
                return ATOM
            case ast.Subscript():
                return ATOM if node is parent.value else TUPLE
            case ast.Call() if node is parent.func:
                return ATOM
        return TUPLE if isinstance(parent, ast.Assign | ast.Return | ast.For) else TEST


def _bracketed(code: str, level: int) -> str:
    return code if _level(code) >= level else f"({code})"


def _expression(code: str) -> ast.expr | None:
    try:
        with without_warnings():
            return ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(4096)
def _level(code: str) -> int:
    if code.isidentifier() or isinstance(_expression(f"{code} .x"), ast.Attribute):
        return ATOM
    match node := _expression(code):
        case ast.BinOp() | ast.BoolOp():
            return OPERATORS[type(node.op)][1]
        case ast.UnaryOp():
            return NOT if isinstance(node.op, ast.Not) else SIGN
        case ast.Compare():
            return COMPARISON
        case ast.Await():
            return POWER
        case ast.Tuple():
            return TUPLE
        case None:  # it spans lines, or is valid only in brackets
            return TUPLE - 1
    return TEST
