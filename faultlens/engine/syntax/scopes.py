"""The scopes of a Python file: every node's parent and scope, and what binds and reads each name."""

import ast
from collections import defaultdict
from typing import Any, Literal, NamedTuple

from faultlens.engine.syntax.nodes import COMPREHENSIONS, FUNCTIONS, FunctionNode

_OPEN_A_SCOPE = frozenset({*FUNCTIONS, *COMPREHENSIONS, ast.Lambda, ast.ClassDef})
_CHILDLESS_FIELDS = frozenset({"ctx", "op", "ops", "attr", "type_comment", "type_ignores"})
_CHILD_FIELDS: dict[type, tuple[str, ...]] = {ast.Name: (), ast.Constant: (), ast.alias: ()}
_CHILD_FIELDS_OF_TARGETS: dict[type, tuple[str, ...]] = {
    kind: () for kind in ast.expr.__subclasses__() if kind not in (ast.Tuple, ast.List, ast.Starred, *_OPEN_A_SCOPE)
}


class Binding(NamedTuple):
    """One place where a name gets its meaning."""

    kind: Literal["import", "function", "class", "parameter", "variable", "declaration", "exception"]
    node: Any  # the alias, definition, argument, name, handler or pattern


class Scope:
    """The names of a module, class, function, lambda or comprehension."""

    __slots__ = ("bindings", "declared", "kind", "name", "node", "parent", "reads")

    def __init__(self, kind: str, node: Any, parent: "Scope | None") -> None:
        self.kind = kind  # module, class, function, lambda or comprehension
        self.node = node
        self.parent = parent
        self.name: str = parent.name if parent else ""  # as the index spells it: `Cart.total`
        if kind in ("class", "function"):
            self.name = f"{self.name}.{node.name}" if self.name else node.name
        self.bindings: dict[str, list[Binding]] = {}
        self.declared: dict[str, ast.Global | ast.Nonlocal] = {}
        self.reads: dict[str, list[ast.Name]] = {}  # of its own names, from here and from inner scopes

    def owner_of(self, name: str) -> "Scope | None":
        """The scope whose binding a read of `name` in this one finds."""
        if name in self.bindings:
            return self
        return self.outer_owner_of(name)

    def outer_owner_of(self, name: str) -> "Scope | None":
        scope = self
        is_global = False
        while scope.parent:
            is_global = is_global or type(scope.declared.get(name)) is ast.Global
            scope = scope.parent
            if name in scope.bindings and scope.kind != "class" and not (is_global and scope.parent):
                return scope
        return None

    def outside_comprehensions(self) -> "Scope":
        scope = self
        while scope.kind == "comprehension" and scope.parent:
            scope = scope.parent
        return scope


def parameters(node: FunctionNode | ast.Lambda) -> list[ast.arg]:
    args = node.args
    return [*args.posonlyargs, *args.args, *filter(None, [args.vararg]), *args.kwonlyargs, *filter(None, [args.kwarg])]


def parameters_with_kinds(node: FunctionNode | ast.Lambda) -> list[tuple[ast.arg, str, ast.expr | None]]:
    """Each with its kind, as the index names it, and its default."""
    args = node.args
    kinds = ["positional-only"] * len(args.posonlyargs) + ["positional"] * len(args.args)
    values = [None] * (len(kinds) - len(args.defaults)) + args.defaults
    found = list(zip(args.posonlyargs + args.args, kinds, values, strict=True))
    if args.vararg:
        found.append((args.vararg, "*", None))
    found += [(arg, "keyword-only", value) for arg, value in zip(args.kwonlyargs, args.kw_defaults, strict=True)]
    if args.kwarg:
        found.append((args.kwarg, "**", None))
    return found


def defaults(node: FunctionNode | ast.Lambda) -> list[tuple[ast.arg, ast.expr]]:
    return [(parameter, value) for parameter, _, value in parameters_with_kinds(node) if value]


