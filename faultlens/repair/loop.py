"""The bounded loop: find the problems, try to improve on them, and keep what was verified."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from faultlens.base.trace import Trace
from faultlens.execution.runs import Run
from faultlens.repair.proposals import Proposal, Proposer
from faultlens.repair.verifier import Verifier
from faultlens.repair.versions import Version
from faultlens.results.repairs import Change, Round, StopReason


@dataclass(kw_only=True)
class RepairState:
    """The best version so far, and what it has taken. A version gets here only through the verifier."""

    version: Version
    run: Run | None  # of that version
    proposers: Sequence[Proposer]
    verifier: Verifier
    trace: Trace
    show: Callable[[str], None]
    seconds_left: float
    model: Proposer | None = None  # asked for what the others leave, within budgets of its own
    attempts: int = 0
    flaky: set[str] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note_attempt(self, proposal: Proposal, objection: str | None, fixed: Sequence[str] = ()) -> None:
        self.attempts += 1
        if self.trace.is_kept:
            place = {"path": proposal.source.path, "line": proposal.line, "code": proposal.excerpt()}
            self.trace.note(
                "propose",
                "try",
                error=objection,
                proposer=proposal.proposer,
                title=proposal.title,
                **place,
                fixed=fixed,
            )

    def keep(self, version: Version, run: Run | None, changes: Sequence[Change]) -> None:
        self.version, self.run = version, run
        self.changes += changes
        for one in changes:
            self.trace.note("loop", "keep", proposer=one.proposer, title=one.title, path=one.path, line=one.line)


class Goal(Protocol):
    def problems(self, state: RepairState) -> int: ...

    def improve(self, state: RepairState) -> None:
        """One round. Whatever it keeps has fewer problems, or shows problems that were hidden."""


def run_loop(state: RepairState, goal: Goal, max_rounds: int) -> StopReason:
    while problems := goal.problems(state):
        if len(state.rounds) == max_rounds:
            return "max-iterations"
        if state.seconds_left <= 0 and state.model is None:
            return "budget"
        state.trace.round = number = len(state.rounds) + 1
        state.trace.note("loop", "round", problems=problems)
        attempts, version = state.attempts, state.version
        goal.improve(state)
        left = goal.problems(state)
        state.rounds.append(
            Round(number=number, attempts=state.attempts - attempts, problems_before=problems, problems_after=left)
        )
        if left and state.version is version:
            return "budget" if state.seconds_left <= 0 and state.model is None else "no-improvement"
    return "clean"
