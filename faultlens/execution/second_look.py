"""Runs a test once more, in detail, to see the values, branches and calls at a few statements."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from faultlens.engine.secrets import MASK, is_secret_name, mask_secrets
from faultlens.execution.runs import TestRecord
from faultlens.execution.supervisor import Supervisor

_MAX_VALUE = 80
_MAX_SECONDS = 10.0  # a slower test is not worth running a third time
_NAMED_TEXT = re.compile(r"""(\w+)(['"]?(?:=|: )b?)(['"]).*?(?:\3|$)""")

Values = tuple[tuple[str, str], ...]  # expressions, each with a short description of its value


@dataclass(frozen=True)
class Watch:
    """A statement to look at, and the names or `name.attribute`s whose values matter before and after it."""

    path: str
    line: int
    end_line: int
    reads: tuple[str, ...]
    writes: tuple[str, ...]


@dataclass(frozen=True)
class Visit:
    """The last time that a test was seen at a watched statement."""

    test: str
    passed: bool
    watch: Watch
    number: int  # of this visit, among `times`
    times: int
    calls: tuple[str, ...]  # the project's functions on the stack, outermost first
    before: Values
    after: Values
    next_line: int | None  # in the same function; None if it left
    result: str | None  # what the function returned or yielded, if it left here
    raised: str | None


def look_at(supervisor: Supervisor, test: TestRecord, watches: Sequence[Watch]) -> list[Visit]:
    """In the order of the visits. Empty unless the test ends as it did before, so looking changed nothing."""
    if test.seconds > _MAX_SECONDS or (test.failure and (test.failure.killed or test.failure.phase == "collect")):
        return []
    offsets = supervisor.table.offsets
    plan = [
        {"keys": [offsets[w.path] + n for n in range(w.line, w.end_line + 1)], "reads": w.reads, "writes": w.writes}
        for w in watches
    ]
    timeout = min(supervisor.timeout, 10 + 5 * test.seconds)
    results = supervisor.run_again([*test.polluters, test.id], timeout, watches=plan)
    again = results.tests.get(test.id)
    if again is None or _ending(again) != _ending(test):
        return []
    return [_visit(test, watches[seen["watch"]], seen) for seen in results.execution.fact("look").get("visits", ())]


def _ending(test: TestRecord) -> object:
    return test.failure.signature if test.failure else test.outcome


def _visit(test: TestRecord, watch: Watch, seen: dict[str, Any]) -> Visit:
    result = seen.get("result")
    function = seen["calls"][-1] if seen["calls"] else ""
    return Visit(
        test=test.id,
        passed=test.failure is None,
        watch=watch,
        number=seen["visit"],
        times=seen["times"],
        calls=tuple(seen["calls"]),
        before=tuple((name, _shown(name, value)) for name, value in seen["before"]),
        after=tuple((name, _shown(name, value)) for name, value in seen.get("after", ())),
        next_line=seen.get("next_line"),
        result=result and _shown(function, result),
        raised=seen.get("raised"),
    )


def _shown(name: str, value: str) -> str:
    if _holds_secret(name) and ("'" in value or '"' in value):
        return MASK
    value = _NAMED_TEXT.sub(lambda pair: f"{pair[1]}{pair[2]}{MASK}" if _holds_secret(pair[1]) else pair[0], value)
    value = mask_secrets(value)  # before it is cut short, which could make a secret unrecognisable
    return value if len(value) <= _MAX_VALUE else f"{value[: _MAX_VALUE - 1]}…"


def _holds_secret(name: str) -> bool:
    return is_secret_name(name) or name.lower().rpartition(".")[2] in ("token", "authorization", "cookie", "pwd")
