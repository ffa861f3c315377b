"""The bounded loop: find the problems, try to improve on them, and keep what was verified."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from faultlens.execution.runs import Run, TestRecord
from faultlens.project.snapshot import Snapshot
from faultlens.repair.proposals import Proposal, Proposer
from faultlens.repair.verifier import Verification, Verifier, access_warning
from faultlens.results.repairs import Alternative, Change, Round, StopReason


@dataclass
class RepairState:
    """The best snapshot so far, and what it has taken. A snapshot gets here only through the verifier."""

    verifier: Verifier
    snapshot: Snapshot
    run: Run | None  # of that snapshot
    show: Callable[[str], None]
    deadline: float = 0.0  # on the monotonic clock
    model: Proposer | None = None  # asked for what the other proposers leave, within budgets of its own
    allows_doubtful: bool = False
    attempts: int = 0
    withheld: list[Alternative] = field(default_factory=list)  # in the last round
    flaky: set[str] = field(default_factory=set)
    left_alone: set[str] = field(default_factory=set)  # suspects that are test support
    last_objection: str | None = None  # to a patch that had passed its quick trials
    changes: list[Change] = field(default_factory=list)
    added_tests: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # by a model: files, old and new
    rounds: list[Round] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scope, self.trace = self.verifier.scope, self.verifier.trace
        self.set_aside = self.verifier.tests.set_aside if self.verifier.tests else {}

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    @property
    def excused(self) -> set[str]:
        """The tests that say nothing about a patch."""
        return self.flaky.union(self.set_aside)

    def tests(self, outcome: str) -> list[TestRecord]:
        """Those with that outcome that are not excused."""
        excused, tests = self.excused, self.run.tests if self.run else ()
        return [test for test in tests if test.outcome == outcome and test.id not in excused]

    def failing(self) -> list[str]:
        """The ids of the tests that would fail for the user."""
        return [*(test.id for test in self.tests("failed")), *(name for name, fails in self.set_aside.items() if fails)]

    def note_attempt(self, proposal: Proposal, objection: str | None, fixed: Sequence[str] = ()) -> None:
        self.attempts += 1
        if self.trace.is_kept:
            what = {"proposer": proposal.proposer, "title": proposal.title}
            place = {"path": proposal.source.path, "line": proposal.line, "code": proposal.excerpt()}
            self.trace.note("propose", "try", error=objection, **what, **place, fixed=fixed)

    def keep_if_verified(
        self, snapshot: Snapshot, changes: Sequence[Change], *, must_fix: bool, expected: Collection[str] = ()
    ) -> Verification:
        verdict = self.verifier.verify(
            self.snapshot, snapshot, self.run, self.excused, must_fix=must_fix, expected=expected
        )
        if verdict.objection is not None:
            return verdict
        self.snapshot, self.run, self.last_objection = snapshot, verdict.run, None
        harmless = {change.path for change in changes if change.safe}
        checks = {path: line for path, line in verdict.access_checks if path not in harmless}
        self.warnings += [access_warning(path, line) for path, line in checks.items()]
        for one in changes:
            tests = verdict.fixed if must_fix else ()
            self.changes.append(replace(one, tests=tests, changes_access_check=one.path in checks))
            self.show(f"Verified {one.path}:{one.line}: {one.title}")
            self.trace.note("loop", "keep", proposer=one.proposer, title=one.title, path=one.path, line=one.line)
        return verdict


class Goal(Protocol):
    """What a repair aims at."""

    def problems(self, state: RepairState) -> int: ...

    def improve(self, state: RepairState) -> None:
        """One round. Whatever it keeps has fewer problems, or shows problems that were hidden."""


def run_loop(state: RepairState, goal: Goal, max_rounds: int) -> StopReason:
    while problems := goal.problems(state):
        if len(state.rounds) == max_rounds:
            return "max-iterations"
        state.trace.round = number = len(state.rounds) + 1
        state.trace.note("loop", "round", problems=problems)
        attempts, snapshot = state.attempts, state.snapshot
        goal.improve(state)
        left = goal.problems(state)
        state.rounds.append(
            Round(number=number, attempts=state.attempts - attempts, problems_before=problems, problems_after=left)
        )
        if left and not state.has_time and state.model is None:
            return "budget"
        if left and state.snapshot is snapshot:
            return "no-improvement"
    return "clean"
