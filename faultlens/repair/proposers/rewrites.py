"""The rewrites that come with the rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from faultlens.project.sources import decode_source
from faultlens.repair.linting import VersionLinter
from faultlens.repair.proposals import Proposal, Symptoms, edits_between
from faultlens.results.findings import Finding

_MAX_FOR_TESTS = 10


@dataclass
class Rewrites:
    """Those of one rule, so that a rewrite which the gate rejects does not take other rules' with it."""

    linter: VersionLinter
    name: str

    def propose(self, symptoms: Symptoms) -> Iterator[Proposal]:
        own = [finding for finding in symptoms.findings if finding.rule == self.name]
        fixable = [finding for finding in own if finding.fix and finding.path in symptoms.version.originals]
        if symptoms.failures:
            for finding in [one for one in fixable if _is_near_a_suspect(one, symptoms)][:_MAX_FOR_TESTS]:
                yield from self._proposals(symptoms, [finding])
        elif fixable:
            yield from self._proposals(symptoms, fixable)

    def _proposals(self, symptoms: Symptoms, targets: Sequence[Finding]) -> Iterator[Proposal]:
        for path, (content, fixed) in self.linter.rewritten(
            symptoms.version, targets, self._among(symptoms, targets)
        ).items():
            source, fixes = symptoms.version.source(path), [finding.fix for finding in fixed if finding.fix]
            if source is not None and fixes:
                titles = list(dict.fromkeys(fix.title for fix in fixes))
                yield Proposal(
                    proposer=self.name,
                    title="; ".join(titles) + (f" ({len(fixes)} places)" if len(fixes) > len(titles) else ""),
                    source=source,
                    edits=edits_between(source.text, decode_source(path, content).text),
                    line=fixed[0].line,
                    safe=all(fix.safe for fix in fixes),
                )

    def _among(self, symptoms: Symptoms, targets: Sequence[Finding]) -> Callable[[Finding], bool]:
        """Lines move and change as rewrites are made, so it is the findings to leave alone that are recognised."""
        wanted = set(targets)
        others = set(map(identity, set(self.linter.findings(symptoms.version)) - wanted)) - set(map(identity, wanted))
        return lambda finding: finding.rule == self.name and identity(finding) not in others


def identity(finding: Finding) -> tuple[str, str, str, str]:
    return finding.rule, finding.path, finding.message, finding.source_line.strip()


def _is_near_a_suspect(finding: Finding, symptoms: Symptoms) -> bool:
    text = symptoms.version.text(finding.path)
    statement = text.outline.at_line.get(finding.line) if text else None
    return statement is not None and any(
        suspect.path == finding.path and statement.unit.line <= suspect.line <= statement.unit.end_line
        for suspect in symptoms.suspects
    )
