"""Builds a run from coverage.py's data with test contexts, and the JUnit file of the same tests."""

import re
import shutil
import sqlite3
import tempfile
from array import array
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from coverage import CoverageData, CoverageException

from faultlens.base.errors import FaultlensError
from faultlens.engine.syntax.outline import build_outline
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.file_table import read_table
from faultlens.execution.junit import JunitCase, read_junit
from faultlens.execution.runs import FileTable, Run, TestRecord
from faultlens.project.path_matching import PathMatcher
from faultlens.project.root import Project, is_test_name
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource, read_source

_HOW = "Measure with `COVERAGE_CORE=ctrace pytest --cov --cov-context=test --junitxml=FILE`, or use `faultlens record`."
_PHASE = re.compile(r"\|(?:setup|run|teardown)$")


@dataclass
class _Measured:
    """What coverage.py's data holds about the project."""

    keys: defaultdict[str, "array[int]"] = field(default_factory=lambda: defaultdict(lambda: array("I")))
    has_shared_lines: bool = False
    only_test_at: defaultdict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    outdated: set[str] = field(default_factory=set)


def import_run(project: Project, coverage: Path, junit: Path) -> Run:
    table, warnings = read_table(Snapshot(project))
    files = PathMatcher(table.offsets)
    cases = read_junit(junit, files)
    measured = _read_coverage(coverage, table, files)
    import_time = measured.keys.pop("", array("I"))
    if not measured.keys and not any(case.failure and case.failure.phase == "collect" for case in cases):
        raise FaultlensError(f"{coverage} does not say which test ran each line.", _HOW)
    tests = _join(cases, measured)
    if measured.keys and not any(test.blocks for test in tests):
        raise FaultlensError(f"No test in {junit} appears in {coverage}.", "Give the two files of one pytest run.")
    if _keeps_first_test_only(project, measured, tests):
        raise FaultlensError(
            f"{coverage} holds only the first test of each line, as coverage.py's sysmon core records it.", _HOW
        )
    if measured.outdated:
        warnings.append(f"{', '.join(sorted(measured.outdated)[:5])} changed since {coverage} was measured.")
    unknown_content = FileTable(tuple(replace(file, fingerprint="") for file in table.files))
    return Run(unknown_content, tests, (import_time.tobytes(),), tracer="coverage.py", warnings=tuple(warnings))


def _read_coverage(path: Path, table: FileTable, files: PathMatcher) -> _Measured:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            # coverage.py writes to a file that it does not recognise, so it gets a copy.
            data = CoverageData(str(shutil.copyfile(path, Path(scratch, "data"))))
            data.read()
            measured = _measure(data, table, files)
        except OSError as error:
            raise FaultlensError(f"Cannot read {path}: {error.strerror}.", _HOW) from None
        except (CoverageException, sqlite3.Error):
            raise FaultlensError(f"{path} is damaged, or is not coverage.py's .coverage file.", _HOW) from None
    if not measured.keys:
        raise FaultlensError(f"{path} holds no line of this project.", _HOW)
    return measured


def _measure(data: CoverageData, table: FileTable, files: PathMatcher) -> _Measured:
    measured = _Measured()
    line_counts = {file.path: file.line_count for file in table.files}
    test_of = {context: _PHASE.sub("", context) for context in data.measured_contexts()}
    for name in sorted(data.measured_files()):
        if (path := files.match(name)) is None:
            continue
        for line, contexts in sorted(data.contexts_by_lineno(name).items()):
            if line > line_counts[path]:
                measured.outdated.add(path)
            elif line > 0:
                tests = {test_of[context] for context in contexts}
                for test in tests:
                    measured.keys[test].append(table.offsets[path] + line)
                tests.discard("")
                measured.has_shared_lines |= len(tests) > 1
                if tests and not measured.has_shared_lines and not is_test_name(path):
                    measured.only_test_at[path][line] = tests.pop()
    return measured


def _dotted(context: str) -> str:
    """A pytest id as JUnit spells it. The contexts of `dynamic_context = test_function` are dotted already."""
    name, bracket, parameters = context.partition("[")
    path, *scopes = name.split("::")
    return ".".join([path.removesuffix(".py").replace("/", "."), *scopes]) + bracket + parameters


def _join(cases: list[JunitCase], measured: _Measured) -> tuple[TestRecord, ...]:
    contexts = {_dotted(context): context for context in measured.keys}
    tests: dict[str, TestRecord] = {}
    for case in cases:
        plain, bracket, parameters = case.name.partition("[")
        parts = plain.split(".")
        endings = [".".join(parts[start:]) for start in range(len(parts) - 1)]
        spellings = [*(ending + bracket + parameters for ending in endings), *endings]
        context = next((contexts[spelling] for spelling in spellings if spelling in contexts), None)
        name = context or case.name
        if name not in tests or tests[name].outcome == "skipped" or case.failure:
            blocks = (measured.keys[context].tobytes(),) if context else ()
            tests[name] = TestRecord(name, case.outcome, blocks=blocks, failure=case.failure)
    return tuple(tests.values())


def _keeps_first_test_only(project: Project, measured: _Measured, tests: tuple[TestRecord, ...]) -> bool:
    """Two tests in one function must share its first line, and a failing test must have run something."""
    if measured.has_shared_lines or not measured.only_test_at:
        return False
    in_source = {test for lines in measured.only_test_at.values() for test in lines.values()}
    if any(test.failure and not test.is_collector and test.id not in in_source for test in tests):
        return True
    for path, test_at in measured.only_test_at.items():
        try:
            outline = build_outline(path, parse(read_source(project.root, path)))
        except (SyntaxError, UnusableSource):
            continue
        first_test: dict[object, str] = {}
        for line, test in test_at.items():
            function = outline.at_line[line].function if line in outline.at_line else None
            if function is not None and first_test.setdefault(function, test) != test:
                return True
    return False
