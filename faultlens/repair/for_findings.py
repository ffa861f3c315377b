"""A round whose target is findings: each proposer in turn, with `check` and any tests as the gate."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Rejection, Symptoms
from faultlens.repair.proposers.rewrites import identity
from faultlens.repair.versions import Version
from faultlens.results.findings import Finding
from faultlens.rules.registry import SYNTAX_ERROR


@dataclass(frozen=True)
class FindingsGoal:
    choose: Callable[[Sequence[Finding]], list[Finding]]  # those that are the target
    opinions: Sequence[Finding] = ()  # a model's, about the first version

    def remaining(self, state: RepairState, version: Version | None = None) -> list[Finding]:
        version = version or state.version
        opinions = [_moved(one, version) for one in self.opinions if identity(one) not in version.settled]
        found = [*self.choose(state.verifier.linter.findings(version)), *opinions]
        return sorted(found, key=lambda one: (one.path, one.line))

    def problems(self, state: RepairState) -> int:
        return len(self.remaining(state))

    def improve(self, state: RepairState) -> None:
        for proposer in state.proposers:
            if state.seconds_left > 0:
                state.show(f"Asking {proposer.name}")
                started = time.monotonic()
                proposals = proposer.propose(Symptoms(version=state.version, findings=self.remaining(state)))
                self._adopt(state, list(proposals))
                state.seconds_left -= time.monotonic() - started
        for path in dict.fromkeys(one.path for one in self.remaining(state)) if state.model else ():
            self._consult(state, path)

    def _consult(self, state: RepairState, path: str) -> None:
        assert state.model is not None
        symptoms = Symptoms(version=state.version, findings=[one for one in self.remaining(state) if one.path == path])
        for proposal in state.model.propose(symptoms):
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
            self._adopt(state, proposals[: len(proposals) // 2])
            self._adopt(state, proposals[len(proposals) // 2 :])
            return
        for proposal in proposals:
            state.note_attempt(proposal, objection)
            if objection:
                state.warnings.append(f"{proposal.source.path}: “{proposal.title}” was rejected, as {objection}.")

    def _keep_unless_objected(self, state: RepairState, proposals: list[Proposal]) -> str | None:
        try:
            files = {path: data for one in proposals for path, data in one.files().items()}
            version = state.version.changed(files, (opinion for one in proposals for opinion in one.settles))
        except UnfaithfulEdit as reason:
            return str(reason)
        if _size(self.remaining(state, version)) >= _size(self.remaining(state)):
            return "it leaves no fewer findings"
        verdict = state.verifier.verify(state.version, version, state.run, state.flaky, must_fix=False)
        if verdict.objection is None:
            state.keep(version, verdict.run, [one.as_change(state.trace.round) for one in proposals])
        return verdict.objection


def _moved(finding: Finding, version: Version) -> Finding:
    """Where its line stands after the patches, or where it stood."""
    if finding.path not in version.patched:
        return finding
    old, new = version.originals[finding.path].splitlines(), version.patched[finding.path].splitlines()
    for _, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        if first < finding.line <= last:
            line = max(min(new_first + finding.line - first, new_last), 1)
            return replace(finding, line=line, end_line=line)
    return finding


def _size(findings: list[Finding]) -> tuple[int, int]:
    """A file that starts to parse is better, however many findings it then shows."""
    return sum(finding.rule == SYNTAX_ERROR for finding in findings), len(findings)
