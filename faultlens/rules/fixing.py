"""Applying fixes, in memory, until none is left."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from faultlens.base.secrets import mask_secrets
from faultlens.engine.cache.building import collector_paused
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits
from faultlens.engine.syntax.parsing import parse, without_warnings
from faultlens.project.sources import Source, UnusableSource
from faultlens.results.findings import Finding
from faultlens.rules.model.module import SourceModule
from faultlens.rules.rule import Rewrite, Rule
from faultlens.rules.scanning import describe_crash, problem_row
from faultlens.rules.suppression import read_suppressions
from faultlens.rules.survey import Plan, Survey

MAX_PASSES = 500  # over one file; fixes that touch the same statement take one each
MAX_ROUNDS = 50  # over the project; a fix in one file can free an import in another

Choice = Callable[[Sequence[Finding]], Sequence[Finding]]  # given one file's findings, those to fix


@dataclass
class Repairs:
    survey: Survey  # of the project with the changes made
    changes: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # each file's old and new content
    rounds: dict[str, int] = field(default_factory=dict)  # when each last changed; later ones may rest on earlier
    fixed: list[Finding] = field(default_factory=list)  # placed as they were just before their fix
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def fix_project(plan: Plan, overlay: Mapping[str, bytes], choose: Choice) -> Repairs:
    """Nothing is written: the result holds the new contents."""
    with collector_paused():
        original = Survey(plan, overlay)
    repairs = Repairs(original)
    given_up: set[str] = set()
    for number in range(MAX_ROUNDS):
        wanted: dict[str, set[str]] = {}
        for finding in choose(repairs.survey.findings):
            if finding.fix and finding.path not in given_up:
                wanted.setdefault(finding.path, set()).add(finding.rule)
        count = len(repairs.fixed)
        given_up.update([path for path, names in wanted.items() if not _fix_file(repairs, path, names, choose, number)])
        if given_up.intersection(repairs.changes):  # other files' fixes may rest on its earlier ones
            repairs = Repairs(original, warnings=repairs.warnings, errors=repairs.errors)
        elif len(repairs.fixed) == count:
            break
        else:
            repairs.survey = Survey(plan, {**overlay, **{path: new for path, (_, new) in repairs.changes.items()}})
    repairs.changes = dict(sorted(repairs.changes.items()))
    return repairs


def _fix_file(repairs: Repairs, path: str, names: set[str], choose: Choice, round_number: int) -> bool:
    survey = repairs.survey
    try:
        source = survey.source(path)
        new, fixed = _settle(survey, source, [rule for rule in survey.plan.rules if rule.name in names], choose)
    except (UnfaithfulEdit, UnusableSource, SyntaxError) as reason:
        repairs.warnings.append(f"{path} is left as it is: {reason}.")
        return False
    except _FixCrashed as crash:
        repairs.errors.append(mask_secrets(f"{path} is left as it is: {crash}. Report this to the rule's author."))
        return False
    if fixed:
        repairs.changes[path] = (repairs.changes.get(path, (source.data,))[0], new.data)
        repairs.rounds[path] = round_number
        repairs.fixed += fixed
    return True


class _FixCrashed(Exception):
    pass


def _settle(survey: Survey, source: Source, rules: Sequence[Rule], choose: Choice) -> tuple[Source, list[Finding]]:
    # A file in syntax newer than this Python's can only be held to our own parser.
    verify = _compile if _compiles(source) else parse
    fixed: list[Finding] = []
    seen = {source.data}
    for _ in range(MAX_PASSES):
        offers = _offers(survey, survey.module(source), rules)
        edits: list[Edit] = []
        for finding in choose(sorted(offers, key=lambda finding: (finding.line, finding.column))):
            own = _edits(finding, offers[finding])
            if not any(edit.overlaps(other) for edit in own for other in edits):
                edits += own
                fixed.append(finding)
        if not edits:
            return source, fixed
        source = apply_edits(source, edits)
        try:
            verify(source)
        except SyntaxError as error:
            raise UnfaithfulEdit(f"after the fixes it would not compile ({error.msg})") from None
        if source.data in seen:
            break
        seen.add(source.data)
    raise UnfaithfulEdit(f"the fixes of {fixed[-1].rule} never come to an end")


def _offers(survey: Survey, module: SourceModule, rules: Sequence[Rule]) -> dict[Finding, Rewrite]:
    suppressions = read_suppressions(module)
    offers = {}
    for rule in rules:
        try:
            for problem in rule.check(module):
                row = problem_row(module, rule, problem)
                if problem.fix and (finding := survey.judge(module.path, row, suppressions, module.source.lines)):
                    offers[finding] = problem.fix
        except (Exception, SystemExit) as error:
            raise _FixCrashed(f"the rule {rule.name} crashed ({describe_crash(error)})") from None
    return offers


def _edits(finding: Finding, rewrite: Rewrite) -> list[Edit]:
    try:
        edits = list(rewrite.edits())
        if not all(isinstance(edit, Edit) for edit in edits):
            raise TypeError("a Rewrite's edits must come from module.rewrite")
    except UnfaithfulEdit as reason:
        raise UnfaithfulEdit(f"{reason} (for {finding.rule} at line {finding.line})") from None
    except RecursionError:
        raise UnfaithfulEdit(f"the code at line {finding.line} is nested too deeply for libcst") from None
    except (Exception, SystemExit) as error:
        raise _FixCrashed(f"the fix of the rule {finding.rule} crashed ({describe_crash(error)})") from None
    return edits


def _compile(source: Source) -> None:
    with without_warnings():
        compile(source.text, "<fixed>", "exec", dont_inherit=True)


def _compiles(source: Source) -> bool:
    with contextlib.suppress(SyntaxError, RecursionError, MemoryError):
        _compile(source)
        return True
    return False
