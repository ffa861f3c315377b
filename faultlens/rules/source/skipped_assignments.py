"""Variables that are assigned under an `if` or in a `try`, and then read on the path that skips the assignment."""

import ast
import functools
from collections.abc import Sequence
from typing import NamedTuple

from faultlens.engine.syntax.nodes import last_name
from faultlens.engine.syntax.scopes import Scope, defaults
from faultlens.rules.source.certainty import only_goes_on, surely_follows, surely_reached
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins, ends, holds

_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class UnboundRead(NamedTuple):
    """A read that is surely reached with no assignment made."""

    read: ast.Name
    when: str  # as a clause
    is_the_default: bool = False  # the path is the one that a parameter's default takes, so it can occur


@functools.lru_cache(maxsize=1)  # two rules ask about each file in turn
def unbound_reads(module: SourceModule) -> list[UnboundRead]:
    """The first for each variable of a function."""
    functions = (scope for scope in module.walk.scopes if scope.kind == "function")
    found = [one for scope in functions for name in scope.reads if (one := _first_unbound(module, scope, name))]
    guarded = guarded_lines(module, "NameError", "UnboundLocalError") if found else ()
    return [one for one in found if one.read.lineno not in guarded]


def _first_unbound(module: SourceModule, scope: Scope, name: str) -> UnboundRead | None:
    bindings = scope.bindings[name]
    if bindings[0].kind == "parameter":
        return None
    places = sorted((node for kind, node in bindings if kind != "declaration"), key=begins)
    if not places or module.parent(first := module.statement(places[0])) is scope.node:
        return None
    # In a loop, an earlier round may have left a value.
    is_in_a_loop = any(isinstance(parent, _LOOPS) for parent in module.ancestors(first))
    if is_in_a_loop or any(module.scope(place) is not scope for place in places):
        return None
    block = module.block(first)
    for read in sorted(scope.reads[name], key=begins):
        earlier = [place for place in places if begins(place) < begins(read)]
        is_in_the_branch = begins(block[0]) <= begins(read) < ends(block[-1])
        is_evaluated = not is_in_the_branch and not module.is_annotation(read)
        if earlier and is_evaluated and (found := _way_round(module, earlier, read)):
            return found
    return None


def _way_round(module: SourceModule, assignments: Sequence[ast.AST], read: ast.Name) -> UnboundRead | None:
    around = next((one for one in module.ancestors(assignments[0]) if _decides(module, one, assignments, read)), None)
    if isinstance(around, ast.If):
        is_fixed = around.lineno in guarded_lines(module) or last_name(around.test).isupper()
        if is_fixed or (outcome := _outcome_that_skips(around, assignments)) is None:
            return None
        if _default_of(module, around) is outcome:
            return UnboundRead(read, f"when `{last_name(around.test)}` is left at its default", is_the_default=True)
        return UnboundRead(read, f"when the condition of line {around.lineno} is {str(outcome).lower()}")
    if isinstance(around, ast.Try) and _starts_with_a_call(around.body[0]):
        for handler in around.handlers:
            is_covered = any(holds(part, one) for part in (handler, *around.finalbody) for one in assignments)
            if not is_covered and only_goes_on(handler.body) and _may_raise_first(around, handler, assignments[0]):
                return UnboundRead(read, f"after the `except` of line {handler.lineno}")
    return None


def _default_of(module: SourceModule, branch: ast.If) -> bool | None:
    """If the `if` is always reached and tests just a parameter, whether that is true by default."""
    function = module.scope(branch).node
    bindings = module.bindings(branch.test) if isinstance(branch.test, ast.Name) else []
    for parameter, default in defaults(function) if len(bindings) == 1 else ():
        if parameter is bindings[0].node and isinstance(default, ast.Constant):
            return bool(default.value) if surely_reached(module, branch.test, function.body) else None
    return None


def _decides(module: SourceModule, node: ast.AST, assignments: Sequence[ast.AST], read: ast.Name) -> bool:
    return (
        isinstance(node, ast.If | ast.Try)
        and all(holds(node, one) for one in assignments)
        and surely_follows(module, read, node)
    )


def _outcome_that_skips(branch: ast.If, assignments: Sequence[ast.AST]) -> bool | None:
    """A chain of `elif` mostly lists all the cases that can occur, and so does a lone `if kind == "name"`."""
    is_chain = len(branch.orelse) == 1 and isinstance(branch.orelse[0], ast.If)
    is_chain |= not branch.orelse and _picks_a_case(branch.test)
    if is_chain or isinstance(branch.test, ast.Constant) or any(holds(branch.test, one) for one in assignments):
        return None
    for block, outcome in ((branch.orelse, False), (branch.body, True)):
        if only_goes_on(block) and not any(holds(statement, one) for statement in block for one in assignments):
            return outcome
    return None


def _picks_a_case(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare):
        return isinstance(test.ops[0], ast.Eq | ast.In) and isinstance(test.left, ast.Name | ast.Attribute)
    return last_name(test).startswith("is") and isinstance(test, ast.Call)


def _may_raise_first(attempt: ast.Try, handler: ast.ExceptHandler, assignment: ast.AST) -> bool:
    """A handler for one kind of error may be meant for a statement after the assignment."""
    catches_all = last_name(handler.type) in ("Exception", "BaseException") or handler.type is None
    return catches_all or begins(assignment) >= begins(attempt.body[-1])


def _starts_with_a_call(statement: ast.stmt) -> bool:
    """An import or a plain look-up in a `try` mostly asks about the environment, and its answer never changes."""
    return any(isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(statement))
