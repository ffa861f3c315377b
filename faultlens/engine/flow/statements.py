"""The facts of statements that bind names or steer control."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from faultlens.engine.flow import library
from faultlens.engine.flow.expressions import ExpressionWalk
from faultlens.engine.flow.facts import RAISE, FileFacts
from faultlens.engine.flow.library import allowed_by
from faultlens.engine.syntax.nodes import FunctionNode, child_statements, dotted

_ROLES = ("getter", "setter", "deleter")


class StatementWalk(ExpressionWalk):
    """The walk over statements, with one method for each kind of node."""

    def __init__(self, facts: FileFacts, text: str) -> None:
        super().__init__(facts, text)
        self.postponed: list[Callable[[], None]] = []
        self._statements: dict[type, Callable[[Any], object]] = {
            kind: getattr(self, f"_{kind.__name__}", self._children) for kind in ast.stmt.__subclasses__()
        }

    def block(self, body: list[ast.stmt]) -> bool:
        """Walk the statements, and say whether control can go on after them."""
        for node in body:
            self._statements[type(node)](node)
        return not body or not isinstance(body[-1], ast.Return | ast.Raise)

    def _Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def _Return(self, node: ast.Return) -> None:
        self.scope.returned.append(self.visit(node.value))

    def _Raise(self, node: ast.Raise) -> None:
        if (raised := self.visit(node.exc)) and not isinstance(node.exc, ast.Call):
            self.call(raised, RAISE, (), node.lineno)
        self.visit(node.cause)

    def _Assign(self, node: ast.Assign) -> None:
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Name):
            if prefix := library.constant_prefix(value):
                self.prefixes[target.id] = prefix
            elif self.scope.kind == "class" and isinstance(value, ast.Call) and dotted(value.func) == "property":
                functions = zip(_ROLES, value.args, strict=False)
                self.scope.accessors += [(target.id, role, self.visit(function)) for role, function in functions]
                self.bind(target.id, 0)
                return
        pairs = _paired(target, value) if len(node.targets) == 1 else [(target, value)]
        slots = [self.visit(part) for _, part in pairs]
        for (part, _), slot in zip(pairs, slots, strict=True):
            self.assign(part, slot)
        for other in node.targets[1:]:
            self.assign(other, slots[0])

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        scope, declared = self.scope, self.facts.slot()

        def read_annotation() -> None:  # it may name a class that is defined further down
            self.scope = scope
            self.facts.copy(allowed_by(self, node.annotation), declared)

        self.postponed.append(read_annotation)
        if scope.kind == "class" and isinstance(node.target, ast.Name):
            scope.fields[node.target.id] = declared
            if node.value:
                self.bind(node.target.id, self.visit(node.value))
        else:
            self.assign(node.target, self.facts.union([self.visit(node.value), declared]))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        old, operand = self.visit(node.target), self.visit(node.value)
        if isinstance(node.op, ast.Add) and old:
            self.operator(old, "__iadd__", (operand,), node.lineno)
            if operand:
                self.facts.writes.append((old, None, self.facts.read(operand, None)))
        if new := old and operand and self.combine(old, node.op, operand, node.lineno):
            self.assign(node.target, self.facts.union([old, new]))
        elif isinstance(node.target, ast.Attribute):
            self.assign(node.target, 0)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.operator(self.visit(target.value), "__delitem__", (self.visit(target.slice),), node.lineno)
            elif isinstance(target, ast.Attribute):
                self.facts.stores.append(
                    (self.scope.name, node.lineno, self.visit(target.value), target.attr, 0, "deleter")
                )

    def _If(self, node: ast.If) -> None:
        scope, ends = self.scope, []
        while True:  # a loop, as each `elif` is one level deeper
            self.visit(node.test)
            before = scope.names.copy()
            if self.block(node.body):
                ends.append(scope.names)
            else:
                self._keep_for_closures(before)
            scope.names = before
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                break
            node = node.orelse[0]
        self.block(node.orelse)
        self.merge([scope.names, *ends])

    def _keep_for_closures(self, names: dict[str, int]) -> None:
        """A name that only a returning branch binds is still this scope's, for the functions defined in it."""
        if len(names) != len(self.scope.names):
            for name in self.scope.names:
                names.setdefault(name, 0)

    def _For(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        scope = self.scope
        item = 0 if isinstance(node, ast.While) else self.iterate(self.visit(node.iter), node.iter.lineno)
        carried: dict[str, int] = {}  # what one round assigns, the next can read
        for name in _assigned_names(node.body):
            if name in scope.names and name not in carried:
                carried[name] = self.facts.slot()
                self.facts.copy(scope.names[name], carried[name])
        scope.names.update(carried)
        if isinstance(node, ast.While):
            self.visit(node.test)
        else:
            self.assign(node.target, item)
        self.block(node.body)
        for name, slot in carried.items():
            self.facts.copy(scope.names[name], slot)
        before = scope.names | carried
        scope.names = before.copy()
        self.block(node.orelse)
        self.merge([scope.names, before])

    _AsyncFor = _While = _For

    def _With(self, node: ast.With | ast.AsyncWith) -> None:
        prefix = "__a" if isinstance(node, ast.AsyncWith) else "__"
        for item in node.items:
            manager, line = self.visit(item.context_expr), item.context_expr.lineno
            entered = self.facts.read(manager, None)  # what a generator under `contextmanager` yields
            self.operator(manager, prefix + "enter__", (), line, entered)
            self.operator(manager, prefix + "exit__", (), line)
            if item.optional_vars:
                self.assign(item.optional_vars, entered)
        self.block(node.body)

    _AsyncWith = _With

    def _Try(self, node: ast.Try | ast.TryStar) -> None:
        scope = self.scope
        before = scope.names.copy()
        self.block(node.body)
        after = scope.names.copy()
        self.block(node.orelse)
        ends = [scope.names]
        self.merge([before, after])
        for handler in node.handlers:
            scope.names = before.copy()
            caught = self.visit(handler.type)
            if handler.name:
                self.bind(handler.name, self.facts.instance(caught))
            if self.block(handler.body):
                ends.append(scope.names)
            else:
                self._keep_for_closures(ends[0])
        self.merge(ends)
        self.block(node.finalbody)

    _TryStar = _Try

    def _Match(self, node: ast.Match) -> None:
        scope, subject = self.scope, self.visit(node.subject)
        ends = [scope.names]
        for case in node.cases:
            scope.names = ends[0].copy()
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    self.bind(name, subject if pattern is case.pattern else self.facts.slot())
            shape = getattr(case.pattern, "pattern", None) or case.pattern
            if isinstance(shape, ast.MatchClass):
                instance = self.facts.instance(self.visit(shape.cls))
                if name := getattr(case.pattern, "name", None) or getattr(node.subject, "id", None):
                    scope.names[name] = instance
            self.visit(case.guard)
            self.block(case.body)
            ends.append(scope.names)
        self.merge(ends)

    def _Global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.scope.declared |= dict.fromkeys(node.names, isinstance(node, ast.Global))

    _Nonlocal = _Global

    def _TypeAlias(self, node: Any) -> None:
        self.bind(node.name.id, 0)

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            self._imported(alias.asname or module, module, 0, None)

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            if alias.name != "*":
                self._imported(alias.asname or alias.name, node.module or "", node.level, alias.name)

    def _imported(self, name: str, module: str, level: int, member: str | None) -> None:
        slot = self.facts.slot()
        if not level and module.partition(".")[0] in library.MODULES:
            self.library[slot] = f"{module}.{member}" if member else module
        else:
            self.facts.imports.append((module, level, member, slot))
        self.bind(name, slot)


def _assigned_names(body: list[ast.stmt]) -> Iterator[str]:
    """The variables that these statements assign to, in source order."""
    pending: list[Any] = body[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Assign | ast.Tuple | ast.List):
            pending += reversed(node.targets if isinstance(node, ast.Assign) else node.elts)
        elif isinstance(node, ast.Starred):
            pending.append(node.value)
        elif not isinstance(node, ast.expr | ast.Expr | FunctionNode | ast.ClassDef):
            targets = [getattr(node, "target", None), *(item.optional_vars for item in getattr(node, "items", ()))]
            pending += reversed([*filter(None, targets), *child_statements(node)])


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """`a, *b = x, y, z` as `a = x` and `b = [y, z]`."""
    if not isinstance(target, ast.Tuple | ast.List) or not isinstance(value, ast.Tuple | ast.List):
        return [(target, value)]
    targets, values = list(target.elts), list(value.elts)
    for place, part in enumerate(targets):
        if isinstance(part, ast.Starred) and len(values) >= len(targets) - 1:
            end = len(values) - (len(targets) - place - 1)
            targets[place], values[place:end] = part.value, [ast.List(values[place:end], ast.Load())]
    if len(targets) != len(values) or any(isinstance(part, ast.Starred) for part in value.elts):
        return [(target, value)]
    return [pair for parts in zip(targets, values, strict=True) for pair in _paired(*parts)]
