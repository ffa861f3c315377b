"""The linter's findings as diagnostics, and their fixes as code actions."""

from collections.abc import Iterator, Sequence
from typing import Any

from lsprotocol import types

from faultlens.results.findings import Finding
from faultlens.rules.fixing import Choice, fixed_source
from faultlens.rules.linter import LintRun
from faultlens.servers.lsp.documents import Document
from faultlens.servers.lsp.projects import OpenProject

SOURCE = "faultlens"
FIX_ALL = f"{types.CodeActionKind.SourceFixAll.value}.faultlens"

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}
_FADED = ("unused-import", "unreachable-code")


def diagnostic_of(finding: Finding, document: Document, project: OpenProject) -> types.Diagnostic:
    related = []
    for step in finding.flow:
        other = project.document(step.path)
        place = other.range((step.line, step.column, step.line, len(other.line(step.line)) + 1))
        related.append(types.DiagnosticRelatedInformation(types.Location(other.uri, place), step.message))
    return types.Diagnostic(
        range=document.range((finding.line, finding.column, finding.end_line, finding.end_column)),
        message=finding.message,
        severity=_SEVERITIES[finding.severity],
        code=finding.rule,
        source=SOURCE,
        tags=[types.DiagnosticTag.Unnecessary] if finding.rule in _FADED else None,
        related_information=related or None,
    )


def fix_actions(
    findings: Sequence[Finding], document: Document, wanted: types.Range, project: OpenProject
) -> Iterator[types.CodeAction]:
    """With no edit yet, since making one costs more than moving the cursor may. `edit_of` makes it."""
    about = {"uri": document.uri, "version": document.version}
    for finding in findings:
        if finding.fix and finding.line - 1 <= wanted.end.line and wanted.start.line <= finding.end_line - 1:
            risk = "" if finding.fix.safe else f" (unsafe: {finding.fix.reason})"
            yield types.CodeAction(
                title=finding.fix.title + risk,
                kind=types.CodeActionKind.QuickFix,
                diagnostics=[diagnostic_of(finding, document, project)],
                is_preferred=finding.fix.safe,
                data=about | {"finding": _identity(finding)},
            )
    if any(finding.fix and finding.fix.safe for finding in findings):
        yield types.CodeAction(title="Apply all safe fixes of faultlens", kind=FIX_ALL, data=about)


async def edit_of(data: dict[str, Any], document: Document, project: OpenProject) -> types.WorkspaceEdit:
    """Raises FaultlensError."""

    def fixed_text(run: LintRun, shown: list[Finding]) -> str:
        choose = _only(data["finding"]) if "finding" in data else _safe_ones(run, shown)
        return fixed_source(run, document.path, choose).text

    text = await project.with_lint([document.path], fixed_text)
    return types.WorkspaceEdit(changes={document.uri: document.edits_to(text)})


def _identity(finding: Finding) -> list[object]:
    return [finding.rule, finding.line, finding.column, finding.message]


def _only(identity: list[object]) -> Choice:
    """Once: after the fix, another finding may have moved to its place."""
    waiting = [identity]

    def choose(findings: Sequence[Finding]) -> list[Finding]:
        chosen = [finding for finding in findings if _identity(finding) in waiting]
        waiting.clear()
        return chosen

    return choose


def _safe_ones(run: LintRun, shown: Sequence[Finding]) -> Choice:
    """What the baseline accepts is left alone, as by `check --fix`."""
    accepted = {(one.rule, one.message, one.source_line) for one in set(run.findings).difference(shown)}
    return lambda findings: [
        one for one in findings if one.fix and one.fix.safe and (one.rule, one.message, one.source_line) not in accepted
    ]
