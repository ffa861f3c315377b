"""Applying fixes to a snapshot until none is left, and saving the result."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from faultlens.base.errors import FaultlensError
from faultlens.base.files import signals_deferred
from faultlens.base.secrets import mask_secrets
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits, write_source
from faultlens.engine.syntax.parsing import parse, without_warnings
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource
from faultlens.results.findings import Finding
from faultlens.rules.linter import LintRun
from faultlens.rules.rule import JointEdits, Rewrite, Rule
from faultlens.rules.scanning import describe_error, problem_row
from faultlens.rules.suppression import read_suppressions

MAX_PASSES = 500  # over one file; fixes that overlap take one each
MAX_ROUNDS = 50  # over the project; a fix in one file can free an import in another

Choice = Callable[[Sequence[Finding]], Sequence[Finding]]  # given findings, those to fix


@dataclass
class AppliedFixes:
    """Fixes that have been made in memory, and what the linter finds after them."""

    run: LintRun
    changes: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # each file's old and new content
    rounds: dict[str, int] = field(default_factory=dict)  # when each last changed; later ones may rest on earlier
    fixed: list[Finding] = field(default_factory=list)  # placed as they were just before their fix
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def save(self) -> None:
        """In the order of the fixes, so that no file loses an import which a file that is still unwritten needs."""
        project = self.run.snapshot.project
        refused: dict[str, int] = {}
        with signals_deferred():
            for path, number in sorted(self.rounds.items(), key=lambda item: item[1]):
                if any(earlier < number for earlier in refused.values()):
                    refused[path] = number
                    continue
                old, new = self.changes[path]
                try:
                    write_source(project.root, path, old=old, new=new)
                except FaultlensError as error:
                    self.errors.append(f"{error.cause} {error.next_step}")
                    refused[path] = number
        if refused:
            self.changes = {path: change for path, change in self.changes.items() if path not in refused}
            self.fixed = [finding for finding in self.fixed if finding.path not in refused]
            self.run = self.run.linter.run(Snapshot(project))


class _RuleCrashed(Exception):
    """A rule raised an error while its fixes were made. The message is a clause."""


def apply_fixes(start: LintRun, choose: Choice) -> AppliedFixes:
    """Fix the chosen findings of a run, and those that this uncovers. Nothing is written."""
    result = AppliedFixes(start)
    given_up: set[str] = set()
    for number in range(MAX_ROUNDS):
        wanted: dict[str, set[str]] = {}
        for finding in choose(result.run.findings):
            if finding.fix and finding.path not in given_up:
                wanted.setdefault(finding.path, set()).add(finding.rule)
        count = len(result.fixed)
        given_up.update([path for path, names in wanted.items() if not _fix_file(result, path, names, choose, number)])
        if given_up.intersection(result.changes):  # other files' fixes may rest on its earlier ones
            result = AppliedFixes(start, warnings=result.warnings, errors=result.errors)
        elif len(result.fixed) == count:
            break
        else:
            edits = {path: new for path, (_, new) in result.changes.items()}
            result.run = start.linter.run(start.snapshot.with_edits(edits))
    result.changes = dict(sorted(result.changes.items()))
    return result


def fixed_source(run: LintRun, path: str, choose: Choice) -> Source:
    """One file after the chosen fixes. Raises FaultlensError if they cannot be made."""
    names = {finding.rule for finding in run.findings if finding.path == path and finding.fix}
    try:
        return _fix_source(
            run, run.snapshot.source(path), [rule for rule in run.linter.rules if rule.name in names], choose
        )[0]
    except (UnfaithfulEdit, UnusableSource, SyntaxError, _RuleCrashed) as reason:
        raise FaultlensError(mask_secrets(f"{path} is left as it is: {reason}."), "Make the change by hand.") from None


def _fix_file(result: AppliedFixes, path: str, names: set[str], choose: Choice, round_number: int) -> bool:
    run = result.run
    try:
        source = run.snapshot.source(path)
        new, fixed = _fix_source(run, source, [rule for rule in run.linter.rules if rule.name in names], choose)
    except (UnfaithfulEdit, UnusableSource, SyntaxError) as reason:
        result.warnings.append(f"{path} is left as it is: {reason}.")
        return False
    except _RuleCrashed as crash:
        result.errors.append(mask_secrets(f"{path} is left as it is: {crash}. Report this to the rule's author."))
        return False
    if fixed:
        result.changes[path] = (result.changes.get(path, (source.data,))[0], new.data)
        result.rounds[path] = round_number
        result.fixed += fixed
    return True


def _fix_source(run: LintRun, source: Source, rules: Sequence[Rule], choose: Choice) -> tuple[Source, list[Finding]]:
    verify: Callable[[Source], object] = _compile
    try:
        _compile(source)
    except (SyntaxError, RecursionError, MemoryError):  # newer syntax can only be held to our own parser
        verify = parse
    fixed: list[Finding] = []
    seen, encoding = {source.data}, source.encoding
    for _ in range(MAX_PASSES):
        offers = _offers(run, source, rules)
        chosen = choose(sorted(offers, key=lambda finding: (finding.line, finding.column)))
        edits: list[Edit] = []
        for findings, own in _edits_by_group(chosen, offers):
            if not any(_overlaps(edit, edits) for edit in own):
                for edit in own:
                    insort(edits, edit)
                fixed += findings
        if not edits:
            return source, fixed
        source = apply_edits(source, edits)
        if source.encoding != encoding:  # a comment has moved up to where it declares one
            raise UnfaithfulEdit("after the fixes Python would read it in another encoding")
        try:
            verify(source)
        except SyntaxError as error:
            raise UnfaithfulEdit(f"after the fixes it would not compile ({error.msg})") from None
        if source.data in seen:
            break
        seen.add(source.data)
    raise UnfaithfulEdit(f"the fixes of {fixed[-1].rule} never come to an end")


def _offers(run: LintRun, source: Source, rules: Sequence[Rule]) -> dict[Finding, Rewrite]:
    module = run.module(source)
    suppressions = read_suppressions(module)
    offers = {}
    for rule in rules:
        try:
            for problem in rule.check(module):
                row = problem_row(module, rule, problem)
                if problem.fix and (finding := run.finding_for(module.path, row, suppressions, source)):
                    offers[finding] = problem.fix
        except (Exception, SystemExit) as error:
            raise _RuleCrashed(f"the rule {rule.name} crashed ({describe_error(error)})") from None
    return offers


def _edits_by_group(
    findings: Sequence[Finding], offers: dict[Finding, Rewrite]
) -> Iterator[tuple[list[Finding], list[Edit]]]:
    """The edits of each finding, or of each group of findings whose edits are joint."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        make = offers[finding].edits
        groups.setdefault((make.make, make.group) if isinstance(make, JointEdits) else finding, []).append(finding)
    for group in groups.values():
        make = offers[group[0]].edits
        if isinstance(make, JointEdits):
            joint = [offers[finding].edits for finding in group]
            make = partial(make.make, make.module, [one.node for one in joint if isinstance(one, JointEdits)])
        yield group, _checked_edits(group[0], make)


def _checked_edits(finding: Finding, make: Callable[[], Sequence[Edit]]) -> list[Edit]:
    try:
        edits = list(make())
        if not all(isinstance(edit, Edit) for edit in edits):
            raise TypeError("a Rewrite's edits must come from module.rewrite")
    except UnfaithfulEdit as reason:
        raise UnfaithfulEdit(f"{reason} (for {finding.rule} at line {finding.line})") from None
    except RecursionError:
        raise UnfaithfulEdit(f"the code at line {finding.line} is nested too deeply for libcst") from None
    except (Exception, SystemExit) as error:
        raise _RuleCrashed(f"the fix of the rule {finding.rule} crashed ({describe_error(error)})") from None
    return edits


def _overlaps(edit: Edit, others: list[Edit]) -> bool:
    """`others` are sorted and apart, so only the two neighbours can."""
    position = bisect_left(others, edit)
    return any(map(edit.overlaps, others[max(position - 1, 0) : position + 1]))


def _compile(source: Source) -> None:
    with without_warnings():
        compile(source.text, "<fixed>", "exec", dont_inherit=True)