class Scopes:
    """All scopes of a syntax tree, found in one walk.

    The walk keeps a queue and does not recurse, since generated code can nest thousands deep. A `shallow` walk
    enters no expression but the targets of assignments, so it misses most reads, and takes less than half the time.
    """

    def __init__(self, tree: ast.Module, *, shallow: bool = False) -> None:
        self._child_fields = _CHILD_FIELDS_OF_TARGETS if shallow else _CHILD_FIELDS
        self.by_type: defaultdict[type, list[Any]] = defaultdict(list)
        self.parents: dict[ast.AST, Any] = {}
        self.scope_of: dict[ast.AST, Scope] = {}  # where a node is evaluated
        self.opened: dict[ast.AST, Scope] = {}  # the scope that a definition, lambda or comprehension opens
        self.top = Scope("module", tree, None)
        self.scopes = [self.top]
        self.unbound: list[ast.Name] = []  # reads that nothing in the file binds
        self.type_parameters: set[str] = set()
        self._pending: list[tuple[Scope, list[Any]]] = [(self.top, [tree])]
        for scope, queue in self._pending:
            self._visit(scope, queue)
        self._bind_all()
        self._resolve_reads()

    def _visit(self, scope: Scope, queue: list[Any]) -> None:
        by_type, parents, child_fields, tree_node = self.by_type, self.parents, self._child_fields, ast.AST
        for node in queue:
            kind = type(node)
            by_type[kind].append(node)
            fields = child_fields.get(kind)
            if fields is None:
                if kind in _OPEN_A_SCOPE:
                    queue += self._open(node, scope)
                    continue
                fields = child_fields[kind] = tuple(name for name in kind._fields if name not in _CHILDLESS_FIELDS)
            for name in fields:
                value = getattr(node, name, None)
                if type(value) is list:
                    for child in value:
                        if isinstance(child, tree_node):
                            parents[child] = node
                            queue.append(child)
                elif isinstance(value, tree_node):
                    parents[value] = node
                    queue.append(value)
        self.scope_of.update(dict.fromkeys(queue, scope))

    def _open(self, node: Any, around: Scope) -> list[Any]:
        """Queue the parts that belong to the node's own scope, and return those evaluated around it."""
        if isinstance(node, COMPREHENSIONS):
            scope = Scope("comprehension", node, around)
            outer: list[Any] = [node.generators[0].iter]
            inner = self._adopt(node, [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
            for clause in self._adopt(node, node.generators):
                parts = self._adopt(clause, [clause.target, clause.iter, *clause.ifs])
                inner += [part for part in parts if part is not outer[0]]
        else:
            generics = getattr(node, "type_params", ())
            self.type_parameters.update(parameter.name for parameter in generics)
            outer = self._adopt(node, [*getattr(node, "decorator_list", ()), *generics])
            inner = self._adopt(node, [node.body] if isinstance(node, ast.Lambda) else list(node.body))
            if isinstance(node, ast.ClassDef):
                scope = Scope("class", node, around)
                outer += self._adopt(node, [*node.bases, *node.keywords])
            else:
                scope = Scope("lambda" if isinstance(node, ast.Lambda) else "function", node, around)
                evaluated = [*node.args.defaults, *node.args.kw_defaults, getattr(node, "returns", None)]
                outer += self._adopt(node, [part for part in evaluated if part])
                for parameter in self._adopt(node, parameters(node)):
                    self.by_type[ast.arg].append(parameter)
                    self.scope_of[parameter] = scope
                    if parameter.annotation:
                        outer += self._adopt(parameter, [parameter.annotation])
        self.opened[node] = scope
        self.scopes.append(scope)
        self._pending.append((scope, inner))
        return outer

    def _adopt(self, parent: ast.AST, children: list[Any]) -> list[Any]:
        for child in children:
            self.parents[child] = parent
        return children

    def _bind_all(self) -> None:
        nodes = self.by_type
        for node in nodes[ast.Global] + nodes[ast.Nonlocal]:
            if (scope := self.scope_of[node]).parent:
                scope.declared.update(dict.fromkeys(node.names, node))
        for kind in [kind for kind in nodes if kind.__name__ in ("TypeVar", "ParamSpec", "TypeVarTuple")]:
            self.type_parameters.update(node.name for node in nodes[kind])
        found: list[tuple[str, Binding]] = [(node.arg, Binding("parameter", node)) for node in nodes[ast.arg]]
        found += [(node.asname or node.name.partition(".")[0], Binding("import", node)) for node in nodes[ast.alias]]
        found += [(node.name, Binding("function", node)) for kind in FUNCTIONS for node in nodes[kind]]
        found += [(node.name, Binding("class", node)) for node in nodes[ast.ClassDef]]
        found += [(node.name, Binding("exception", node)) for node in nodes[ast.ExceptHandler] if node.name]
        found += [(n.name, Binding("variable", n)) for n in nodes[ast.MatchAs] + nodes[ast.MatchStar] if n.name]
        found += [(node.rest, Binding("variable", node)) for node in nodes[ast.MatchMapping] if node.rest]
        for node in nodes[ast.Name]:
            if type(node.ctx) is ast.Store:
                parent = self.parents[node]
                is_bare = type(parent) is ast.AnnAssign and parent.value is None
                found.append((node.id, Binding("declaration" if is_bare else "variable", node)))
            elif type(node.ctx) is ast.Del and self.scope_of[node].kind == "function":  # it makes the name local
                found.append((node.id, Binding("declaration", node)))
        nonlocals = []
        for name, binding in found:
            scope = self.scope_of[binding.node]
            if scope.kind == "comprehension" and type(self.parents[binding.node]) is ast.NamedExpr:
                scope = scope.outside_comprehensions()
            declaration = scope.declared.get(name)
            if declaration and binding.kind == "declaration":
                continue
            if type(declaration) is ast.Nonlocal:
                nonlocals.append((scope, name, binding))  # its owner may not have been met yet
            else:
                (self.top if declaration else scope).bindings.setdefault(name, []).append(binding)
        for scope, name, binding in nonlocals:
            (scope.outer_owner_of(name) or scope).bindings.setdefault(name, []).append(binding)

    def _resolve_reads(self) -> None:
        scope_of = self.scope_of
        for node in self.by_type[ast.Name]:
            if type(node.ctx) is ast.Store and type(self.parents[node]) is not ast.AugAssign:
                continue
            name, scope = node.id, scope_of[node]
            owner = scope if name in scope.bindings else scope.outer_owner_of(name)
            if owner is None:
                self.unbound.append(node)
                continue
            owner.reads.setdefault(name, []).append(node)
            # Until a class body has bound a name, a read of it goes on outward: `class A: os = os`.
            if owner.kind == "class":
                for outer in {owner.outer_owner_of(name), self.top}:
                    if outer and name in outer.bindings:
                        outer.reads.setdefault(name, []).append(node)
