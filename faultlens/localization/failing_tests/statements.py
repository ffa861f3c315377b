"""What the ranking needs to know of a statement. Syntax trees are large, so each is dropped once it is described."""

import ast
import re
from dataclasses import dataclass

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, Unit, bound_names, header_nodes

_MUTABLE = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.Call)
_NAMESPACES = frozenset({"locals", "globals", "vars"})
_PLACEHOLDER = re.compile(r"(?:%\(|\{)([^\W\d]\w*)")


@dataclass(eq=False, slots=True)
class StatementFacts:
    """A statement's place and shape, and the names that it reads, writes and calls."""

    path: str
    first_line: int  # above `line` where there are decorators
    line: int
    end_line: int
    unit: Unit
    kind: str  # the name of its ast class
    parent: "StatementFacts | None" = None
    function: "StatementFacts | None" = None  # the innermost `def` that holds it
    names: tuple[str, ...] = ()  # the plain names that it reads
    attributes: tuple[tuple[str, str], ...] = ()  # `a.b.c` reads ("a", "b") and ("b", "c")
    writes: tuple[str, ...] = ()  # names that it binds, or whose objects it may change; ".c" for an attribute
    calls: tuple[str, ...] = ()
    size: int = 1  # in syntax nodes
    traits: frozenset[str] = frozenset()

    @property
    def is_definition(self) -> bool:
        return self.kind in ("FunctionDef", "AsyncFunctionDef")

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def lines(self) -> range:
        return range(self.first_line, self.end_line + 1)

    @property
    def parents(self) -> "list[StatementFacts]":
        """The compound statements that hold it, innermost first."""
        found, parent = [], self.parent
        while parent is not None:
            found.append(parent)
            parent = parent.parent
        return found

    @property
    def reads(self) -> set[str]:
        return {*self.names, *(f".{name}" for _, name in self.attributes)}


def unparsed_line(path: str, line: int) -> StatementFacts:
    """Stands for a line in a file that does not parse."""
    return StatementFacts(path, line, line, line, Unit(path, "<module>", line, line, False), "Unparsed")


def describe_statement(statement: Statement) -> StatementFacts:
    node = statement.node
    names: list[str] = []
    attributes, calls, traits = [], [], set()
    writes = bound_names(node)
    placeholders: list[str] = []
    size, own_names = 0, set()
    for inner in header_nodes(node):
        size += isinstance(inner, ast.expr)
        if isinstance(inner, ast.Name):
            (names if isinstance(inner.ctx, ast.Load) else writes).append(inner.id)
        elif isinstance(inner, ast.comprehension):
            own_names.update(bound_names(inner))
        elif isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Load):
            attributes.append((_last_name(inner.value), inner.attr))
        elif isinstance(inner, ast.Attribute | ast.Subscript) and not isinstance(inner.ctx, ast.Load):
            writes.append(_changed_name(inner))
        elif isinstance(inner, ast.Constant):
            if isinstance(inner.value, str) and sum(map(inner.value.count, "\\[(")) > 1:
                traits.add("pattern")
            if isinstance(inner.value, str):
                placeholders += _PLACEHOLDER.findall(inner.value)
        elif isinstance(inner, ast.Call):
            calls.append(_last_name(inner.func))
            match inner:
                case ast.Call(ast.Name("getattr" | "hasattr"), [owner, ast.Constant(str(name)), *_]):
                    attributes.append((_last_name(owner), name))
    if _NAMESPACES.intersection(calls):  # as in `"%(host)s:%(port)s" % locals()`
        names += placeholders
    if statement.parent is not statement.function and _leads_to_a_raise(statement):
        traits.add("before a raise")
    if isinstance(node, ast.AnnAssign) and node.value is None:
        writes = []
    if isinstance(node, ast.AugAssign):
        names += bound_names(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        writes.append(_changed_name(node.value.func.value))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        traits = {"docstring"}
    if isinstance(node, FunctionNode):
        if node.decorator_list:
            traits.add("decorated")
        if ast.get_docstring(node, clean=False):
            traits.add("documented")
        if any(isinstance(default, _MUTABLE) for default in (*node.args.defaults, *node.args.kw_defaults)):
            traits.add("mutable default")
        writes += [argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)]
    return StatementFacts(
        statement.path,
        statement.first_line,
        statement.line,
        statement.end_line,
        statement.unit,
        type(node).__name__,
        names=tuple(dict.fromkeys(name for name in names if name not in own_names)),
        attributes=tuple(dict.fromkeys(attributes)),
        writes=tuple(dict.fromkeys(name for name in writes if name and name not in own_names)),
        calls=tuple(calls),
        size=max(size, 1),
        traits=frozenset(traits),
    )


def _leads_to_a_raise(statement: Statement) -> bool:
    """Whether the block that holds it ends in a `raise`."""
    around = statement.parent.node if statement.parent else None
    blocks = (getattr(around, name, []) for name in ("body", "orelse"))
    return any(block and isinstance(block[-1], ast.Raise) and statement.node in block for block in blocks)


def _last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _changed_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return f".{node.attr}" if isinstance(node, ast.Attribute) else _last_name(node)
