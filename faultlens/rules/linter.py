"""The linter's entry point: chosen rules, run over a snapshot of a project, give findings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import MASK, mask_secrets
from faultlens.engine.cache.building import collector_paused
from faultlens.project.languages.language import language_of
from faultlens.project.notebooks import NOTEBOOK_SUFFIX
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource
from faultlens.project.targets import pattern_matcher
from faultlens.results.findings import Finding, Fix, FlowStep, Span
from faultlens.rules.registry import (
    EVIDENCE_RULES,
    LOGIC_BUG_RULE,
    SYNTAX_ERROR,
    Registry,
    built_in_rules,
    installed_rules,
)
from faultlens.rules.rule import ProjectRule, Rule
from faultlens.rules.scanned import ScannedProject
from faultlens.rules.scanning import Crash, ProblemRow, crash_of
from faultlens.rules.suppression import Suppressions, canonical_name, is_suppressed

_LONGEST_LINE = 2000


@dataclass(frozen=True, kw_only=True)
class Linter:
    """Rules, and the files to run them on."""

    registry: Registry
    rules: Sequence[Rule]
    files: Sequence[str]  # those to report on
    context: Sequence[str]  # all Python files that are indexed, those of `files` among them
    foreign: Sequence[str] = ()  # likewise, in other languages
    ignored: Mapping[str, set[str]] = field(default_factory=dict)  # the rules that are off in single files
    scans_context: bool = True  # off, it is quicker, but blind to what other files patch or import

    def run(self, snapshot: Snapshot) -> "LintRun":
        with collector_paused():
            return LintRun(self, self.scan(snapshot))

    def scan(self, snapshot: Snapshot) -> ScannedProject:
        paths = self.context
        if not any(isinstance(rule, ProjectRule) for rule in self.rules):
            paths = [path for path in self.files if not language_of(path)]
        only = None if self.scans_context else self.files
        return ScannedProject(snapshot, self.registry, self.rules, paths, self.foreign, only)


def linter_for(
    project: Project,
    files: Sequence[str],
    context: Sequence[str],
    foreign: Sequence[str] = (),
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
) -> Linter:
    """With the rules that the project's settings choose, as far as `select` and `ignore` do not overrule them."""
    registry = installed_rules()
    rules = registry.choose(project.settings, select, ignore)
    ignored: dict[str, set[str]] = {}
    for pattern, spellings in project.settings.per_file_ignores:
        names = registry.expand(spellings, "per-file-ignores in [tool.faultlens]")
        for path in filter(pattern_matcher([pattern], "per-file-ignores"), files):
            ignored.setdefault(path, set()).update(names)
    return Linter(registry=registry, rules=rules, files=files, context=context, foreign=foreign, ignored=ignored)


def bug_findings(snapshot: Snapshot, paths: Sequence[str]) -> list[Finding]:
    """The bug rules' findings in these files. Mistakes in the settings are left for `check` to report."""

    def named_in(spellings: Iterable[str]) -> set[str]:
        names = set(map(canonical_name, spellings))
        return set(EVIDENCE_RULES) if names & {"all", "default"} else names

    if not paths:
        return []
    registry, settings = built_in_rules(), snapshot.project.settings
    ignored = {path: named_in(settings.ignore) for path in paths}
    for pattern, spellings in settings.per_file_ignores:
        try:
            matches = pattern_matcher([pattern], "per-file-ignores")
        except FaultlensError:
            continue
        for path in filter(matches, paths):
            ignored[path] |= named_in(spellings)
    linter = Linter(
        registry=registry,
        rules=[registry.rules[name] for name in EVIDENCE_RULES],
        files=sorted(ignored),
        context=sorted({*snapshot.files(), *paths}),
        ignored=ignored,
        scans_context=False,
    )
    return linter.run(snapshot).findings


