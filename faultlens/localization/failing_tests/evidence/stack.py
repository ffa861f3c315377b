"""Where the exception was raised, and the calls that led there."""

import re
from collections.abc import Iterator

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.engine.tracebacks import Traceback
from faultlens.execution.probe.faultlens_probe.protocol import WRONG_OUTPUT
from faultlens.execution.runs import CRASH, HANG, TestRecord
from faultlens.localization.failing_tests.failures import SYNTAX_ERRORS, FailureGroup, RunContext
from faultlens.localization.failing_tests.recorded_code import NEAR_MISS
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Feature, Vector

ORDER = 1
_QUOTED = re.compile(r"""['"](\w+)['"]|\b(\w+)\(\)""")
_MAX_MESSAGE = 120  # a longer one is shown once, with the failing test


def features(group: FailureGroup) -> Iterator[Feature]:
    def on_stack(row: int) -> str | None:
        for test in group.sample:
            for position, raised in enumerate(_raised(test)):
                if row in _own_frames(group.spectrum, raised):
                    last = group.spectrum.code.statement_at(raised.frames[-1].path, raised.frames[-1].line)
                    name = group.context.name_of(test.id)
                    return _describe(raised, name, is_last=group.statements[row] is last, is_chained=position > 0)
        return None

    def named(row: int) -> str | None:
        statement = group.statements[row]
        for raised in (_raised(test)[0] for test in group.sample):
            if names := _mentioned(statement, _quoted_names(raised)):
                is_used = min(names) in {name.lstrip(".") for name in (*statement.reads, *statement.writes)}
                return f"{'uses' if is_used else 'is in'} {min(names)}, a name that the {raised.error} mentions"
        return None

    values = group.average(_positions)
    yield Feature("stack.raised_here", values["raised_here"])
    yield Feature("stack.on_stack", values["on_stack"], on_stack)
    yield Feature("stack.function_near_top", values["function_near_top"])
    yield Feature("stack.named_by_error", values["named_by_error"], named)
    yield Feature("stack.stopped_here", values["stopped_here"], weight=4.0)


def _raised(test: TestRecord) -> tuple[Traceback, ...]:
    return test.raised


def _own_frames(spectrum: Spectrum, raised: Traceback) -> list[int]:
    """Innermost first, each once. The tests' frames count only where nothing else is suspected."""
    statements = (spectrum.code.statement_at(frame.path, frame.line) for frame in reversed(raised.frames))
    rows = list(dict.fromkeys(spectrum.row_of[statement] for statement in statements if statement))
    return [row for row in rows if spectrum.is_source[row]] or rows


def _positions(context: RunContext, test: TestRecord) -> dict[str, Vector]:
    spectrum = context.spectrum
    innermost, nearness, stopped = (np.zeros(spectrum.size) for _ in range(3))
    for raised in _raised(test):
        if rows := _own_frames(spectrum, raised):
            # A `raise` or an exit mostly reports another statement's fault.
            innermost[rows[0]] = spectrum.statements[rows[0]].kind != "Raise" and raised.error != "SystemExit"
            nearness[rows] = np.maximum(nearness[rows], 1 / np.arange(1, len(rows) + 1))
            if test.is_collector or (test.failure and test.failure.killed):
                stopped[rows[0]] = 3 if raised.error in (*SYNTAX_ERRORS, NEAR_MISS) else 1
    names = _quoted_names(_raised(test)[0])
    return {
        "raised_here": innermost,
        "on_stack": np.sign(nearness),
        "function_near_top": spectrum.best_of_unit(nearness),
        "named_by_error": np.array([bool(names and _mentioned(one, names)) for one in spectrum.statements]),
        "stopped_here": stopped,
    }


def _quoted_names(raised: Traceback) -> set[str]:
    """An assertion quotes data, but other errors quote the attributes, keys and functions that they concern."""
    found = _QUOTED.findall(raised.message[:1000]) if raised.error not in ("AssertionError", WRONG_OUTPUT) else []
    return {quoted or called for quoted, called in found}


def _mentioned(statement: StatementFacts, names: set[str]) -> set[str]:
    own = (*statement.reads, *statement.writes, statement.unit.name)
    return names.intersection(name.rpartition(".")[2] for name in own)


def _describe(raised: Traceback, test: str, *, is_last: bool, is_chained: bool) -> str:
    where = "here" if is_last else "inside this call"
    if raised.error == NEAR_MISS:
        return raised.message
    if raised.error == HANG:
        return f"{test} was {where}, {raised.message}"
    if raised.error == CRASH:
        return f"{test} was {where} when {raised.message}"
    if not is_last:
        return f"on the way to the {raised.error} in {test}"
    message = mask_secrets(raised.message.strip())
    is_short = 0 < len(message) <= _MAX_MESSAGE and "\n" not in message
    sentence = f"raises {raised.error}: {message}" if is_short else f"raises {raised.error}"
    return f"{sentence}, as part of the failure of {test}" if is_chained else sentence
