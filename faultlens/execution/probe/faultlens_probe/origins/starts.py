"""Where a walk starts: at a failed comparison, an exception, a variable, or what a program printed."""

from __future__ import annotations

import ast
import re
from types import FrameType
from typing import Any, NamedTuple

from ..objects import MISSING, is_scalar
from .dependences import Dependences
from .inputs import Expression
from .links import DATA, END_OF_TRACE, GUARD, RAISED, SKIP, Link, Node, branch_link
from .records import Assignment, TracedStep
from .statements import RAISE
from .walking import BackwardWalk
from .wrong_parts import Comparer, Difference, WrongPart, difference_in_membership

_EQUAL, _IN, _NOT_IN = "==", "in", "not in"
_OPERATORS = {ast.Eq: _EQUAL, ast.Is: _EQUAL, ast.In: _IN, ast.NotIn: _NOT_IN}
_EQUALITY_METHOD = re.compile(r"assert(?!_?not|IsNot)\w*(equals?|close)|assertIs$", re.IGNORECASE)
_NOT_RAISED = re.compile(r"DID NOT (RAISE|WARN)|not (raised|triggered)")
_WRONG_MESSAGE = re.compile(r"Regex pattern did not match|does not match")
_OTHER_SIDE = 0.4
# By whether the project raised the exception itself, and whether a handler of the project's names its class.
_CAUGHT = {(False, False): 3.0, (False, True): 0.15, (True, False): 0.7, (True, True): 0.3}
_UNSEEN_OUTPUT = 0.3  # the check may read it in a way that the trace does not show
_NODES_TO_TELL_SIDES = 30


class Check(NamedTuple):
    """The step that failed, with what could be seen of its values only then."""

    step: TracedStep
    operator: str = ""
    sides: tuple[Expression, ...] = ()
    values: tuple[Any, ...] = ()


def read_check(step: TracedStep, frame: FrameType, error: tuple[Any, Any, Any], compared: Any) -> Check:
    """pytest hands the two sides to its explainer, and unittest and its like have them as their first parameters."""
    statement, below = step.statement, error[2].tb_next
    if not issubclass(error[0], AssertionError):
        return Check(step)
    test = getattr(statement.node, "test", None)
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        sides = statement.part(test.left), statement.part(test.comparators[0])
        values = compared[1] if compared and compared[0] is step else _scalars(step, sides)
        return Check(step, _OPERATORS.get(type(test.ops[0]), ""), sides, tuple(values))
    if below is None or not statement.calls or len((site := statement.calls[-1]).arguments) < 2:
        return Check(step)
    code, variables = below.tb_frame.f_code, below.tb_frame.f_locals
    names = [name for name in code.co_varnames[: code.co_argcount] if name != "self"][:2]
    operator = _EQUAL if _EQUALITY_METHOD.match(site.name) else {"assertIn": _IN, "assertNotIn": _NOT_IN}.get(site.name)
    if operator is None or len(names) < 2:
        return Check(step)
    return Check(step, operator, tuple(site.arguments[:2]), tuple(variables.get(name, MISSING) for name in names))


def _scalars(step: TracedStep, sides: tuple[Expression, ...]) -> list[Any]:
    """For an `assert` that pytest has not rewritten: the sides that are literals, variables or the project's calls."""
    values = []
    for node, terms in sides:
        if isinstance(node, ast.Constant):
            values.append(node.value)
        elif isinstance(node, ast.Call) and len(step.results) == len(step.statement.calls) == 1:
            values.append(step.results[0].seen)
        elif isinstance(node, (ast.Name, ast.Attribute)) and terms and terms[0].place is not None:
            values.append(step.seen[terms[0].place])
    return values if all(map(is_scalar, values)) else []


class Start(NamedTuple):
    """The first node of a walk, with further ways to go from it."""

    walk: BackwardWalk
    root: Node
    more: list[Link]
    part: WrongPart
    compared: tuple[Any, Any] | None = None  # what the check got, and what it expected


def from_check(dependences: Dependences, check: Check, message: str, test_files: list[str]) -> Start:
    step, until = check.step, END_OF_TRACE if check.step.statement.is_with else check.step.time
    if not check.sides:
        walk = BackwardWalk(dependences, WrongPart(), message)
        more = _of_missing_exception(dependences, step) if _NOT_RAISED.search(message) else []
        if step.statement.path in test_files:
            if _WRONG_MESSAGE.search(message):
                more += [Link(one, DATA, 1.0, (), one.time) for one in dependences.raised_between(0, END_OF_TRACE)]
            more += walk.finder.output_links(until, _UNSEEN_OUTPUT)
        more += _of_caught_exceptions(dependences, step)
        return Start(walk, _root(step, step.statement.inputs), more, WrongPart())
    got = 1 if check.operator in (_IN, _NOT_IN) else _side_that_was_computed(dependences, check, test_files)
    difference, compared = None, None
    if len(check.values) == 2 and check.operator == _EQUAL:
        compared = check.values[got], check.values[1 - got]
        difference = Comparer().difference(*compared)
    elif len(check.values) == 2 and check.operator:
        difference = difference_in_membership(check.values[0], check.values[1], is_wanted=check.operator == _IN)
    part = WrongPart(difference)
    walk = BackwardWalk(dependences, part)
    other = Assignment(step, check.sides[1 - got].node, check.sides[1 - got], MISSING, None, step.time)
    more = [Link(other, DATA, _OTHER_SIDE, part.fields, step.time), *walk.finder.output_links(until, _UNSEEN_OUTPUT)]
    more += _of_caught_exceptions(dependences, step)
    return Start(walk, _root(step, check.sides[got], part), more, part, compared)


