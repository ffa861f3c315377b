"""Looks into live objects without running their code, and remembers them without keeping them alive."""

from __future__ import annotations

import weakref
from collections import OrderedDict, deque
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from ..expressions import attribute_of
from ..objects import MISSING, is_scalar, members_of, mro_of, name_of, namespace_of, package_of

if TYPE_CHECKING:
    from .records import Assignment

ABSENT = object()  # a key that a dictionary certainly lacks; MISSING is a value that cannot be seen
# By identity, since to hash a class could run the code of its metaclass.
SCALARS = frozenset(map(id, (str, bytes, int, float, bool, complex, type(None))))
CONTAINERS = frozenset(map(id, (list, dict, set, tuple, frozenset)))

_MAX_KEYS = 2000


class Identity:
    """Stands for one object that is not a scalar, with the changes that were seen to be made to it."""

    __slots__ = ("changes", "fields", "is_own", "kind", "reference", "size")

    def __init__(self, value: Any) -> None:
        self.kind = type(value)
        # A container, or an object for which a method of the project's has run. All others are a library's.
        self.is_own = issubclass(self.kind, (list, dict, set, tuple, frozenset, deque))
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


def is_code(identity: Identity) -> bool:
    return issubclass(identity.kind, (type, ModuleType, FunctionType))


def is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and is_scalar(one) and one == other)


def stored_attribute(owner: Any, name: str) -> tuple[Any, Any]:
    """Its value, and the class or module that holds it if one does."""
    kind = type(owner)
    if name[:2] == "__" and name[-2:] != "__":
        name = f"_{name_of(kind).lstrip('_')}{name}"
    if (fields := namespace_of(owner)) is not None and name in fields:
        return fields[name], owner if kind is ModuleType else None
    try:
        value = attribute_of(owner, name)
    except AttributeError:  # an empty slot
        return MISSING, None
    bases = () if value is MISSING else mro_of(owner if issubclass(kind, type) else kind)
    return value, next((base for base in bases if members_of(base).get(name, MISSING) is value), None)


def stored_item(owner: Any, key: Any) -> Any:
    kind = type(owner)
    if kind is list or kind is tuple:
        return owner[key] if type(key) is int and -len(owner) <= key < len(owner) else MISSING
    if not issubclass(kind, dict) or dict.__len__(owner) > _MAX_KEYS:
        return MISSING
    if not is_scalar(key):
        is_member = "enum" in map(package_of, mro_of(type(key)))  # these are equal only to themselves
        if kind is not dict or not is_member or any(type(other) is not type(key) for other in owner):
            return MISSING
        return next((item for other, item in owner.items() if other is key), ABSENT)
    if not SCALARS.issuperset(map(id, map(type, dict.keys(owner)))):  # such a key would be asked if it is equal
        return MISSING
    return dict.get(owner, key, ABSENT if kind is dict or kind is OrderedDict else MISSING)
