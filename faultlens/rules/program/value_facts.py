"""What one file shows of the values that cross from one function to another: None, and those of built-in types."""

import ast
from typing import Any

from faultlens.engine.syntax.nodes import is_none, last_name
from faultlens.engine.syntax.scopes import Scope, defaults
from faultlens.results.findings import Span
from faultlens.rules.program.references import Reference, References
from faultlens.rules.source.certainty import surely_reached
from faultlens.rules.source.exact_types import exact_types, is_asked_its_type
from faultlens.rules.source.exits import FALLS_THROUGH, RETURNS, Exits
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins
from faultlens.rules.source.nones import none_uses
from faultlens.rules.source.uses import NONE, Use, use_of

SOMETIMES_NONE = "sometimes None"

Result = tuple[str, int]  # the name of its type, or SOMETIMES_NONE, and the line that makes it
UsedResult = tuple[Reference, Span, Span, Use]  # the callee, the call, and where and how its result is used
UsedParameter = tuple[Span, Use, bool]  # its first use, which is always reached, and whether its default is None


def results(module: SourceModule) -> dict[str, Result]:
    """By each function's local name."""
    types, exits, found = exact_types(module), Exits(module), {}
    for node in module.nodes(ast.FunctionDef):
        scope = module.walk.opened[node]
        returns = types.returns.get(scope, [])
        empty = [one for one in returns if is_none(one.value)]
        if not all(isinstance(one, ast.Return) for one in returns):
            continue
        if len(empty) == len(returns):
            if _does_work(node, exits):
                found[scope.name] = NONE, node.lineno
        elif empty:
            found[scope.name] = SOMETIMES_NONE, min(one.lineno for one in empty)
        elif kind := types.of(node):
            found[scope.name] = kind.__name__, returns[0].lineno
    return found


def _does_work(function: Any, exits: Exits) -> bool:
    """One that is empty, or only raises, stands in for what a subclass or another module will supply."""
    last = function.body[-1]
    is_empty = isinstance(last, ast.Pass) or isinstance(getattr(last, "value", None), ast.Constant | type(None))
    if is_empty and len(function.body) <= 2 and not hasattr(last, "body"):
        return False
    return not {FALLS_THROUGH, RETURNS}.isdisjoint(exits.of_block(function.body))


def used_results(module: SourceModule, references: References) -> list[UsedResult]:
    return [
        (callee, module.span(one.source), module.span(one.node), one.use)
        for one in none_uses(module)
        if isinstance(one.source, ast.Call) and not one.doubt and not exact_types(module).of(one.source)
        if (callee := references.callee(one.source))
        if not (isinstance(one.node, ast.Name) and is_asked_its_type(module, module.scope(one.source), one.node.id))
    ]


def used_parameters(module: SourceModule) -> dict[str, dict[str, UsedParameter]]:
    """By each function's local name, and then the parameter's."""
    guarded = guarded_lines(module, "AttributeError", "TypeError", "Exception")
    found = {}
    for scope in module.walk.scopes:
        if scope.kind == "function" and (used := _used_parameters_of(module, scope, guarded)):
            found[scope.name] = used
    return found


def _used_parameters_of(module: SourceModule, function: Scope, guarded: set[int]) -> dict[str, UsedParameter]:
    if any(last_name(one) not in ("staticmethod", "classmethod") for one in function.node.decorator_list):
        return {}
    found = {}
    for name, reads in function.reads.items():
        bindings = function.bindings[name]
        if bindings[0].kind != "parameter" or name in ("self", "cls"):
            continue
        read = min(reads, key=begins)
        if read.lineno in guarded or not (use := use_of(module, read)):
            continue
        is_kept = all(module.scope(node) is function and node.lineno >= read.lineno for _, node in bindings[1:])
        if is_kept and surely_reached(module, read, function.node.body):
            is_optional = any(one is bindings[0].node and is_none(value) for one, value in defaults(function.node))
            found[name] = module.span(read), use, is_optional
    return found


def argument_types(module: SourceModule, call: ast.Call) -> tuple[tuple[int | str, str], ...]:
    """The position or keyword, and the name of the type, of those whose type is known."""
    types, found = exact_types(module), []
    given: list[tuple[Any, ast.expr]] = [*enumerate(call.args), *((one.arg, one.value) for one in call.keywords)]
    for place, value in given:
        if isinstance(value, ast.Starred) or place is None:
            break
        if kind := type(None) if is_none(value) else types.of(value):
            found.append((place, kind.__name__))
    return tuple(found)
