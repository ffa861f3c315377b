"""Parses source that is written for a newer Python than the running one.

libcst finds the new constructs. Each is covered with a placeholder of exactly its size, so that `ast` parses the
rest with true positions, and the placeholders are then exchanged for the nearest thing that this `ast` has:

    type X[T] = value      X = lambda T: value, which is as lazy and has the same scope
    def f[T: Bound]()      a `type_params` field of TypeParameter nodes
    f"{d["k"]}", t"{x}"    JoinedStr; `is_template` is true for a t-string
    except A, B:           except (A, B):
"""

import ast
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import libcst
from libcst.metadata import MetadataWrapper, PositionProvider

from faultlens.engine.syntax.nodes import FunctionNode

_Node = TypeVar("_Node", bound=ast.AST)
_Span = tuple[int, int]  # byte offsets
_STRINGS = ("FormattedString", "TemplatedString", "ConcatenatedString")
_NEW_STATEMENT = r"\s*(?:type\s+\w+\s*[=\[]|(?:async\s+)?(?:def|class)\s+\w+\s*\[)"
_ROUGH_TOKEN = re.compile(r"""(?s)\#[^\n]*|"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'|\w+|\\\n|[^ \t]""")
_TEMPLATE_PREFIX = re.compile(r"""(?i)(?<![\w\\])(r?)t(?=r?["'])""")
_MAX_DEPTH = 100
_MAX_CHAIN = 1500  # tokens without a comma, or `elif` branches
_NOT_A_LINE_END = re.compile(rb"[^\n]")


class TypeParameter(ast.AST):
    """A type parameter, for Pythons whose `ast` has no node for one."""

    _fields = ("name", "bound", "default_value")
    _attributes = ("lineno", "col_offset", "end_lineno", "end_col_offset")


def parse_newer(text: str, refusal: SyntaxError) -> ast.Module:
    """The tree of a text that `ast` refused. Raises SyntaxError if no Python that libcst knows would take it."""
    if _would_overflow_libcst(text):
        raise RecursionError
    try:
        module = _parse_with_libcst(text)
    except libcst.ParserSyntaxError as error:
        if re.match(_NEW_STATEMENT, refusal.text or "") and error.raw_line > (refusal.lineno or 1):
            line = min(error.raw_line, text.rstrip().count("\n") + 1)  # `ast` stopped at valid code, before the fault
            raise SyntaxError("invalid syntax", (refusal.filename, line, 1, None)) from None
        raise refusal from None
    except (libcst.CSTValidationError, libcst.CSTLogicError):
        raise refusal from None
    return _Translation(text, module).tree()


def _parse_with_libcst(text: str) -> libcst.Module:
    try:
        return libcst.parse_module(text)
    except libcst.CSTLogicError:  # it cannot join adjacent t-strings, but can join f-strings of the same size
        return libcst.parse_module(_TEMPLATE_PREFIX.sub(r"\1f", text))


def _would_overflow_libcst(text: str) -> bool:
    """Its native parser has no depth limit, and takes the process with it when the stack runs out."""
    depth = chain = branches = 0
    for token in _ROUGH_TOKEN.findall(text):
        depth = max(depth + (token in "([{") - (token in ")]}"), 0)
        chain = 0 if token == "," or (token == "\n" and not depth) else chain + 1
        branches = 0 if token == "def" else branches + (token == "elif")
        if depth > _MAX_DEPTH or max(chain, branches) > _MAX_CHAIN:
            return True
    return False


