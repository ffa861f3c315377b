"""What a repair may edit, and what is known about the project in each snapshot that it tries."""

from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.execution.options import RunOptions
from faultlens.project.languages.language import language_of
from faultlens.project.root import StrPath, find_project, is_test_name
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource, decode_source
from faultlens.project.targets import find_targets
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.support_code import SupportCode
from faultlens.results.findings import Finding
from faultlens.rules.linter import Linter, linter_for

_SETTINGS_IN_PYTHON = ("setup.py", "noxfile.py", "sitecustomize.py", "manage.py", "runtests.py")
_PARSED_FILES = 64


class RepairScope:
    """The project at the start of a repair, the files in it that may be edited, and the linter that judges edits."""

    def __init__(self, start: Snapshot, editable: Iterable[str], linter: Linter) -> None:
        self.start = start
        self.linter = linter
        self.support = SupportCode(start, linter.files)
        self.lint = cache(linter.run)
        self.warnings: list[str] = []
        self.is_one_file = False
        self.may_have_tests = False  # the runner is to be asked
        self.expects_tests = False  # so that it is an error if the runner finds none
        self.originals: dict[str, bytes] = {}
        self._parsed = lru_cache(_PARSED_FILES)(ParsedSource)
        for path in editable:
            try:
                if (start.root / path).resolve() == start.root / path:  # an edit to a link would land elsewhere
                    self.originals[path] = start.read_bytes(path)
            except UnusableSource:
                continue

    def content(self, snapshot: Snapshot, path: str) -> bytes:
        edited = snapshot.edits.get(path)
        return self.originals[path] if edited is None else edited

    def source(self, snapshot: Snapshot, path: str) -> Source | None:
        """None if the file may not be edited, or is not text."""
        try:
            return decode_source(path, self.content(snapshot, path)) if path in self.originals else None
        except UnusableSource:
            return None

    def parsed(self, snapshot: Snapshot, path: str) -> ParsedSource | None:
        """None also if it does not parse."""
        source = self.source(snapshot, path)
        try:
            return self._parsed(source) if source else None
        except (SyntaxError, UnusableSource):
            return None

    def findings(self, snapshot: Snapshot) -> list[Finding]:
        run = self.lint(snapshot)
        self.warnings += [*run.warnings, *run.errors]
        return run.findings


def find_scope(given: StrPath, testing: RunOptions, *, run_tests: bool) -> RepairScope:
    """A path that holds tests narrows the tests. Any other path narrows what may be edited."""
    path = Path(given)
    find_project(path)  # for its error, if there is no such path
    targets = find_targets([path])
    project = targets.project
    is_one_file = path.is_file() and not is_test_name(path.name)
    if is_one_file and path.suffix.lower() not in (".py", ".pyw", ""):
        raise FaultlensError(f"{path} is not a Python file.", "Give a .py file or a project's folder.")
    tests = list(filter(_is_named_for_tests, targets.context))
    is_lone_script = is_one_file and project.marker is None
    if is_lone_script:  # among other downloads, it has nothing to do with their tests
        nearby = ("", "test", "tests", targets.files[0].rpartition("/")[0])
        tests = [file for file in tests if file.rpartition("/")[0] in nearby]
    expects_tests = run_tests and bool(tests or testing.arguments or testing.runner)
    may_have_tests = expects_tests or (run_tests and not is_lone_script)
    settings = (*_SETTINGS_IN_PYTHON, testing.seen_from(project.root).runner)
    sources = [file for file in project.source_files(targets.context) if file not in settings]
    names_tests = run_tests and any(_is_named_for_tests(file) for file in targets.files if not language_of(file))
    editable = sources if names_tests else sorted(set(sources).intersection(targets.files))
    if not editable and not expects_tests:
        raise FaultlensError(
            f"There is nothing in {path} that fix may edit: it never changes tests, their settings or excluded files.",
            "Give a source file or folder. `faultlens check --fix` rewrites any file.",
        )
    linter = linter_for(project, sources if may_have_tests else editable, targets.context)
    scope = RepairScope(Snapshot(project), editable, linter)
    scope.is_one_file, scope.may_have_tests, scope.expects_tests = is_one_file, may_have_tests, expects_tests
    scope.warnings += [*targets.warnings, *linter.registry.errors]
    return scope


def _is_named_for_tests(path: str) -> bool:
    return is_test_name(path) and not path.endswith("conftest.py")
