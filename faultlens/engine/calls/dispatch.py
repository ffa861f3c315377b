"""What happens when a value reaches a call, an attribute access, an operator or a loop."""

from collections.abc import Callable
from typing import Any

from faultlens.engine.calls.members import Class, Members
from faultlens.engine.calls.values import (
    CLASS,
    CONTAINER,
    FOREIGN,
    INSTANCE,
    MAX_CALLABLES,
    METHOD,
    MODULE,
    SUPER,
    AbstractValue,
    Cell,
    Function,
    Network,
)
from faultlens.engine.flow.facts import CALL, CALL_LATER, DECORATE, RAISE
from faultlens.engine.index.symbols import Module

Place = tuple[Module, str, int]  # the module, the caller's local name and the line
Cells = tuple[Cell | None, ...]


class CallSite:
    __slots__ = ("arguments", "how", "keywords", "place", "reached", "spread")

    def __init__(
        self,
        place: Place,
        arguments: Cells = (),
        how: int = CALL,
        keywords: tuple[tuple[str, Cell | None], ...] = (),
        spread: Cells | None = None,
    ) -> None:
        self.place = place
        self.arguments = arguments
        self.how = how
        self.keywords = keywords
        self.spread = spread
        self.reached: set[AbstractValue] | None = None


class Dispatch:
    def __init__(self, network: Network, members: Members, module_member: Callable[[Module, str], Cell]) -> None:
        self.network = network
        self.members = members
        self.module_member = module_member
        self.edges: list[tuple[Place, Function, bool]] = []

    def on_load(self, owner: AbstractValue, reaction: tuple[Any, Place, str, Cell]) -> None:
        _, place, name, target = reaction
        kind = owner.kind
        if CLASS <= kind <= SUPER:
            cell, accessors = owner.views.get(name) or self.members.view(owner, name)
            self.network.copy(cell, target)
            for role, function, is_guessed in accessors:
                if role == "getter":
                    self.edges.append((place, function, is_guessed))
        elif kind == MODULE:
            self.network.watch(self.module_member(owner.subject, name), (self.on_any, target))
        elif kind == FOREIGN:
            self.network.add(target, owner)

    def on_any(self, value: AbstractValue, reaction: tuple[Any, Cell]) -> None:
        """A copy that also passes on the mark of a foreign value."""
        self.network.add(reaction[1], value)

    def on_store(self, owner: AbstractValue, reaction: tuple[Any, Place, str, Cell | None, str]) -> None:
        _, place, name, source, wanted_role = reaction
        if owner.kind in (CLASS, INSTANCE):
            is_stored = True
            for role, function, is_guessed in self.members.view(owner, name).accessors:
                if role == wanted_role:
                    self.enter(CallSite(place, (source,)), function.value(METHOD, is_guessed), None)
                    is_stored = is_stored and is_guessed
            if is_stored:
                self.members.store(owner.subject, name, source)

    def on_operator(self, owner: AbstractValue, reaction: tuple[Any, Place, str, Cells, Cell | None]) -> None:
        _, place, name, arguments, target = reaction
        if owner.kind == INSTANCE:
            if cell := self.members.view(owner, name).cell:
                self.network.watch(cell, (self.on_call, CallSite(place, arguments), target))
        elif owner.kind == CONTAINER and name in ("__add__", "__or__"):
            self.network.add(target, owner)
            self.network.watch(arguments[0], (self._on_container, target))

    def _on_container(self, value: AbstractValue, reaction: tuple[Any, Cell]) -> None:
        if value.kind == CONTAINER:
            self.network.add(reaction[1], value)

    def on_loop(self, owner: AbstractValue, reaction: tuple[Any, Place, Cell]) -> None:
        _, place, target = reaction
        if owner.kind == CONTAINER:
            if not owner.subject.is_mapping:
                self.network.copy(owner.subject.all_items, target)
        elif owner.kind == INSTANCE:
            for start, step in (("__iter__", "__next__"), ("__aiter__", "__anext__")):
                if self.members.view(owner, start).cell:
                    iterator = Cell()
                    self.network.watch(iterator, (self.network.on_read, None, target))
                    self.network.watch(iterator, (self.on_operator, place, step, (), target))
                    self.on_operator(owner, (None, place, start, (), iterator))

    def on_call(self, callee: AbstractValue, reaction: tuple[Any, CallSite, Cell | None]) -> None:
        _, site, target = reaction
        if site.reached is None:
            site.reached = {callee}
        elif callee in site.reached:
            return
        else:
            site.reached.add(callee)
        if callee.kind == CLASS:
            self._construct(site, callee, target)
        elif callee.kind <= METHOD:
            self.enter(site, callee, target)
        elif callee.kind == INSTANCE and site.how != RAISE:
            self.network.watch(self.members.view(callee, "__call__").cell, reaction)
        elif callee.kind == FOREIGN:
            self.network.add(target, callee)

    def _on_function(self, callee: AbstractValue, reaction: tuple[Any, CallSite, Cell | None]) -> None:
        """A class that is its own `__new__` would otherwise be constructed without end."""
        if callee.kind <= METHOD:
            self.on_call(callee, reaction)

    def _construct(self, site: CallSite, callee: AbstractValue, target: Cell | None) -> None:
        cls: Class = callee.subject
        instance = cls.instances[callee.is_open]
        self.network.add(target, instance)
        if creator := self.members.view(callee, "__new__").cell:
            with_class = CallSite(site.place, (None, *site.arguments), site.how, site.keywords)
            self.network.watch(creator, (self._on_function, with_class, None))
        if initializer := self.members.view(instance, "__init__").cell:
            self.network.watch(initializer, (self.on_call, site, None))
            return
        # Without `__init__`, annotated names are taken to be the fields of a dataclass or a named tuple.
        fields = list(dict.fromkeys(name for ancestor in reversed(cls.order) for name in ancestor.declared_fields))
        for name, argument in (*zip(fields, site.arguments, strict=False), *site.keywords):
            if name in fields:
                self.members.store(cls, name, argument)
        self.on_operator(instance, (None, site.place, "__post_init__", (), None))

    def enter(self, site: CallSite, callee: AbstractValue, target: Cell | None) -> None:
        """Record the edge, pass the arguments in and the result out."""
        network = self.network
        function: Function = callee.subject
        self.edges.append((site.place, function, callee.is_guessed or site.how == CALL_LATER))
        names = function.positional[callee.kind == METHOD :]
        for name, argument in (*zip(names, site.arguments, strict=False), *site.keywords):
            if argument is None:
                continue
            if name in function.parameters:
                if site.how == DECORATE:
                    function.parameters[name].room = MAX_CALLABLES
                network.copy(argument, function.parameters[name])
                if name in function.returned_parameters:
                    network.copy(argument, target)
            else:
                network.watch(function.named_rest, (network.on_write, name, argument))
        if function.rest:
            for place, argument in enumerate(site.arguments[len(names) :]):
                network.watch(function.rest, (network.on_write, place, argument))
        if site.spread:
            for place, name in enumerate(names[len(site.arguments) :]):
                network.watch(site.spread[0], (network.on_read, place, function.parameters[name]))
            for name, parameter in function.parameters.items():
                network.watch(site.spread[1], (network.on_read, name, parameter))
        network.copy(function.result, target)

    def on_instance(self, value: AbstractValue, reaction: tuple[Any, bool, Cell]) -> None:
        _, as_class, target = reaction
        if value.kind == CLASS:
            self.network.add(target, (value.subject.values if as_class else value.subject.instances)[True])
        elif value.kind == CONTAINER:  # `isinstance(x, (A, B))`
            self.network.watch(value.subject.all_items, (self._on_listed_class, as_class, target))
        elif value.kind == FOREIGN:
            self.network.add(target, value)

    def _on_listed_class(self, value: AbstractValue, reaction: tuple[Any, bool, Cell]) -> None:
        if value.kind == CLASS:
            self.on_instance(value, reaction)

    def on_type(self, value: AbstractValue, reaction: tuple[Any, Cell]) -> None:
        if value.kind == INSTANCE:
            self.network.add(reaction[1], value.subject.values[value.is_open])

    def on_super(self, value: AbstractValue, reaction: tuple[Any, Cell]) -> None:
        if value.kind == CLASS:
            self.network.add(reaction[1], value.subject.parent_proxy)

    def on_wrapper(self, value: AbstractValue, reaction: tuple[Any, Cell]) -> None:
        """A decorator's result mixes all that it has decorated; only what it made itself is of use."""
        if value.kind == INSTANCE or (value.kind <= METHOD and not value.subject.is_decorated):
            self.network.add(reaction[1], value)
