"""Whether a value is sure to be of a built-in type, whose comparisons nobody can have redefined."""

import ast
from typing import Any

from faultlens.engine.syntax.nodes import dotted, text_of
from faultlens.engine.syntax.scopes import Binding, Scope, parameters
from faultlens.rules.source.module import SourceModule

_TYPES = ("str", "bytes", "bytearray", "int", "float", "complex", "bool", "list", "dict", "set", "frozenset", "tuple")
_TYPE_NAMES = frozenset({*(f"builtins.{n}" for n in (*_TYPES, "range")), *(f"typing.{n.title()}" for n in _TYPES)})
_TYPE_NAMES |= {"typing.FrozenSet", "typing.Literal", "typing.Text"}
MAKERS = _TYPE_NAMES | {f"builtins.{n}" for n in ("len", "repr", "sorted", "input", "isinstance", "chr", "ord")}
_DISPLAYS = (
    ast.Constant,
    ast.JoinedStr,
    ast.List,
    ast.Tuple,
    ast.Dict,
    ast.Set,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
)
_MAX_DEPTH = 8


class BuiltinTypes:
    """The expressions of one file that have such a type. Annotations are believed."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._variables: dict[tuple[Scope, str], bool] = {}

    def is_sure(self, node: ast.expr | None, depth: int = 0) -> bool:
        if depth > _MAX_DEPTH:
            return False
        if isinstance(node, ast.IfExp | ast.BoolOp):
            options = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
            return all(self.is_sure(option, depth + 1) for option in options)
        if isinstance(node, ast.Call):
            return self._is_result(node, depth)
        if isinstance(node, ast.Attribute):
            return self._is_field(node)
        if isinstance(node, ast.Name):
            owner = self._module.scope(node).owner_of(node.id)
            # In a class body, an annotation is about the instances, and the name itself may be an ORM's column.
            return owner is not None and owner.kind != "class" and self._is_variable(owner, node.id, depth)
        return isinstance(node, _DISPLAYS)

    def _is_result(self, call: ast.Call, depth: int) -> bool:
        name = self._module.sole_meaning(call.func)
        if name in ("os.getenv", "os.environ.get"):
            is_plain = not call.keywords and not any(isinstance(value, ast.Starred) for value in call.args)
            return is_plain and all(self.is_sure(value, depth + 1) for value in call.args[1:])
        if isinstance(call.func, ast.Name) and len(bindings := self._module.bindings(call.func)) == 1:
            function = bindings[0].node
            is_plain = isinstance(function, ast.FunctionDef) and not function.decorator_list
            return is_plain and _names_builtin(self._module, function.returns, function)
        return name in MAKERS

    def _is_variable(self, owner: Scope, name: str, depth: int) -> bool:
        if (owner, name) not in self._variables:
            self._variables[owner, name] = False  # for a variable that is assigned from itself
            others = [binding for binding in owner.bindings[name] if not self._is_annotated(binding)]
            # Any file can set a global, so only an annotation says what it holds.
            is_settled = owner.kind == "function" or len(others) < len(owner.bindings[name])
            # A value that the annotation does not cover is a common way to convert an argument.
            self._variables[owner, name] = is_settled and all(
                kind == "variable" and self.is_sure(self._module.assigned_value(node), depth + 2)
                for kind, node in others
            )
        return self._variables[owner, name]

    def _is_field(self, node: ast.Attribute) -> bool:
        method = self._module.scope(node)
        if dotted(node.value) != "self" or method.kind != "function" or method.parent is None:
            return False
        # Under a decorator such as an ORM's hybrid property, `self` can be the class, and the field a column.
        if method.parent.kind != "class" or method.node.decorator_list or method.node.name in method.parent.reads:
            return False
        is_receiver = [binding.node for binding in method.bindings.get("self", ())] == parameters(method.node)[:1]
        bindings = method.parent.bindings.get(node.attr, [])
        return is_receiver and bool(bindings) and all(map(self._is_annotated, bindings))

    def _is_annotated(self, binding: Binding) -> bool:
        holder = binding.node if binding.kind == "parameter" else self._module.parent(binding.node)
        annotation = getattr(holder, "annotation", None)
        return annotation is not None and _names_builtin(self._module, annotation, annotation)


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
        generic = module.sole_meaning(annotation.value, place)
        members = getattr(annotation.slice, "elts", [annotation.slice])
        if generic in ("typing.Optional", "typing.Union", "typing.Final", "typing.Annotated"):
            types = members[:1] if generic == "typing.Annotated" else members
            return all(_names_builtin(module, member, place) for member in types)
        return generic in _TYPE_NAMES
    return module.sole_meaning(annotation, place) in _TYPE_NAMES
