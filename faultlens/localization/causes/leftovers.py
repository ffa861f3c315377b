"""Experiments that find which of the state left by some tests makes a later test fail."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from faultlens.base.secrets import mask_secrets
from faultlens.execution.requests import PlainObserver, Selection
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.session import Session
from faultlens.execution.values import remember_value, shown_value
from faultlens.localization.causes.minimizing import minimize
from faultlens.project.snapshot import Snapshot

_OBSERVER = "leftovers"
_MAX_TRIED_SINGLY = 12


class SearchStopped(Exception):
    """The experiments cannot go on. Its message says why."""


@dataclass(frozen=True)
class Leftover:
    """A piece of state that differs after the polluting tests. Its texts are masked, apart from `key` and `holder`."""

    key: str  # by which the probe knows it
    holder: str
    name: str
    before: str | None  # None if there was no such entry
    after: str | None
    rank: int  # the project's own and the most exact come first; from 2 it is a library's
    definition: tuple[str, int] | None  # of the function whose default or cache it is
    stack: tuple[tuple[str, int], ...] = field(compare=False)  # at its last change, innermost first, if followed


class LeftoverSearch:
    """Runs the polluters and then their victims, with chosen state put back in between.

    That can make a state which the tests were never meant to meet, so they run in a copy of the project.
    """

    def __init__(self, copy: Session, snapshot: Snapshot, polluters: Sequence[TestRecord], deadline: float) -> None:
        self._copy, self._snapshot, self._polluters, self._deadline = copy, snapshot, polluters, deadline
        self._with_libraries = False
        self._cures: dict[tuple[str, frozenset[Leftover]], bool] = {}

    def guilty_state(self, victim: TestRecord) -> list[Leftover]:
        """A smallest set whose putting back makes the victim pass; empty if none was found. Raises SearchStopped."""
        for with_libraries in (False, True):  # to read the state of every library takes much longer
            self._with_libraries = with_libraries
            run = self._run([victim])
            if not _fails_as_before(run, victim):
                raise SearchStopped("the test does not fail in the same way in a sandboxed copy of the project")
            found = sorted(self._leftovers(run), key=lambda one: one.rank)
            if needed := self._needed(victim, found):
                return self._with_lines(needed)
        return []

    def cured_among(self, tests: Sequence[TestRecord], state: Sequence[Leftover]) -> list[TestRecord]:
        """Those that fail after the polluters, and pass there when the state is put back before each."""
        restored = self._run(tests, restore=state).by_id
        passing = [test for test in tests if test.id in restored and restored[test.id].outcome == "passed"]
        control = self._run(passing) if passing else None
        return [test for test in passing if control is not None and _fails_as_before(control, test)]

    def _needed(self, victim: TestRecord, found: list[Leftover]) -> list[Leftover]:
        """Much that differs is meant to stay, such as what a shared fixture has set up, and must not be put back."""
        for rank in sorted({one.rank for one in found}):
            candidates = [one for one in found if one.rank <= rank]
            if self._passes_with(victim, candidates):
                return minimize(candidates, lambda some: self._passes_with(victim, some))
        untried = [one for one in found if (victim.id, frozenset([one])) not in self._cures]
        return next(([one] for one in untried[:_MAX_TRIED_SINGLY] if self._passes_with(victim, [one])), [])

    def _passes_with(self, victim: TestRecord, restored: Sequence[Leftover]) -> bool:
        trial = (victim.id, frozenset(restored))
        if trial not in self._cures:
            again = self._run([victim], restore=restored).by_id.get(victim.id)
            self._cures[trial] = again is not None and again.outcome == "passed"
        return self._cures[trial]

    def _with_lines(self, state: list[Leftover]) -> list[Leftover]:
        """This one run may go beyond the time, since the state is worth little without its line."""
        run = self._run_now([], follow={one.key: one.holder for one in state})
        followed = {one.key: one for one in self._leftovers(run)}
        return [followed.get(one.key, one) for one in state]

    def _run(self, victims: Sequence[TestRecord], restore: Sequence[Leftover] = ()) -> Run:
        if time.monotonic() > self._deadline:
            raise SearchStopped("the time for experiments ran out")
        return self._run_now(victims, restore)

    def _run_now(
        self, victims: Sequence[TestRecord], restore: Sequence[Leftover] = (), follow: Mapping[str, str] | None = None
    ) -> Run:
        tests = [*self._polluters, *victims]
        settings = {
            "earlier": len(self._polluters),
            "with_libraries": self._with_libraries,
            "restore": [one.key for one in restore],
            "follow": follow or {},
        }
        selection = Selection([test.id for test in tests], timeout=10 + 10 * max(test.seconds for test in tests))
        return self._copy.run(selection, self._snapshot, [PlainObserver(_OBSERVER, settings)])

    def _leftovers(self, run: Run) -> list[Leftover]:
        last = run.by_id.get(self._polluters[-1].id)
        reports = (last.observed.get(_OBSERVER) if last else None) or []
        return list({report["name"]: _leftover(report) for report in reports}.values())


def _leftover(report: dict[str, Any]) -> Leftover:
    name = report["name"]
    for text in filter(None, (report["before"], report["after"])):
        remember_value(name, text)
    before, after = (text and shown_value(name, text) for text in (report["before"], report["after"]))
    definition = report["definition"] and (report["definition"][0], report["definition"][1])
    stack = tuple((path, line) for path, line in report["stack"])
    return Leftover(name, report["holder"], mask_secrets(name), before, after, report["rank"], definition, stack)


def _fails_as_before(run: Run, test: TestRecord) -> bool:
    again = run.by_id.get(test.id)
    return bool(again and again.failure and test.failure and again.failure.signature == test.failure.signature)
