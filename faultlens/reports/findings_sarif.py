"""Findings as a SARIF log."""

import inspect
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from faultlens.reports import sarif
from faultlens.reports.findings import with_review
from faultlens.results.findings import Finding
from faultlens.rules.baseline import fingerprint
from faultlens.rules.rule import Rule

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def as_sarif(
    findings: Sequence[Finding], root: Path, rules: Sequence[Rule], *, warnings: Sequence[str], errors: Sequence[str]
) -> str:
    positions = {rule.name: position for position, rule in enumerate(rules)}
    met: Counter[tuple[str, str, str]] = Counter()
    results = []
    for finding in findings:
        key = (finding.path, finding.rule, fingerprint(finding))
        met[key] += 1
        results.append(_result(finding, positions[finding.rule], f"{key[2]}:{met[key]}"))
    return sarif.log(root, list(map(_descriptor, rules)), results, warnings=warnings, errors=errors)


def _descriptor(rule: Rule) -> sarif.Json:
    explanation = inspect.cleandoc(rule.explanation)
    return {
        "id": rule.name,
        "shortDescription": sarif.message(rule.summary),
        "help": {**sarif.message(explanation), "markdown": explanation.replace("{", "{{").replace("}", "}}")},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(finding: Finding, rule_index: int, identity: str) -> sarif.Json:
    region = {"column": finding.column, "end_line": finding.end_line, "end_column": finding.end_column}
    result = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": sarif.message(with_review(finding)),
        "locations": [sarif.location(finding.path, finding.line, **region)],
        "partialFingerprints": {"faultlensLine/v1": identity},
    }
    if finding.flow:
        steps = [
            {"location": {**sarif.location(s.path, s.line, column=s.column), "message": sarif.message(s.message)}}
            for s in finding.flow
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result
