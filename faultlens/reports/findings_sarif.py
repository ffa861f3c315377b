"""Findings as a SARIF log."""

import inspect
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from faultlens.reports import sarif
from faultlens.reports.findings import for_a_file_viewer, with_review
from faultlens.results.findings import Finding
from faultlens.rules.baseline import fingerprint
from faultlens.rules.rule import Rule

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def as_sarif(
    findings: Sequence[Finding], root: Path, rules: Sequence[Rule], *, warnings: Sequence[str], errors: Sequence[str]
) -> str:
    described = [sarif.rule(r.name, _LEVELS[r.severity], r.summary, inspect.cleandoc(r.explanation)) for r in rules]
    log = sarif.SarifLog(root, described)
    met: Counter[tuple[str, str, str]] = Counter()
    for finding in map(for_a_file_viewer, findings):
        place = log.location(finding.path, finding.line, finding.column, finding.end_line, finding.end_column)
        result = log.add(finding.rule, _LEVELS[finding.severity], with_review(finding), finding.path, place)
        key = (finding.path, finding.rule, fingerprint(finding))
        met[key] += 1
        result["partialFingerprints"]["faultlensLine/v1"] = f"{key[2]}:{met[key]}"
        if finding.flow:
            steps = [
                log.location(s.path, s.line, s.column) | {"message": sarif.message(s.message)} for s in finding.flow
            ]
            result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": step} for step in steps]}]}]
    return log.as_json(warnings=warnings, errors=errors)
