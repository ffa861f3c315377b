"""The real run of a failing test, against which the model's steps are checked."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.runs import Run, TestRecord, Values, Visit, Watch, block_keys
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.localization.failing_tests.statements import describe_statement
from faultlens.localization.failing_tests.values import watch_for
from faultlens.localization.simulation.claims import judged
from faultlens.results.diagnoses import Step

Looker = Callable[[TestRecord, Sequence[Watch]], list[Visit]]

_MAX_WATCHED = 40


@dataclass(frozen=True)
class StepChecker:
    """Tells which lines a failing test ran, and which values they really had."""

    code: MaskedCode
    run: Run
    test: TestRecord
    look: Looker | None  # None where the test cannot run again

    def checked(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        statements = [self.code.statement(step.path, step.line) for step in steps]
        names: dict[Statement, dict[str, None]] = {}
        for step, statement in zip(steps, statements, strict=True):
            if statement and step.values and self._ran(statement):
                names.setdefault(statement, {}).update(dict.fromkeys(value.name for value in step.values))
        visits = self._visits(
            [
                Watch(one.path, one.line, one.end_line, tuple(wanted), tuple(wanted), keeps_history=True)
                for one, wanted in names.items()
            ]
        )
        results = []
        for step, statement in zip(steps, statements, strict=True):
            visit = statement and visits.get((statement.path, statement.line))
            values = step.values
            if statement and visit:
                values = tuple(judged(value, statement, visit) for value in values)
            results.append(replace(step, values=values, ran=self._ran(statement) if statement else None))
        return tuple(results)

    def calls_to(self, path: str, line: int) -> tuple[str, ...]:
        """The functions that were on the stack when the test ran a line."""
        statement = self.code.statement(path, line)
        watches = [Watch(path, statement.line, statement.end_line, (), ())] if statement else []
        return next((visit.calls for visit in self._visits(watches).values()), ())

    def trace(self, spans: Sequence[LineRange]) -> str:
        """The real values in those parts of the source; empty if they cannot be had."""
        statements = [
            statement
            for span in spans
            for statement in self.code.outline(span.path).statements
            if span.line <= statement.line <= span.end_line and self._ran(statement)
        ]
        visits = self._visits([watch_for(describe_statement(one)) for one in statements[:_MAX_WATCHED]])
        rows = [_describe(visit) for visit in visits.values()]
        return "\n".join(["## The real run: each line at its last visit, in order", *rows]) if rows else ""

    @cached_property
    def _keys(self) -> set[int]:
        return {key for block in (*self.test.blocks, *self.test.alone) for key in block_keys(block)}

    def _ran(self, statement: Statement) -> bool | None:
        """Not known for what may run on import, nor for what leaves no mark of its own, such as `try:`.

        A step at a `def` means that the function is entered, which its line does not show.
        """
        offset = self.run.table.offsets.get(statement.path)
        if offset is None or statement.function is None or isinstance(statement.node, FunctionNode):
            return None
        keys = {offset + line for line in range(statement.line, statement.end_line + 1)}
        if not keys.isdisjoint(self._keys):
            return True
        node = statement.node
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        on_import = any(not keys.isdisjoint(block_keys(block)) for block in self.run.import_time)
        is_silent = is_text or isinstance(node, ast.Try | ast.Global | ast.Nonlocal | ast.Pass)
        is_recorded = any(offset < key <= offset + len(self.code.lines(statement.path)) for key in self._keys)
        is_a_test = statement.path not in self.code.source_paths  # imported coverage often leaves tests out
        return None if on_import or is_silent or (is_a_test and not is_recorded) else False

    def _visits(self, watches: list[Watch]) -> dict[tuple[str, int], Visit]:
        visits = self.look(self.test, watches) if self.look and watches else []
        return {(visit.watch.path, visit.watch.line): visit for visit in visits}


def _describe(visit: Visit) -> str:
    def listed(values: Values) -> str:
        return ", ".join(f"{name} = {value}" for name, value in values)

    place = f"{visit.watch.path}:{visit.watch.line}"
    parts = [f"{place} (run {visit.times} times)" if visit.times > 1 else place]
    parts += [f"{when} {listed(values)}" for when, values in (("with", visit.before), ("then", visit.after)) if values]
    if visit.raised or visit.result is not None:
        parts.append(f"raises {visit.raised}" if visit.raised else f"returns {visit.result}")
    return "; ".join(parts)
