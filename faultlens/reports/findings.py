"""Findings as text, as JSON and as GitHub annotations."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from faultlens.base.paths import relative_where_possible
from faultlens.base.text import printable
from faultlens.reports.github import Annotation, Level, workflow_commands
from faultlens.results.findings import Finding, InTests

_COLOURS = {"error": "1;31", "warning": "1;33", "info": "1;36"}
_GITHUB_LEVELS: dict[str, Level] = {"error": "error", "warning": "warning", "info": "notice"}
_EXCERPT_WIDTH = 160


def as_concise(findings: Sequence[Finding], prefix: str, *, colour: bool = False) -> str:
    """`prefix` leads from the working folder to the project's root, so that an editor can follow each path."""
    return "".join(_headline(finding, prefix, colour) + _tags(finding) + "\n" for finding in findings)


def as_full(findings: Sequence[Finding], prefix: str, *, colour: bool = False) -> str:
    blocks = []
    for finding in findings:
        lines = [_headline(finding, prefix, colour), *_excerpt(finding, colour)]
        for number, step in enumerate(finding.flow, 1):
            lines.append(printable(f"  {number}. {_shown(prefix, step.path)}:{step.line}: {step.message}"))
        if finding.in_tests:
            lines.append(printable(f"  tests: {_in_tests(finding.in_tests)}"))
        if finding.fix:
            reason = f" ({finding.fix.reason})" if finding.fix.reason else ""
            lines.append(printable(f"  {'safe' if finding.fix.safe else 'unsafe'} fix: {finding.fix.title}{reason}"))
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def as_statistics(findings: Sequence[Finding]) -> str:
    rows = statistics(findings)
    width = max((len(row["rule"]) for row in rows), default=0)
    lines = []
    for row in rows:
        fixes = [f"{row[f'{kind}_fixes']} {kind}" for kind in ("safe", "unsafe") if row[f"{kind}_fixes"]]
        line = f"{row['count']:>6}  {row['rule']}"
        lines.append(f"{line:<{width + 8}}  fixes: {', '.join(fixes)}" if fixes else line)
    return "".join(line + "\n" for line in lines)


def statistics(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    counts = Counter(finding.rule for finding in findings)
    fixes = Counter((finding.rule, finding.fix.safe) for finding in findings if finding.fix)
    return [
        {"rule": rule, "count": count, "safe_fixes": fixes[rule, True], "unsafe_fixes": fixes[rule, False]}
        for rule, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]


def as_json(findings: Sequence[Finding], fields: Mapping[str, object]) -> str:
    return json.dumps({"schema": 1, "findings": list(map(as_record, findings)), **fields}, indent=2) + "\n"


def with_review(finding: Finding) -> str:
    """Its message, and for the panel's, who says so."""
    if (view := finding.review) is None:
        return finding.message
    standing = "consensus" if view.consensus else "lone view"
    return f"{finding.message} [{view.id}: {standing} of {', '.join(view.reviewers)}]"


def for_a_file_viewer(finding: Finding) -> Finding:
    """For formats that know only a file's own lines, and one message."""
    if finding.in_tests:
        finding = replace(finding, message=f"{finding.message} [{_in_tests(finding.in_tests)}]")
    if finding.cell is None:
        return finding
    message = f"Cell {finding.cell}, line {finding.line}: {finding.message}"
    return replace(finding, line=1, column=1, end_line=1, end_column=1, message=message)


def as_github(findings: Sequence[Finding], root: Path) -> str:
    annotations = [
        Annotation(
            level=_GITHUB_LEVELS[one.severity],
            title=f"faultlens ({one.rule})",
            text="\n".join([with_review(one), *(f"{step.path}:{step.line}: {step.message}" for step in one.flow)]),
            path=one.path,
            line=one.line,
            end_line=one.end_line,
            column=one.column,
            end_column=one.end_column,
        )
        for one in map(for_a_file_viewer, findings)
    ]
    return workflow_commands(annotations, root)


def as_record(finding: Finding) -> dict[str, Any]:
    names = ("rule", "path", "line", "column", "end_line", "end_column", "severity", "message")
    return {
        **{name: getattr(finding, name) for name in names},
        "fix": finding.fix and {name: value for name, value in vars(finding.fix).items() if name != "reason" or value},
        "flow": [{"path": s.path, "line": s.line, "column": s.column, "message": s.message} for s in finding.flow],
        **({} if finding.cell is None else {"cell": finding.cell}),
        **({"in_tests": vars(finding.in_tests)} if finding.in_tests else {}),
        **({"review": vars(finding.review), "source_line": finding.source_line} if finding.review else {}),
    }


def _shown(prefix: str, path: str) -> str:
    return relative_where_possible(os.path.join(prefix, path)) if prefix else path


def _painted(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def _headline(finding: Finding, prefix: str, colour: bool) -> str:
    cell = "" if finding.cell is None else f":cell {finding.cell}"
    place = _painted(printable(f"{_shown(prefix, finding.path)}{cell}:{finding.line}:{finding.column}:"), "1", colour)
    label = _painted(f"{finding.severity}[{finding.rule}]", _COLOURS[finding.severity], colour)
    return f"{place} {label} {printable(with_review(finding))}"


def _tags(finding: Finding) -> str:
    fix = "" if finding.fix is None else " [safe fix]" if finding.fix.safe else " [unsafe fix]"
    return fix + (printable(f" [{_in_tests(finding.in_tests)}]") if finding.in_tests else "")


def _in_tests(seen: InTests) -> str:
    if seen.verdict == "confirmed":
        return f"confirmed: {seen.test} fails here"
    return (
        "no test reaches this line" if seen.verdict == "not-reached" else f"{seen.test or 'an import'} runs this line"
    )


def _excerpt(finding: Finding, colour: bool) -> list[str]:
    line = finding.source_line.rstrip()
    if not line:
        return []
    start = min(finding.column - 1, len(line))
    end = finding.end_column - 1 if finding.end_line == finding.line else len(line)
    left = start - 40 if start > _EXCERPT_WIDTH - 40 else 0
    before, marked, after = (
        printable(part).replace("\t", "    ")
        for part in (line[left:start], line[start:end][:_EXCERPT_WIDTH], line[max(end, start) : left + _EXCERPT_WIDTH])
    )
    if left:
        before = "..." + before
    carets = _painted("^" * max(_width(marked), 1), _COLOURS[finding.severity], colour)
    return [f"{finding.line:>6} | {before}{marked}{after}", f"{'':>6} | {' ' * _width(before)}{carets}"]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
