"""The proposers that need no model, in the order in which they are asked. The two shortest are here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from faultlens.project.sources import decode_source
from faultlens.repair.proposals import Proposal, Proposer, Symptoms, edits_between, identity
from faultlens.repair.proposers.names import corrected_names
from faultlens.repair.scope import RepairScope
from faultlens.repair.syntax.mending import mend
from faultlens.results.findings import Finding
from faultlens.rules.fixing import apply_fixes
from faultlens.rules.registry import SYNTAX_ERROR

_MAX_REWRITES_FOR_TESTS = 10


def proposers_with_reasons(scope: RepairScope) -> list[Proposer]:
    """All but the search. A file must parse before a rule can read it, and a misspelt use must be put right before the
    import that it meant is taken for unused."""
    return [_syntax_repairs, corrected_names, *(partial(_rewrites, rule.name) for rule in scope.linter.rules)]


def _syntax_repairs(symptoms: Symptoms) -> Iterator[Proposal]:
    if symptoms.failures:
        errors = ("SyntaxError", "IndentationError", "TabError")
        paths = {one.frames[-1].path for one in symptoms.raised if one.frames and one.error in errors}
    else:
        paths = {finding.path for finding in symptoms.findings if finding.rule == SYNTAX_ERROR}
    for source in filter(None, map(symptoms.source, sorted(paths))):
        for mended in mend(source.text, symptoms.deadline)[: None if symptoms.failures else 1]:
            yield Proposal(
                proposer="syntax",
                title="; ".join(dict.fromkeys(mended.titles)),
                source=source,
                edits=edits_between(source.text, mended.text),
                line=mended.line,
                weight=1 / mended.cost,
            )


def _rewrites(rule: str, symptoms: Symptoms) -> Iterator[Proposal]:
    """Those of one rule, so that a rewrite which the verifier rejects does not take other rules' with it."""
    fixable = [
        one for one in symptoms.findings if one.rule == rule and one.fix and one.path in symptoms.scope.originals
    ]
    if symptoms.failures:
        for finding in [one for one in fixable if _is_near_a_suspect(one, symptoms)][:_MAX_REWRITES_FOR_TESTS]:
            yield from _rewritten(rule, symptoms, [finding])
    elif fixable:
        yield from _rewritten(rule, symptoms, fixable)


def _rewritten(rule: str, symptoms: Symptoms, targets: Sequence[Finding]) -> Iterator[Proposal]:
    scope = symptoms.scope
    # Lines move and change as rewrites are made, so it is the findings to leave alone that are recognised.
    others = set(map(identity, scope.findings(symptoms.snapshot))) - set(map(identity, targets))
    run = replace(scope.linter, files=sorted({finding.path for finding in targets})).run(symptoms.snapshot)
    applied = apply_fixes(run, lambda found: [one for one in found if one.rule == rule and identity(one) not in others])
    scope.warnings += [*applied.warnings, *applied.errors]
    for path, (_, content) in applied.changes.items():
        fixed = [finding for finding in applied.fixed if finding.path == path]
        source, fixes = symptoms.source(path), [finding.fix for finding in fixed if finding.fix]
        if source is not None and fixes:
            titles = list(dict.fromkeys(fix.title for fix in fixes))
            yield Proposal(
                proposer=rule,
                title="; ".join(titles) + (f" ({len(fixes)} places)" if len(fixes) > len(titles) else ""),
                source=source,
                edits=edits_between(source.text, decode_source(path, content).text),
                line=fixed[0].line,
                safe=all(fix.safe for fix in fixes),
            )


def _is_near_a_suspect(finding: Finding, symptoms: Symptoms) -> bool:
    lines = [suspect.line for suspect in symptoms.suspects if suspect.path == finding.path]
    text = symptoms.parsed(finding.path) if lines else None
    statement = text.outline.at_line.get(finding.line) if text else None
    return statement is not None and any(statement.unit.line <= line <= statement.unit.end_line for line in lines)
