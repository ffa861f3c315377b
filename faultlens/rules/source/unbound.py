"""Reads of a variable that control can reach while the variable has no value."""

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import is_none, last_name
from faultlens.engine.syntax.scopes import Scope, defaults
from faultlens.rules.source.certainty import is_report, surely_reached
from faultlens.rules.source.feasibility import Doubt, conditions_around, deciding_choices, doubt_about
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins, ends, holds
from faultlens.rules.source.reaching import Choice, LastChange, VariableFlow, Ways, flows

_MAX_DOUBTFUL = 20  # ways to judge for one variable, of which only one is reported


class UnboundRead(NamedTuple):
    """One such read."""

    read: ast.Name
    message: str
    is_sure: bool  # it fails on every path
    doubt: Doubt = ""
    cause: ast.AST | None = None  # the statement that skips the assignment


@functools.lru_cache(maxsize=1)  # two rules ask about each file in turn
def unbound_reads(module: SourceModule) -> list[UnboundRead]:
    found: list[UnboundRead] = []
    for scope in module.walk.scopes:
        for name, reads in scope.reads.items() if scope.kind in ("function", "module") else ():
            if len(bindings := scope.bindings[name]) == 1 and bindings[0].kind == "parameter":
                continue
            own = [read for read in reads if module.scope(read).outside_comprehensions() is scope]
            if own and not _is_plainly_bound(module, scope, name, own) and (flow := flows(module).of(scope, name)):
                found += _of_variable(module, scope, flow, sorted(own, key=begins))
    found += () if module.is_test else _failed_imports(module)
    guarded = guarded_lines(module, "NameError", "UnboundLocalError", "Exception") if found else ()
    found = sorted((one for one in found if one.read.lineno not in guarded), key=lambda one: begins(one.read))
    # A branch that leaves out several variables is one mistake.
    return list({(one.cause or one.read, one.doubt): one for one in reversed(found)}.values())


def _is_plainly_bound(module: SourceModule, scope: Scope, name: str, reads: list[ast.Name]) -> bool:
    """A quick test that settles nearly every variable: each read lies further down a block that assigns it."""
    stretches = []
    for kind, node in scope.bindings[name]:
        if kind in ("exception", "declaration"):
            return False
        statement: Any = scope.node if kind == "parameter" else module.statement(node)
        if isinstance(statement, ast.AugAssign):
            continue
        if kind == "parameter" or (kind == "variable" and hasattr(statement, "body")):
            stretches.append((begins(statement.body[0]), ends(statement.body[-1])))
        elif not isinstance(statement, ast.Match):
            stretches.append((ends(statement), ends(module.block(statement)[-1])))
    return all(any(start <= begins(read) < end for start, end in stretches) for read in reads)


def _of_variable(
    module: SourceModule, scope: Scope, flow: VariableFlow, reads: list[ast.Name]
) -> Iterator[UnboundRead]:
    """All that fail on every path, and the least doubtful of the others."""
    doubtful: list[UnboundRead] = []
    for read in reads:
        ways = flow.ways_to(read)
        lacking = {origin: way for origin, way in ways.items() if origin.kind in ("unassigned", "deleted")}
        if not lacking or module.is_annotation(read) or _may_be_bound_by_its_statement(module, flow, read):
            continue
        if all(
            origin in lacking or _needs_itself(module, origin, read) for origin in ways if origin.kind != "found None"
        ):
            yield UnboundRead(read, f"`{read.id}` {_why_always(scope, read, lacking)}", is_sure=True)
        elif scope.kind == "function" and not module.is_test and len(doubtful) < _MAX_DOUBTFUL:
            doubtful += [_on_one_way(module, flow, read, origin, way) for origin, way in lacking.items()]
    if doubtful:
        yield min(doubtful, key=lambda one: (one.doubt == "linked", bool(one.doubt)))


def _failed_imports(module: SourceModule) -> Iterator[UnboundRead]:
    """`if yaml is not None:` counts on a fallback that the `except ImportError` has forgotten."""
    top = module.walk.top
    for name, reads in top.reads.items():
        in_a_try = any(
            kind == "import" and type(module.parent(module.parent(node))) is ast.Try
            for kind, node in top.bindings[name]
        )
        tests = [read for read in reads if _is_compared_with_none(module, read)] if in_a_try else []
        if tests and (flow := flows(module).of(top, name)):
            way = flow.at_end.get(LastChange("unassigned", top.node), ())
            if handlers := [
                one for one in way if isinstance(one.node, ast.ExceptHandler) and flow.is_changed_in(one.statement)
            ]:
                for read in tests:
                    if not conditions_around(module, read):
                        yield UnboundRead(
                            read, f"`{name}` has no value, not even None, {when(handlers)}", is_sure=False
                        )


