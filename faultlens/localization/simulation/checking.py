"""The real run of a failing test, against which the model's steps are checked."""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from faultlens.base.secrets import MASK
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.runs import Run, TestRecord, Values, Visit, Watch, block_keys
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.localization.failing_tests.statements import describe_statement
from faultlens.localization.failing_tests.values import watch_for
from faultlens.results.diagnoses import Step, StepValue

Looker = Callable[[TestRecord, Sequence[Watch]], list[Visit]]

_MAX_WATCHED, _MAX_ACTUAL = 40, 4
_NOT_A_LITERAL = object()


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
            values = tuple(_judged(value, visit) for value in step.values) if visit else step.values
            results.append(replace(step, values=values, ran=self._ran(statement) if statement else None))
        return tuple(results)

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
        """Not known for what may run on import, nor for what leaves no mark of its own, such as `try:`."""
        offset = self.run.table.offsets.get(statement.path)
        if offset is None or statement.function is None:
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


def _judged(value: StepValue, visit: Visit) -> StepValue:
    """A step does not say which visit it means, so any will do. Only literals can contradict each other."""
    real = [seen for name, seen in visit.history if name == value.name]
    if any(_is_same(value.value, seen) for seen in real):
        return replace(value, check="confirmed")
    if real and visit.is_whole and all(_literal(text) is not _NOT_A_LITERAL for text in (value.value, *real)):
        actual = ", then ".join(real[:_MAX_ACTUAL])
        if len(real) > _MAX_ACTUAL:
            actual += ", …"
        return replace(value, check="contradicted", actual=actual)
    return value


def _is_same(claimed: str, seen: str) -> bool:
    one, other = _literal(claimed), _literal(seen)
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6)
    return claimed.strip() in (seen, other) or (one is not _NOT_A_LITERAL and one == other)


def _literal(text: str) -> object:
    """Both sides are short, and literal_eval runs nothing."""
    if "..." in text or "…" in text or MASK in text:
        return _NOT_A_LITERAL
    try:
        return ast.literal_eval({"true": "True", "false": "False", "null": "None"}.get(text, text.strip()))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError, OverflowError):
        return _NOT_A_LITERAL
