"""The built-in type of an expression, where the code and the stubs show it."""

import ast
import builtins
import functools
from collections.abc import Iterable
from typing import Any

from faultlens.engine.syntax.nodes import is_none
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.exits import FALLS_THROUGH, Exits
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.reaching import flows
from faultlens.rules.source.signatures import shape_of

_VALUES: list[Any] = ["a", b"a", 1, 1.5, True, None, [1], (1,), {1: 1}, {1}, frozenset({1}), range(1)]
_VALUES += [{}.keys(), {}.values(), {}.items(), map(str, ()), filter(None, ()), zip(strict=True), (one for one in "")]
SAMPLES: dict[str, Any] = {type(value).__name__: value for value in _VALUES}  # one value of each type that is followed

_OF_DISPLAYS: dict[type, type] = {
    **dict.fromkeys((ast.List, ast.ListComp), list),
    **dict.fromkeys((ast.Dict, ast.DictComp), dict),
    **dict.fromkeys((ast.Set, ast.SetComp), set),
    ast.JoinedStr: str,
    ast.Tuple: tuple,
    ast.GeneratorExp: type(SAMPLES["generator"]),
}
# A stub that says `tuple` or `float` may well mean a named tuple or an integer.
_OF_STUBS: dict[str, type] = {
    **{name: type(SAMPLES[name]) for name in ("str", "bytes", "int", "bool", "list")},
    **{name: type(SAMPLES[name]) for name in ("dict_keys", "dict_values", "dict_items")},
    "LiteralString": str,
}
_NUMBERS = (bool, int, float)
_MAX_DEPTH = 8
_TESTS_OF_A_TYPE = ("builtins.isinstance", "builtins.hasattr", "builtins.type", "builtins.callable")


