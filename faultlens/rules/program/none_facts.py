"""What one file shows of None that crosses from one function to another."""

import ast
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import last_name
from faultlens.engine.syntax.scopes import Scope, parameters_with_kinds
from faultlens.results.findings import Span
from faultlens.rules.program.references import Reference, References
from faultlens.rules.source.certainty import surely_follows, surely_reached
from faultlens.rules.source.exits import FALLS_THROUGH, Exits
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins, ends
from faultlens.rules.source.value_uses import first_read_after, use_that_none_fails

ERRORS_OF_NONE = ("AttributeError", "TypeError", "Exception")


class NoneFacts(NamedTuple):
    """Functions are given by their local names."""

    without_result: list[str]  # the functions that do some work, and always return None
    used_results: list[tuple[Reference, Span, Span, str]]  # the callee, the call, and where and how its result is used
    used_defaults: list[tuple[str, str, Span, str]]  # a function, its parameter that defaults to None, and the use


def read_none_facts(module: SourceModule, references: References) -> NoneFacts:
    functions = [scope for scope in module.walk.scopes if scope.kind == "function"]
    with_result = {module.scope(node) for node in module.nodes(ast.Return) if not is_none(node.value)}
    with_result.update(map(module.scope, (*module.nodes(ast.Yield), *module.nodes(ast.YieldFrom))))
    exits, guarded = Exits(module), guarded_lines(module, *ERRORS_OF_NONE)
    facts = NoneFacts([one.name for one in functions if one not in with_result and _does_work(one.node, exits)], [], [])
    for call in module.nodes(ast.Call):
        if (
            (callee := references.callee(call))
            and (use := use_of_result(module, call))
            and use[0].lineno not in guarded
        ):
            facts.used_results.append((callee, module.span(call), module.span(use[0]), use[1]))
    for scope in functions:
        for name, read, how in _used_defaults(module, scope):
            if read.lineno not in guarded:
                facts.used_defaults.append((scope.name, name, module.span(read), how))
    return facts


def is_none(node: ast.AST | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def _does_work(function: Any, exits: Exits) -> bool:
    """One that is empty, or only raises, stands in for what a subclass or another module will supply."""
    last = function.body[-1]
    is_empty = isinstance(last, ast.Pass) or isinstance(getattr(last, "value", None), ast.Constant | type(None))
    if isinstance(function, ast.AsyncFunctionDef) or (
        is_empty and len(function.body) <= 2 and not hasattr(last, "body")
    ):
        return False
    return not {FALLS_THROUGH, "return"}.isdisjoint(exits.of_block(function.body))


def use_of_result(module: SourceModule, call: ast.Call) -> tuple[ast.expr, str] | None:
    """A use that fails on None: of the call itself, or the sure next one of the variable that it is assigned to."""
    statement = module.parent(call)
    if type(statement) is ast.Expr:
        return None
    if how := use_that_none_fails(module, call):
        return call, how
    if type(statement) is not ast.Assign or not isinstance(target := statement.targets[0], ast.Name):
        return None
    read = first_read_after(module, target.id, target, ends(statement))
    if read is None or not (how := use_that_none_fails(module, read)):
        return None
    if is_bound_between(module, read, ends(statement)) or not surely_follows(module, read, statement):
        return None
    return read, how


def is_bound_between(module: SourceModule, read: ast.Name, start: tuple[int, int]) -> bool:
    """Or in another scope, which may be at any time."""
    return any(
        start <= begins(node) < begins(read) or module.scope(node) is not module.scope(read)
        for _, node in module.bindings(read)
    )


def _used_defaults(module: SourceModule, function: Scope) -> list[tuple[str, ast.Name, str]]:
    found = []
    if not any(
        last_name(decorator) not in ("staticmethod", "classmethod") for decorator in function.node.decorator_list
    ):
        for parameter, _, default in parameters_with_kinds(function.node):
            reads = function.reads.get(parameter.arg) if default and is_none(default) else None
            if reads and (how := use_that_none_fails(module, read := min(reads, key=begins))):
                is_kept = not is_bound_between(module, read, ends(parameter))
                if is_kept and surely_reached(module, read, function.node.body):
                    found.append((parameter.arg, read, how))
    return found
