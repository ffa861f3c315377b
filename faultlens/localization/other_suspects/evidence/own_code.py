"""Signs that a failing test is itself what is wrong."""

import ast
from collections.abc import Iterator

from faultlens.engine.syntax.parsing import parse
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import SYNTAX_ERRORS
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.other_suspects.clues import Clue, DataContext, Spot, quoted_in

_UNDEFINED = ("NameError", "UnboundLocalError")
_DOUBT = "the test may be what is wrong"


def clues(context: DataContext) -> Iterator[Clue]:
    code = context.code
    for test in context.tests:
        if test.failure is None or test.failure.killed or not (frames := test.raised[0].frames):
            continue
        statement = code.statement_at(frames[-1].path, frames[-1].line)
        if statement is None or statement.path in code.source_paths:
            continue
        spot, raised = Spot(statement.path, statement.line, statement.end_line, statement.unit), test.raised[0]
        is_undefined = raised.error in _UNDEFINED and not set(quoted_in(raised.message)[:1]).isdisjoint(statement.names)
        is_unparsed = raised.error in SYNTAX_ERRORS and statement.kind == "Unparsed"
        if is_undefined or is_unparsed:
            yield Clue(spot, "test.raises", f"test code raises the {raised.error} itself: {_DOUBT}")
        elif test.failure.phase in ("setup", "teardown") and not test.failure.is_wrong_value:
            name = context.name_of(test)
            yield Clue(spot, "test.fixture", f"the {test.failure.phase} of {name} fails here, in test code: {_DOUBT}")
        elif statement.kind == "Assert" and (other := _contradiction(context, test, statement)):
            yield Clue(spot, "test.contradicts", f"{other}: {_DOUBT}")


def _contradiction(context: DataContext, test: TestRecord, check: StatementFacts) -> str | None:
    """A passing test of the same file that expects another value of the very same expression."""
    source = context.code.source(check.path)
    passing = {one.place: one for one in context.group.context.passing if one.place and one.place[0] == check.path}
    compared, is_comparison, _ = context.group.text(check).rpartition("assert ")[2].partition("==")
    if source is None or test.polluters or not is_comparison or source.text.count(compared) < 2:  # spares parsing
        return None
    claims = {node.lineno: list(_claims(node)) for node in parse(source).body if isinstance(node, ast.FunctionDef)}
    for _, expression, value in (claim for own in claims.values() for claim in own if claim[0] == check.line):
        for (_, start), other in passing.items():
            for line, same, different in claims.get(start, ()):
                if same == expression and different != value:
                    name = context.name_of(other)
                    return f"{name} passes, and at line {line} expects {different!r} of the same expression"
    return None


def _claims(function: ast.FunctionDef) -> Iterator[tuple[int, str, object]]:
    """The line, expression and literal of a test's first statement. Any later one may depend on what came before."""
    if function.args.args or function.decorator_list:
        return
    match function.body[ast.get_docstring(function) is not None :]:
        case [ast.Assert(ast.Compare(left, [ast.Eq()], [ast.Constant(value)])) as check, *_]:
            yield check.lineno, ast.dump(left), value
