"""One pass of the rules over a project: from cached scans and the index to findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from faultlens.base.credentials import without_secrets
from faultlens.base.secrets import MASK, mask_secrets
from faultlens.engine.cache.analyses import analyse
from faultlens.engine.cache.building import FileFailure
from faultlens.engine.index.loading import load_index
from faultlens.engine.syntax.parsing import parse
from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource, decode_source, read_bytes
from faultlens.results.findings import Finding, Fix, FlowStep, Span
from faultlens.rules.model.module import SourceModule
from faultlens.rules.program.facts import Facts
from faultlens.rules.program.program import Program
from faultlens.rules.registry import OF_A_MODEL, SYNTAX_ERROR, Registry
from faultlens.rules.rule import ProjectRule, Rule
from faultlens.rules.scanning import TOO_DEEP, ProblemRow, Scan, describe_crash, scan, scan_product
from faultlens.rules.suppression import Suppressions, is_suppressed

if TYPE_CHECKING:
    from faultlens.engine.languages.linking import ForeignCode

_NOT_PYTHON = re.compile("binary|encoding")  # unlike a file that is too large, these fail in Python too
_LONGEST_LINE = 2000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to check, with which rules."""

    project: Project
    registry: Registry
    rules: Sequence[Rule]
    targets: Sequence[str]  # the files to report on
    context: Sequence[str]  # all Python files that are indexed, those of the targets among them
    foreign: Sequence[str] = ()  # likewise, in other languages
    ignored: Mapping[str, set[str]] = field(default_factory=dict)  # the rules that are off in single files
    scans_context: bool = True  # off, it is quicker, but blind to what other files patch or import


