"""Writes live values as `repr` would, cut to a length. No project code runs for it: a `__repr__` can do anything.

So an object of the project is written like a dataclass, from the fields that it holds.
"""

from __future__ import annotations

import re
import sys
from collections import OrderedDict, deque
from collections.abc import Iterable
from itertools import islice
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .expressions import look_up
from .objects import MISSING, class_member, fields_of, is_scalar, members_of, module_of, mro_of, name_of, package_of
from .tables import LIBRARIES, describe_table

__all__ = ["MISSING", "describe_value", "fields_of", "look_up", "shown_fields"]

_MAX_TEXT = 200  # more than the room, since a secret that is cut short may not be recognised
_FEW_FIELDS = 6
_MAX_FIELDS = 500
_MAX_REORDERED = 1000
_INSTALLED = re.compile(r"(?:site|dist)-packages|[/\\](?:python3\.\d+t?|Lib)[/\\]")
_HIDES_ITS_VALUE = re.compile("secret|sensitive|hidden|masked|pass|key|token|credential|auth", re.IGNORECASE)
_BRACKETS = ((list, "[]"), (tuple, "()"), (dict, "{}"), (set, "{}"), (frozenset, "{}"), (deque, "[]"))
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_PLAIN_MODULES = ("fractions", "ipaddress", "pathlib", "pathlib._local", "re", "uuid", "zoneinfo")
_PANDAS_SCALARS = ("Timestamp", "Timedelta", "Period", "NAType", "NaTType")
_TIME_ZONE_PACKAGES = ("builtins", "datetime", "zoneinfo", "pytz", "dateutil")


def describe_value(value: Any, depth: int = 6, room: int = 100) -> str:
    """Containers and objects are opened `depth` levels down, and stop listing after about `room` characters."""
    if is_scalar(value):
        return _scalar(value)
    try:
        return _describe(value, depth, room)
    except Exception:  # it is half built, another thread has changed it, or the stack is nearly full
        return f"<{name_of(type(value))}>"


def _scalar(value: Any) -> str:
    kind = type(value)
    if (kind is str or kind is bytes) and len(value) > _MAX_TEXT:
        return f"{value[:_MAX_TEXT]!r}…"
    if kind is int and value.bit_length() >= 300:
        return f"<an int of {value.bit_length()} bits>"
    return repr(value)


def _describe(value: Any, depth: int, room: int) -> str:
    kind = type(value)
    for container, brackets in _BRACKETS:
        if issubclass(kind, container) and not _tuple_fields(value):
            return _container(value, container, brackets, depth, room)
    if any(kind is view for view in _DICT_VIEWS):
        return f"{name_of(kind)}([{_items(value, len(value), depth, room)}])"
    packages = set(map(package_of, mro_of(kind)))
    if "enum" in packages and not issubclass(kind, type):
        fields = fields_of(value)
        return f"<{name_of(kind)}.{fields['_name_']}: {describe_value(fields['_value_'], 0)}>"
    text = _library_value(value, depth, room) if packages.intersection(LIBRARIES) else None
    return text or _standard_value(value) or _object(value, depth, room)


def _container(value: Any, container: Any, brackets: str, depth: int, room: int) -> str:
    kind, size = type(value), container.__len__(value)
    if container is dict and depth > 0:
        parts = _within(room, size, _pairs(value), ": ", depth)
    else:
        parts = _items(container.__iter__(value), size, depth, room)
    text = f"{brackets[0]}{parts}{',' if container is tuple and size == 1 and depth > 0 else ''}{brackets[1]}"
    if container is set or container is frozenset:
        return text if kind is set and size else f"{name_of(kind)}({text if size else ''})"
    has_own_name = container is deque or class_member(kind, "__repr__") is not container.__dict__["__repr__"]
    return f"{name_of(kind)}({text})" if has_own_name else text


def _pairs(value: Any) -> Iterable[tuple[str, Any]]:
    pairs: Iterable[tuple[Any, Any]] = dict.items(value)
    is_ordered = issubclass(type(value), OrderedDict) and dict.__len__(value) <= _MAX_REORDERED
    if is_ordered and all(map(is_scalar, dict.keys(value))):  # its own order is found by hashing the keys
        pairs = OrderedDict.items(value)
    return ((describe_value(key, 2, 60), item) for key, item in pairs)


def _items(items: Iterable[Any], size: int, depth: int, room: int) -> str:
    if depth <= 0:
        return "…" if size else ""
    return _within(room, size, (("", item) for item in items), "", depth)


def _within(room: int, size: int, entries: Iterable[tuple[str, Any]], separator: str, depth: int) -> str:
    """As many of the entries as there is room for, and then how many are left."""
    parts: list[str] = []
    for label, item in entries:
        if parts and room <= 0:
            break
        parts.append(label + separator + describe_value(item, depth - 1, room - len(label)))
        room -= len(parts[-1]) + 2
    if size > len(parts):
        parts.append(f"… {size - len(parts)} more")
    return ", ".join(parts)


