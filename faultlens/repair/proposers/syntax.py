"""Repairs for files that Python refuses to compile."""

from collections.abc import Iterator

from faultlens.repair.proposals import Proposal, Symptoms, edits_between
from faultlens.repair.syntax.mending import mend
from faultlens.rules.registry import SYNTAX_ERROR


class SyntaxRepairs:
    name = "syntax"

    def propose(self, symptoms: Symptoms) -> Iterator[Proposal]:
        for path in _broken_files(symptoms):
            source = symptoms.version.source(path)
            for mended in mend(source.text)[: None if symptoms.failures else 1] if source else ():
                assert source is not None
                yield Proposal(
                    proposer=self.name,
                    title="; ".join(dict.fromkeys(mended.titles)),
                    source=source,
                    edits=edits_between(source.text, mended.text),
                    line=mended.line,
                    weight=1 / mended.cost,
                )


def _broken_files(symptoms: Symptoms) -> list[str]:
    if not symptoms.failures:
        return sorted({finding.path for finding in symptoms.findings if finding.rule == SYNTAX_ERROR})
    raised = [one for test in symptoms.failures if test.failure for one in test.failure.raised if one.frames]
    return sorted(
        {one.frames[-1].path for one in raised if one.error in ("SyntaxError", "IndentationError", "TabError")}
    )
