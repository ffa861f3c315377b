"""Short descriptions of live values. No project code runs for them: a `__repr__` or a property can do anything."""

from __future__ import annotations

from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

MISSING = object()

_MAX_TEXT = 200
_MAX_ITEMS = 5
_BRACKETS = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}
_PLAIN_MODULES = ("datetime", "decimal", "fractions", "pathlib", "pathlib._local", "uuid")


def look_up(frame: FrameType, expression: str) -> Any:
    """The value of `name` or `name.attribute`, where it is data that can be read without running anything."""
    name, _, attribute = expression.partition(".")
    value = frame.f_locals.get(name, frame.f_globals.get(name, MISSING))
    if attribute:
        value = fields_of(value).get(attribute, MISSING)
    is_code = issubclass(type(value), (type, FunctionType, ModuleType, type(len)))
    return MISSING if is_code else value


def describe_value(value: Any, depth: int = 2) -> str:
    kind = type(value)
    if kind is str or kind is bytes:
        return repr(value) if len(value) <= _MAX_TEXT else f"{value[:_MAX_TEXT]!r}…"
    if kind is int:
        return repr(value) if value.bit_length() < 300 else f"<an int of {value.bit_length()} bits>"
    if value is None or any(kind is plain for plain in (bool, float, complex, range)):
        return repr(value)
    for container, brackets in _BRACKETS.items():
        if issubclass(kind, container):
            return _describe_container(value, container, brackets, depth)
    if kind.__module__ in _PLAIN_MODULES and fields_of(value).get("tzinfo") is None:
        return str(value)[:_MAX_TEXT]
    fields = fields_of(value)
    if isinstance(fields.get("_name_"), str):
        return f"{kind.__name__}.{fields['_name_']}"
    public = [name for name in islice(fields, 50) if isinstance(name, str) and not name.startswith("_")]
    if depth < 2 or not public or len(public) > _MAX_ITEMS:
        return f"<{kind.__name__}>"
    return f"{kind.__name__}({', '.join(f'{name}={describe_value(fields[name], 0)}' for name in public)})"


def _describe_container(value: Any, container: Any, brackets: str, depth: int) -> str:
    size = container.__len__(value)
    if size == 0:
        return repr(container())
    if depth == 0:
        return f"{brackets[0]}…{brackets[1]}"
    if container is dict:
        pairs = islice(dict.items(value), _MAX_ITEMS)
        parts = [f"{describe_value(key, 0)}: {describe_value(item, depth - 1)}" for key, item in pairs]
    else:
        parts = [describe_value(item, depth - 1) for item in islice(container.__iter__(value), _MAX_ITEMS)]
    if size > _MAX_ITEMS:
        parts.append(f"… {size - _MAX_ITEMS} more")
    if container is tuple and size == 1:
        return f"({parts[0]},)"
    return brackets[0] + ", ".join(parts) + brackets[1]


def fields_of(value: Any) -> dict[Any, Any]:
    """An object's own attributes, found without asking it."""
    for kind in type.__dict__["__mro__"].__get__(type(value)):
        slot = vars(kind).get("__dict__")
        if type(slot).__name__ in ("getset_descriptor", "member_descriptor"):
            fields = slot.__get__(value)
            return fields if type(fields) is dict else {}
    return {}
