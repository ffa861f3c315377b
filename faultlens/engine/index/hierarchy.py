"""Inheritance among the project's classes."""

from collections.abc import Callable, Iterable
from functools import cached_property

from faultlens.engine.index.symbols import External, Import, Module, Symbol, Target

_MAX_DEPTH = 100


class Hierarchy:
    """The bases, subclasses and members of the project's classes, each worked out when first asked for."""

    def __init__(self, modules: dict[str, Module], resolve: Callable[[Module, str, str], tuple[Target, ...]]) -> None:
        self._modules = modules
        self._resolve = resolve
        self._bases: dict[Symbol, tuple[tuple[Symbol, ...], tuple[str, ...]]] = {}
        self._orders: dict[Symbol, tuple[Symbol, ...]] = {}

    def bases(self, cls: Symbol) -> tuple[Symbol, ...]:
        """Its direct bases in the project."""
        return self._sorted_bases(cls)[0]

    def foreign_bases(self, cls: Symbol) -> tuple[str, ...]:
        """Its ancestors outside the project, but for `object`; "?" stands for one that is not known."""
        return tuple(dict.fromkeys(name for ancestor in self.mro(cls) for name in self._sorted_bases(ancestor)[1]))

    def subclasses(self, cls: Symbol) -> tuple[Symbol, ...]:
        """The classes that name it as a base."""
        return tuple(self._children.get(cls, ()))

    def family(self, cls: Symbol) -> list[Symbol]:
        """The class, and all that derive from it."""
        found = {cls: None}
        pending = [cls]
        for member in pending:
            pending += [child for child in self.subclasses(member) if child not in found]
            found |= dict.fromkeys(self.subclasses(member))
        return pending

    def mro(self, cls: Symbol) -> tuple[Symbol, ...]:
        """The class and its ancestors in the project, in method resolution order."""
        return self._order(cls, 0)

    def member(self, cls: Symbol, name: str) -> tuple[Symbol, ...]:
        """What defines `name` in the first class of the order that has it. Fields count only if nothing else does."""
        fields: tuple[Symbol, ...] = ()
        for ancestor in self.mro(cls):
            own = [entry for entry in self.own_bindings(ancestor, name) if isinstance(entry, Symbol)]
            if declared := tuple(symbol for symbol in own if symbol.kind != "field"):
                return declared
            fields = fields or tuple(own)
        return fields

    def own_bindings(self, cls: Symbol, name: str) -> list[Symbol | Import]:
        entries = self._modules[cls.path].bindings.get(cls.local_name, {}).get(name, ())
        return [entry for entry in entries if cls.line <= entry.line <= cls.end_line]  # a namesake class has its own

    def _sorted_bases(self, cls: Symbol) -> tuple[tuple[Symbol, ...], tuple[str, ...]]:
        if cls not in self._bases:
            self._bases[cls] = ((), ("?",))  # resolving `class A(A.B)` comes back here
            own: list[Symbol] = []
            foreign: list[str] = []
            for base in cls.bases:
                if base.startswith("metaclass="):
                    continue
                targets = [t for t in self._resolve(self._modules[cls.path], base, cls.scope) if t != cls]
                classes = [t for t in targets if isinstance(t, Symbol) and t.kind == "class"]
                own += [c for c in classes if c.path != cls.path or c.line < cls.line or cls.scope][-1:]
                if len(targets) != 1 or not classes:
                    foreign.append(targets[0].name if len(targets) == 1 and isinstance(targets[0], External) else "?")
            self._bases[cls] = (tuple(own), tuple(name for name in foreign if name != "builtins.object"))
        return self._bases[cls]

    def _order(self, cls: Symbol, depth: int) -> tuple[Symbol, ...]:
        if cls not in self._orders:
            if depth > _MAX_DEPTH:
                return (cls,)
            self._orders[cls] = (cls,)  # ends a cycle
            bases = self.bases(cls)
            orders = [self._order(base, depth + 1) for base in bases]
            merged = orders[0] if len(orders) == 1 else _merge([*orders, bases])
            self._orders[cls] = (cls, *(ancestor for ancestor in merged if ancestor is not cls))
        return self._orders[cls]

    @cached_property
    def _children(self) -> dict[Symbol, list[Symbol]]:
        children: dict[Symbol, list[Symbol]] = {}
        for module in self._modules.values():
            for symbol in (symbol for symbol in module.symbols if symbol.bases):
                for base in self.bases(symbol):
                    children.setdefault(base, []).append(symbol)
        return children


def _merge(orders: Iterable[tuple[Symbol, ...]]) -> tuple[Symbol, ...]:
    """The C3 merge. Where Python would refuse the bases, the leftmost goes first."""
    rest = [list(order) for order in orders if order]
    merged = []
    while rest:
        later = {id(cls) for order in rest for cls in order[1:]}
        head = next((order[0] for order in rest if id(order[0]) not in later), rest[0][0])
        merged.append(head)
        rest = [kept for order in rest if (kept := [cls for cls in order if cls is not head])]
    return tuple(merged)
