"""What an expression takes its value from, as far as its syntax tells."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

# The kinds of place. A LITERAL is the constant key of a look-up.
NAME, ATTRIBUTE, ITEM, LITERAL = "name", "attribute", "item", "literal"

POSITION = "#"

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
_CHANGING_METHODS = frozenset(
    "add append appendleft clear discard extend insert pop popitem popleft remove reverse setdefault sort update "  # noqa: SIM905
    "write writelines".split()
)


class ReadablePlace(NamedTuple):
    """A variable, attribute or item that can be looked at without running anything."""

    kind: str
    owner: int  # the number of another place of the statement; -1 for a name or a literal
    key: Any  # a name, a literal's value or, for an item, the number of the key's place
    node: ast.expr


class Term(NamedTuple):
    """One input of an expression: a place that it reads, or a call that it makes."""

    place: int | None
    call: WrittenCall | None = None
    only_chooses: bool = False  # it is a condition or a key, and no part of the value
    label: str | None = None  # the keyword, key or position under which it goes into the value
    fields: tuple[Any, ...] = ()  # the attributes and keys that the expression takes out of it


class Expression(NamedTuple):
    """An expression with its inputs."""

    node: ast.AST | None
    terms: list[Term]


class WrittenCall(NamedTuple):
    """A call, as it is written."""

    node: ast.Call
    name: str
    receiver: Expression
    arguments: list[Expression]
    keywords: dict[str | None, Expression]


class InputReader:
    """Reads the expressions of one statement, and numbers the places in them, each after its owner and its key."""

    def __init__(self, variables: frozenset[str]) -> None:
        self.places: list[ReadablePlace] = []
        self.calls: list[WrittenCall] = []  # in the order in which they are made
        self.changed: list[tuple[int, WrittenCall]] = []  # the objects that those calls may change
        self.named: list[tuple[ast.expr, Expression]] = []  # by `:=`
        self.yielded: Expression | None = None
        self._variables = variables
        self._numbers: dict[tuple[str, int, Any], int] = {}
        self._read_calls: dict[ast.Call, list[Term]] = {}
        self._items: dict[str, list[Term]] = {}  # a comprehension's variables stand for what they go through

    def read(self, node: ast.AST | None) -> Expression:
        return Expression(node, [] if node is None else self._terms(node))

    def place(self, node: ast.AST) -> int | None:
        if isinstance(node, ast.Name):
            return None if node.id in self._items else self._number(NAME, -1, node.id, node)
        if isinstance(node, ast.Attribute):
            owner = self.place(node.value)
            return None if owner is None else self._number(ATTRIBUTE, owner, node.attr, node)
        return self._item(node.value, node.slice, node) if isinstance(node, ast.Subscript) else None

    def innermost_place(self, node: ast.AST) -> int | None:
        """That of `a.b` in `a.b[c + 1].setdefault(d)`."""
        while (place := self.place(node)) is None and isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
            node = getattr(node.func, "value", node.func) if isinstance(node, ast.Call) else node.value
        return place

    def _item(self, owner_node: ast.expr, key_node: ast.expr, node: ast.expr) -> int | None:
        owner, literal = self.place(owner_node), _literal(key_node)
        if owner is None:
            return None
        key = self.place(key_node) if literal is None else self._number(LITERAL, -1, literal, key_node)
        return None if key is None else self._number(ITEM, owner, key, node)

    def _number(self, kind: str, owner: int, key: Any, node: ast.expr) -> int:
        number = self._numbers.setdefault((kind, owner, key), len(self.places))
        if number == len(self.places):
            self.places.append(ReadablePlace(kind, owner, key, node))
        return number

    def _terms(self, node: ast.AST) -> list[Term]:
        if isinstance(node, ast.Constant):
            return []
        if (place := self.place(node)) is not None:
            return [Term(place)]
        if isinstance(node, ast.Name):
            return self._items[node.id]
        if isinstance(node, ast.Attribute):
            return taking(node.attr, self._terms(node.value))
        if isinstance(node, ast.Subscript):
            return taking(_literal(node.slice), self._terms(node.value)) + _choosing(self._terms(node.slice))
        if isinstance(node, ast.Call):
            if node not in self._read_calls:
                self._read_calls[node] = self._call(node)
            return self._read_calls[node]
        if isinstance(node, ast.IfExp):
            return _choosing(self._terms(node.test)) + self._terms(node.body) + self._terms(node.orelse)
        if isinstance(node, ast.Dict):
            keys = [term for key in node.keys if key for term in self._terms(key)]
            pairs = zip(node.keys, node.values)
            return keys + [term for key, value in pairs for term in labelled(_literal(key), self._terms(value))]
        if isinstance(node, ast.Tuple):
            return [term for at, item in enumerate(node.elts) for term in labelled(position(at), self._terms(item))]
        if isinstance(node, (*_COMPREHENSIONS, ast.Lambda)):
            return self._inner_scope(node)
        if isinstance(node, ast.NamedExpr):
            self.named.append((node.target, self.read(node.value)))
            return self.named[-1][1].terms
        if isinstance(node, (ast.Yield, ast.YieldFrom)):
            self.yielded = self.read(node.value)
            return self.yielded.terms
        return [term for child in ast.iter_child_nodes(node) for term in self._terms(child)]

    def _inner_scope(self, node: Any) -> list[Term]:
        outer, self._items = self._items, dict(self._items)
        terms: list[Term] = []
        if isinstance(node, ast.Lambda):
            self._items.update((name.arg, []) for name in ast.walk(node.args) if isinstance(name, ast.arg))
            parts = [node.body]
        else:
            for loop in node.generators:
                items = self._terms(loop.iter)
                self._items.update((name.id, items) for name in ast.walk(loop.target) if isinstance(name, ast.Name))
                terms += _choosing(items + [term for test in loop.ifs for term in self._terms(test)])
            parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        terms += [term for part in parts for term in self._terms(part)]
        self._items = outer
        return terms

    def _call(self, node: ast.Call) -> list[Term]:
        function = node.func
        if isinstance(function, ast.Attribute):
            name, receiver = function.attr, self.read(function.value)
            if name == "get" and node.args:
                if (item := self._item(function.value, node.args[0], node)) is not None:
                    return [Term(item), *_choosing([term for rest in node.args[1:] for term in self._terms(rest)])]
                receiver = Expression(receiver.node, taking(_literal(node.args[0]), receiver.terms))
        else:
            name = getattr(function, "id", "")
            receiver = self.read(function if not name or name in self._variables else None)
        arguments = [self.read(argument) for argument in node.args]
        site = WrittenCall(node, name, receiver, arguments, {one.arg: self.read(one.value) for one in node.keywords})
        self.calls.append(site)
        if name in _CHANGING_METHODS:
            self.may_change(site)
        return [Term(None, site)]

    def may_change(self, site: WrittenCall) -> None:
        """A method changes its object, and a function such as `setattr` or `heappush` its first argument."""
        for expression in (site.receiver, *site.arguments[: site.name not in _CHANGING_METHODS]):
            place = None if expression.node is None else self.innermost_place(expression.node)
            if place is not None and not any(place == known and site is its for known, its in self.changed):
                self.changed.append((place, site))


def arguments_of(site: WrittenCall) -> list[Term]:
    terms = [term for argument in site.arguments for term in argument.terms]
    return terms + [term for name, value in site.keywords.items() for term in labelled(name, value.terms)]


def position(number: int) -> str:
    """The label of an item in a tuple, which no attribute or keyword can have."""
    return f"{POSITION}{number}"


def labelled(label: Any, terms: list[Term]) -> list[Term]:
    return [term._replace(label=label) for term in terms] if isinstance(label, str) else terms


def _choosing(terms: list[Term]) -> list[Term]:
    return [term._replace(only_chooses=True) for term in terms]


def taking(field: Any, terms: list[Term]) -> list[Term]:
    return terms if field is None else [term._replace(fields=(*term.fields, field)) for term in terms]


def _literal(node: ast.AST | None) -> str | int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = _literal(node.operand)
        return -number if isinstance(number, int) else None
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, (str, int)) else None
