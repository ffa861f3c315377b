"""`faultlens.check`: the linter, from paths to findings and fixes."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.api.rule_choice import plan_for
from faultlens.base.errors import FaultlensError
from faultlens.engine.cache.building import collector_paused
from faultlens.engine.edits import write_source
from faultlens.project.root import Project, StrPath
from faultlens.project.sources import MAX_SOURCE_BYTES
from faultlens.results.diffs import unified_diff
from faultlens.results.findings import Finding
from faultlens.rules.baseline import Baseline, new_findings, read_baseline, write_baseline
from faultlens.rules.fixing import Repairs, fix_project
from faultlens.rules.registry import SYNTAX_ERROR, installed_rules
from faultlens.rules.rule import Rule
from faultlens.rules.survey import Plan, Survey
from faultlens.rules.targets import as_paths, find_targets


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    root: Path  # the project's root, to which all paths are relative
    files: tuple[str, ...]  # those that were checked
    findings: tuple[Finding, ...]  # those that remain after the fixes, by file and position
    fixed: tuple[Finding, ...]
    accepted: int  # how many more the baseline hides
    warnings: tuple[str, ...]
    errors: tuple[str, ...]  # what could not be done, such as running a rule or writing a file
    _rules: tuple[Rule, ...] = field(repr=False, compare=False)
    _changes: dict[str, tuple[bytes, bytes]] = field(repr=False, compare=False)

    def diff(self) -> bytes:
        """The fixes as a patch for `git apply`. Each file's lines are in that file's encoding."""
        return b"".join(unified_diff(path, old, new) for path, (old, new) in self._changes.items())


def check(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    fix: bool = False,
    unsafe_fixes: bool = False,
    dry_run: bool = False,
    baseline: StrPath | None = None,
    update_baseline: bool = False,
    source: bytes | None = None,
) -> CheckResult:
    """Lint files and folders. No project code is run.

    `fix` applies the safe fixes, and with `unsafe_fixes` all of them; with `dry_run` they are not written.
    `source` stands in for the content of the one file in `paths`, which then is neither read nor written.
    Raises FaultlensError if the check cannot start.
    """
    named = as_paths(paths)
    _validate(named, source, dry_run, update_baseline)
    # A fix must not remove what an excluded file imports, so those are read too.
    targets = find_targets(named, is_virtual=source is not None, with_excluded=fix)
    project = targets.project
    plan = plan_for(targets, select, ignore)
    file = _baseline_file(project, baseline, update_baseline)
    known = read_baseline(file) if file and (file.exists() or not update_baseline) else Counter()

    def to_fix(findings: Sequence[Finding]) -> list[Finding]:
        return [f for f in new_findings(findings, known) if f.fix and (f.fix.safe or unsafe_fixes)]

    overlay = {} if source is None else dict.fromkeys(targets.files, source)
    if fix:
        repairs = fix_project(plan, overlay, to_fix)
    else:
        with collector_paused():
            repairs = Repairs(Survey(plan, overlay))
    if not dry_run and source is None:
        _write(plan, repairs)
    survey = repairs.survey
    if survey.unchecked and len(survey.unchecked) == len(targets.files):
        raise FaultlensError(" ".join(survey.warnings), "Nothing else was given to check.")
    if file and update_baseline:
        known = _update_baseline(file, known, survey)
    remaining = new_findings(survey.findings, known)
    return CheckResult(
        root=project.root,
        files=tuple(path for path in targets.files if path not in survey.unchecked),
        findings=tuple(remaining),
        fixed=tuple(repairs.fixed),
        accepted=len(survey.findings) - len(remaining),
        warnings=(*targets.warnings, *survey.warnings, *repairs.warnings),
        errors=(*plan.registry.errors, *survey.errors, *repairs.errors),
        _rules=tuple(plan.rules),
        _changes=repairs.changes,
    )


def list_rules() -> tuple[Rule, ...]:
    """The built-in rules, and those of the plug-ins that load."""
    return tuple(installed_rules().rules.values())


def _validate(paths: list[Path], source: bytes | None, dry_run: bool, update_baseline: bool) -> None:
    if source is not None and (len(paths) > 1 or not isinstance(source, bytes)):
        raise FaultlensError("`source` must be the bytes of one file.", "Give one path, and encode the text.")
    if source is not None and len(source) > MAX_SOURCE_BYTES:
        raise FaultlensError(f"The source is larger than {MAX_SOURCE_BYTES // 1_000_000} MB.", "Check smaller files.")
    if update_baseline and (dry_run or source is not None):
        raise FaultlensError("A baseline can only be made from the files on disk.", "Update it in a run of its own.")


def _baseline_file(project: Project, named: StrPath | None, is_needed: bool) -> Path | None:
    if named is not None:
        return Path(named)
    if project.settings.baseline is not None:
        return project.root / project.settings.baseline
    if is_needed:
        raise FaultlensError("No baseline file is named.", "Add --baseline FILE, or set baseline in [tool.faultlens].")
    return None


def _update_baseline(file: Path, known: Baseline, survey: Survey) -> Baseline:
    plan = survey.plan
    if survey.errors or plan.registry.errors:
        raise FaultlensError(
            " ".join([*plan.registry.errors, *survey.errors]), "The baseline would be incomplete, so it is unchanged."
        )
    checked, rules = set(plan.targets) - set(survey.unreadable), {rule.name for rule in plan.rules}

    def is_outdated(path: str, rule: str) -> bool:
        was_checked = (path in checked and rule in rules) or (rule == SYNTAX_ERROR and path in plan.targets)
        return was_checked or not os.path.exists(plan.project.root / path)

    return write_baseline(file, known, survey.findings, is_outdated)


def _write(plan: Plan, repairs: Repairs) -> None:
    """In the order of the fixes, so that no file loses an import which a file that is still unwritten needs."""
    refused: dict[str, int] = {}
    for path, number in sorted(repairs.rounds.items(), key=lambda item: item[1]):
        if any(earlier < number for earlier in refused.values()):
            refused[path] = number
            continue
        old, new = repairs.changes[path]
        try:
            write_source(plan.project.root, path, old=old, new=new)
        except FaultlensError as error:
            repairs.errors.append(f"{error.cause} {error.next_step}")
            refused[path] = number
    if refused:
        repairs.changes = {path: change for path, change in repairs.changes.items() if path not in refused}
        repairs.fixed = [finding for finding in repairs.fixed if finding.path not in refused]
        repairs.survey = Survey(plan, {})
