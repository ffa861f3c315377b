"""Joining the facts of all files into one network, and letting the values spread."""

from collections.abc import Mapping
from typing import Any

from faultlens.engine.calls.dispatch import CallSite, Dispatch, Place
from faultlens.engine.calls.guesses import MethodCall, guess_callbacks, guess_methods, guess_properties
from faultlens.engine.calls.members import Class, Members
from faultlens.engine.calls.values import (
    CONTAINER,
    EXTERNAL,
    FUNCTION,
    MODULE,
    AbstractValue,
    Cell,
    Container,
    Function,
    Network,
)
from faultlens.engine.flow.facts import CALL, ClassFacts, FileFacts, FunctionFacts
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Module, Symbol

_Cells = list[Any]  # a file's cells by slot; None for slot 0


def solve(index: Index, flows: Mapping[str, Any]) -> list[tuple[Place, Function, bool]]:
    """Each place that may call a function of the project, and whether that is a guess."""
    linker = _Linker(index)
    files = [linker.declare(index.modules[path], FileFacts(**facts)) for path, facts in flows.items()]
    linker.connect_classes()
    files.reverse()
    while files:
        linker.connect(*files.pop())  # and let go of its facts
    linker.network.settle()
    guess_methods(linker.dispatch, linker.calls)
    linker.network.settle()
    guess_properties(linker.dispatch, linker.property_loads)
    guess_callbacks(linker.dispatch, linker.calls)
    return linker.dispatch.edges


