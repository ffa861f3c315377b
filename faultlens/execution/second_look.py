"""Runs a test once more, in detail, to see the values, branches and calls at a few statements."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from faultlens.base.secrets import MASK, is_secret_name, mask_secrets
from faultlens.execution.runs import TestRecord
from faultlens.execution.supervisor import Supervisor

_MAX_VALUE = 80
_MAX_SECONDS = 10.0  # a slower test is not worth running a third time
_SHORTEST_SECRET = 4
_STRING = re.compile(r"""(['"])(.*?)\1""")
_NAMED_STRING = re.compile(r"""\b(\w+)['"]?(?:=|: )b?(['"])(.*?)\2""")

Values = tuple[tuple[str, str], ...]  # expressions, each with a short description of its value


@dataclass(frozen=True)
class Watch:
    """A statement to look at, and the names or `name.attribute`s whose values matter before and after it."""

    path: str
    line: int
    end_line: int
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    keeps_history: bool = False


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
    history: Values  # every value seen before or after any visit, if the watch keeps them
    is_whole: bool  # whether every visit was seen


def look_at(supervisor: Supervisor, test: TestRecord, watches: Sequence[Watch]) -> list[Visit]:
    """In the order of the visits. Empty unless the test ends as it did before, so looking changed nothing."""
    if test.seconds > _MAX_SECONDS or test.is_collector or (test.failure and test.failure.killed):
        return []
    offsets = supervisor.table.offsets
    plan = [{"keys": [offsets[w.path] + n for n in range(w.line, w.end_line + 1)], **asdict(w)} for w in watches]
    timeout = min(supervisor.timeout, 10 + 5 * test.seconds)
    results = supervisor.run_again([*test.polluters, test.id], timeout, watches=plan)
    again = results.tests.get(test.id)
    if again is None or _ending(again) != _ending(test):
        return []
    visits = results.execution.fact("look").get("visits", ())
    secrets = sorted({secret for seen in visits for pair in _named_values(seen) for secret in _secrets_in(*pair)})
    return [_visit(test, watches[seen["watch"]], seen, secrets) for seen in visits]


def _ending(test: TestRecord) -> object:
    return test.failure.signature if test.failure else test.outcome


def _visit(test: TestRecord, watch: Watch, seen: dict[str, Any], secrets: list[str]) -> Visit:
    def shown(value: str) -> str:
        for secret in sorted(secrets, key=len, reverse=True):  # under one name it may be a password, under another not
            value = value.replace(secret, MASK)
        value = mask_secrets(value)  # before it is cut short, which could make a secret unrecognisable
        return value if len(value) <= _MAX_VALUE else f"{value[: _MAX_VALUE - 1]}…"

    return Visit(
        test=test.id,
        passed=test.failure is None,
        watch=watch,
        number=seen["visit"],
        times=seen["times"],
        calls=tuple(seen["calls"]),
        before=tuple((name, shown(value)) for name, value in seen["before"]),
        after=tuple((name, shown(value)) for name, value in seen.get("after", ())),
        next_line=seen.get("next_line"),
        result=shown(seen["result"]) if "result" in seen else None,
        raised=seen.get("raised"),
        history=tuple((name, shown(value)) for name, value in seen["history"]),
        is_whole=seen["is_whole"],
    )


def _named_values(seen: dict[str, Any]) -> list[tuple[str, str]]:
    """A function's result goes under the function's name."""
    return [
        *seen["before"],
        *seen.get("after", ()),
        *seen["history"],
        (seen["calls"][-1] if seen["calls"] else "", seen.get("result", "")),
    ]


def _secrets_in(name: str, value: str) -> list[str]:
    """The strings in a value's description that stand under a secret's name."""
    strings = [(name, text) for _, text in _STRING.findall(value)]
    strings += [(key, text) for key, _, text in _NAMED_STRING.findall(value)]
    return [text for key, text in strings if len(text) >= _SHORTEST_SECRET and _holds_secret(key)]


def _holds_secret(name: str) -> bool:
    return is_secret_name(name) or name.lower().rpartition(".")[2] in ("token", "authorization", "cookie", "pwd")
