"""What happens when a value reaches a call, an attribute access, an operator or a loop."""

from collections.abc import Callable
from dataclasses import dataclass

from faultlens.engine.calls.members import Class, Members
from faultlens.engine.calls.values import (
    CLASS,
    CONTAINER,
    EXTERNAL,
    FUNCTION_KINDS,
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


@dataclass(slots=True, eq=False)
class CallSite:
    """One call, with the cells of its arguments."""

    place: Place
    arguments: Cells = ()
    how: int = CALL
    keywords: tuple[tuple[str, Cell | None], ...] = ()
    spread: Cells | None = None  # what is passed with `*` and with `**`
    reached: set[AbstractValue] | None = None


class Dispatch:
    """The reactions of the network to Python's operations. Each gets a value that has arrived, and adds to `edges`."""

    def __init__(self, network: Network, members: Members, module_member: Callable[[Module, str], Cell]) -> None:
        self.network = network
        self.members = members
        self.module_member = module_member
        self.edges: list[tuple[Place, Function, bool]] = []

    def on_load(self, owner: AbstractValue, place: Place, name: str, target: Cell) -> None:
        if owner.kind in (INSTANCE, CLASS, SUPER):
            cell, accessors = owner.views.get(name) or self.members.view(owner, name)
            self.network.copy(cell, target)
            for role, function, is_guessed in accessors:
                if role == "getter":
                    self.edges.append((place, function, is_guessed))
        elif owner.kind == MODULE:
            self.network.watch(self.module_member(owner.subject, name), self.network.add, target)
        elif owner.kind == EXTERNAL:
            self.network.add(owner, target)

    def on_store(self, owner: AbstractValue, place: Place, name: str, source: Cell | None, wanted_role: str) -> None:
        if owner.kind in (CLASS, INSTANCE):
            is_stored = True
            for role, function, is_guessed in self.members.view(owner, name).accessors:
                if role == wanted_role:
                    self._enter(CallSite(place, (source,)), function.value(METHOD, is_guessed), None)
                    is_stored = is_stored and is_guessed
            if is_stored:
                self.members.store(owner.subject, name, source)

    def on_operator(self, owner: AbstractValue, place: Place, name: str, arguments: Cells, target: Cell | None) -> None:
        if owner.kind == INSTANCE:
            if cell := self.members.view(owner, name).cell:
                self.network.watch(cell, self.on_call, CallSite(place, arguments), target)
        elif owner.kind == CONTAINER and name in ("__add__", "__or__"):
            self.network.add(owner, target)
            self.network.watch(arguments[0], _only, (CONTAINER,), self.network.add, target)

    def on_loop(self, owner: AbstractValue, place: Place, target: Cell) -> None:
        if owner.kind == CONTAINER and not owner.subject.is_mapping:
            self.network.copy(owner.subject.all_items, target)
        elif owner.kind == INSTANCE:
            for start, step in (("__iter__", "__next__"), ("__aiter__", "__anext__")):
                if self.members.view(owner, start).cell:
                    iterator = Cell()
                    self.network.watch(iterator, self.network.on_read, None, target)
                    self.network.watch(iterator, self.on_operator, place, step, (), target)
                    self.on_operator(owner, place, start, (), iterator)

    def on_call(self, callee: AbstractValue, site: CallSite, target: Cell | None) -> None:
        if site.reached is None:
            site.reached = set()
        elif callee in site.reached:
            return
        site.reached.add(callee)
        if callee.kind == CLASS:
            self._construct(site, callee, target)
        elif callee.kind in FUNCTION_KINDS:
            self._enter(site, callee, target)
        elif callee.kind == INSTANCE and site.how != RAISE:
            self.network.watch(self.members.view(callee, "__call__").cell, self.on_call, site, target)
        elif callee.kind == EXTERNAL:
            self.network.add(callee, target)

    def on_instance(self, value: AbstractValue, as_class: bool, target: Cell) -> None:
        if value.kind == CLASS:
            self.network.add((value.subject.values if as_class else value.subject.instances)[True], target)
        elif value.kind == CONTAINER:  # `isinstance(x, (A, B))`
            self.network.watch(value.subject.all_items, _only, (CLASS,), self.on_instance, as_class, target)
        elif value.kind == EXTERNAL:
            self.network.add(value, target)

    def on_type(self, value: AbstractValue, target: Cell) -> None:
        if value.kind == INSTANCE:
            self.network.add(value.subject.values[value.is_open], target)

    def on_super(self, value: AbstractValue, target: Cell) -> None:
        if value.kind == CLASS:
            self.network.add(value.subject.parent_proxy, target)

    def on_wrapper(self, value: AbstractValue, target: Cell) -> None:
        """A decorator's result mixes all that it has decorated; only what it made itself is of use."""
        if value.kind == INSTANCE or (value.kind in FUNCTION_KINDS and not value.subject.is_decorated):
            self.network.add(value, target)

    def _construct(self, site: CallSite, callee: AbstractValue, target: Cell | None) -> None:
        cls: Class = callee.subject
        instance = cls.instances[callee.is_open]
        self.network.add(instance, target)
        if creator := self.members.view(callee, "__new__").cell:
            with_class = CallSite(site.place, (None, *site.arguments), site.how, site.keywords)
            # A class that is its own `__new__` would be constructed without end.
            self.network.watch(creator, _only, FUNCTION_KINDS, self.on_call, with_class, None)
        if initializer := self.members.view(instance, "__init__").cell:
            self.network.watch(initializer, self.on_call, site, None)
            return
        # Without `__init__`, annotated names are taken to be the fields of a dataclass or a named tuple.
        fields = list(dict.fromkeys(name for ancestor in reversed(cls.order) for name in ancestor.declared_fields))
        for name, argument in (*zip(fields, site.arguments, strict=False), *site.keywords):
            if name in fields:
                self.members.store(cls, name, argument)
        self.on_operator(instance, site.place, "__post_init__", (), None)

    def _enter(self, site: CallSite, callee: AbstractValue, target: Cell | None) -> None:
        """Record the edge, pass the arguments in and the result out."""
        network = self.network
        function: Function = callee.subject
        self.edges.append((site.place, function, callee.is_guessed or site.how == CALL_LATER))
        names = function.positional[1:] if callee.kind == METHOD else function.positional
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
                network.watch(function.named_rest, network.on_write, name, argument)
        if function.rest:
            for position, argument in enumerate(site.arguments[len(names) :]):
                network.watch(function.rest, network.on_write, position, argument)
        if site.spread:
            for position, name in enumerate(names[len(site.arguments) :]):
                network.watch(site.spread[0], network.on_read, position, function.parameters[name])
            for name, parameter in function.parameters.items():
                network.watch(site.spread[1], network.on_read, name, parameter)
        network.copy(function.result, target)


def _only(value: AbstractValue, kinds: tuple[int, ...], react: Callable[..., None], *details: object) -> None:
    """A reaction that is limited to some kinds of value."""
    if value.kind in kinds:
        react(value, *details)
