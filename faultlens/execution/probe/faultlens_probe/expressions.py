"""Finds the value of `order.customer.country` or `row["key"]` in a frame, where that is stored data.

Whatever would have to be computed or loaded, by a property or from a database, is MISSING.
"""

from __future__ import annotations

import ast
import functools
from types import BuiltinFunctionType, FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from .objects import MISSING, class_member, fields_of, is_scalar, module_of, name_of, namespace_of, package_of
from .tables import labelled_item

_CODE = (type, FunctionType, MethodType, BuiltinFunctionType, ModuleType)
_MAX_KEYS_SEARCHED = 1000
_parse = ast.parse  # taken now, since a test may replace it


def look_up(frame: FrameType, expression: str) -> Any:
    """The value of a name with any attributes and subscripts after it. MISSING also for functions and classes."""
    found, value = look_up_start(frame.f_locals, frame.f_globals, expression)
    return value if found == expression else MISSING


def look_up_start(local: Any, shared: dict[str, Any], expression: str) -> tuple[str, Any]:
    """The longest start of the expression that can be read, and its value: `order` if `order.total` is a property."""
    found, value = "", MISSING
    for text, how, key in _steps(expression):
        try:
            if how == "name":
                # The body of a class may have any mapping for its names.
                names = local if package_of(type(local)) == "builtins" else {}
                inner = names[key] if key in names else dict.get(shared, key, MISSING)
            elif how == "attribute":
                inner = attribute_of(value, key)
            elif how == "constant":
                inner = item_of(value, key)
            else:
                read, index = look_up_start(local, shared, key)
                inner = item_of(value, index) if read == key else MISSING
        except Exception:  # the object is half built, or another thread has changed it
            break
        if inner is MISSING:
            break
        found, value = text, inner
    return ("", MISSING) if issubclass(type(value), _CODE) else (found, value)


@functools.lru_cache(maxsize=1000)
def _steps(expression: str) -> list[tuple[str, str, Any]]:
    """For each step, the expression so far, the kind of step and its name or key. Empty for other expressions."""
    try:
        node = _parse(expression, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return []
    steps: list[tuple[str, str, Any]] = []
    while True:
        text = ast.unparse(node) if steps else expression
        if isinstance(node, ast.Name):
            return [(text, "name", node.id), *reversed(steps)]
        if isinstance(node, ast.Attribute):
            steps.append((text, "attribute", node.attr))
        elif isinstance(node, ast.Subscript):
            try:
                steps.append((text, "constant", ast.literal_eval(node.slice)))
            except (ValueError, TypeError):
                steps.append((text, "variable", ast.unparse(node.slice)))
        else:
            return []
        node = node.value


def attribute_of(value: Any, name: str) -> Any:
    kind = type(value)
    if issubclass(kind, type):
        return _unless_computed(class_member(value, name))
    member, namespace = class_member(kind, name), namespace_of(value) or {}
    if type(member) is MemberDescriptorType:
        return member.__get__(value)
    if issubclass(kind, tuple) and name_of(type(member)) == "_tuplegetter":
        return member.__get__(value)
    if package_of(type(member)) == "django" and name not in namespace:  # a related row, if it has been fetched
        return fields_of(namespace.get("_state")).get("fields_cache", {}).get(name, MISSING)
    # The columns of these two keep their values in the instance, once they are loaded.
    is_column = package_of(type(member)) in ("django", "sqlalchemy")
    if member is not MISSING and class_member(type(member), "__set__") is not MISSING and not is_column:
        return MISSING
    if name in namespace:
        return namespace[name]
    if member is MISSING and class_member(kind, "__pydantic_extra__") is not MISSING:
        fields = fields_of(value)
        return {**(fields["__pydantic_extra__"] or {}), **(fields["__pydantic_private__"] or {})}.get(name, MISSING)
    return _unless_computed(member)


def _unless_computed(member: Any) -> Any:
    is_descriptor = class_member(type(member), "__get__") is not MISSING
    return MISSING if is_descriptor and type(member) is not FunctionType else member


def item_of(value: Any, key: Any) -> Any:
    """A missing key makes no entry in a `defaultdict`."""
    kind = type(value)
    getter = class_member(kind, "__getitem__")
    if getter is dict.__dict__["__getitem__"]:
        if is_scalar(key) or (type(key) is tuple and all(map(is_scalar, key))):
            return dict.get(value, key, MISSING)
        if dict.__len__(value) <= _MAX_KEYS_SEARCHED:  # by identity, since its hash is the project's code
            return next((item for one, item in dict.items(value) if one is key), MISSING)
        return MISSING
    if type(key) is int and any(getter is one.__dict__["__getitem__"] for one in (list, tuple, str, bytes)):
        return getter(value, key)
    if (module_of(kind), name_of(kind)) == ("sqlite3", "Row") and is_scalar(key):
        return value[key]
    return labelled_item(value, key)