def _is_compared_with_none(module: SourceModule, read: ast.Name) -> bool:
    parent = module.parent(read)
    return isinstance(parent, ast.Compare) and is_none(parent.comparators[0])


def _may_be_bound_by_its_statement(module: SourceModule, flow: VariableFlow, read: ast.Name) -> bool:
    """As in `node = node.next = Node()`, `with open(a) as f, read(f):` and a `case` with a guard."""
    statement = module.statement(read)
    if isinstance(statement, ast.Assign):
        return flow.is_changed_in(statement) and not holds(statement.value, read)
    if isinstance(statement, ast.With | ast.AsyncWith):
        return flow.is_changed_in(statement) and not holds(statement.items[0].context_expr, read)
    is_lazy = any(isinstance(parent, ast.GeneratorExp) for parent in module.ancestors(read))
    return is_lazy or (isinstance(statement, ast.Match | ast.Try) and flow.is_changed_in(statement))


def _needs_itself(module: SourceModule, origin: LastChange, read: ast.Name) -> bool:
    """An assignment that must first make this very read can never be the first."""
    statement = module.statement(read)
    block, position = module.place(statement)
    is_simple = isinstance(statement, ast.Assign | ast.AugAssign) and holds(statement, origin.node)
    return is_simple and surely_reached(module, read, block, position)


def _why_always(scope: Scope, read: ast.Name, lacking: Ways) -> str:
    if deleted := next((origin.node for origin in lacking if origin.kind == "deleted"), None):
        return (
            "exists only inside its `except` block" if isinstance(deleted, ast.ExceptHandler) else "was deleted above"
        )
    return "is read before it is assigned" + (
        "; assigning it makes it local here" if scope.outer_owner_of(read.id) else ""
    )


def _on_one_way(
    module: SourceModule, flow: VariableFlow, read: ast.Name, origin: LastChange, way: tuple[Choice, ...]
) -> UnboundRead:
    doubt, deciding = doubt_about(module, flow, way, read), deciding_choices(flow, way, read)
    if isinstance(origin.node, ast.ExceptHandler):
        message = f"`{read.id}` has no value after the `except` of line {origin.node.lineno}, which deletes it"
        return UnboundRead(read, message, False, doubt)
    if not deciding:
        return UnboundRead(read, f"`{read.id}` may have no value yet", False, doubt or "loop")
    if not doubt and _default_of(module, deciding[0].statement) is deciding[0].outcome:
        message = f"`{read.id}` has no value when `{last_name(deciding[0].node)}` is left at its default"
        return UnboundRead(read, message, is_sure=False)
    doubt = doubt or ("" if any(_knowingly_goes_on(module, one, read) for one in deciding) else "cases")
    return UnboundRead(read, f"`{read.id}` has no value {when(deciding)}", False, doubt, deciding[-1].statement)


def _knowingly_goes_on(module: SourceModule, choice: Choice, read: ast.Name) -> bool:
    """A handler that swallows an error, or a branch that reports one, shows that its author expects to get there."""
    statement, node, outcome = choice
    if isinstance(node, ast.ExceptHandler):
        is_in_a_loop = any(isinstance(parent, ast.For | ast.While) for parent in module.ancestors(statement))
        ends_plainly = isinstance(node.body[-1], ast.Pass | ast.Assign) or is_report(node.body[-1])
        return holds(node, read) or (ends_plainly and not is_in_a_loop)
    branch = (statement.body if outcome else statement.orelse) if isinstance(statement, ast.If) else []
    return bool(branch) and is_report(branch[-1])


def when(deciding: Sequence[Choice]) -> str:
    """The last of the choices, as a clause."""
    statement, node, outcome = [one for one in deciding if not isinstance(one.node, ast.Expr)][-1]
    if isinstance(node, ast.ExceptHandler):
        return f"after the `except` of line {node.lineno}"
    if isinstance(node, ast.Try):
        return f"when the `try` of line {node.lineno} raises"
    if isinstance(statement, ast.If):
        return f"when the condition of line {statement.lineno} is {str(outcome).lower()}"
    if isinstance(statement, ast.For | ast.AsyncFor | ast.While) and not outcome:
        return f"when the loop of line {statement.lineno} does not run"
    return f"on one path through line {statement.lineno}"


def _default_of(module: SourceModule, branch: ast.stmt) -> bool | None:
    """If it is an `if` that is always reached and tests just a parameter, whether that is true by default."""
    if not (isinstance(branch, ast.If) and isinstance(branch.test, ast.Name)):
        return None
    function, bindings = module.scope(branch).node, module.bindings(branch.test)
    for parameter, default in defaults(function) if len(bindings) == 1 else ():
        if parameter is bindings[0].node and isinstance(default, ast.Constant):
            return bool(default.value) if surely_reached(module, branch.test, function.body) else None
    return None