class _Linker:
    """Builds the network: first every file's cells, functions and classes, and then what connects them."""

    def __init__(self, index: Index) -> None:
        self.network = Network()
        self.members = Members(self.network)
        self.dispatch = Dispatch(self.network, self.members, self._module_member)
        self.calls: list[MethodCall] = []
        self.property_loads: list[tuple[Place, Cell, str]] = []
        self._index = index
        self._external = AbstractValue(EXTERNAL, None)
        self._classes: dict[Symbol, Class] = {}
        self._declared_fields: list[tuple[Class, str, Cell]] = []
        self._property_names: set[str] = set()
        self._names: dict[Module, dict[str, Cell | None]] = {}
        self._module_values: dict[Module, AbstractValue] = {}
        self._unfilled: list[tuple[Module, str, Cell]] = []

    def declare(self, module: Module, facts: FileFacts) -> tuple[Module, FileFacts, _Cells]:
        """Make the file's cells, functions and classes, which other files may refer to."""
        cells: _Cells = [Cell() for _ in range(facts.slots)]
        cells[0] = None
        self._names[module] = {name: cells[slot] for name, slot in facts.names.items()}
        self.members.stored_names.update(store[3] for store in facts.stores if store[4])
        functions = {row.slot: Function(module.name, row, cells) for row in map(FunctionFacts._make, facts.functions)}
        for slot, function in functions.items():
            self.network.add(function.value(FUNCTION), cells[slot])
        for is_mapping, slot in facts.containers:
            self.network.add(AbstractValue(CONTAINER, Container(is_mapping)), cells[slot])
        symbols = {(s.local_name, s.line): s for s in module.symbols if s.kind == "class"} if facts.classes else {}
        for row in map(ClassFacts._make, facts.classes):
            cls = Class({name: cells[slot] for name, slot in row.members.items()}, list(row.fields))
            self.network.add(cls.values[False], cells[row.slot])
            if symbol := symbols.get((row.name, row.line)):
                self._classes[symbol] = cls
            for name in cls.members:
                self.members.definers.setdefault(name, []).append(cls)
            for name, role, slot in row.accessors:
                if slot in functions:
                    cls.accessors.setdefault(name, []).append((role, functions[slot]))
                    self._property_names.add(name)
            self.members.stored_names.update(row.fields)
            self._declared_fields += [(cls, name, cells[slot]) for name, slot in row.fields.items()]
        return module, facts, cells

    def connect_classes(self) -> None:
        hierarchy = self._index.hierarchy
        for symbol, cls in self._classes.items():
            if symbol.bases:
                cls.order = [self._classes[other] for other in hierarchy.mro(symbol) if other in self._classes]
                cls.has_several_bases = len(hierarchy.bases(symbol)) > 1
                for ancestor in cls.order[1:]:
                    ancestor.descendants.append(cls)
        for cls, name, cell in self._declared_fields:
            self.members.store(cls, name, cell)

    def connect(self, module: Module, facts: FileFacts, cells: _Cells) -> None:
        network, dispatch, watch = self.network, self.dispatch, self.network.watch
        self._connect_imports(module, facts, cells)
        for source, target in facts.copies:
            network.copy(cells[source], cells[target])
        for source, as_class, target in facts.instances:
            watch(cells[source], dispatch.on_instance, as_class, cells[target])
        for react, pairs in (
            (dispatch.on_type, facts.types),
            (dispatch.on_super, facts.supers),
            (dispatch.on_wrapper, facts.wrappers),
        ):
            for source, target in pairs:
                watch(cells[source], react, cells[target])
        for react_to_key, triples in (
            (network.on_write, facts.writes),
            (network.on_read, facts.reads),
            (self.members.on_prefixed, facts.prefixed),
        ):
            for source, key, other in triples:
                watch(cells[source], react_to_key, key, cells[other])
        self._connect_sites(module, facts, cells)

    def _connect_imports(self, module: Module, facts: FileFacts, cells: _Cells) -> None:
        for name, level, member, slot in facts.imports:
            origin = self._index.import_module(module, name, level)
            if origin is None:
                self.network.add(self._external, cells[slot])
            elif member is None:
                self.network.add(self._module_value(origin), cells[slot])
            else:
                self.network.watch(self._module_member(origin, member), self.network.add, cells[slot])
        for name, slot in facts.starred:
            self.network.copy(self._module_member(module, name), cells[slot])

    def _connect_sites(self, module: Module, facts: FileFacts, cells: _Cells) -> None:
        dispatch, watch, cell_at = self.dispatch, self.network.watch, cells.__getitem__
        on_load, on_call, definers = dispatch.on_load, dispatch.on_call, self.members.definers
        for caller, line, owner, name, target in facts.loads:
            place = (module, caller, line)
            watch(cells[owner], on_load, place, name, cells[target])
            if name in self._property_names:
                self.property_loads.append((place, cells[owner], name))
        for caller, line, owner, name, source, role in facts.stores:
            watch(cells[owner], dispatch.on_store, (module, caller, line), name, cells[source], role)
        for caller, line, owner, target in facts.loops:
            watch(cells[owner], dispatch.on_loop, (module, caller, line), cells[target])
        for caller, line, owner, name, slots, target in facts.operators:
            if name in definers or name in ("__add__", "__or__"):
                arguments = tuple(map(cell_at, slots))
                watch(cells[owner], dispatch.on_operator, (module, caller, line), name, arguments, cells[target])
        supers = {slot for _, slot in facts.supers}
        for caller, line, callee, how, slots, keywords, spread, receiver, method, target in facts.calls:
            # A wrapper's `*args` mixes the arguments of all that it wraps, so they are followed only up to a base.
            spread = spread and (tuple(map(cell_at, spread)) if receiver in supers else ())
            keywords = keywords and tuple([(name, cells[slot]) for name, slot in keywords])
            site = CallSite((module, caller, line), tuple(map(cell_at, slots)), how, keywords, spread)
            watch(cells[callee], on_call, site, cells[target])
            if how == CALL:
                self.calls.append(MethodCall(site, cells[receiver], method, cells[target]))

    def _module_value(self, module: Module) -> AbstractValue:
        if module not in self._module_values:
            self._module_values[module] = AbstractValue(MODULE, module)
        return self._module_values[module]

    def _module_member(self, module: Module, name: str) -> Cell:
        """The cell of a module's attribute: its own binding, a submodule, or what `*` brought in."""
        views = self._module_value(module).views
        if name not in views:
            views[name] = Cell()
            self._unfilled.append((module, name, views[name]))
            if len(self._unfilled) == 1:  # else a call further up is at it: a chain of `*` may be of any length
                for entry in self._unfilled:
                    self._fill(*entry)
                self._unfilled.clear()
        cell: Cell = views[name]
        return cell

    def _fill(self, module: Module, name: str, cell: Cell) -> None:
        names = self._names.get(module, {})
        self.network.watch(names.get(name), self.network.add, cell)
        if child := self._index.submodule(module, name):
            self.network.add(self._module_value(child), cell)
        if name not in names:
            for origin in self._index.star_sources(module, name):
                if origin:
                    self.network.copy(self._module_member(origin, name), cell)