class ExactTypes:
    """For the expressions of one file. A variable has a type if every value that can reach the read has it.

    None is no such type: `nones.py` follows it.
    """

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._known: dict[ast.AST, type | None] = {}
        self._callees: dict[ast.Call, str | None] = {}
        self._untyped: dict[tuple[Scope, str], bool] = {}
        self._depth = 0

    def of(self, node: Any) -> type | None:
        kind = type(node)
        if kind is ast.Constant:
            return None if node.value is None or type(node.value).__name__ not in SAMPLES else type(node.value)
        work_out = _WORK_OUT.get(kind)
        if work_out is None:
            return _OF_DISPLAYS.get(kind)
        if node not in self._known and self._depth < _MAX_DEPTH:
            self._known[node] = None  # for a value that is made from itself
            self._depth += 1
            self._known[node] = work_out(self, node)
            self._depth -= 1
        return self._known.get(node)

    def of_all(self, nodes: Iterable[Any]) -> type | None:
        found = None
        for node in nodes:
            if (kind := self.of(node)) is None or found not in (None, kind):
                return None
            found = kind
        return found

    def declared_callee(self, call: ast.Call) -> str | None:
        """The name under which a stub may declare what is called."""
        if call not in self._callees:
            self._callees[call] = None
            if call in self._module.named_calls:
                name = self._module.sole_meaning(call.func)
                # In `str.join(separator, parts)`, the first argument is `self`.
                self._callees[call] = None if not name or self._module.stubs.is_method(name) else name
            elif isinstance(call.func, ast.Attribute) and (owner := self.of(call.func.value)):
                self._callees[call] = f"builtins.{owner.__name__}.{call.func.attr}"
        return self._callees[call]

    def declared_results(self, call: ast.Call) -> list[tuple[str, ...]]:
        """For each overload that the call fits, the members of its result's type."""
        name = self.declared_callee(call)
        return self._module.stubs.results(name, shape_of(call)) if name else []

    def _of_call(self, call: ast.Call) -> type | None:
        if isinstance(call.func, ast.Name) and call not in self._module.named_calls:
            bindings = self._module.bindings(call.func)
            is_own = len(bindings) == 1 and bindings[0].kind == "function" and not bindings[0].node.decorator_list
            return self.of(bindings[0].node) if is_own else None
        if (name := self.declared_callee(call)) is None:
            return None
        made = getattr(builtins, name.removeprefix("builtins."), None)
        if isinstance(made, type):
            return made if made.__name__ in SAMPLES else None
        kinds = {_OF_STUBS.get(member) for result in self.declared_results(call) for member in result}
        return kinds.pop() if len(kinds) == 1 else None

    def _of_function(self, function: ast.FunctionDef) -> type | None:
        """Of what it returns."""
        results = self.returns.get(self._module.walk.opened[function], ())
        if not results or any(is_none(one.value) or not isinstance(one, ast.Return) for one in results):
            return None
        found = self.of_all(one.value for one in results)
        return found if found and FALLS_THROUGH not in Exits(self._module).of_block(function.body) else None

    @functools.cached_property
    def returns(self) -> dict[Scope, list[Any]]:
        """Each function's `return` and `yield`."""
        found: dict[Scope, list[Any]] = {}
        for node in self._module.nodes(ast.Return, ast.Yield, ast.YieldFrom):
            found.setdefault(self._module.scope(node), []).append(node)
        return found

    def _of_operation(self, node: ast.BinOp | ast.AugAssign) -> type | None:
        left, right = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        if (kind := self.of(left)) in (str, bytes) and isinstance(node.op, ast.Mod):
            return kind
        if kind in _NUMBERS and (other := self.of(right)) in _NUMBERS:
            if isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.FloorDiv | ast.Mod | ast.Div):
                return float if float in (kind, other) or isinstance(node.op, ast.Div) else int
            return None
        is_joined = kind in (str, bytes, list, tuple) and isinstance(node.op, ast.Add) and self.of(right) is kind
        return kind if is_joined else None

    def _of_slice(self, node: ast.Subscript) -> type | None:
        is_kept = isinstance(node.slice, ast.Slice) and self.of(node.value) in (str, bytes, list, tuple)
        return self.of(node.value) if is_kept else None

    def _of_variable(self, read: ast.Name) -> type | None:
        module, scope = self._module, self._module.scope(read)
        owner = scope.owner_of(read.id)
        if owner is None or not module.is_private(owner) or self.is_untyped(owner, read.id):
            return None
        bindings = owner.bindings[read.id]
        if len(bindings) == 1:
            return self.of(self._value_at(bindings[0].node))
        flow = flows(module).of(owner, read.id) if scope.outside_comprehensions() is owner else None
        origins = [origin.node for origin in flow.ways_to(read) if origin.kind == "assigned"] if flow else []
        # `count += 1` keeps the type that it finds, which may come from any other assignment.
        if any(isinstance(module.parent(node), ast.AugAssign) for node in origins):
            origins = [binding.node for binding in bindings]
        steps = [step for step in map(module.parent, origins) if isinstance(step, ast.AugAssign)]
        found = self.of_all(self._value_at(node) for node in origins if type(module.parent(node)) is not ast.AugAssign)
        is_kept = all(isinstance(step.op, ast.Add | ast.Sub) and self.of(step.value) is found for step in steps)
        return found if is_kept and not (steps and found is bool) else None

    def is_untyped(self, owner: Scope, name: str) -> bool:
        """Nothing that is assigned to the variable can have a type, or the function asks which type it has."""
        if (owner, name) not in self._untyped:
            module = self._module
            values = (self._value_at(node) for kind, node in owner.bindings[name] if kind == "variable")
            self._untyped[owner, name] = not any(map(_may_have_a_type, values)) or is_asked_its_type(
                module, owner, name
            )
        return self._untyped[owner, name]

    def _value_at(self, target: ast.AST) -> ast.expr | None:
        return self._module.assigned_value(target) if isinstance(target, ast.Name) else None


def is_asked_its_type(module: SourceModule, owner: Scope, name: str) -> bool:
    """As in `if isinstance(name, bytes): name.decode()`, which for a string is merely never run."""
    return any(module.named_calls.get(module.parent(read)) in _TESTS_OF_A_TYPE for read in owner.reads.get(name, ()))


def _may_have_a_type(value: ast.expr | None) -> bool:
    return (
        type(value) in _WORK_OUT or type(value) in _OF_DISPLAYS or (type(value) is ast.Constant and not is_none(value))
    )


_WORK_OUT: dict[type, Any] = {
    ast.Name: ExactTypes._of_variable,
    ast.Call: ExactTypes._of_call,
    ast.FunctionDef: ExactTypes._of_function,
    ast.BinOp: ExactTypes._of_operation,
    ast.Subscript: ExactTypes._of_slice,
}


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def exact_types(module: SourceModule) -> ExactTypes:
    return ExactTypes(module)
