"""Reads objects and classes without asking them: `__getattr__`, a property or a metaclass can do anything."""

from __future__ import annotations

import contextlib
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

MISSING = object()

mro_of = type.__dict__["__mro__"].__get__
members_of = type.__dict__["__dict__"].__get__
name_of = type.__dict__["__name__"].__get__

_SCALARS = frozenset(map(id, (str, int, float, bool, bytes, complex, type(None))))  # by id: a metaclass may hash


def is_scalar(value: Any) -> bool:
    """Whether it is a string, a number or None, of no subclass. These cannot change, and are safe to compare."""
    return id(type(value)) in _SCALARS


def module_of(kind: type) -> str:
    try:
        name = type.__dict__["__module__"].__get__(kind)
    except AttributeError:
        return ""
    return name if type(name) is str else ""


def package_of(kind: type) -> str:
    return module_of(kind).partition(".")[0]


def class_member(kind: type, name: str) -> Any:
    """What the class or its nearest base holds under that name, or MISSING."""
    for base in mro_of(kind):
        if name in members_of(base):
            return members_of(base)[name]
    return MISSING


def namespace_of(value: Any) -> dict[Any, Any] | None:
    """The object's `__dict__` itself."""
    for kind in mro_of(type(value)):
        slot = members_of(kind).get("__dict__")
        if type(slot) is GetSetDescriptorType or type(slot) is MemberDescriptorType:
            fields = slot.__get__(value)
            return fields if type(fields) is dict else None
    return None


def slots_of(kind: type) -> dict[str, Any]:
    """The descriptors that `__slots__` has made, those of base classes first."""
    return {
        name: member
        for base in reversed(mro_of(kind))
        if "__slots__" in members_of(base)
        for name, member in members_of(base).items()
        if type(member) is MemberDescriptorType
    }


def read_slots(value: Any, slots: dict[str, Any]) -> dict[str, Any]:
    filled = {}
    for name, slot in slots.items():
        with contextlib.suppress(AttributeError):  # it has not been set
            filled[name] = slot.__get__(value)
    return filled


def fields_of(value: Any) -> dict[Any, Any]:
    """An object's own attributes, from its `__dict__` and its slots."""
    namespace, slots = namespace_of(value), slots_of(type(value))
    if slots:
        return {**read_slots(value, slots), **(namespace or {})}
    return {} if namespace is None else namespace
