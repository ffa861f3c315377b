"""The one function that a call is sure to reach.

The call graph lists all that a call may reach. A rule needs the opposite bias, so here any doubt means no answer.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import External, Module, Parameter, Symbol, Target
from faultlens.rules.program.facts import NOT_A_PARAMETER, UsageFacts
from faultlens.rules.program.references import DIRECTLY, ON_CLASS, ON_NEW_INSTANCE, ON_SUPER, Reference

_INERT_BASES = frozenset({"abc.ABC", "typing.Generic", "typing.Protocol"})
_INERT_DECORATORS = frozenset(
    {"builtins.staticmethod", "builtins.classmethod", "abc.abstractmethod", "functools.cache", "functools.lru_cache"}
    | {f"{module}.{name}" for module in ("typing", "typing_extensions") for name in ("final", "override")}
    | {"contextlib.contextmanager", "contextlib.asynccontextmanager", "functools.total_ordering"}
)


class Callee(NamedTuple):
    """A function as one call reaches it."""

    symbol: Symbol  # the function; the class where its constructor is generated or absent
    name: str  # as messages show it
    parameters: tuple[Parameter, ...]  # those that the caller supplies, so without a bound `self`
    owner: Symbol | None = None  # for a method, the class through which it is reached
    access: str = DIRECTLY
    made: Symbol | None = None  # the class that is called, to construct it or to make the method's receiver


class Callees:
    """Resolves a Reference to its Callee."""

    def __init__(self, index: Index, facts: Mapping[str, UsageFacts]) -> None:
        self._index = index
        self._hierarchy = index.hierarchy
        self._facts = facts
        self._known: dict[tuple[str, Reference], Callee | None] = {}
        self._foreign: dict[Symbol, bool] = {}
        self._of_symbol: dict[Symbol, Callee | None] = {}

    def of(self, path: str, reference: Reference) -> Callee | None:
        key = (path, reference)
        if key not in self._known:
            self._known[key] = self._resolve(self._index.modules[path], *reference)
        return self._known[key]

    def is_plain(self, callee: Callee | None) -> bool:
        """Whether no decorator or metaclass can have changed it. This is slow, and so is asked only of suspects."""
        if callee is None or callee.symbol.short_name in ("__new__", "__init_subclass__", "__class_getitem__"):
            return False
        if callee.made and self._makes_other_objects(callee.made):
            return False
        classes = self._hierarchy.mro(callee.made) if callee.made and callee.owner is None else ()
        if callee.owner and callee.access == DIRECTLY:  # the decorator may have replaced the class
            classes = (callee.owner,)
        is_record = callee.symbol.kind == "class" and callee.made is None
        return is_record or all(map(self._is_undecorated, (callee.symbol, *classes)))

    def overrides(self, callee: Callee) -> Iterator[Callee | None]:
        """What the same call reaches on each subclass; None where that is not known."""
        if callee.owner is None:
            return
        name = callee.symbol.short_name
        classes = [callee.owner]
        for cls in classes:
            if any(getattr(entry, "kind", "") == "field" for entry in self._own_and_inherited(cls, name)):
                yield None
            if callee.access not in (DIRECTLY, ON_NEW_INSTANCE):
                order = self._hierarchy.mro(cls)
                start = order.index(callee.owner) if callee.access == ON_SUPER else 0
                yield self._method(order[start:], name, callee.access)
                classes += [child for child in self._hierarchy.subclasses(cls) if child not in classes]

    def _own_and_inherited(self, cls: Symbol, name: str) -> list[object]:
        return [entry for base in self._hierarchy.mro(cls) for entry in self._hierarchy.own_bindings(base, name)]

    def _resolve(self, module: Module, scope: str, name: str, access: str) -> Callee | None:
        prefix, _, last = name.rpartition(".")
        if prefix:
            owner = self._only(self._index.resolve(module, prefix, scope))
            if isinstance(owner, Symbol) and owner.kind == "variable" and access == DIRECTLY:
                made = self._facts[owner.path].instances.get(owner.local_name) if owner.path in self._facts else None
                owner = made and self._only(self._index.resolve(self._index.modules[owner.path], made[1], made[0]))
                access = ON_NEW_INSTANCE
            if isinstance(owner, Symbol) and owner.kind == "class":
                if self._is_interface(owner):
                    return None
                return self._method(self._hierarchy.mro(owner), last, access)
            if access != DIRECTLY or not isinstance(owner, Module):
                return None
        target = self._only(self._index.resolve(module, name, scope))
        if not isinstance(target, Symbol) or target.kind not in ("class", "function"):
            return None
        if target not in self._of_symbol:
            self._of_symbol[target] = (
                self._constructor(target)
                if target.kind == "class"
                else Callee(target, target.short_name, target.parameters)
            )
        return self._of_symbol[target]

    def _is_interface(self, cls: Symbol) -> bool:
        """Any object may stand in for it, and zope's methods are written without `self`."""
        is_zopes = any(base.startswith("zope.interface.") for base in self._hierarchy.foreign_bases(cls))
        return is_zopes or any(base.endswith("Protocol") for base in cls.bases)

    def _only(self, targets: Sequence[object]) -> Target | None:
        if len(targets) > 1:
            targets = [t for t in targets if not any(d.endswith("overload") for d in getattr(t, "decorators", ()))]
        return targets[0] if len(targets) == 1 else None  # type: ignore[return-value]

    def _method(self, order: Sequence[Symbol], name: str, access: str) -> Callee | None:
        for position, cls in enumerate(order):
            is_passed_over = position == 0 and access == ON_SUPER
            entries = [] if is_passed_over else self._hierarchy.own_bindings(cls, name)
            if entries:
                method = self._only(entries)
                if not isinstance(method, Symbol) or method.kind != "method":
                    return None
                is_bound = "classmethod" in method.decorators or access not in (DIRECTLY, ON_CLASS)
                takes_receiver = is_bound and "staticmethod" not in method.decorators and method.parameters
                skipped = 1 if takes_receiver and method.parameters[0][1].startswith("positional") else 0
                made = order[0] if access == ON_NEW_INSTANCE else None
                return Callee(method, method.local_name, method.parameters[skipped:], order[0], access, made)
            if self._has_foreign_base(cls):
                return None
        return None

    def _constructor(self, cls: Symbol) -> Callee | None:
        if self._own_fields(cls) is not None:
            parameters = self._generated_parameters(cls)
            return None if parameters is None else Callee(cls, cls.short_name, parameters)
        order = self._hierarchy.mro(cls)
        if found := self._method(order, "__init__", ON_NEW_INSTANCE):
            return Callee(found.symbol, cls.short_name, found.parameters, made=cls)
        takes_nothing = not self._hierarchy.foreign_bases(cls) and not self._hierarchy.member(cls, "__init__")
        return Callee(cls, cls.short_name, (), made=cls) if takes_nothing else None

    def _own_fields(self, cls: Symbol) -> tuple[Parameter, ...] | None:
        return self._facts[cls.path].records.get(cls.local_name) if cls.path in self._facts else None

    def _generated_parameters(self, cls: Symbol) -> tuple[Parameter, ...] | None:
        """A field that a subclass repeats keeps its place, and its default if it is given no other."""
        if not _INERT_BASES.issuperset(set(self._hierarchy.foreign_bases(cls)) - {"typing.NamedTuple"}):
            return None
        fields: dict[str, Parameter] = {}
        for ancestor in reversed(self._hierarchy.mro(cls)):
            if (own := self._own_fields(ancestor)) is None or (fields and not ancestor.decorators):
                return None
            for name, kind, default, _ in own:
                fields[name] = name, kind, default or (fields[name][2] if name in fields else None), None
        parameters = [field for field in fields.values() if field[1] != NOT_A_PARAMETER]
        return tuple(sorted(parameters, key=lambda field: field[1] == "keyword-only"))

    def _makes_other_objects(self, cls: Symbol) -> bool:
        """Whether calling the class may do something other than make an instance and initialize it."""
        return any(
            self._hierarchy.own_bindings(ancestor, "__new__")
            or self._hierarchy.own_bindings(ancestor, "__init_subclass__")
            or any(base.startswith("metaclass=") and not base.endswith("ABCMeta") for base in ancestor.bases)
            for ancestor in self._hierarchy.mro(cls)
        ) or "?" in self._hierarchy.foreign_bases(cls)

    def _has_foreign_base(self, cls: Symbol) -> bool:
        """Whether a class outside the project may come right after this one in the method resolution order."""
        if cls not in self._foreign:
            foreign = self._hierarchy.foreign_bases(cls)
            named = [base for base in cls.bases if not base.startswith("metaclass=")]
            is_next = "?" in foreign or len(named) > len(self._hierarchy.bases(cls))
            self._foreign[cls] = is_next and not _INERT_BASES.issuperset(foreign)
        return self._foreign[cls]

    def _is_undecorated(self, symbol: Symbol) -> bool:
        module = self._index.modules[symbol.path]
        for decorator in symbol.decorators:
            target = self._only(self._index.resolve(module, decorator, symbol.scope))
            if not (isinstance(target, External) and target.name in _INERT_DECORATORS):
                return False
        return True
