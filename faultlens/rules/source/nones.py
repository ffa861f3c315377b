"""Where a value that may be None is first used in a way that None does not allow."""

import ast
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import dotted, is_none, last_name, text_of
from faultlens.engine.syntax.scopes import Scope, defaults
from faultlens.rules.source.certainty import is_report
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.feasibility import Doubt, allows_none, conditions_around, deciding_choices, doubt_about
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins, holds
from faultlens.rules.source.reaching import Choice, LastChange, VariableFlow, flows
from faultlens.rules.source.standard_library import is_standard
from faultlens.rules.source.unbound import when
from faultlens.rules.source.uses import NONE, Use, described, fails, use_of


class NoneUse(NamedTuple):
    """A use that fails if the value from `source` is None."""

    source: ast.AST  # `None` itself, a call, a parameter whose default is None, or a test that has found None
    node: ast.expr
    use: Use
    doubt: Doubt = ""  # whether control can get from the one to the other
    deciding: tuple[Choice, ...] = ()  # the choices that leave the variable as it is


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def none_uses(module: SourceModule) -> list[NoneUse]:
    found = [NoneUse(call, call, use) for call in module.nodes(ast.Call) if (use := _failing_use(module, call))]
    tests = [test for test in module.nodes(ast.Compare) if is_none(test.comparators[0])]
    tested = {(module.scope(test), dotted(test.left)) for test in tests}
    for scope in module.walk.scopes:
        if scope.kind == "function":
            optional = {parameter for parameter, value in defaults(scope.node) if is_none(value)}
            for name in scope.reads:
                values = {node: _value(module, node, optional) for _, node in scope.bindings[name]}
                if any(values.values()) or (scope, name) in tested:
                    found += _of_variable(module, scope, name, values)
    guarded = guarded_lines(module, "AttributeError", "TypeError", "Exception") if found else ()
    return [one for one in found if one.node.lineno not in guarded]


def _failing_use(module: SourceModule, node: ast.expr) -> Use | None:
    use = use_of(module, node)
    return use if use and fails(use, NONE) else None


def _value(module: SourceModule, binding: ast.AST, optional: set[ast.arg]) -> ast.AST | None:
    """What the binding gives the variable, if that may be None."""
    if not isinstance(binding, ast.Name):
        return binding if binding in optional else None
    value = module.assigned_value(binding)
    if isinstance(value, ast.Call):
        return value if _may_give_none(module, value) else None
    return value if value and is_none(value) else None


def _may_give_none(module: SourceModule, call: ast.Call) -> bool:
    """By its stub, or because it may be a function of the project."""
    if call in module.named_calls and is_standard(module.named_calls[call]):
        return _result_of(module, call, ("called",)) is not None
    return exact_types(module).of(call) is None


def _of_variable(
    module: SourceModule, scope: Scope, name: str, values: dict[ast.AST, ast.AST | None]
) -> Iterator[NoneUse]:
    own = (read for read in scope.reads[name] if module.scope(read).outside_comprehensions() is scope)
    uses = [(read, use) for read in sorted(own, key=begins) if (use := _failing_use(module, read))]
    flow = flows(module).of(scope, name) if uses else None
    if flow is None:
        return
    seen: set[LastChange] = set()
    for read, use in uses:
        around = conditions_around(module, read)
        if tests := [one.node for one in around if flow.finds_none(one.node) is one.outcome]:
            yield NoneUse(tests[0], read, use)  # as in `x is None and x.size`
            continue
        for origin, way in flow.ways_to(read).items():
            source = origin.node if origin.kind == "found None" else values.get(origin.node)
            if source is None or origin in seen or begins(origin.node) > begins(read):
                continue
            if origin.kind == "found None" and begins(uses[0][0]) < begins(source):
                continue  # after an earlier use, it cannot be None
            since = [one for one in way if begins(one.statement) >= begins(module.statement(origin.node))]
            if allows_none((*since, *around), name):
                seen.add(origin)
                yield _on_the_way(module, flow, origin, source, way, read, use)


def _on_the_way(
    module: SourceModule,
    flow: VariableFlow,
    origin: LastChange,
    source: ast.AST,
    way: tuple[Choice, ...],
    read: ast.Name,
    use: Use,
) -> NoneUse:
    doubt = doubt_about(module, flow, way, read)
    if origin.kind == "found None" and not doubt:
        # After `if x is not None:` with no `else`, x is mostly known from elsewhere to be set. A branch that assigns
        # something may have set a flag.
        branching: Any = module.statement(source)
        branch = branching.body if flow.finds_none(source) else branching.orelse
        is_plain = branch and all(isinstance(one, ast.Pass) or is_report(one) for one in branch)
        doubt = "" if is_plain or holds(branching, read) else "cases"
    return NoneUse(source, read, use, doubt, tuple(deciding_choices(flow, way, read)))


def message_for(module: SourceModule, found: NoneUse) -> tuple[str, bool] | None:
    """With whether the use is sure to meet None. None where this file alone shows no None, or rules the path out."""
    source, name, is_sure = (
        found.source,
        dotted(found.node),
        not found.doubt and not (module.is_test and isinstance(found.source, ast.Constant)),
    )
    if found.doubt == "linked":
        return None
    if isinstance(source, ast.Call):
        if found.doubt or not (result := _result_of(module, source, found.use)):
            return None
        why, is_sure = result
    elif isinstance(source, ast.Compare):
        why = f"`{name}` is None when the test of line {source.lineno} finds it so"
    elif isinstance(source, ast.Constant):
        why = f"`{name}` is " + (
            f"None {when(found.deciding)}" if found.deciding else f"still None from line {source.lineno}"
        )
    else:
        why, is_sure = f"`{name}` is None by default", False
    return f"{why}, and {described(found.use)}", is_sure


def _result_of(module: SourceModule, call: ast.Call, use: Use) -> tuple[str, bool] | None:
    name, results = dotted(call.func) or last_name(call), exact_types(module).declared_results(call)
    if module.named_calls.get(call) in ("os.getenv", "os.environ.get") and len(call.args) + len(call.keywords) == 1:
        variable = module.segment(call.args[0]) if call.args else ""
        is_known_to_be_set = (
            module.is_test or not text_of(call.args[0] if call.args else None) or module.text.count(variable) > 1
        )
        return f"`{name}` returns None when the variable is not set", not is_known_to_be_set
    if results and all(one == ("None",) for one in results):
        return f"`{name}` returns None", True
    is_a_lookup = last_name(call) == "get" and len(call.args) == 1 and not call.keywords and use[0] == "operand"
    return (
        (f"`{name}` may return None", False)
        if is_a_lookup or (results and all("None" in one for one in results))
        else None
    )
