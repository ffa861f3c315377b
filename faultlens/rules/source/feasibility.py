"""Whether a way through a function can really be taken. The conditions on it are not solved: any link between two of
them is a doubt."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from faultlens.engine.syntax.nodes import dotted, is_none, last_name
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import BUILTINS, SourceModule, begins, ends, holds
from faultlens.rules.source.reaching import Choice, VariableFlow, Way

# "linked": another condition probably rules it out. "cases": a list of cases that is probably complete.
Doubt = Literal["", "linked", "may not return", "loop", "cases", "environment", "exception", "conditional"]

_OFTEN_FAILS = re.compile(r"open|connect|load|read|parse|request|fetch", re.IGNORECASE)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def conditions_around(module: SourceModule, node: ast.AST) -> Way:
    """What decides, within its statement, whether an expression is evaluated."""
    found, statement, child = [], module.statement(node), node
    for parent in module.ancestors(node):
        if isinstance(parent, ast.BoolOp):
            earlier = parent.values[: parent.values.index(child)]  # type: ignore[arg-type]
            found += [Choice(statement, test, isinstance(parent.op, ast.And)) for test in earlier]
        elif isinstance(parent, ast.IfExp) and child is not parent.test:
            found.append(Choice(statement, parent.test, child is parent.body))
        elif isinstance(parent, ast.Assert) and child is parent.msg:
            found.append(Choice(statement, parent.test, False))
        elif generators := getattr(parent, "generators", None):
            found += [
                Choice(statement, test, True) for loop in generators for test in loop.ifs if not holds(test, node)
            ]
        if parent is statement:
            break
        child = parent
    return tuple(found)


def deciding_choices(flow: VariableFlow, way: Way, read: ast.AST) -> list[Choice]:
    """Those at which going another way would have given the variable another value."""
    changing = (one for one in way if flow.is_changed_in(one.statement))
    return [one for one in changing if isinstance(one.statement, ast.Try) or not holds(one.statement, read)]


def doubt_about(module: SourceModule, flow: VariableFlow, way: Way, read: ast.AST) -> Doubt:
    """The gravest reason to think that control never takes this way to the read."""
    deciding = deciding_choices(flow, way, read)
    passing = [one for one in (*way, *conditions_around(module, read)) if one not in deciding]
    tests = [one for one in deciding if isinstance(one.statement, ast.If) and isinstance(one.node, ast.expr)]
    later = [one for one in passing if not deciding or begins(one.statement) > begins(deciding[0].statement)]
    if deciding and _is_linked(module, flow, deciding, passing):
        return "linked"
    if any(isinstance(one.node, ast.Expr) for one in way):
        return "may not return"
    if any(isinstance(one.statement, _LOOPS) for one in deciding) or _depends_on_the_round(flow, way, tests, later):
        return "loop"
    if any(map(_ends_a_list_of_cases, deciding)) or _test_the_same(tests):
        return "cases"
    if any(one.statement.lineno in guarded_lines(module) or last_name(one.node).isupper() for one in tests):
        return "environment"
    if not all(
        _can_raise_in_time(flow, one, read)
        for one in way
        if isinstance(one.statement, ast.Try | ast.With | ast.AsyncWith)
    ):
        return "exception"
    return "conditional" if any(holds(one.statement, read) and _is_a_test(one, flow.name) for one in later) else ""


def _is_a_test(choice: Choice, name: str) -> bool:
    """One that tests just the variable itself hides nothing."""
    is_loop = isinstance(choice.statement, ast.For | ast.AsyncFor)
    return not is_loop and not (isinstance(choice.node, ast.expr) and _subjects(choice.node) == {name})


def _depends_on_the_round(flow: VariableFlow, way: Way, tests: list[Choice], later: list[Choice]) -> bool:
    """In a loop that assigns the variable, a test may single out the first round."""
    loops = [one.statement for one in way if isinstance(one.statement, _LOOPS) and flow.is_changed_in(one.statement)]
    return any(holds(loop, one.statement) and one.statement is not loop for loop in loops for one in (*tests, *later))


def _is_linked(module: SourceModule, flow: VariableFlow, deciding: list[Choice], passing: list[Choice]) -> bool:
    tested = {name for one in deciding if isinstance(one.node, ast.expr) for name in _subjects(one.node)}
    linked = _with_derived(module, tested, deciding) - {flow.name} if passing else set()
    changed = {one.statement: set(_changed_names(one.statement)) - {flow.name} for one in deciding}
    for choice in (*passing, *deciding):
        subjects = _subjects(choice.node) if isinstance(choice.node, ast.expr) else frozenset()
        # A flag, set on one way and tested later.
        flags = {
            name
            for statement, names in changed.items()
            if ends(statement) <= begins(choice.statement)
            for name in names
        }
        if subjects & (flags and _with_derived(module, flags, deciding)) or (choice in passing and subjects & linked):
            return True
    return False


def _with_derived(module: SourceModule, names: set[str], deciding: list[Choice]) -> set[str]:
    """With the variables that are computed from these, and those that these are computed from."""
    found = set(names)
    for name, sources, has_a_call in _assignments(module, module.scope(deciding[0].statement)):
        if name in names and not has_a_call:
            found |= sources
        elif sources & names:
            found.add(name)
    return found


@functools.lru_cache(maxsize=1)
def _assignments(module: SourceModule, scope: Scope) -> list[tuple[str, frozenset[str], bool]]:
    """Each as its variable, the variables that it reads, and whether it makes a call."""
    return [
        (name, _subjects(value), any(isinstance(node, ast.Call) for node in ast.walk(value)))
        for name, bindings in scope.bindings.items()
        for kind, target in bindings
        if kind == "variable" and (value := module.assigned_value(target))
    ]


@functools.lru_cache(maxsize=256)  # the same tests lie on many ways
def _subjects(node: ast.AST) -> frozenset[str]:
    """The variables that an expression reads, and the attributes of `self`."""
    found = set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and inner.id != "self" and inner.id not in BUILTINS:
            found.add(inner.id)
        elif isinstance(inner, ast.Attribute) and dotted(inner.value) == "self":
            found.add(inner.attr)
    return frozenset(found)


def _changed_names(statement: ast.AST) -> Iterator[str]:
    for inner in ast.walk(statement):
        if isinstance(getattr(inner, "ctx", None), ast.Store):
            yield from _subjects(inner)
        elif isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Call):
            yield from _subjects(inner.value.func)  # such as `errors.append(...)`


def _ends_a_list_of_cases(choice: Choice) -> bool:
    """Even a lone `if kind == "name"` mostly names the only case that can occur."""
    statement, test, outcome = choice
    if not isinstance(statement, ast.If) or statement.orelse or outcome:
        return isinstance(statement, ast.Match)
    if isinstance(test, ast.Compare):
        return isinstance(test.ops[0], ast.Eq | ast.In) and isinstance(test.left, ast.Name | ast.Attribute)
    return isinstance(test, ast.Call) and last_name(test).startswith(("is", "has"))


def _test_the_same(tests: list[Choice]) -> bool:
    """Several tests that no `else` follows: a chain of `elif`, or some that ask about one variable."""
    if len(tests) < 2:
        return False
    last, earlier = tests[-1], tests[:-1]
    is_chain = earlier[-1].statement.orelse == [last.statement]
    if last.outcome or last.statement.orelse:
        earlier = [one for one in earlier if not holds(one.statement, last.statement)]
    elif is_chain:
        return True
    return any(not _subjects(one.node).isdisjoint(_subjects(last.node)) for one in earlier)


def _can_raise_in_time(flow: VariableFlow, choice: Choice, read: ast.AST) -> bool:
    """Whether the handler can be entered before the body has assigned the variable."""
    body, handler = choice.statement.body, choice.node
    if isinstance(choice.statement, ast.With | ast.AsyncWith):
        return False
    if not any(map(flow.is_changed_in, body)):
        return isinstance(handler, ast.ExceptHandler)
    position = next(number for number, statement in enumerate(body) if flow.is_changed_in(statement))
    # An import or a plain look-up mostly asks about the environment, and its answer never changes.
    risks = [node for node in ast.walk(body[position]) if isinstance(node, ast.Call | ast.Subscript)]
    if holds(choice.statement, read):  # a handler that reads it is meant for later lines, and this one may be harmless
        risks = [node for node in risks if _OFTEN_FAILS.search(last_name(node))]
    # A handler for one kind of error may be meant for a later statement, or for one inside this one.
    catches_all = last_name(getattr(handler, "type", None)) in ("", "Exception", "BaseException")
    catches_all &= not isinstance(getattr(handler, "type", None), ast.Tuple)
    return bool(risks) and not hasattr(body[position], "body") and (catches_all or position == len(body) - 1)


def allows_none(choices: Iterable[Choice], name: str) -> bool:
    """Whether every test of the variable can have its outcome while the variable is None."""
    about_it = (one for one in choices if isinstance(one.node, ast.expr) and name in _subjects(one.node))
    return all(one.outcome in _outcomes_for_none(one.node, name) for one in about_it)


def _outcomes_for_none(test: Any, name: str) -> set[bool]:
    """Empty for a test of the variable that is not understood."""
    if name not in _subjects(test):
        return {True, False}
    asked = test.args[:1] if isinstance(test, ast.Call) and last_name(test) == "isinstance" else []
    if isinstance(test, ast.Name) or name in map(dotted, asked):
        return {False}
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return {not outcome for outcome in _outcomes_for_none(test.operand, name)}
    if isinstance(test, ast.Compare) and dotted(test.left) == name and is_none(test.comparators[0]):
        return {isinstance(test.ops[0], ast.Is | ast.Eq)}
    if not isinstance(test, ast.BoolOp):
        return set()
    ending, found = isinstance(test.op, ast.Or), set()
    for operand in test.values:
        outcomes = _outcomes_for_none(operand, name)
        if len(outcomes) == 2:  # it could be a flag that stands for the variable
            continue
        found |= outcomes & {ending}
        if (not ending) not in outcomes:
            return found
    return found