def _library_value(value: Any, depth: int, room: int) -> str | None:
    kind = type(value)
    if package_of(kind) == "pandas" and name_of(kind) in _PANDAS_SCALARS:
        return repr(value) if package_of(type(getattr(value, "tzinfo", None))) in _TIME_ZONE_PACKAGES else None
    if package_of(kind) == "numpy" and "generic" in map(name_of, mro_of(kind)) and value.dtype.kind not in "VO":
        return repr(value)[:_MAX_TEXT]
    return describe_table(
        value,
        lambda part: describe_value(part, max(depth - 1, 2), room // 2),
        lambda first, size: f"[{_items(first, size, depth, room // 2)}]",
    )


def _standard_value(value: Any) -> str | None:
    """For the standard library's values, and for the project's subclasses of them."""
    kind = type(value)
    if kind is BuiltinFunctionType:
        return f"<built-in function {value.__name__}>"
    if module_of(kind) == "unittest.mock":
        return f"<{name_of(kind)}>"
    if kind is range or module_of(kind) in _PLAIN_MODULES:
        return repr(value)[:_MAX_TEXT]
    if issubclass(kind, type):
        return str(type.__repr__(value))
    if kind is FunctionType:
        return f"<function {value.__qualname__}>"
    if kind is ModuleType:
        return f"<module {describe_value(fields_of(value).get('__name__'))}>"
    if kind is bytearray:
        return f"bytearray({_scalar(bytes(value[: _MAX_TEXT + 1]))})"
    if issubclass(kind, BaseException):
        arguments = BaseException.__dict__["args"].__get__(value)
        return f"{name_of(kind)}({_items(arguments, len(arguments), 2, _MAX_TEXT)})"
    for base in (str, bytes, int, float):
        if issubclass(kind, base):
            text = _scalar(members_of(base)["__getnewargs__"](value)[0])  # the same value, of the base class
            return text if class_member(kind, "__repr__") is base.__dict__["__repr__"] else f"{name_of(kind)}({text})"
    for base in mro_of(kind):
        if module_of(base) in ("datetime", "decimal") and "__repr__" in members_of(base):
            zone = members_of(base)["tzinfo"].__get__(value) if "tzinfo" in members_of(base) else None
            if package_of(type(zone)) not in _TIME_ZONE_PACKAGES:
                parts = (class_member(base, part) for part in ("year", "month", "day", "hour", "minute", "second"))
                numbers = ", ".join(str(part.__get__(value)) for part in parts if part is not MISSING)
                return f"datetime.{name_of(base)}({numbers}, tzinfo=<{name_of(type(zone))}>)"
            return str(members_of(base)["__repr__"](value))[:_MAX_TEXT]
    return None


def _element(element: Any, depth: int, room: int) -> str:
    parts = [f"{name}={describe_value(text)}" for name in ("text", "tail") if (text := getattr(element, name))]
    if len(element):
        parts.append(f"[{_items(iter(element), len(element), min(depth, 2), room)}]")
    return f"<{' '.join(['Element', describe_value(element.tag), *parts])}>"


def _object(value: Any, depth: int, room: int) -> str:
    kind, fields = type(value), shown_fields(value)
    name = name_of(kind)
    if (module_of(kind), name) == ("xml.etree.ElementTree", "Element"):
        return _element(value, depth, room)
    if (module_of(kind), name) == ("sqlite3", "Row"):
        return f"Row({describe_value(dict(zip(value.keys(), value)), depth, room)})"
    if (module_of(kind), name) == ("sqlalchemy.engine.row", "Row"):
        return describe_value(tuple(value), depth, room)
    if "django.db.models.query" in map(module_of, mro_of(kind)) and "_result_cache" in fields_of(value):
        rows = fields_of(value)["_result_cache"]
        if rows is None:
            return f"<{name} of {name_of(fields['model'])}, not fetched>"
        return f"<{name} {describe_value(rows, depth, room)}>"
    if not fields:
        return f"<{name}, not loaded>" if "_sa_instance_state" in fields_of(value) else f"<{name}>"
    if depth <= 0:
        return f"{name}(…)"
    room -= len(name)
    if len(fields) > _FEW_FIELDS:  # not all will fit, and flags say the least
        fields = dict(sorted(fields.items(), key=lambda pair: pair[1] is None or type(pair[1]) is bool))
    text = _within(room, len(fields), fields.items(), "=", depth)
    if len(text) > room and depth > 1:  # more of its own fields say more than the inside of the first
        text = _within(room, len(fields), fields.items(), "=", 1)
    return f"{name}({text})"


def shown_fields(value: Any) -> dict[str, Any]:
    """An object's public fields, or else its private ones, without those that its class keeps out of its `repr`."""
    if names := _tuple_fields(value):
        return dict(zip(names, tuple.__iter__(value)))
    fields = fields_of(value)
    if type(extra := fields.get("__pydantic_extra__")) is dict:
        fields = {**fields, **extra}
    hidden = _hidden_fields(type(value))
    shown = [name for name in islice(fields, _MAX_FIELDS) if type(name) is str and name not in hidden]
    public = [name for name in shown if not name.startswith("_")]
    if not public and _may_show_private_fields(type(value)):
        public = [name for name in shown if not name.startswith(("__", "_sa_"))]
    return {name: fields[name] for name in public}


def _may_show_private_fields(kind: type) -> bool:
    """A library's mean nothing to the reader, and some classes exist to hide theirs."""
    file = fields_of(sys.modules.get(module_of(kind))).get("__file__")
    is_installed = type(file) is not str or _INSTALLED.search(file) is not None
    return not is_installed and _HIDES_ITS_VALUE.search(name_of(kind)) is None


def _tuple_fields(value: Any) -> tuple[str, ...]:
    """The names in a named tuple."""
    names = class_member(type(value), "_fields") if issubclass(type(value), tuple) else None
    return names if type(names) is tuple and all(type(name) is str for name in names) else ()


def _hidden_fields(kind: type) -> list[str]:
    """Those declared with `repr=False`, under dataclasses, pydantic or attrs."""
    declared: dict[Any, Any] = {}
    for table in ("__dataclass_fields__", "__pydantic_fields__", "__attrs_attrs__"):
        found = class_member(kind, table)
        if type(found) is dict:
            declared.update(found)
        elif issubclass(type(found), tuple):
            declared.update((fields_of(one).get("name"), one) for one in tuple.__iter__(found))
    return [name for name, field in declared.items() if fields_of(field).get("repr") is False]