class Survey:
    def __init__(self, plan: Plan, overlay: Mapping[str, bytes]) -> None:
        self.plan = plan
        self.warnings: list[str] = []
        self.errors: list[str] = []
        self.unchecked: list[str] = []
        self._overlay = overlay
        self._snapshot = Snapshot(plan.project).with_edits(overlay)
        self._rules = {rule.name: rule for rule in plan.rules}
        self._sources: dict[str, Source] = {}
        self._scans, failures = self._load()
        found: list[Finding] = []
        for path in plan.targets:
            found += self._of_file(path) if path in self._scans else self._of_failure(path, failures[path])
        self.findings = sorted(set(found), key=lambda f: (f.path, f.line, f.column, f.rule, f.message))
        self.unreadable = [path for path in plan.context if path in failures]

    def source(self, path: str) -> Source:
        if path not in self._sources:
            data = self._overlay[path] if path in self._overlay else read_bytes(self.plan.project.root, path)
            self._sources[path] = decode_source(path, data)
        return self._sources[path]

    def module(self, source: Source) -> SourceModule:
        return SourceModule(source, parse(source), self.plan.project.settings.oldest_python)

    def judge(self, path: str, row: ProblemRow, suppressions: Suppressions, lines: list[str] | None) -> Finding | None:
        """The finding for a problem, unless it is switched off or other files explain it."""
        name, span, message, offer, subject = row
        rule = self._rules[name]
        if self._is_off(path, rule, span, suppressions):
            return None
        verdict = rule.review(self._program, path, subject) if subject and isinstance(rule, ProjectRule) else "stands"
        if verdict == "dismissed":
            return None
        fix = offer and Fix(title=offer[0], safe=offer[1] and verdict == "stands")
        return self._finding(rule, path, span, message, fix=fix, lines=lines)

    def hides(self, opinion: Finding) -> bool:
        """Whether a comment or a setting switches a model's finding off."""
        scanned = self._scans.get(opinion.path)
        return self._is_off(opinion.path, OF_A_MODEL, (opinion.line, 1, 0, 0), scanned.suppressions if scanned else {})

    def report_crash(self, what: str, path: str, how: str) -> None:
        if how == TOO_DEEP:
            self.warnings.append(f"{what} skipped {path}: {how}.")
        else:
            self.errors.append(
                mask_secrets(f"{what} crashed on {path} ({how}). Report this to its author; --ignore switches it off.")
            )

    def _load(self) -> tuple[dict[str, Scan], dict[str, FileFailure]]:
        plan, settings = self.plan, self.plan.project.settings
        paths = plan.context if any(isinstance(rule, ProjectRule) for rule in plan.rules) else plan.targets
        is_cacheable = all(rule in plan.registry.origins for rule in plan.rules)
        products = [scan_product(plan.registry, plan.rules, settings.oldest_python)] if is_cacheable else []
        index = load_index(
            self._snapshot,
            also=products * plan.scans_context,
            paths=[*paths, *(p for p in self._overlay if p not in plan.foreign)],
        )
        made = index.analysed if plan.scans_context else analyse(self._snapshot, plan.targets, products)
        if products:
            scans = {path: Scan(*value) for path, value in made[products[0]].items()}
        else:  # a rule under test, which no worker could load
            readable = [path for path in paths if path in plan.context and path not in made.failures]
            scans = {path: scan(self.module(self.source(path)), plan.rules) for path in readable}
        foreign, failures = None, dict(made.failures)
        if plan.foreign:
            foreign = self._load_foreign(scans)
            failures |= foreign.analysed.failures
        facts = {path: Facts(*one.facts) for path, one in scans.items() if one.facts}
        flows = {path: one.flows for path, one in scans.items() if one.flows}
        self._program = Program(index, facts, flows, frozenset(settings.builtins), foreign)
        return scans, failures

    def _load_foreign(self, scans: dict[str, Scan]) -> "ForeignCode":
        from faultlens.engine.languages.linking import ForeignCode
        from faultlens.rules.foreign.scanning import foreign_scan_product

        product = foreign_scan_product(self.plan.rules)
        code = ForeignCode(self._snapshot, self.plan.foreign, also=[product])
        made = code.analysed[product].items()
        scans.update((path, Scan(*value)) for path, value in made if path not in code.analysed.failures)
        return code

    def _of_file(self, path: str) -> Iterator[Finding]:
        scanned = self._scans[path]
        for what, how in scanned.crashes:
            self.report_crash(what, path, how)
        rows: dict[str, list[ProblemRow]] = {}
        for row in scanned.problems:
            rows.setdefault(row[0], []).append(row)
        for rule in self.plan.rules:
            try:
                for row in rows.get(rule.name, ()):
                    if finding := self.judge(path, row, scanned.suppressions, None):
                        yield finding
                if isinstance(rule, ProjectRule) and (scanned.facts or (scanned.flows and rule.follows_input)):
                    for span, message, flow in rule.check_project(self._program, path):
                        if not self._is_off(path, rule, span, scanned.suppressions):
                            yield self._finding(rule, path, span, message, flow=flow)
            except Exception as error:
                self.report_crash(f"The rule {rule.name}", path, describe_crash(error))

    def _of_failure(self, path: str, failure: FileFailure) -> Iterator[Finding]:
        if failure.kind == "crash":
            self.errors.append(failure.warning(path))
        elif failure.kind == "unusable" and (language_of(path) or not _NOT_PYTHON.search(failure.reason)):
            self.warnings.append(failure.warning(path))
            self.unchecked.append(path)
        elif SYNTAX_ERROR in self._rules and SYNTAX_ERROR not in self.plan.ignored.get(path, ()):
            message = failure.reason if failure.kind == "syntax" else f"Python cannot read this file: {failure.reason}"
            span = (failure.line, failure.column, failure.line, failure.column + 1)
            yield self._finding(self._rules[SYNTAX_ERROR], path, span, message[:1].upper() + message[1:])

    def _is_off(self, path: str, rule: Rule, span: Span, suppressions: Suppressions) -> bool:
        return rule.name in self.plan.ignored.get(path, ()) or is_suppressed(suppressions, rule, span[0])

    def _finding(
        self,
        rule: Rule,
        path: str,
        span: Span,
        message: str,
        *,
        fix: Fix | None = None,
        flow: tuple[FlowStep, ...] = (),
        lines: list[str] | None = None,
    ) -> Finding:
        line, column, end_line, end_column = span
        try:
            text = (lines or self.source(path).lines)[line - 1][:_LONGEST_LINE]
        except (UnusableSource, IndexError):
            text = ""
        if rule.name == "hardcoded-secret":
            text = text[: column - 1] + MASK + (text[end_column - 1 :] if end_line == line else "")
        return Finding(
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
            source_line=without_secrets(text),
        )