def from_variable(dependences: Dependences, step: TracedStep, variable: Expression, text: str) -> Start:
    """Only what happened before the step counts."""
    assert variable.terms[0].place is not None
    seen = step.seen[variable.terms[0].place]
    link = Link(Assignment(step, variable.node, variable, seen, text, step.time), DATA, 1.0, (), step.time)
    root = Node(link, None, 1.0, seen if is_scalar(seen) else MISSING, True)
    return Start(BackwardWalk(dependences, WrongPart()), root, [], WrongPart())


def from_output(dependences: Dependences, expected: str, printed: str) -> Start | None:
    """The last of the output statements that share most words with the two texts."""
    words = set(re.findall(r"\w+", f"{expected} {printed}"))

    def likeness(output: Assignment) -> int:
        literals = [node.value for node in ast.walk(output.target) if isinstance(node, ast.Constant)]
        values = [str(seen)[:1000] for seen in output.step.seen + literals if type(seen) in (str, int, float)]
        return len(words.intersection(re.findall(r"\w+", " ".join(values))))

    outputs = [
        one for one in dependences.outputs if getattr(one.target.func, "attr", "print") in ("print", "write", "echo")
    ]
    if not outputs:
        return None
    best = max(reversed(outputs[-1000:]), key=likeness)
    starts_alike = printed[:1] == expected[:1]
    part = WrongPart(
        Difference(printed, expected) if starts_alike else difference_in_membership(expected, printed, is_wanted=True)
    )
    walk = BackwardWalk(dependences, part)
    skipped = [link for link in walk.finder.output_links(END_OF_TRACE, 1.0) if link.kind == SKIP]
    return Start(walk, _root(best.step, best.source, part), skipped, part, (printed, expected) if expected else None)


def _root(step: TracedStep, source: Expression, part: WrongPart | None = None) -> Node:
    # The latest time, since the check also sees what its own calls have done.
    time = max([step.time + 1, *(result.time for result in step.results)])
    link = Link(
        Assignment(step, source.node or step.statement.node, source, MISSING, None, time),
        DATA,
        1.0,
        part.fields if part else (),
        time,
    )
    return Node(link, None, 1.0, part.got if part else MISSING, True)


def _side_that_was_computed(dependences: Dependences, check: Check, test_files: list[str]) -> int:
    """People write the expected value on either side. It is the one that owes less to the project's code."""

    is_given = [not terms or "expect" in ast.dump(node or ast.Pass()).lower() for node, terms in check.sides]
    if any(is_given):
        return int(not is_given[1])

    def reach(side: Expression) -> bool:
        nodes = BackwardWalk(dependences, WrongPart()).run(_root(check.step, side), [], _NODES_TO_TELL_SIDES)
        own = (node for node in nodes if node.assignment.step.statement.path not in test_files)
        return max((node.closeness for node in own if node.link.kind == DATA), default=0) > 0.2

    return int(reach(check.sides[1]) > reach(check.sides[0]))


def _of_caught_exceptions(dependences: Dependences, check: TracedStep) -> list[Link]:
    """An exception cuts short whatever was being made, and a framework may turn it into a status or a log line."""
    links = {}
    for raised in dependences.exceptions:
        assignment, handler = raised.assignment, raised.handler
        if assignment.step is check:
            continue
        is_meant = isinstance(assignment.target, ast.Raise) or assignment.seen.kind is SystemExit
        is_foreseen = raised.is_expected or (
            not handler.statement.catches_all if handler else _is_an_answer(assignment)
        )
        weight = _CAUGHT[is_meant, is_foreseen]
        links[assignment.step.statement, assignment.seen.kind is SystemExit] = Link(
            assignment, RAISED, weight, (), assignment.time
        )
    return list(links.values())


def _is_an_answer(exception: Assignment) -> bool:
    """It is how a property tells `hasattr`, or a container tells `get`, that there is nothing."""
    invocation, kind = exception.step.invocation, exception.seen.kind
    if invocation.function.code.co_name in ("__getattr__", "__getitem__"):
        return issubclass(kind, (AttributeError, LookupError))
    calls = invocation.caller.statement.calls if invocation.caller else []
    return kind is AttributeError and any(site.name in ("hasattr", "getattr") for site in calls)


def _of_missing_exception(dependences: Dependences, step: TracedStep) -> list[Link]:
    """The branches that went past a `raise`, and what the calls returned in place of raising."""
    block = next((one for one in reversed(step.invocation.steps) if one.statement.is_with), step)
    links = [branch_link(skip, SKIP, RAISE) for skip in dependences.skips_of(RAISE, block.time, END_OF_TRACE)]
    inside = [one for one in step.invocation.steps[block.number :] if one is not step]
    return links + [branch_link(one, GUARD) for one in inside[-3:]]
