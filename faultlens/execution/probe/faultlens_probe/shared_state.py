"""Finds all that can hold state from one test to the next, starting from the project's modules."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextvars import ContextVar
from threading import local
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .files import ProjectFiles
from .holders import EntryHolder, Holder, are_same, pairs_in
from .library_state import library_holder
from .objects import MISSING, is_scalar, members_of, module_of, name_of, namespace_of, package_of, read_slots, slots_of
from .process_state import process_holders
from .system import os

_MAX_OBJECTS = 100_000  # of the project, and as many again of libraries
_MAX_DEPTH, _MAX_LIBRARY_DEPTH = 10, 5
_MAX_ITEMS, _MAX_ITEMS_ENTERED = 200_000, 500  # of one collection
_TEST_TOOLS = ("_pytest", "pytest", "pluggy", "coverage", "xdist", "execnet", "faultlens_probe")
_BOOKKEEPING = ("__builtins__", "__spec__", "__loader__", "__warningregistry__", "__annotations__", "__slotnames__")
_CACHED_FUNCTION = type(functools.lru_cache(len))
_IS_HEAP_TYPE = 1 << 9  # other classes cannot be changed


class _Found(NamedTuple):
    """An object that is still to be looked at, with the way to it."""

    name: str
    value: Any
    depth: int = 0
    definition: tuple[str, int] | None = None


class SharedState:
    """The holders of state, each with its first reading. An object is named by the shortest way to it."""

    def __init__(self, files: ProjectFiles, *, with_libraries: bool) -> None:
        self._files = files
        self.holders = list(process_holders(self._is_project_module))
        self.in_libraries: list[Holder] = []
        self._seen: dict[int, Any] = {id(one): one for one in (os.environ, sys.path, sys.modules, sys.argv)}
        self._put_off: list[_Found] = []  # the modules and classes of libraries that the project has imported
        # A module moves to the end of `sys.modules` once it is imported, so a value is met first where it is defined.
        modules = [_Found(name, one) for name, one in list(sys.modules.items()) if _is_worth_entering(name, one)]
        self._walk([found for found in modules if self._is_project_module(found.value)], is_own=True)
        if with_libraries:
            self._walk([*self._put_off, *modules], is_own=False)

    def add(self, name: str, value: Any) -> None:
        """For what has been imported or set up since, and is meant to be shared."""
        self._walk([_Found(name, value)], is_own=True)

    def restore(self) -> None:
        """Put all of the project's state back as it was first read."""
        for holder in self.holders:
            reading = holder.read()
            if not are_same(holder.saved, reading):
                for change in list(holder.changes(holder.saved, reading)):
                    change.undo()

    def _is_project_module(self, module: Any) -> bool:
        file = (namespace_of(module) or {}).get("__file__") if issubclass(type(module), ModuleType) else None
        return type(file) is str and self._files.named(file) is not None

    def _walk(self, roots: list[_Found], *, is_own: bool) -> None:
        pending, room = deque(roots), _MAX_OBJECTS
        while pending and room > 0:
            found = pending.popleft()
            if id(found.value) in self._seen or package_of(type(found.value)) in _TEST_TOOLS:
                continue
            if is_own and (home := self._name_in_library(found.value)):
                self._put_off += [_Found(home, found.value)] if home.partition(".")[0] not in _TEST_TOOLS else []
                continue
            self._seen[id(found.value)], room = found.value, room - 1
            with contextlib.suppress(Exception):  # another thread has changed it
                inner = list(self._enter(found, self.holders if is_own else self.in_libraries, is_own=is_own))
                if found.depth < (_MAX_DEPTH if is_own else _MAX_LIBRARY_DEPTH):
                    pending += inner

    def _name_in_library(self, value: Any) -> str | None:
        """For a module or a class that is not the project's."""
        if issubclass(type(value), type) and not self._is_project_module(sys.modules.get(module_of(value))):
            return f"{module_of(value)}.{name_of(value)}"
        if issubclass(type(value), ModuleType) and not self._is_project_module(value):
            return str((namespace_of(value) or {}).get("__name__"))
        return None

    def _enter(self, found: _Found, holders: list[Holder], *, is_own: bool) -> Iterator[_Found]:
        """Adds the object's holders, and yields the objects that it refers to."""
        name, value, depth, definition = found
        kind = type(value)
        if kind is FunctionType:
            is_wrapper = "__wrapped__" in value.__dict__
            if not (is_own and (is_wrapper or self._files.of(value.__code__))):
                return
            yield from self._parts_of_function(found, holders)
        elif kind is _CACHED_FUNCTION:
            definition = self._definition_of(value.__wrapped__)
        elif kind is staticmethod or kind is classmethod:
            yield _Found(name, value.__func__, depth)
            return
        elif kind is MethodType:
            yield _Found(f"{name}.__self__", value.__self__, depth + 1)
            return
        elif issubclass(kind, tuple):
            yield from _items(found, list(itertools.islice(tuple.__iter__(value), _MAX_ITEMS_ENTERED)))
        for holder in _holders_of(name, value):
            holder.definition = definition
            holders.append(holder)
            if isinstance(holder, EntryHolder):
                pairs = pairs_in(holder.saved)[: None if holder.is_namespace else _MAX_ITEMS_ENTERED]
                for key, item in pairs:
                    if not is_scalar(item) and not (type(key) is str and key in _BOOKKEEPING):
                        yield _Found(holder.name_of_entry(key), item, depth + 1, found.definition)
                        if type(item) is itertools.count:
                            holders.append(_counter(holder, key))
            elif issubclass(kind, (list, deque)):
                yield from _items(found, holder.saved[:_MAX_ITEMS_ENTERED])
            elif issubclass(kind, set):
                members = holder.saved[:_MAX_ITEMS_ENTERED]
                yield from (_Found(f"{name}[…]", one, depth + 1, definition) for one in members if not is_scalar(one))
            elif kind is ContextVar and not is_scalar(holder.saved[0]):
                yield _Found(holder.name, holder.saved[0], depth + 1)

    def _parts_of_function(self, found: _Found, holders: list[Holder]) -> Iterator[_Found]:
        function, code, depth = found.value, found.value.__code__, found.depth + 1
        defaults = dict(zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ())))
        for name, default in {**defaults, **(function.__kwdefaults__ or {})}.items():
            if not is_scalar(default):
                yield _Found(f"{found.name}'s default {name}", default, depth, self._definition_of(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # it is empty
                holders.append(_variable(f"{found.name}'s variable {name}", cell))
                yield _Found(holders[-1].name, cell.cell_contents, depth)

    def _definition_of(self, function: Any) -> tuple[str, int] | None:
        file = self._files.of(function.__code__) if type(function) is FunctionType else None
        return None if file is None else (file.path, function.__code__.co_firstlineno)


def _is_worth_entering(name: Any, module: Any) -> bool:
    return type(name) is str and name.partition(".")[0] not in _TEST_TOOLS and issubclass(type(module), ModuleType)


def _items(found: _Found, items: list[Any]) -> Iterator[_Found]:
    for position, item in enumerate(items):
        if not is_scalar(item):
            yield _Found(f"{found.name}[{position}]", item, found.depth + 1, found.definition)


def _holders_of(name: str, value: Any) -> Iterator[Holder]:
    kind = type(value)
    if issubclass(kind, type):
        if type.__dict__["__flags__"].__get__(value) & _IS_HEAP_TYPE and package_of(value) not in _TEST_TOOLS:
            yield _class_attributes(name, value)
        return
    if (holder := library_holder(name, value)) is not None:
        yield holder
        return
    if issubclass(kind, dict) and dict.__len__(value) <= _MAX_ITEMS:
        yield _entries(name, value, is_namespace=False)
    for base, fill in ((list, "extend"), (deque, "extend"), (set, "update"), (bytearray, "extend")):
        if issubclass(kind, base) and members_of(base)["__len__"](value) <= _MAX_ITEMS:
            yield _collection(name, value, base, fill)
    if kind is _CACHED_FUNCTION:
        yield Holder(
            f"{name}'s cache",
            lambda: [value.cache_info().misses, value.cache_info().currsize],
            lambda _: value.cache_clear(),
            lambda reading: {"results": reading[1]},
        )
    elif kind is ContextVar:
        yield _context_variable(name, value)
    namespace = local.__getattribute__(value, "__dict__") if issubclass(kind, local) else namespace_of(value)
    if namespace is not None:
        yield _entries(name, namespace, is_namespace=True)
    if slots := slots_of(kind):
        yield _slots(name, value, slots)


def _is_bookkeeping(name: Any, value: Any) -> bool:
    """What Python adds to a namespace by itself, as when a submodule is imported."""
    return (type(name) is str and name in _BOOKKEEPING) or type(value) is ModuleType


def _entries(name: str, mapping: dict[Any, Any], *, is_namespace: bool) -> EntryHolder:
    base = members_of(OrderedDict if issubclass(type(mapping), OrderedDict) else dict)

    def put(key: Any, value: Any) -> None:
        if value is MISSING:
            base["pop"](mapping, key, None)
        else:
            base["__setitem__"](mapping, key, value)

    def read() -> list[Any]:
        return [*dict.keys(mapping), *dict.values(mapping)]

    return EntryHolder(name, read, put, is_namespace=is_namespace, ignores=_is_bookkeeping if is_namespace else None)


def _class_attributes(name: str, kind: type) -> EntryHolder:
    def put(key: str, value: Any) -> None:
        if value is MISSING:
            type.__delattr__(kind, key)
        else:
            type.__setattr__(kind, key, value)

    members = members_of(kind)
    return EntryHolder(name, lambda: [*members, *members.values()], put, is_namespace=True, ignores=_is_bookkeeping)


def _slots(name: str, owner: Any, slots: dict[str, Any]) -> EntryHolder:
    def read() -> list[Any]:
        filled = read_slots(owner, slots)
        return [*filled, *filled.values()]

    def put(key: str, value: Any) -> None:
        if value is MISSING:
            slots[key].__delete__(owner)
        else:
            slots[key].__set__(owner, value)

    return EntryHolder(name, read, put, is_namespace=True)


def _collection(name: str, value: Any, base: type, fill: str) -> Holder:
    methods = members_of(base)

    def write(items: list[Any]) -> None:
        methods["clear"](value)
        methods[fill](value, items)

    def as_value(items: list[Any]) -> Any:
        return base(items) if base is not set or all(map(is_scalar, items)) else items

    return Holder(name, lambda: list(methods["__iter__"](value)), write, as_value)


def _variable(name: str, cell: Any) -> Holder:
    return Holder(
        name, lambda: [cell.cell_contents], lambda saved: setattr(cell, "cell_contents", saved[0]), lambda one: one[0]
    )


def _context_variable(name: str, variable: ContextVar[Any]) -> Holder:
    """One that had no value cannot be given none again, so it gets None."""

    def read() -> list[Any]:
        try:
            return [variable.get()]
        except LookupError:
            return [None]

    return Holder(f"{name}.get()", read, lambda saved: variable.set(saved[0]), lambda reading: reading[0])


def _counter(owner: EntryHolder, key: Any) -> Holder:
    """An `itertools.count` cannot go back, so a new one takes its place."""
    counter = next(item for one, item in pairs_in(owner.saved) if one is key)

    def read() -> list[Any]:
        return [int(number) for number in repr(counter)[len("count(") : -1].split(",")]

    def write(saved: list[Any]) -> None:
        owner.put(key, itertools.count(*saved))

    return Holder(f"the next number of {owner.name_of_entry(key)}", read, write, lambda reading: reading[0])
