"""What reading an attribute of a class, an instance or `super()` gives."""

from collections import defaultdict
from typing import NamedTuple

from faultlens.engine.calls.values import (
    CLASS,
    FUNCTION,
    INSTANCE,
    METHOD,
    SUPER,
    AbstractValue,
    Cell,
    Function,
    Network,
)

Accessor = tuple[str, Function, bool]  # its role, the function, and whether it is a guess


class Class:
    """A class of the project, with the cells of its members and fields."""

    def __init__(self, members: dict[str, Cell | None], declared_fields: list[str]) -> None:
        self.members = members
        self.declared_fields = declared_fields
        self.accessors: dict[str, list[tuple[str, Function]]] = {}
        self.order: list[Class] = [self]  # method resolution order
        self.has_several_bases = False
        self.descendants: list[Class] = []
        self.fields: dict[str, Cell] = defaultdict(Cell)  # stored on its instances
        self.fields_below: dict[str, Cell] = defaultdict(Cell)  # stored on instances of its descendants
        self.shared_fields: set[str] = set()  # those that already reach its ancestors' `fields_below`
        self.values = (AbstractValue(CLASS, self), AbstractValue(CLASS, self, is_open=True))
        self.instances = (AbstractValue(INSTANCE, self), AbstractValue(INSTANCE, self, is_open=True))
        self.parent_proxy = AbstractValue(SUPER, self)


class MemberView(NamedTuple):
    """What reading one attribute gives, and the properties that it runs."""

    cell: Cell | None
    accessors: tuple[Accessor, ...]


_NOTHING = MemberView(None, ())


def _definer(order: list[Class], name: str) -> Class | None:
    for cls in order:
        if name in cls.members:
            return cls
    return None


class Members:
    """The attributes of all classes, each worked out when it is first read."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.definers: dict[str, list[Class]] = {}
        self.stored_names: set[str] = set()  # must be whole before the first view is made

    def view(self, owner: AbstractValue, name: str) -> MemberView:
        view: MemberView | None = owner.views.get(name)
        if view is None:
            is_known = name in self.definers or name in self.stored_names
            view = owner.views[name] = self._make_view(owner, name) if is_known else self._fallback(owner, name)
        return view

    def _fallback(self, owner: AbstractValue, name: str) -> MemberView:
        """`__getattr__` may answer for a name that nothing defines."""
        is_asked = owner.kind == INSTANCE and not name.startswith("__")
        definer = _definer(owner.subject.order, "__getattr__") if is_asked else None
        cell = definer.members["__getattr__"] if definer else None
        if cell is None:
            return _NOTHING
        return MemberView(
            None, tuple(("getter", value.subject, True) for value in cell.values if value.kind == FUNCTION)
        )

    def _make_view(self, owner: AbstractValue, name: str) -> MemberView:
        network, cls, cell = self._network, owner.subject, Cell()
        accessors: list[Accessor] = []
        definers = self._definers(owner, name)
        for definer, is_guessed in definers.items():
            network.watch(definer.members[name], self._on_member, cell, owner.kind != CLASS, is_guessed)
            if owner.kind == CLASS:
                continue  # a property runs only on an instance
            for role, function in definer.accessors.get(name, ()):
                accessors.append((role, function, is_guessed))
                if role == "getter":
                    network.copy(function.result, cell)
        if name in self.stored_names and owner.kind != SUPER:
            for ancestor in cls.order:
                network.copy(ancestor.fields[name], cell)
            if owner.is_open and cls.descendants:
                network.copy(cls.fields_below[name], cell)
        elif not definers:
            return self._fallback(owner, name)
        return MemberView(cell, tuple(accessors))

    def _definers(self, owner: AbstractValue, name: str) -> dict[Class, bool]:
        """The classes whose member it may be. One that only a subclass would reach is a guess."""
        cls: Class = owner.subject
        is_super = owner.kind == SUPER
        nearest = _definer(cls.order[1:] if is_super else cls.order, name)
        found = {nearest: False} if nearest else {}
        if (owner.is_open or is_super) and len(self.definers.get(name, ())) > len(found):
            for descendant in cls.descendants:
                if descendant.has_several_bases:
                    order = descendant.order
                    if other := _definer(order[order.index(cls) + 1 :] if is_super else order, name):
                        found.setdefault(other, True)
                elif not is_super and name in descendant.members:
                    found[descendant] = True
        return found

    def _on_member(self, value: AbstractValue, cell: Cell, is_on_instance: bool, is_guessed: bool) -> None:
        if value.kind == FUNCTION:
            binding = value.subject.binding
            is_bound = binding == "classmethod" or (is_on_instance and binding == "method")
            value = value.subject.value(METHOD if is_bound else FUNCTION, is_guessed)
        self._network.add(value, cell)

    def store(self, cls: Class, name: str, source: Cell | None) -> None:
        if source is None:
            return
        field = cls.fields[name]
        self._network.copy(source, field)
        if name not in cls.shared_fields:
            cls.shared_fields.add(name)
            for ancestor in cls.order[1:]:
                self._network.copy(field, ancestor.fields_below[name])

    def on_prefixed(self, owner: AbstractValue, prefix: str, target: Cell) -> None:
        """`getattr(self, "visit_" + kind)` may be any method whose name starts so."""
        if owner.kind in (CLASS, INSTANCE):
            cls: Class = owner.subject
            for definer in cls.order + (cls.descendants if owner.is_open else []):
                for name, member in definer.members.items():
                    if name.startswith(prefix) and not name.startswith("__"):
                        self._network.watch(member, self._on_member, target, owner.kind == INSTANCE, True)
