"""What a function offers to an edit inside it: its variables, its expressions, and a guess at their types."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from faultlens.engine.syntax.nodes import FunctionNode, last_name
from faultlens.engine.syntax.outline import Statement
from faultlens.repair.parsed_source import ParsedSource

Kind = Literal["number", "text", "collection", "truth"]

_RESULTS: dict[str, Kind] = {
    **dict.fromkeys(["len", "int", "float", "abs", "sum", "ord", "round", "pow", "count", "index", "find"], "number"),
    **dict.fromkeys(["str", "chr", "bin", "repr", "join", "format", "lower", "upper", "strip", "replace"], "text"),
    **dict.fromkeys(["list", "set", "dict", "tuple", "sorted", "range", "split", "zip", "enumerate"], "collection"),
    **dict.fromkeys(["map", "filter", "reversed", "keys", "values", "items", "List", "Dict", "Tuple"], "collection"),
    **dict.fromkeys(["bool", "all", "any", "isinstance", "hasattr", "startswith", "endswith"], "truth"),
}
_LITERALS: dict[type, Kind] = {int: "number", float: "number", str: "text", bool: "truth"}
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ARITHMETIC = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow, ast.LShift, ast.RShift)
_TEXT_METHODS = frozenset(dir(str)) - frozenset(dir(list))
_REACH = 300  # lines; the rest of a longer function would only cost time
WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


class LocalContext:
    """The code around a statement: its outermost function or, outside any, the statement itself."""

    def __init__(self, text: ParsedSource, statement: Statement) -> None:
        self.text = text
        self.node: Any = (outermost_function(statement) or statement).node
        near = range(statement.line - _REACH, statement.line + _REACH)
        self.nodes = list(code_nodes(text, self.node, near=near))
        self.reads = Counter(n.id for n in self.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        self._bindings: list[tuple[str, Any]] = [(name, n) for n in self.nodes if (name := _bound_name(n))]
        self.locals = {name for name, _ in self._bindings}
        self.unread = {name for name in self.locals if not self.reads[name] and name[0] != "_"} - {"self", "cls"}
        self._kinds: dict[str, Kind] = {}
        for _ in range(2):  # the second pass uses what the first has learnt
            for inner in self.nodes:
                name = _bound_name(inner) or getattr(inner, "id", None)
                if name and name not in self._kinds and (kind := self._kind_from_use(inner)):
                    self._kinds[name] = kind

    def variables(self, place: Any) -> list[str]:
        """Those that may have a value at that node, the nearest first."""
        around, loops = set(self.ancestors(place)), set(self.loops_around(place))
        scope_of = self.text.scopes.scope_of
        distances: dict[str, int] = {}
        for name, binding in self._bindings:
            scope = scope_of[binding]
            if scope.kind == "class" or scope.node not in around or name in ("self", "cls", "_"):
                continue
            above = list(self.ancestors(binding))
            is_being_assigned = any(isinstance(node, ast.Assign) and node in around for node in above)
            is_earlier = binding.lineno <= place.lineno and not is_being_assigned
            if is_earlier or scope.kind != "function" or not loops.isdisjoint(above):
                distances[name] = min(abs(place.lineno - binding.lineno), distances.get(name, 10**6))
        return sorted(distances, key=lambda name: (distances[name], name))

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        while node is not self.node and node in self.text.parents:
            node = self.text.parents[node]
            yield node

    def loops_around(self, node: ast.AST) -> list[ast.For | ast.While]:
        return [above for above in self.ancestors(node) if isinstance(above, ast.For | ast.While)]

    def kind_of_name(self, name: str) -> Kind | None:
        return self._kinds.get(name)

    def kind(self, node: ast.AST | None) -> Kind | None:
        match node:
            case ast.Name():
                return self._kinds.get(node.id)
            case ast.Constant():
                return _LITERALS.get(type(node.value))
            case ast.JoinedStr():
                return "text"
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return "truth"
            case ast.UnaryOp():
                return "number"
            case ast.BoolOp():
                return self.kind(node.values[-1])
            case ast.IfExp():
                return self.kind(node.body) or self.kind(node.orelse)
            case ast.BinOp():
                return self.kind(node.left) or self.kind(node.right)
            case ast.Call():
                return _RESULTS.get(last_name(node))
            case ast.Subscript(slice=ast.Slice()):
                return self.kind(node.value)
            case ast.Subscript() if self.kind(node.value) == "text":
                return "text"
        return "collection" if isinstance(node, _DISPLAYS) else None

    def fit(self, one: Kind | None, other: Kind | None) -> float:
        """How well a value of one kind can stand in for the other."""
        if one is None or other is None:
            return 0.6
        return 1.0 if one == other else 0.4 if {one, other} == {"text", "collection"} else 0.08

    def _kind_from_use(self, node: Any) -> Kind | None:
        if isinstance(node, ast.arg):
            annotation = getattr(node.annotation, "value", node.annotation)
            return _RESULTS.get(getattr(annotation, "id", ""))
        match parent := self.text.parents[node]:
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign() if node is not parent.value:
                return self.kind(parent.value)
            case ast.For() | ast.comprehension() if node is parent.target:
                is_range = isinstance(parent.iter, ast.Call) and last_name(parent.iter) == "range"
                return "number" if is_range else "text" if self.kind(parent.iter) == "text" else None
            case ast.BinOp() if isinstance(parent.op, _ARITHMETIC):
                return "number"
            case ast.BinOp(op=ast.Mod() | ast.Add()) if self.kind(parent) == "number":
                return "number"
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq()]):
                return self.kind(parent.left) or self.kind(parent.comparators[0])
            case ast.Attribute() if parent.attr in _TEXT_METHODS:
                return "text"
            case ast.Call() if last_name(parent) == "range" and node in parent.args:
                return "number"
            case ast.Call() if last_name(parent) in ("len", "sorted", "enumerate") and node in parent.args:
                return "collection"
            case ast.For() | ast.comprehension() if node is parent.iter:
                return "collection"
            case ast.Subscript() if node is parent.value:
                return "collection"
        return None


def outermost_function(statement: Statement) -> Statement | None:
    function = statement.function or (statement if isinstance(statement.node, FunctionNode) else None)
    while function and function.function:
        function = function.function
    return function


def code_nodes(
    text: ParsedSource, node: ast.AST, skipped: tuple[str, ...] = (), near: range | None = None
) -> Iterator[ast.AST]:
    """The node and those inside it, in source order. Annotations and docstrings, which may hold tests, are left out."""
    pending = [(node, skipped)]
    while pending:
        node, skipped = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if near and isinstance(node, ast.stmt) and (node.lineno > near.stop or (node.end_lineno or 0) < near.start):
            continue
        yield node
        if isinstance(node, ast.JoinedStr):  # before Python 3.12, positions inside it can be wrong
            names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
            yield from (name for name in names if name.lineno <= len(text.source.lines) and text.of(name) == name.id)
            continue
        for field, value in reversed(list(ast.iter_fields(node))):
            if field not in ("annotation", "returns", "type_params", "pattern", *skipped):
                children = value if isinstance(value, list) else [value]
                pending += [(child, ()) for child in reversed(children) if isinstance(child, ast.AST)]


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    return node.arg if isinstance(node, ast.arg) else None
