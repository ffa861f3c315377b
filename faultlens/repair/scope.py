"""What `fix` may edit, whether it has tests to run, and which findings it aims at."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.execution.options import RunOptions
from faultlens.project.languages.language import language_of
from faultlens.project.root import Project, StrPath, find_project, is_test_name
from faultlens.project.targets import find_targets
from faultlens.repair.linting import VersionLinter
from faultlens.repair.proposers.rewrites import identity
from faultlens.repair.versions import Version
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.rules.baseline import accepted_in, new_findings
from faultlens.rules.linter import Linter, linter_for

RANKED_STATEMENTS = 100
_MAX_BYTES_OF_FINDINGS = 500_000_000
_SETTINGS_IN_PYTHON = ("setup.py", "noxfile.py", "sitecustomize.py", "manage.py", "runtests.py")


@dataclass(frozen=True)
class RepairScope:
    project: Project
    linter: Linter
    editable: list[str]
    is_one_file: bool
    has_tests: bool
    warnings: list[str]


class ListedFinding(NamedTuple):
    """An entry of a file of findings."""

    rule: str
    path: str
    line: int
    message: str
    source_line: str
    review_id: str | None


def find_scope(path: Path, testing: RunOptions, *, run_tests: bool) -> RepairScope:
    """A path that holds tests narrows the tests. Any other path narrows what may be edited."""
    find_project(path)  # for its error, if there is no such path
    targets = find_targets([path])
    project = targets.project
    is_one_file = path.is_file() and not is_test_name(path.name)
    if is_one_file and path.suffix.lower() not in (".py", ".pyw", ""):
        raise FaultlensError(f"{path} is not a Python file.", "Give a .py file or a project's folder.")
    tests = [file for file in targets.context if _holds_tests(file)]
    if is_one_file and project.marker is None:  # a script among other downloads has nothing to do with their tests
        tests = [
            file
            for file in tests
            if file.rpartition("/")[0] in ("", "test", "tests", targets.files[0].rpartition("/")[0])
        ]
    has_tests = run_tests and bool(tests or testing.arguments or testing.runner)
    settings = (*_SETTINGS_IN_PYTHON, testing.seen_from(project.root).runner)
    sources = [file for file in project.source_files(targets.context) if file not in settings]
    names_tests = has_tests and any(_holds_tests(file) for file in targets.files if not language_of(file))
    editable = sources if names_tests else sorted(set(sources).intersection(targets.files))
    if not editable and not has_tests:
        raise FaultlensError(
            f"There is nothing in {path} that fix may edit: it never changes tests, their settings or excluded files.",
            "Give a source file or folder. `faultlens check --fix` rewrites any file.",
        )
    linter = linter_for(project, sources if has_tests else editable, targets.context)
    return RepairScope(project, linter, editable, is_one_file, has_tests, [*targets.warnings, *linter.registry.errors])


def _holds_tests(path: str) -> bool:
    return is_test_name(path) and not path.endswith("conftest.py")


def choose_findings(
    scope: RepairScope, linter: VersionLinter, first: Version, file: StrPath | None, entries: Sequence[ListedFinding]
) -> Callable[[Sequence[Finding]], list[Finding]]:
    """What picks the targets from a version's findings. Notes on `file`'s `entries` go to the scope's warnings."""
    if file is None:
        accepted = accepted_in(scope.project)
        return lambda findings: [one for one in new_findings(findings, accepted) if one.path in first.originals]
    listed = {(one.rule, one.path, one.line) for one in entries if one.rule != LOGIC_BUG}
    present = [finding for finding in linter.findings(first) if finding.path in first.originals]
    named = [finding for finding in present if (finding.rule, finding.path, finding.line) in listed]
    if missing := sorted(listed - {(finding.rule, finding.path, finding.line) for finding in named}):
        rule, path, line = missing[0]
        scope.warnings.append(
            f"{len(missing)} of the findings in {file} are left out, such as {rule} at {path}:{line}: "
            "`check` no longer reports them there, or fix may not edit their file."
        )
    kinds = {(finding.rule, finding.path) for finding in named}
    others = set(map(identity, present)) - set(map(identity, named))
    return lambda findings: [one for one in findings if (one.rule, one.path) in kinds and identity(one) not in others]


def read_findings(file: Path) -> list[ListedFinding]:
    advice = "Give a file that `faultlens check` or `review` wrote with --format json."
    data = read_at_most(file, _MAX_BYTES_OF_FINDINGS, advice)
    try:
        entries = json.loads(data)["findings"]
        return [
            ListedFinding(
                str(entry["rule"]),
                str(entry["path"]),
                int(entry["line"]),
                str(entry.get("message", "")),
                str(entry.get("source_line", "")),
                str(entry["review"]["id"]) if "review" in entry else None,
            )
            for entry in entries
        ]
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError):
        raise FaultlensError(f"{file} does not hold a list of findings.", advice) from None
