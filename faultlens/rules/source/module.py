"""One parsed file, as a rule sees it."""

import ast
import builtins
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import FUNCTIONS, root_of
from faultlens.engine.syntax.scopes import Binding, Scope, Scopes
from faultlens.project.root import is_test_name
from faultlens.project.sources import Source
from faultlens.results.findings import Span
from faultlens.rules.source.stubs import Stubs, stubs_for

_Node = TypeVar("_Node", bound=ast.AST)

# The project may run on another version or platform than we do, and `dir(builtins)` may hold a host's additions.
_OF_OTHER_PYTHONS = {"PythonFinalizationError", "WindowsError"}
_FROM_SITE = {"copyright", "credits", "exit", "help", "license", "quit"}
BUILTINS = frozenset({name for name in dir(builtins) if name.isidentifier()} - {"_"} | _OF_OTHER_PYTHONS | _FROM_SITE)
_DEFINED_NAME = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")


class SourceModule:
    """One parsed Python file, with its scopes.

    Plug-ins may rely on `path`, `text`, `tree`, `nodes`, `parent`, `qualified_name` and `rewrite`.
    """

    def __init__(
        self,
        source: Source,
        tree: ast.Module,
        oldest_python: tuple[int, int] | None = None,
        scopes: Scopes | None = None,
        stubs: Stubs | None = None,
    ) -> None:
        self.source = source
        self.path = source.path
        self.text = source.text
        self.tree = tree
        self.oldest_python = oldest_python
        self.walk = scopes or Scopes(tree)
        self.stubs = stubs or stubs_for()
        self._places: dict[ast.stmt, tuple[list[ast.stmt], int]] = {}

    def nodes(self, *kinds: type[_Node]) -> list[_Node]:
        """Every node of exactly these types, in no particular order."""
        found: list[_Node] = []
        for kind in kinds:
            found += self.walk.by_type.get(kind, ())
        return found

    def parent(self, node: ast.AST) -> Any:
        """The node that holds this one; None for the tree itself."""
        return self.walk.parents.get(node)

    def qualified_name(self, node: ast.AST | None, place: ast.AST | None = None) -> str | None:
        """The imported or built-in thing that an expression names: `os.path.join`, `builtins.open`, `.sibling.f`.

        For an expression that is not in the tree, such as one parsed from a string, `place` is where it stands.
        """
        suffix = ""
        while isinstance(node, ast.Attribute):
            suffix = f".{node.attr}{suffix}"
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        owner = self.walk.scope_of[place or node].owner_of(node.id)
        if owner is None:
            return f"builtins.{node.id}{suffix}" if node.id in BUILTINS else None
        bindings = owner.bindings[node.id]
        if bindings[0].kind != "import" or bindings[-1].kind != "import":
            return None
        return self.imported_name(bindings[0].node) + suffix

    def rewrite(self, node: ast.expr | ast.stmt, change: Callable[[Any], Any]) -> Edit:
        """An edit that replaces an expression or simple statement with what `change` makes of its libcst node."""
        from faultlens.rules.source.fragments import rewrite_fragment

        start, end = self.start(node), self.end(node)
        return Edit(start, end, rewrite_fragment(self.text[start:end], isinstance(node, ast.expr), change))

    def sole_meaning(self, node: ast.AST | None, place: ast.AST | None = None) -> str | None:
        """The qualified name, unless a second import or a `*` may give the expression another meaning."""
        root = root_of(node)
        if not isinstance(root, ast.Name) or self.has_star_import:
            return None
        owner = self.scope(place or root).owner_of(root.id)
        return None if owner and len(owner.bindings[root.id]) > 1 else self.qualified_name(node, place)

    def imported_name(self, alias: ast.alias) -> str:
        statement = self.walk.parents[alias]
        if isinstance(statement, ast.Import):
            return alias.name if alias.asname else alias.name.partition(".")[0]
        return "." * int(statement.level) + (f"{statement.module}." if statement.module else "") + alias.name

    def scope(self, node: ast.AST) -> Scope:
        return self.walk.scope_of[node]

    def bindings(self, name: ast.Name) -> list[Binding]:
        """All that binds the variable which `name` stands for."""
        owner = self.walk.scope_of[name].owner_of(name.id)
        return owner.bindings[name.id] if owner else []

    def reads(self, name: str, place: ast.AST) -> list[ast.Name]:
        """Every read of the variable that `name` means at `place`."""
        owner = self.walk.scope_of[place].owner_of(name)
        return owner.reads.get(name, []) if owner else []

    def assigned_value(self, target: ast.AST) -> ast.expr | None:
        """For the whole target of an assignment, the value that it gets."""
        parent = self.walk.parents[target]
        is_assignment = isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value is not target
        return parent.value if is_assignment else None

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        while node := self.walk.parents.get(node):  # type: ignore[assignment]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that is or holds the node."""
        while not isinstance(node, ast.stmt):
            node = self.walk.parents[node]
        return node

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement and its siblings."""
        return self.place(statement)[0]

    def place(self, statement: ast.stmt) -> tuple[list[ast.stmt], int]:
        """The statement's block, and its position there."""
        if statement not in self._places:
            for name in ("body", "orelse", "finalbody"):
                block = getattr(self.walk.parents[statement], name, [])
                self._places.update((sibling, (block, position)) for position, sibling in enumerate(block))
        return self._places[statement]

    def is_annotation(self, node: ast.AST) -> bool:
        """Whether the node is part of a type, which Python may evaluate late or never."""
        for parent in self.ancestors(node):
            if node is getattr(parent, "annotation", None) or node is getattr(parent, "returns", None):
                return True
            if type(parent).__name__ == "TypeAlias" or node in getattr(parent, "type_params", ()):
                return True
            if isinstance(parent, ast.stmt):
                break
            node = parent
        return False

    def is_never_evaluated(self, node: ast.AST) -> bool:
        """Whether the node is part of a type that is quoted, postponed by `__future__`, or a local variable's."""
        if not self.is_annotation(node):
            return False
        futures = (
            self.imported_name(one.node)
            for one in self.walk.top.bindings.get("annotations", ())
            if one.kind == "import"
        )
        is_local = isinstance(self.statement(node), ast.AnnAssign) and self.scope(node).kind == "function"
        return isinstance(node, ast.Constant) or is_local or "__future__.annotations" in futures

    @cached_property
    def named_calls(self) -> dict[Any, str]:
        """The calls of imported and built-in things, with their qualified names."""
        return {call: name for call in self.nodes(ast.Call) if (name := self.qualified_name(call.func))}

    @cached_property
    def has_star_import(self) -> bool:
        return "*" in self.walk.top.bindings

    @property
    def is_notebook(self) -> bool:
        return bool(self.source.cells)

    def is_private(self, scope: Scope) -> bool:
        """Whether no other file can set its variables."""
        return scope.kind == "function" or (self.is_notebook and scope is self.walk.top)

    @cached_property
    def is_test(self) -> bool:
        return is_test_name(self.path) or not {"test", "tests"}.isdisjoint(self.path.split("/"))

    def span(self, node: Any) -> Span:
        """Where to point: a definition's name, the first line of another compound statement, or all of the node."""
        line = getattr(node, "lineno", 0)
        if not line:
            return 1, 1, 1, 1
        column = self.source.column(line, node.col_offset)
        if isinstance(getattr(node, "body", None), list) or isinstance(node, ast.Match):
            text = self.source.lines[line - 1]
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and (name := _DEFINED_NAME.match(text, column)):
                return line, name.start(1) + 1, line, name.end(1) + 1
            end = column + len("except") if isinstance(node, ast.ExceptHandler) else len(text.rstrip())
            return line, column + 1, line, end + 1
        return line, column + 1, node.end_lineno, self.source.column(node.end_lineno, node.end_col_offset) + 1

    def start(self, node: Any) -> int:
        """The node's offset in `text`."""
        return self.source.start(node)

    def end(self, node: Any) -> int:
        return self.source.end(node)

    def segment(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def indentation(self, node: Any) -> str:
        """Of the line on which the node starts."""
        line: str = self.source.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]

    def indentation_step(self, near: ast.AST) -> str:
        """What one more level adds to the indentation, judged by the blocks around the node or else in the file."""
        return self._first_step(self.ancestors(near)) or self._step_of_the_file

    @cached_property
    def _step_of_the_file(self) -> str:
        blocks = chain.from_iterable(self.walk.by_type.get(kind, ()) for kind in (*FUNCTIONS, ast.If))
        return self._first_step(blocks) or "    "

    def _first_step(self, blocks: Iterable[ast.AST]) -> str:
        for outer in blocks:
            body = getattr(outer, "body", None) if isinstance(outer, ast.stmt) else None
            if body and (step := self.indentation(body[0]).removeprefix(self.indentation(outer))):
                return step
        return ""

    def line_start(self, line: int) -> int:
        """For the line after the last, the end of the text."""
        return self.source.line_start(line)


def holds(outer: Any, inner: Any) -> bool:
    """Whether `inner` lies within `outer` in the text."""
    return bool(begins(outer) <= begins(inner) and ends(inner) <= ends(outer))


def begins(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def ends(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset
