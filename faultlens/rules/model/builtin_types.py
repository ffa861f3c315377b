"""Whether a value is sure to be of a built-in type, whose comparisons nobody can have redefined."""

import ast
from typing import Any

from faultlens.engine.syntax.nodes import text_of
from faultlens.engine.syntax.scopes import Binding
from faultlens.rules.model.module import SourceModule

_TYPES = ("str", "bytes", "bytearray", "int", "float", "complex", "bool", "list", "dict", "set", "frozenset", "tuple")
_TYPE_NAMES = frozenset({*(f"builtins.{n}" for n in (*_TYPES, "range")), *(f"typing.{n.title()}" for n in _TYPES)})
_TYPE_NAMES |= {"typing.FrozenSet", "typing.Literal", "typing.Text"}
_MAKERS = _TYPE_NAMES | {f"builtins.{n}" for n in ("len", "repr", "sorted", "input", "isinstance", "chr", "ord")}
_DISPLAYS = (ast.Constant, ast.JoinedStr, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.ListComp, ast.SetComp)
_MAX_DEPTH = 8


def has_builtin_type(module: SourceModule, node: ast.expr | None, depth: int = 0) -> bool:
    """Annotations are believed."""
    if depth > _MAX_DEPTH:
        return False
    if isinstance(node, (*_DISPLAYS, ast.DictComp)):
        return True
    if isinstance(node, ast.IfExp | ast.BoolOp):
        options = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
        return all(has_builtin_type(module, option, depth + 1) for option in options)
    if isinstance(node, ast.Call):
        return _returns_builtin(module, node, depth)
    if isinstance(node, ast.Attribute):
        return _is_builtin_field(module, node)
    return isinstance(node, ast.Name) and _is_builtin_variable(module, node, depth)


def _returns_builtin(module: SourceModule, call: ast.Call, depth: int) -> bool:
    name = module.named_calls.get(call)
    if name in ("os.getenv", "os.environ.get"):
        return not call.keywords and all(has_builtin_type(module, value, depth + 1) for value in call.args[1:])
    if isinstance(call.func, ast.Name) and len(bindings := module.bindings(call.func)) == 1:
        function = bindings[0].node
        is_plain = isinstance(function, ast.FunctionDef) and not function.decorator_list
        return is_plain and _names_builtin(module, function.returns, function)
    return name in _MAKERS


def _is_builtin_variable(module: SourceModule, name: ast.Name, depth: int) -> bool:
    bindings = module.bindings(name)
    if any(_is_annotated(module, binding) for binding in bindings):
        # A value that the annotation does not cover is a common way to convert an argument.
        return all(_is_annotated(module, b) or _is_given_builtin(module, b, depth) for b in bindings)
    owner = module.scope(name).owner_of(name.id)
    values = [module.assigned_value(binding.node) for binding in bindings]
    # A global that is only ever None here is waiting for another module to set it.
    is_placeholder = all(isinstance(value, ast.Constant) and value.value is None for value in values)
    if owner is None or owner.kind == "class" or (owner.kind == "module" and is_placeholder):
        return False
    return all(_is_given_builtin(module, binding, depth) for binding in bindings)


def _is_given_builtin(module: SourceModule, binding: Binding, depth: int) -> bool:
    return binding.kind == "variable" and has_builtin_type(module, module.assigned_value(binding.node), depth + 2)


def _is_annotated(module: SourceModule, binding: Binding) -> bool:
    holder = binding.node if binding.kind == "parameter" else module.parent(binding.node)
    annotation = getattr(holder, "annotation", None)
    return annotation is not None and _names_builtin(module, annotation, annotation)


def _is_builtin_field(module: SourceModule, node: ast.Attribute) -> bool:
    method = module.scope(node)
    if not (isinstance(node.value, ast.Name) and node.value.id == "self" and method.kind == "function"):
        return False
    # Under a decorator such as an ORM's hybrid property, `self` can be the class, and the field a column.
    if method.parent is None or method.parent.kind != "class" or method.node.decorator_list:
        return False
    bindings = method.parent.bindings.get(node.attr, [])
    return bool(bindings) and all(_is_annotated(module, binding) for binding in bindings)


def _names_builtin(module: SourceModule, annotation: Any, place: ast.AST) -> bool:
    if (quoted := text_of(annotation)) is not None:
        try:
            return _names_builtin(module, ast.parse(quoted.strip(), mode="eval").body, place)
        except (SyntaxError, ValueError):
            return False
    if isinstance(annotation, ast.Constant):
        return annotation.value is None
    if isinstance(annotation, ast.BinOp):
        return all(_names_builtin(module, side, place) for side in (annotation.left, annotation.right))
    if isinstance(annotation, ast.Subscript):
        generic = module.qualified_name(annotation.value, place)
        members = getattr(annotation.slice, "elts", [annotation.slice])
        if generic in ("typing.Optional", "typing.Union", "typing.Final", "typing.Annotated"):
            types = members[:1] if generic == "typing.Annotated" else members
            return all(_names_builtin(module, member, place) for member in types)
        return generic in _TYPE_NAMES
    return module.qualified_name(annotation, place) in _TYPE_NAMES
