"""A round whose target is findings: each proposer in turn, with `check` and any tests as the gate."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.repair.loop import Work
from faultlens.repair.proposals import Proposal, Rejection, Situation
from faultlens.repair.proposers.rewrites import identity
from faultlens.repair.versions import Version
from faultlens.results.findings import Finding
from faultlens.rules.registry import SYNTAX_ERROR


@dataclass(frozen=True)
class Findings:
    choose: Callable[[Sequence[Finding]], list[Finding]]  # those that are the target
    opinions: Sequence[Finding] = ()  # a model's, about the first version

    def remaining(self, work: Work, version: Version | None = None) -> list[Finding]:
        version = version or work.version
        opinions = [_moved(one, version) for one in self.opinions if identity(one) not in version.settled]
        found = [*self.choose(work.verifier.linter.findings(version)), *opinions]
        return sorted(found, key=lambda one: (one.path, one.line))

    def problems(self, work: Work) -> int:
        return len(self.remaining(work))

    def improve(self, work: Work) -> None:
        for proposer in work.proposers:
            if work.seconds_left > 0:
                work.show(f"Asking {proposer.name}")
                started = time.monotonic()
                proposals = proposer.propose(Situation(version=work.version, findings=self.remaining(work)))
                self._adopt(work, list(proposals))
                work.seconds_left -= time.monotonic() - started
        for path in dict.fromkeys(one.path for one in self.remaining(work)) if work.model else ():
            self._consult(work, path)

    def _consult(self, work: Work, path: str) -> None:
        assert work.model is not None
        situation = Situation(version=work.version, findings=[one for one in self.remaining(work) if one.path == path])
        for proposal in work.model.propose(situation):
            objection = self._keep_unless_objected(work, [proposal])
            work.note_attempt(proposal, objection)
            if objection is None:
                return
            situation.rejections.append(Rejection(objection))

    def _adopt(self, work: Work, proposals: list[Proposal]) -> None:
        """All at once if they pass together, since that takes one check and one test run; else each half."""
        if not proposals:
            return
        objection = self._keep_unless_objected(work, proposals)
        if objection and len(proposals) > 1:
            self._adopt(work, proposals[: len(proposals) // 2])
            self._adopt(work, proposals[len(proposals) // 2 :])
            return
        for proposal in proposals:
            work.note_attempt(proposal, objection)
            if objection:
                work.warnings.append(f"{proposal.source.path}: “{proposal.title}” was rejected, as {objection}.")

    def _keep_unless_objected(self, work: Work, proposals: list[Proposal]) -> str | None:
        try:
            files = {path: data for one in proposals for path, data in one.files().items()}
            version = work.version.changed(files, (opinion for one in proposals for opinion in one.settles))
        except UnfaithfulEdit as reason:
            return str(reason)
        if _size(self.remaining(work, version)) >= _size(self.remaining(work)):
            return "it leaves no fewer findings"
        verdict = work.verifier.verify(work.version, version, work.run, work.flaky, must_fix=False)
        if verdict.objection is None:
            work.keep(version, verdict.run, [one.as_change(work.trace.round) for one in proposals])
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
