"""The observer of values: runs a test once more, in detail, for the values, branches and calls at a few statements."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from faultlens.base.secrets import MASK, mask_secrets, remember_secrets
from faultlens.execution.requests import LINES, Selection
from faultlens.execution.runs import Failure, FileTable, TestRecord, Values, Visit, Watch
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot

_MAX_VALUE = 160
_MAX_SECONDS = 10.0  # a slower test is not worth running a third time
_SUBSCRIPT = re.compile(r"\[([^\[\]]+)\]$")


@dataclass(frozen=True)
class SuspectWatch(Watch):
    """A watch for which the visit that mattered to the failure is wanted, and not the last."""

    inner_reads: tuple[str, ...] = ()  # of the variables of its comprehensions, which are looked at if it raises
    is_branch: bool = False


@dataclass(frozen=True)
class Comparison:
    """The two sides of an assertion of equality that failed. A collection has a line for each item."""

    left: str
    right: str
    is_whole: bool = True  # False if a part that differs may have been left out


@dataclass(frozen=True)
class ChosenVisit(Visit):
    """A visit with the reason for which it was chosen, and the assertion that its values were held against."""

    why: Literal["raised", "values", "unusual", ""] = ""
    comparison: Comparison | None = None


@dataclass(frozen=True)
class ValueObserver:
    """Fills `TestRecord.visits` for the watched statements. Without a `failure`, each gets its last visit."""

    watches: Sequence[Watch]
    failure: Failure | None = None
    name = "visits"

    def options(self, table: FileTable) -> dict[str, Any]:
        watches = [
            {
                "keys": [table.offsets[watch.path] + line for line in range(watch.line, watch.end_line + 1)],
                "is_suspect": isinstance(watch, SuspectWatch),
                **asdict(watch),
            }
            for watch in self.watches
        ]
        if self.failure is None:
            return {"watches": watches, "failure": None}
        places = [
            (raised.error, table.offsets[frame.path] + frame.line)
            for raised in self.failure.raised
            for frame in raised.frames
            if frame.path in table.offsets
        ]
        message = self.failure.raised[0].message
        if message.startswith("assert "):
            message = message.partition("\n")[0]  # the rest repeats the test's whole input
        return {"watches": watches, "failure": {"message": message, "places": places}}

    def add_to(self, test: TestRecord, seen: dict[str, Any]) -> TestRecord:
        for visit in seen["visits"]:  # first, since a value may be a password under one name and plain under another
            result = (visit["calls"][-1], visit["result"] or "")
            for name, description in (
                *visit["before"],
                *visit["after"],
                *visit["all_before"],
                *visit["all_after"],
                result,
            ):
                remember_value(name, description, dict(visit["before"]))
        comparison = _comparison(*seen["sides"]) if seen["sides"] else None
        return replace(test, visits=tuple(self._visit(test, visit, comparison) for visit in seen["visits"]))

    def _visit(self, test: TestRecord, seen: dict[str, Any], comparison: Comparison | None) -> Visit:
        return ChosenVisit(
            test=test.id,
            passed=test.failure is None,
            watch=self.watches[seen["watch"]],
            number=seen["number"],
            times=seen["times"],
            calls=tuple(seen["calls"]),
            before=_all_shown(seen["before"]),
            after=_all_shown(seen["after"]),
            next_line=seen["next_line"],
            result=None if seen["result"] is None else shown_value(seen["calls"][-1], seen["result"]),
            raised=seen["raised"],
            all_before=_all_shown(seen["all_before"]),
            all_after=_all_shown(seen["all_after"]),
            is_whole=seen["is_whole"],
            why=seen["why"],
            comparison=comparison,
        )


def values_at(
    session: Session, test: TestRecord, watches: Sequence[Watch], snapshot: Snapshot | None = None
) -> list[Visit]:
    """In the order of the visits. Empty unless the test ends as it did before, so looking changed nothing."""
    if test.seconds > _MAX_SECONDS or test.is_collector or (test.failure and test.failure.killed):
        return []
    tests = Selection([*test.polluters, test.id], timeout=10 + 5 * test.seconds)
    observer = ValueObserver(watches, test.failure if any(isinstance(one, SuspectWatch) for one in watches) else None)
    again = session.run(tests, snapshot, [LINES, observer], hash_seed=test.hash_seed).by_id.get(test.id)
    if again is None or ending_of(again) != ending_of(test):
        return []
    return list(again.visits)


def remember_value(expression: str, description: str, others: Mapping[str, str] | None = None) -> None:
    """Learn the secrets in a value. An item stands under its key too, which may be the value of one of `others`."""
    remember_secrets(expression, description)
    if subscript := _SUBSCRIPT.search(expression):
        remember_secrets(expression[: subscript.start()], description)
        remember_secrets((others or {}).get(subscript[1], subscript[1]).strip("'\""), description)


def shown_value(expression: str, description: str, length: int = _MAX_VALUE) -> str:
    """Masked before it is cut short, which could make a secret unrecognisable."""
    start = f"{expression} = "
    masked = mask_secrets(start + description)
    text = masked[len(start) :] if masked.startswith(start) else MASK
    return text if len(text) <= length else f"{text[: length - 1]}…"


def ending_of(test: TestRecord) -> object:
    """Equal for two runs of a test that end in the same way."""
    return test.failure.signature if test.failure else test.outcome


def _all_shown(values: Sequence[tuple[str, str]]) -> Values:
    return tuple((name, shown_value(name, value)) for name, value in values)


def _comparison(left: str, right: str, is_whole: bool) -> Comparison:
    remember_secrets("", f"{left}\n{right}")
    return Comparison(mask_secrets(left), mask_secrets(right), is_whole)
