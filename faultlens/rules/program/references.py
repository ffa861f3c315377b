"""What a call or attribute in one file refers to, in a form that the index can resolve later."""

import ast
from functools import cached_property
from typing import Any

from faultlens.engine.index.symbols import Parameter
from faultlens.engine.syntax.nodes import dotted, last_name, root_of
from faultlens.engine.syntax.scopes import Scope, parameters_with_kinds
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.standard_library import is_standard

# The scope that binds the first name, a dotted name, and how the last name is reached from what precedes it.
Reference = tuple[str, str, str]
DIRECTLY = ""
ON_NEW_INSTANCE = "new"  # of exactly that class
ON_INSTANCE = "self"  # of that class or a subclass
ON_CLASS = "cls"  # that class or a subclass
ON_SUPER = "super"


class References:
    """Makes a Reference of the calls and names in one file."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._callees: dict[ast.Call, Reference | None] = {}

    def callee(self, call: ast.Call) -> Reference | None:
        """None unless it may be a function or class of the project."""
        if call not in self._callees:
            self._callees[call] = self._callee(call.func)
        return self._callees[call]

    def parameters_nearby(self, call: ast.Call) -> tuple[Parameter, ...] | None:
        """What the caller must supply, if the callee is an ordinary function of this file or method of this class."""
        function = call.func
        own = self.class_of_self(function.value) if isinstance(function, ast.Attribute) else None
        if own:
            bindings = own[0].bindings.get(last_name(function), [])
        else:
            bindings = self._module.bindings(function) if isinstance(function, ast.Name) else []
        if len(bindings) != 1 or type(bindings[0].node) is not ast.FunctionDef or bindings[0].node.decorator_list:
            return None
        rows = parameters_with_kinds(bindings[0].node)
        supplied = rows[1:] if own and own[1] == ON_INSTANCE else rows
        return tuple((parameter.arg, kind, "..." if default else None, None) for parameter, kind, default in supplied)

    def _callee(self, function: ast.expr) -> Reference | None:
        if isinstance(function, ast.Attribute) and (receiver := self.type_of(function.value)):
            scope, name, access = receiver
            return scope, f"{name}.{function.attr}", access
        return self.named(function)

    def named(self, node: ast.expr | None) -> Reference | None:
        """For a dotted name that starts at a definition, a module-level variable or an import of ours."""
        root = root_of(node)
        if not isinstance(root, ast.Name) or root not in self._module.walk.scope_of:
            return None
        owner = self._module.scope(root).owner_of(root.id)
        if owner is None:
            return ("", dotted(node) or "", DIRECTLY) if self._module.has_star_import else None
        bindings = owner.bindings[root.id]
        if owner.kind == "class" or (owner.parent and any(b.kind in ("parameter", "variable") for b in bindings)):
            return None
        if bindings[0].kind == "import" and is_standard(self._module.imported_name(bindings[0].node)):
            return None
        return owner.name, dotted(node) or "", DIRECTLY

    def receiver_of(self, scope: Scope) -> tuple[str, Scope, str] | None:
        """For a method: the name of its first parameter, its class, and whether that parameter is the class."""
        if scope.kind != "function" or scope.parent is None or scope.parent.kind != "class":
            return None
        decorators = {last_name(decorator) for decorator in scope.node.decorator_list}
        positional = scope.node.args.posonlyargs or scope.node.args.args
        if not positional or "staticmethod" in decorators:
            return None
        name = positional[0].arg
        if scope.node.name in ("setup_class", "teardown_class") and not decorators:  # pytest passes the class
            return None
        if "classmethod" in decorators or scope.node.name in ("__new__", "__init_subclass__", "__class_getitem__"):
            return name, scope.parent, ON_CLASS
        return (name, scope.parent, ON_INSTANCE) if name == "self" else None

    def class_of_self(self, node: ast.expr) -> tuple[Scope, str] | None:
        """If the node is a method's first parameter: the class, and whether the parameter is the class itself."""
        return self._reads_of_self.get(node)

    def instance_of(self, value: ast.expr | None) -> Reference | None:
        """For `Class(...)`."""
        made = self.named(value.func) if isinstance(value, ast.Call) else None
        return made and (made[0], made[1], ON_NEW_INSTANCE)

    def type_of(self, node: ast.expr) -> Reference | None:
        """The class of the project that the value belongs to, and how surely."""
        if isinstance(node, ast.Call):
            if self._module.named_calls.get(node) != "builtins.super":
                return self.instance_of(node)
            receiver = self._receivers.get(self._module.scope(node))
            is_plain = receiver and (not node.args or dotted(node.args[0]) == receiver[1].node.name)
            return (
                _class_reference(receiver[1], ON_SUPER) if receiver and is_plain and receiver[2] != ON_CLASS else None
            )
        if isinstance(node, ast.Attribute):
            own = self.class_of_self(node.value)
            return self._field_types.get((own[0], node.attr)) if own else None
        if own := self.class_of_self(node):
            return _class_reference(*own)
        return self._variable_type(node) if isinstance(node, ast.Name) else None

    def _variable_type(self, node: ast.Name) -> Reference | None:
        bindings = self._module.bindings(node)
        if len(bindings) != 1:
            return None
        kind, place = bindings[0]
        if kind == "parameter":
            arguments = self._module.parent(place).args
            declared = None if place in (arguments.vararg, arguments.kwarg) else self.named(place.annotation)
            return declared and (declared[0], declared[1], ON_INSTANCE)
        return self.instance_of(self._module.assigned_value(place)) if kind == "variable" else None

    @cached_property
    def _receivers(self) -> dict[Scope, tuple[str, Scope, str]]:
        return {scope: found for scope in self._module.walk.scopes if (found := self.receiver_of(scope))}

    @cached_property
    def _reads_of_self(self) -> dict[ast.expr, tuple[Scope, str]]:
        return {
            read: (cls, access)
            for scope, (name, cls, access) in self._receivers.items()
            if len(scope.bindings.get(name, ())) == 1
            for read in scope.reads.get(name, ())
        }

    @cached_property
    def _field_types(self) -> dict[tuple[Scope, str], Reference | None]:
        """The class of each `self.name` that is always given the same kind of object."""
        types: dict[tuple[Scope, str], Reference | None] = {}
        for node in self._module.nodes(ast.Attribute):
            if type(node.ctx) is ast.Store and (own := self.class_of_self(node.value)):
                value = self._module.assigned_value(node)
                found = self._variable_type(value) if isinstance(value, ast.Name) else self.instance_of(value)
                found = found and (found[0], found[1], ON_INSTANCE)
                if types.setdefault((own[0], node.attr), found) != found:
                    types[own[0], node.attr] = None
        return types


def _class_reference(scope: Any, access: str) -> Reference:
    return scope.parent.name, scope.node.name, access
