"""The values at a statement, each time that a test is about to run it."""

import ast
from dataclasses import dataclass, replace

from faultlens.base.errors import FaultlensError
from faultlens.base.text import counted
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.requests import PlainObserver
from faultlens.execution.runs import TestRecord
from faultlens.execution.values import remember_value, shown_value
from faultlens.inspection.questions import RunQuestion
from faultlens.llm.code import MaskedCode
from faultlens.results.inspections import Hit, Inspection

_OBSERVER = "hits"
_MAX_EXPRESSION_VALUE = 1000


def statement_at(code: MaskedCode, path: str, line: int) -> Statement:
    """The first that does something, at the line or after it. For a `def`, that is the first of its body."""
    if not code.outline(path).statements:
        raise FaultlensError(f"{path} has no statement that can be read.", f"`faultlens check {path}` says why.")
    if not 1 <= line <= len(code.lines(path)):
        raise FaultlensError(f"{path} has no line {line}.", f"Give one from 1 to {len(code.lines(path))}.")
    for statement in code.outline(path).statements:
        if statement.end_line >= line and not _leaves_no_trace(statement.node):
            return statement
    raise FaultlensError(f"No statement stands at or after {path}:{line}.", "Give the line of one.")


def _leaves_no_trace(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, FunctionNode | ast.Try | ast.Global | ast.Nonlocal)


@dataclass(frozen=True)
class HitWatch:
    """Asks a run for the hits of one statement, and reads its answer."""

    statement: Statement
    question: RunQuestion
    noun = "hit"

    def observer(self, skip: int, limit: int) -> PlainObserver:
        statement, question = self.statement, self.question
        settings = {
            "path": statement.path,
            "line": statement.line,
            "end_line": statement.end_line,
            "is_with": isinstance(statement.node, ast.With | ast.AsyncWith),
            "expressions": [expression.strip() for expression in question.expressions],
            "condition": question.when and question.when.strip(),
            "skip": skip,
            "limit": limit,
        }
        return PlainObserver(_OBSERVER, settings)

    def count_in(self, test: TestRecord) -> int:
        return int(test.observed.get(_OBSERVER, {}).get("count", 0))

    def add_to(self, found: Inspection, test: TestRecord) -> Inspection:
        return replace(found, hits=self._hits_in(test), hit_count=self.count_in(test))

    def without_expressions(self) -> "HitWatch":
        return replace(self, question=replace(self.question, when=None, expressions=()))

    def _hits_in(self, test: TestRecord) -> tuple[Hit, ...]:
        """With secrets masked."""
        seen = test.observed.get(_OBSERVER, {}).get("hits", ())
        for hit in seen:  # first, since a value may be a password under one name and plain under another
            for name, description in hit["values"].items():
                remember_value(name, description, hit["values"])
        length = {"length": _MAX_EXPRESSION_VALUE} if self.question.expressions else {}
        return tuple(
            Hit(
                path=self.statement.path,
                line=self.statement.line,
                number=hit["number"],
                values={name: shown_value(name, text, **length) for name, text in hit["values"].items()},
                call_path=tuple(hit["call_path"]),
            )
            for hit in seen
        )

    def why_none(self, test: TestRecord) -> str:
        seen, place = test.observed[_OBSERVER], f"{self.statement.path}:{self.statement.line}"
        if seen["passed_over"]:
            error = f" It raised {seen['condition_error']}." if seen["condition_error"] else ""
            times = counted(seen["passed_over"], "time")
            return f"The test runs {place} {times}, and the condition is never true.{error}"
        if self.statement.function is None:
            return f"{place} runs on import, before the test. Ask at a line inside a function that uses its result."
        return f"The test does not run {place}."