class _Translation:
    """The making of one file's `ast` tree from its libcst tree."""

    def __init__(self, text: str, module: libcst.Module) -> None:
        self._lines = text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line.encode()) + 1 for line in self._lines)]
        self._data = bytearray(text.encode())
        self._original = bytes(self._data)
        self._ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._covered: dict[_Span, Callable[[], ast.AST]] = {}
        self._generics: dict[int, Any] = {}  # by the line of the `def` or `class`
        for node in self._ranges:
            self._note(node)

    def _note(self, node: Any) -> None:
        kind = type(node).__name__  # by name, as older releases of libcst lack some of these classes
        if kind in _STRINGS:
            start, end = self._span(node)
            if not _is_expression(self._original[start:end]):
                self._covered[start, end] = lambda: self._string(node)
        elif kind == "TypeAlias":
            self._covered[self._span(node)[0], self._outer_span(node.value)[1]] = lambda: self._alias(node)
        elif kind in ("ExceptHandler", "ExceptStarHandler") and isinstance(node.type, libcst.Tuple):
            if not node.type.lpar:
                items = [element.value for element in node.type.elements]
                span = (self._outer_span(items[0])[0], self._outer_span(items[-1])[1])
                self._covered[span] = lambda: self._at(
                    ast.Tuple(list(map(self._expression, items)), ast.Load()), node.type
                )
        elif kind in ("FunctionDef", "ClassDef") and node.type_parameters:
            self._generics[self._ranges[node].start.line] = node.type_parameters
            start, end = self._span(node.type_parameters.lbracket)[0], self._span(node.type_parameters.rbracket)[1]
            if opening := re.compile(rb"[\s\\]*\(").match(self._original, end):
                self._data[start : opening.end()] = b"(" + _blank(self._original[start + 1 : opening.end()])
            else:
                self._data[start:end] = b"(" + _blank(self._original[start + 1 : end - 1]) + b")"

    def tree(self) -> ast.Module:
        text, placeholders = self._cover((0, len(self._data)), self._data)
        tree = self._graft(ast.parse(text.decode()), placeholders)
        for node in ast.walk(tree):
            if isinstance(node, FunctionNode | ast.ClassDef) and node.lineno in self._generics:
                fields = tuple(dict.fromkeys((*node._fields, "type_params")))  # so that ast.walk enters them
                vars(node).update(type_params=self._type_parameters(self._generics[node.lineno]), _fields=fields)
        return tree

    def _cover(self, span: _Span, data: bytes | bytearray) -> tuple[bytearray, dict[int, _Span]]:
        """The span's text with `[   ]` over each outermost new construct, and those constructs by their start."""
        text = bytearray(data[span[0] : span[1]])
        placeholders: dict[int, _Span] = {}
        reached = span[0]
        for start, end in sorted(self._covered, key=lambda inner: (inner[0], -inner[1])):
            if reached <= start and end <= span[1] and data[start] == self._original[start]:
                text[start - span[0] : end - span[0]] = b"[" + _blank(self._original[start + 1 : end - 1]) + b"]"
                placeholders[start], reached = (start, end), end
        return text, placeholders

    def _graft(self, tree: _Node, placeholders: dict[int, _Span]) -> _Node:
        def exchanged(node: Any) -> Any:
            cover = node.value if isinstance(node, ast.Expr) else node
            if isinstance(cover, ast.List):
                span = placeholders.get(self._starts[cover.lineno - 1] + cover.col_offset)
                if span:
                    new = self._covered[span]()
                    is_bare = cover is not node and isinstance(new, ast.expr)
                    return ast.copy_location(ast.Expr(new), node) if is_bare else new  # type: ignore[arg-type]
            return node

        for parent in list(ast.walk(tree)):
            for name, value in ast.iter_fields(parent):
                setattr(parent, name, list(map(exchanged, value)) if isinstance(value, list) else exchanged(value))
        return tree

    def _expression(self, node: libcst.CSTNode) -> ast.expr:
        span, line = self._outer_span(node), self._outer_line(node)
        text, placeholders = self._cover(span, self._original)
        tree = ast.parse("(\n" + " " * (span[0] - self._starts[line - 1]) + text.decode() + ")", mode="eval")
        if isinstance(node, libcst.Tuple):
            self._at(ast.increment_lineno(tree, line - 2).body, node)  # its place took in the added parentheses
        else:
            ast.increment_lineno(tree, line - 2)
        return self._graft(tree, placeholders).body

    def _alias(self, node: libcst.TypeAlias) -> ast.Assign:
        parameters: list[Any] = self._type_parameters(node.type_parameters) if node.type_parameters else []
        value = self._expression(node.value)
        if limits := [limit for p in parameters for limit in (p.bound, p.default_value) if limit]:
            value = self._at(ast.Tuple([value, *limits], ast.Load()), node.value)
        names = [ast.copy_location(ast.arg(parameter.name), parameter) for parameter in parameters]
        lazy = self._at(ast.Lambda(ast.arguments([], names, None, [], [], None, []), value), node.value)
        return self._at(ast.Assign([self._at(ast.Name(node.name.value, ast.Store()), node.name)], lazy), node)

    def _type_parameters(self, node: libcst.TypeParameters) -> list[TypeParameter]:
        found = []
        for entry in node.params:
            limits = (getattr(entry.param, "bound", None), entry.default)
            values = (entry.param.name.value, *(limit and self._expression(limit) for limit in limits))
            found.append(self._at(TypeParameter(*values), entry.param.name))
        return found

    def _string(self, node: Any) -> ast.JoinedStr:
        pieces = list(_pieces(node))
        values: list[ast.expr] = []
        for piece in pieces:
            if isinstance(piece, libcst.SimpleString):
                values.append(self._expression(piece))
            else:
                values += self._parts(piece.parts, piece, is_raw="r" in piece.start.lower())
        joined = self._at(ast.JoinedStr(values), node)
        start = self._span(pieces[0])[0]
        vars(joined)["is_template"] = self._original[start : start + 2].lower().startswith((b"t", b"rt"))
        return joined

    def _parts(self, parts: Any, string: libcst.CSTNode, is_raw: bool) -> Iterator[ast.expr]:
        for part in parts:
            if hasattr(part, "expression"):
                spec = part.format_spec and ast.JoinedStr(list(self._parts(part.format_spec, string, is_raw)))
                conversion = ord(part.conversion) if part.conversion else -1
                value = self._expression(part.expression)
                yield self._at(ast.FormattedValue(value, conversion, self._at(spec, string) if spec else None), string)
            else:
                text = part.value.replace("{{", "{").replace("}}", "}")
                if not is_raw:
                    text = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
                yield self._at(ast.Constant(text), string)

    def _at(self, new: _Node, node: libcst.CSTNode) -> _Node:
        place, (start, end) = self._ranges[node], self._span(node)
        vars(new).update(
            lineno=place.start.line,
            col_offset=start - self._starts[place.start.line - 1],
            end_lineno=place.end.line,
            end_col_offset=end - self._starts[place.end.line - 1],
        )
        return new

    def _span(self, node: libcst.CSTNode) -> _Span:
        place = self._ranges[node]
        start, end = (
            self._starts[at.line - 1] + len(self._lines[at.line - 1][: at.column].encode())
            for at in (place.start, place.end)
        )
        return start, end

    def _outer_span(self, node: Any) -> _Span:
        """With the node's own parentheses."""
        first, last = (node.lpar[0], node.rpar[-1]) if getattr(node, "lpar", ()) else (node, node)
        return self._span(first)[0], self._span(last)[1]

    def _outer_line(self, node: Any) -> int:
        return self._ranges[node.lpar[0] if getattr(node, "lpar", ()) else node].start.line


def _pieces(node: Any) -> Iterator[Any]:
    while isinstance(node, libcst.ConcatenatedString):
        yield node.left
        node = node.right
    yield node


def _blank(text: bytes) -> bytes:
    return _NOT_A_LINE_END.sub(b" ", text)


def _is_expression(text: bytes) -> bool:
    try:
        ast.parse(f"({text.decode()})", mode="eval")
    except SyntaxError:
        return False
    return True