class LintRun:
    """What one pass of a linter found in a snapshot."""

    def __init__(self, linter: Linter, scanned: ScannedProject) -> None:
        self.linter = linter
        self.snapshot = scanned.snapshot
        self.module = scanned.module
        self.warnings: list[str] = []
        self.errors = list(linter.registry.errors)
        self.unchecked: list[str] = []  # the files that are past our limits, though Python may run them
        self._rules = {rule.name: rule for rule in linter.rules}
        self._source = cache(self.snapshot.source)
        self._scans, self.failures = scanned.scans, scanned.failures
        self._program = scanned.program()
        self.index = self._program.index
        found: set[Finding] = set()
        for path in linter.files:
            if path in self._scans:
                found.update(self._of_scan(path))
            elif path in self.failures:
                found.update(self._of_failure(path))
        self.findings = sorted(found, key=lambda one: (one.path, one.cell, one.line, one.column, one.rule, one.message))

    def finding_for(
        self, path: str, row: ProblemRow, suppressions: Suppressions, source: Source | None = None
    ) -> Finding | None:
        """None if the problem is switched off, or other files explain it. `source` is a later version of the file."""
        name, span, message, offer, subject = row
        rule = self._rules[name]
        if self._is_off(path, rule, span[0], suppressions):
            return None
        fix = (
            Fix(title=offer[0], safe=offer[1], reason=offer[2])
            if offer and not path.endswith(NOTEBOOK_SUFFIX)
            else None
        )
        if subject and isinstance(rule, ProjectRule):
            if rule.is_dismissed(self._program, path, subject):
                return None
            if fix and fix.safe and (risk := rule.risk_of_fix(self._program, path, subject)):
                fix = Fix(title=fix.title, safe=False, reason=mask_secrets(risk))
        return self._finding(rule, path, span, message, fix=fix, source=source)

    def hides(self, finding: Finding) -> bool:
        """Whether a comment or a setting switches a model's finding off."""
        scanned = self._scans.get(finding.path)
        return self._is_off(finding.path, LOGIC_BUG_RULE, finding.line, scanned.suppressions if scanned else {})

    def _of_scan(self, path: str) -> Iterator[Finding]:
        scanned = self._scans[path]
        for crash in scanned.crashes:
            self._report_crash(path, crash)
        for rule in self.linter.rules:
            try:
                for row in scanned.problems:
                    if row[0] == rule.name and (finding := self.finding_for(path, row, scanned.suppressions)):
                        yield finding
                if isinstance(rule, ProjectRule) and (scanned.facts or (scanned.flows and rule.follows_input)):
                    for span, message, flow in rule.check_project(self._program, path):
                        if not self._is_off(path, rule, span[0], scanned.suppressions):
                            yield self._finding(rule, path, span, message, flow=flow)
            except Exception as error:
                self._report_crash(path, crash_of(f"The rule {rule.name}", error))

    def _of_failure(self, path: str) -> Iterator[Finding]:
        failure = self.failures[path]
        if failure.kind == "crash":
            self.errors.append(failure.warning(path))
        elif failure.kind == "unusable" or language_of(path):
            self.warnings.append(failure.warning(path))
            self.unchecked.append(path)
        elif SYNTAX_ERROR in self._rules and SYNTAX_ERROR not in self.linter.ignored.get(path, ()):
            message = failure.reason if failure.kind == "syntax" else f"Python cannot read this file: {failure.reason}"
            span = (failure.line, failure.column, failure.line, failure.column + 1)
            yield self._finding(self._rules[SYNTAX_ERROR], path, span, message[:1].upper() + message[1:])

    def _report_crash(self, path: str, crash: Crash) -> None:
        what, how, is_too_deep = crash
        if is_too_deep:
            self.warnings.append(f"{what} skipped {path}: {how}.")
        else:
            advice = "Report this to its author; --ignore switches it off."
            self.errors.append(mask_secrets(f"{what} crashed on {path} ({how}). {advice}"))

    def _is_off(self, path: str, rule: Rule, line: int, suppressions: Suppressions) -> bool:
        return rule.name in self.linter.ignored.get(path, ()) or is_suppressed(suppressions, rule, line)

    def _finding(
        self,
        rule: Rule,
        path: str,
        span: Span,
        message: str,
        *,
        fix: Fix | None = None,
        flow: tuple[FlowStep, ...] = (),
        source: Source | None = None,
    ) -> Finding:
        line, column, end_line, end_column = span
        try:
            text = (source or self._source(path)).lines[line - 1][:_LONGEST_LINE]
        except (UnusableSource, IndexError):
            text = ""
        if rule.name == "hardcoded-secret":
            text = text[: column - 1] + MASK + (text[end_column - 1 :] if end_line == line else "")
        finding = Finding(
            rule=rule.name,
            path=path,
            line=line,
            column=column,
            end_line=end_line,
            end_column=end_column,
            severity=rule.severity,
            message=mask_secrets(message),
            fix=fix,
            flow=flow,
            source_line=mask_secrets(text),
        )
        return _by_cell(finding, self._source(path)) if path.endswith(NOTEBOOK_SUFFIX) else finding


def _by_cell(finding: Finding, notebook: Source) -> Finding:
    """The rules count the lines of all cells together, and a reader counts them in each cell."""

    def in_words(line: int) -> str:
        return "cell {}, line {}".format(*notebook.in_cell(line))

    def placed(step: FlowStep) -> FlowStep:
        cell, line = notebook.in_cell(step.line)
        return (
            replace(step, line=line, message=f"in cell {cell}: {step.message}") if step.path == finding.path else step
        )

    cell, line = notebook.in_cell(finding.line)
    mentions = re.compile(rf"(?:\bline |{re.escape(finding.path)}:)(\d{{1,9}})\b")
    return replace(
        finding,
        cell=cell,
        line=line,
        end_line=line + finding.end_line - finding.line,
        message=mentions.sub(lambda found: in_words(int(found[1])), finding.message),
        flow=tuple(map(placed, finding.flow)),
    )
