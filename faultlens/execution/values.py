"""The observer of values: runs a test once more, in detail, for the values, branches and calls at a few statements."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from faultlens.base.secrets import mask_secrets, remember_secrets
from faultlens.execution.requests import LINES, Selection
from faultlens.execution.runs import FileTable, TestRecord, Values, Visit, Watch
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot

_MAX_VALUE = 160
_MAX_SECONDS = 10.0  # a slower test is not worth running a third time


@dataclass(frozen=True)
class ValueObserver:
    """Fills `TestRecord.visits` for the watched statements."""

    watches: Sequence[Watch]
    name = "visits"

    def options(self, table: FileTable) -> list[dict[str, Any]]:
        return [
            {"keys": [table.offsets[watch.path] + n for n in range(watch.line, watch.end_line + 1)], **asdict(watch)}
            for watch in self.watches
        ]

    def add_to(self, test: TestRecord, seen: list[dict[str, Any]]) -> TestRecord:
        for visit in seen:  # first, since a value may be a password under one name and plain under another
            result = (visit["calls"][-1] if visit["calls"] else "", visit.get("result", ""))
            for name, description in (*visit["before"], *visit.get("after", ()), *visit["history"], result):
                remember_secrets(name, description)
        return replace(test, visits=tuple(self._visit(test, visit) for visit in seen))

    def _visit(self, test: TestRecord, seen: dict[str, Any]) -> Visit:
        return Visit(
            test=test.id,
            passed=test.failure is None,
            watch=self.watches[seen["watch"]],
            number=seen["visit"],
            times=seen["times"],
            calls=tuple(seen["calls"]),
            before=_all_shown(seen["before"]),
            after=_all_shown(seen.get("after", ())),
            next_line=seen.get("next_line"),
            result=_shown(seen["result"]) if "result" in seen else None,
            raised=seen.get("raised"),
            history=_all_shown(seen["history"]),
            is_whole=seen["is_whole"],
        )


def values_at(
    session: Session, test: TestRecord, watches: Sequence[Watch], snapshot: Snapshot | None = None
) -> list[Visit]:
    """In the order of the visits. Empty unless the test ends as it did before, so looking changed nothing."""
    if test.seconds > _MAX_SECONDS or test.is_collector or (test.failure and test.failure.killed):
        return []
    tests = Selection([*test.polluters, test.id], timeout=10 + 5 * test.seconds)
    again = session.run(tests, snapshot, [LINES, ValueObserver(watches)], hash_seed=test.hash_seed).by_id.get(test.id)
    if again is None or _ending(again) != _ending(test):
        return []
    return list(again.visits)


def _ending(test: TestRecord) -> object:
    return test.failure.signature if test.failure else test.outcome


def _all_shown(values: Sequence[tuple[str, str]]) -> Values:
    return tuple((name, _shown(value)) for name, value in values)


def _shown(value: str) -> str:
    value = mask_secrets(value)  # before it is cut short, which could make a secret unrecognisable
    return value if len(value) <= _MAX_VALUE else f"{value[: _MAX_VALUE - 1]}…"
