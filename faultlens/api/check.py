"""`faultlens.check`: the linter, from paths to findings and fixes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.base.errors import FaultlensError
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import MAX_SOURCE_BYTES
from faultlens.project.targets import as_paths, find_targets
from faultlens.results.diffs import unified_diff
from faultlens.results.findings import Finding
from faultlens.rules.baseline import baseline_file, new_findings, read_baseline, write_baseline
from faultlens.rules.fixing import AppliedFixes, apply_fixes
from faultlens.rules.linter import LintRun, linter_for
from faultlens.rules.registry import installed_rules
from faultlens.rules.rule import Rule

if TYPE_CHECKING:
    from faultlens.execution.runs import Run


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What `check` found and fixed."""

    root: Path  # the project's root, to which all paths are relative
    files: tuple[str, ...]  # those that were checked
    findings: tuple[Finding, ...]  # those that remain after the fixes, by file and position
    fixed: tuple[Finding, ...]
    accepted: int  # how many more the baseline hides
    warnings: tuple[str, ...]
    errors: tuple[str, ...]  # what could not be done, such as running a rule or writing a file
    _rules: tuple[Rule, ...] = field(repr=False, compare=False)
    _changes: dict[str, tuple[bytes, bytes]] = field(repr=False, compare=False)
    refuted: int = 0  # how many more the recorded tests have shown to be false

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
    runs: StrPath | Sequence[StrPath] = (),
) -> CheckResult:
    """Lint files and folders. No project code is run.

    `fix` applies the safe fixes, and with `unsafe_fixes` all of them; with `dry_run` they are not written.
    `source` stands in for the content of the one file in `paths`, which then is neither read nor written.
    `runs` are files that `record` saved: their tests confirm or refute findings.
    Raises FaultlensError if the check cannot start.
    """
    named = as_paths(paths)
    _validate(named, source, dry_run, update_baseline)
    # A fix must not remove what an excluded file imports, so those are read too.
    targets = find_targets(named, is_virtual=source is not None, with_excluded=fix, with_notebooks=True)
    project, recorded = targets.project, _load_runs(as_paths(runs)) if runs else None
    linter = linter_for(project, targets.files, targets.context, targets.foreign, select=select, ignore=ignore)
    file = baseline_file(project) if baseline is None else Path(baseline)
    if update_baseline and file is None:
        raise FaultlensError("No baseline file is named.", "Add --baseline FILE, or set baseline in [tool.faultlens].")
    known = read_baseline(file) if file and (file.exists() or not update_baseline) else Counter()

    def to_fix(findings: Sequence[Finding]) -> list[Finding]:
        return [f for f in new_findings(findings, known) if f.fix and (f.fix.safe or unsafe_fixes)]

    run = linter.run(Snapshot(project).with_edits({} if source is None else dict.fromkeys(targets.files, source)))
    if run.unchecked and len(run.unchecked) == len(targets.files):
        raise FaultlensError(" ".join(run.warnings), "Nothing else was given to check.")
    fixes = apply_fixes(run, to_fix) if fix else AppliedFixes(run)
    if not dry_run and source is None:
        fixes.save()
    run = fixes.run
    if file and update_baseline:
        known = write_baseline(file, known, run)
    new = new_findings(run.findings, known)
    remaining, about_the_run = _with_the_tests(new, run, recorded) if recorded else (new, [])
    return CheckResult(
        root=project.root,
        files=tuple(path for path in targets.files if path not in run.unchecked),
        findings=tuple(remaining),
        fixed=tuple(fixes.fixed),
        accepted=len(run.findings) - len(new),
        refuted=len(new) - len(remaining),
        warnings=(*targets.warnings, *run.warnings, *fixes.warnings, *about_the_run),
        errors=(*run.errors, *fixes.errors),
        _rules=tuple(linter.rules),
        _changes=fixes.changes,
    )


def list_rules() -> tuple[Rule, ...]:
    """The built-in rules, and those of the plug-ins that load."""
    return tuple(installed_rules().rules.values())


def _load_runs(files: list[Path]) -> "Run":
    from faultlens.execution.merging import merge_runs
    from faultlens.execution.run_files import load_run

    return merge_runs([load_run(file) for file in files])


def _with_the_tests(findings: list[Finding], linted: LintRun, run: "Run") -> tuple[list[Finding], list[str]]:
    from faultlens.localization.findings_in_a_run import FindingsInARun

    comparison = FindingsInARun(linted, run)
    judged = comparison.judged(findings)
    advice = "Record the run again."
    return judged, [
        f"The run says nothing about {path}, which is new or has changed. {advice}"
        for path in sorted(comparison.changed)
    ]


def _validate(paths: list[Path], source: bytes | None, dry_run: bool, update_baseline: bool) -> None:
    if source is not None and (len(paths) > 1 or not isinstance(source, bytes)):
        raise FaultlensError("`source` must be the bytes of one file.", "Give one path, and encode the text.")
    if source is not None and len(source) > MAX_SOURCE_BYTES:
        raise FaultlensError(f"The source is larger than {MAX_SOURCE_BYTES // 1_000_000} MB.", "Check smaller files.")
    if update_baseline and (dry_run or source is not None):
        raise FaultlensError("A baseline can only be made from the files on disk.", "Update it in a run of its own.")
