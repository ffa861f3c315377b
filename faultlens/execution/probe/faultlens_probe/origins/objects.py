"""Looks into live objects without running their code, and remembers them without keeping them alive."""

from __future__ import annotations

import weakref
from types import MemberDescriptorType, ModuleType
from typing import TYPE_CHECKING, Any

from ..values import MISSING, fields_of

if TYPE_CHECKING:
    from .records import Assignment

ABSENT = object()  # a key that a dictionary certainly lacks; MISSING is a value that cannot be seen
# By identity, since to hash a class could run the code of its metaclass.
SCALARS = frozenset(map(id, (str, bytes, int, float, bool, type(None))))
CONTAINERS = frozenset(map(id, (list, dict, set, tuple, frozenset)))

_MAX_KEYS = 2000
_bases_of = type.__dict__["__mro__"].__get__
_class_fields = type.__dict__["__dict__"].__get__
name_of_class = type.__dict__["__name__"].__get__


class Identity:
    """Stands for one object that is not a scalar, with the changes that were seen to be made to it."""

    __slots__ = ("changes", "fields", "kind", "reference", "size")

    def __init__(self, value: Any) -> None:
        self.kind = type(value)
        self.changes: list[Assignment] = []
        self.fields: dict[Any, Assignment] = {}  # the latest change of each attribute or key
        self.size = len(value) if id(self.kind) in CONTAINERS else None
        try:
            self.reference = weakref.ref(value) if self.size is None else None
        except TypeError:
            self.reference = None


class Identities:
    """The identity of each object. A new object may have the address of a dead one, which its type or size betrays."""

    def __init__(self) -> None:
        self._by_address: dict[int, Identity] = {}

    def of(self, value: Any) -> Identity:
        known = self._by_address.get(id(value))
        if known is not None and known.kind is type(value):
            if known.reference is not None:
                if known.reference() is value:
                    return known
            elif known.size is None or known.size == len(value):
                return known
        return self.renew(value)

    def renew(self, value: Any) -> Identity:
        identity = self._by_address[id(value)] = Identity(value)
        return identity

    def resized(self, identity: Identity, value: Any) -> None:
        """After a statement that changes the object."""
        if identity.size is not None and self._by_address.get(id(value)) is identity and type(value) is identity.kind:
            identity.size = len(value)


def is_scalar(seen: Any) -> bool:
    return id(type(seen)) in SCALARS


def is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and is_scalar(one) and one == other)


def attribute_of(owner: Any, name: str) -> tuple[Any, Any]:
    """Its value, and the class or module that holds it if one does."""
    kind = type(owner)
    is_class = issubclass(kind, type)
    if not is_class:
        fields = fields_of(owner)
        if name[:2] == "__" and name[-2:] != "__":
            name = f"_{name_of_class(kind).lstrip('_')}{name}"
        if name in fields:
            return fields[name], owner if kind is ModuleType else None
    for base in _bases_of(owner if is_class else kind):
        value = _class_fields(base).get(name, MISSING)
        if type(value) is MemberDescriptorType and not is_class:
            try:
                return value.__get__(owner), None
            except AttributeError:
                break
        if value is not MISSING:
            is_computed = any("__get__" in _class_fields(its) for its in _bases_of(type(value)))
            return (MISSING, None) if is_computed else (value, base)
    return MISSING, None


def item_of(owner: Any, key: Any) -> Any:
    kind = type(owner)
    if kind is list or kind is tuple:
        return owner[key] if type(key) is int and -len(owner) <= key < len(owner) else MISSING
    if not issubclass(kind, dict) or not is_scalar(key) or dict.__len__(owner) > _MAX_KEYS:
        return MISSING
    if not SCALARS.issuperset(map(id, map(type, dict.keys(owner)))):  # such a key would be asked if it is equal
        return MISSING
    return dict.get(owner, key, ABSENT if kind is dict else MISSING)
