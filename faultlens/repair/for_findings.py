"""A round whose target is findings: each proposer in turn, with `check` and any tests as the gate."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.engine.edits import UnfaithfulEdit
from faultlens.project.snapshot import Snapshot
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Proposer, Rejection, Symptoms, identity
from faultlens.repair.proposers.catalog import proposers_with_reasons
from faultlens.repair.scope import RepairScope
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.rules.baseline import accepted_in, new_findings
from faultlens.rules.registry import SYNTAX_ERROR

_MAX_BYTES_OF_FINDINGS = 500_000_000


class ListedFinding(NamedTuple):
    """An entry of a file of findings."""

    rule: str
    path: str
    line: int
    message: str
    source_line: str
    review_id: str | None


@dataclass
class FindingsGoal:
    """The goal that none of the chosen findings is left."""

    scope: RepairScope
    choose: Callable[[Sequence[Finding]], list[Finding]]
    opinions: Sequence[Finding] = ()  # a model's findings, which no rule can check again
    settled: set[Hashable] = field(default_factory=set)  # the identities of those that a kept patch has answered

    def remaining(self, snapshot: Snapshot) -> list[Finding]:
        opinions = [self._moved(one, snapshot) for one in self.opinions if identity(one) not in self.settled]
        found = [one for one in self.choose(self.scope.findings(snapshot)) if one.path in self.scope.originals]
        return sorted([*found, *opinions], key=lambda one: (one.path, one.line))

    def problems(self, state: RepairState) -> int:
        return len(self.remaining(state.snapshot))

    def improve(self, state: RepairState) -> None:
        state.show("Trying rewrites")
        for proposer in proposers_with_reasons(self.scope):
            if state.has_time:
                findings = self.remaining(state.snapshot)
                symptoms = Symptoms(self.scope, state.snapshot, findings=findings, deadline=state.deadline)
                self._adopt(state, list(proposer(symptoms)))
        if state.model:
            for path in dict.fromkeys(one.path for one in self.remaining(state.snapshot)):
                self._consult(state, state.model, path)

    def _consult(self, state: RepairState, model: Proposer, path: str) -> None:
        findings = [one for one in self.remaining(state.snapshot) if one.path == path]
        symptoms = Symptoms(self.scope, state.snapshot, findings=findings)
        for proposal in model(symptoms):
            objection = self._keep_unless_objected(state, [proposal])
            state.note_attempt(proposal, objection)
            if objection is None:
                return
            symptoms.rejections.append(Rejection(objection))

    def _adopt(self, state: RepairState, proposals: list[Proposal]) -> None:
        """All at once if they pass together, since that takes one check and one test run; else each half."""
        if not proposals:
            return
        objection = self._keep_unless_objected(state, proposals)
        if objection and len(proposals) > 1:
            for half in (proposals[: len(proposals) // 2], proposals[len(proposals) // 2 :]):
                if state.has_time:
                    self._adopt(state, half)
            return
        for proposal in proposals:
            state.note_attempt(proposal, objection)
            if objection:
                state.warnings.append(f"{proposal.source.path}: “{proposal.title}” was rejected, as {objection}.")

    def _keep_unless_objected(self, state: RepairState, proposals: list[Proposal]) -> str | None:
        try:
            snapshot = state.snapshot.with_edits({path: new for one in proposals for path, new in one.files().items()})
        except UnfaithfulEdit as reason:
            return str(reason)
        settled = self.settled.union(*(one.settles for one in proposals))
        if _size(replace(self, settled=settled).remaining(snapshot)) >= _size(self.remaining(state.snapshot)):
            return "it leaves no fewer findings"
        changes = [one.as_change(state.trace.round) for one in proposals]
        objection = state.keep_if_verified(snapshot, changes, must_fix=False).objection
        if objection is None:
            self.settled = settled
        return objection

    def _moved(self, finding: Finding, snapshot: Snapshot) -> Finding:
        """Where its line stands after the patches, or where it stood."""
        if (patched := snapshot.edits.get(finding.path)) is None:
            return finding
        matcher = SequenceMatcher(None, self.scope.originals[finding.path].splitlines(), patched.splitlines())
        for _, first, last, new_first, new_last in matcher.get_opcodes():
            if first < finding.line <= last:
                line = max(min(new_first + finding.line - first, new_last), 1)
                return replace(finding, line=line, end_line=line)
        return finding


def all_findings(scope: RepairScope) -> FindingsGoal:
    """The goal that `check` reports nothing beyond the project's baseline."""
    accepted = accepted_in(scope.start.project)
    return FindingsGoal(scope, lambda findings: new_findings(findings, accepted))


def listed_findings(scope: RepairScope, entries: Sequence[ListedFinding]) -> FindingsGoal:
    """The goal that `check` reports none of the entries, wherever edits move them."""
    listed = {(one.rule, one.path, one.line) for one in entries if one.rule != LOGIC_BUG}
    present = [finding for finding in scope.findings(scope.start) if finding.path in scope.originals]
    named = [finding for finding in present if (finding.rule, finding.path, finding.line) in listed]
    if missing := sorted(listed - {(finding.rule, finding.path, finding.line) for finding in named}):
        rule, path, line = missing[0]
        scope.warnings.append(
            f"{len(missing)} of the listed findings are left out, such as {rule} at {path}:{line}: "
            "`check` no longer reports them there, or fix may not edit their file."
        )
    kinds = {(finding.rule, finding.path) for finding in named}
    others = set(map(identity, present)) - set(map(identity, named))
    return FindingsGoal(
        scope,
        lambda findings: [one for one in findings if (one.rule, one.path) in kinds and identity(one) not in others],
    )


def read_findings(file: Path) -> list[ListedFinding]:
    advice = "Give a file that `faultlens check` or `review` wrote with --format json."
    data = read_at_most(file, _MAX_BYTES_OF_FINDINGS, advice)
    try:
        return [
            ListedFinding(
                str(entry["rule"]),
                str(entry["path"]),
                int(entry["line"]),
                str(entry.get("message", "")),
                str(entry.get("source_line", "")),
                str(entry["review"]["id"]) if "review" in entry else None,
            )
            for entry in json.loads(data)["findings"]
        ]
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError):
        raise FaultlensError(f"{file} does not hold a list of findings.", advice) from None


def _size(findings: list[Finding]) -> tuple[int, int]:
    """A file that starts to parse is better, however many findings it then shows."""
    return sum(finding.rule == SYNTAX_ERROR for finding in findings), len(findings)
