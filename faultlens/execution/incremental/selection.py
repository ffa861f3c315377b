"""From the files that have changed to the tests that must run again."""

import os
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from faultlens.base.secrets import is_variables_file
from faultlens.engine.parts.comparing import PartChanges
from faultlens.engine.parts.splitting import parts_of
from faultlens.execution.incremental.caches import Cache, caches_filled_by
from faultlens.execution.incremental.code_impact import CodeImpact, ReachesAll
from faultlens.execution.incremental.coverage import PartCoverage
from faultlens.execution.incremental.readers import NameReaders, module_name
from faultlens.execution.incremental.reusing import LineMover
from faultlens.execution.probe.faultlens_probe.protocol import Read
from faultlens.execution.requests import KeyRange
from faultlens.execution.runs import OUTSIDE_ANY_TEST, FileTable, Run
from faultlens.execution.workspace import is_tool_output
from faultlens.project.root import ROOT_MARKERS, is_test_name
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

SETTINGS_FILES = frozenset(ROOT_MARKERS) - {"setup.py", ".git"}

_SECONDS_NOT_WORTH_WATCHING, _SECONDS_TO_START = 0.03, 0.002  # of the tests that a cache served, and of any test
_FIND_FILES = ("exists", "is_file", "is_dir", "isfile", "isdir", "glob", "rglob", "iglob", "walk")
_FIND_MODULES = ("import_module", "__import__", "find_spec", "importorskip")
_MEASURE_FILES = ("stat", "getsize", "getmtime")
_READ_SOURCE = ("getsource", "getsourcelines", "getline", "getlines")
_TOOLS_APART_FROM_TESTS = (
    "black",
    "flit",
    "hatch",
    "isort",
    "mypy",
    "pdm",
    "poetry",
    "pyright",
    "ruff",
    "setuptools",
    "uv",
)
_COMPILED = (".so", ".pyd", ".dylib", ".dll")
_NO_INPUT = re.compile(r"\.(?:log|sw[a-z]|tmp|bak|orig)$|~$|(?:^|/)(?:\.(?:idea|vscode|github)/|\.DS_Store$|\.?#)")


def is_never_input(path: str) -> bool:
    """Whether it is a log, or a file of an editor's."""
    return _NO_INPUT.search(path) is not None


class ReachedTests:
    """The tests of an earlier `run` of the code in `old` that some changed files may reach. Raises ReachesAll."""

    def __init__(
        self, run: Run, old: Snapshot, new: Snapshot, table: FileTable, changed: Sequence[str], existed: set[str]
    ) -> None:
        self._edits: dict[str, PartChanges] = {}  # of the source files that ran
        self._run, self._new, self._table, self._existed = run, new, table, existed
        self._coverage = PartCoverage(run, old)
        self._old, self._readers = old, NameReaders(self._coverage)
        self._impact = CodeImpact(self._coverage, self._readers)
        self._reads: defaultdict[tuple[str, str], list[tuple[str, Read]]] = defaultdict(list)
        for test, reads in run.execution.reads.items():
            for read in reads:
                self._reads[read.kind, read.path].append((test, read))
        changed = [path for path in changed if not self._is_output(path) and not self._is_idle_setting(path)]
        sources = [path for path in changed if path in table.offsets or path in run.table.offsets]
        self._new_parts = parts_of(new, [path for path in sources if path in table.offsets])
        for path in changed:
            self._add_readers(path)
            if path in sources:
                self._add_source(path)
            else:
                self._add_other_file(path)
        if sources:
            self._impact.add_tests(self._coverage.tests_that_ran(self._readers.calling(_READ_SOURCE)))
        if changed:
            self._add_reads("untraced process", "")
        self._impact.add_edits(self._edits.values())
        self.tests = self._impact.reached_tests().intersection(run.by_id)
        self.changes_imports = self._impact.changes_imports
        self._bodies = self._impact.reached_bodies()
        self._caches: list[Cache] = []  # those that the next run has to watch
        for cache in self._caches_filled_by(self._coverage.tests_that_ran(self._bodies)):
            seconds = _SECONDS_TO_START * len(cache.served) + sum(run.by_id[name].seconds for name in cache.served)
            if cache.body in self._bodies or seconds < _SECONDS_NOT_WORTH_WATCHING:
                self.tests |= cache.served
            else:
                self._caches.append(cache)

    def to_watch(self) -> tuple[list[KeyRange], list[KeyRange]]:
        """In today's files: the functions that may do something else now, and the lines that fill each cache."""
        added = (part for edit in self._edits.values() for part in edit.added if part.kind == "body")
        functions = {(body.path, body.owner, body.name) for body in (*self._bodies, *added)}
        today = (part for parts in parts_of(self._new, {one[0] for one in functions}).values() for part in parts)
        changed = [
            (self._table.offsets[part.path] + part.lines[0], self._table.offsets[part.path] + part.lines[-1])
            for part in today
            if (part.path, part.owner, part.name) in functions
        ]
        keys = self.mover.key
        return changed, [(keys(one.body.path, one.first), keys(one.body.path, one.last)) for one in self._caches]

    def add_served_by(self, filled: Iterable[int]) -> bool:
        """Given the positions of the caches that changed code was seen to fill. False if that adds no test."""
        served = {name for position in filled for name in self._caches[position].served} - self.tests
        self.tests |= served
        return bool(served)

    def add_served_by_lost(self, tests: set[str]) -> bool:
        """Another test now fills the caches that these did, which are gone or skipped. False if that adds no test."""
        served = {name for cache in self._caches_filled_by(tests) for name in cache.served} - self.tests
        self.tests |= served
        return bool(served)

    def surprise_in_imports(self, fresh: Run) -> str | None:
        """As a clause, given a run that has collected all tests: a module with side effects is new to that, or gone."""
        before, now = (_imported_by_collection(run) for run in (self._run, fresh))
        for snapshot, paths in ((self._old, before - now), (self._new, now - before)):
            for path, parts in parts_of(snapshot, [path for path in paths if not is_test_name(path)]).items():
                if self._impact.has_effects(parts):
                    return f"{path} is {'now' if path in now else 'no longer'} imported, and may have side effects"
        return None

    def _caches_filled_by(self, tests: set[str]) -> list[Cache]:
        return list(caches_filled_by(tests, self._coverage, self._readers)) if tests else []

    def add_all_served(self) -> None:
        self.add_served_by(range(len(self._caches)))

    @cached_property
    def mover(self) -> LineMover:
        return LineMover(self._run.table, self._table, self._edits)

    def _is_output(self, path: str) -> bool:
        if ("file", path) in self._reads or os.path.isabs(path):
            return False
        is_listed = ("folder", posixpath.dirname(path)) in self._reads
        return (
            ("write", path) in self._reads
            or (is_never_input(path) and not is_listed)
            or is_tool_output(self._new.root, path)
        )

    def _is_idle_setting(self, path: str) -> bool:
        """Whether only such parts of `pyproject.toml` have changed as no test runner reads."""
        if path != "pyproject.toml" or any(read.line for _, read in self._reads.get(("file", path), ())):
            return False
        tables = _tables_for_tests(self._new)
        return path in self._old.edits and tables is not None and tables == _tables_for_tests(self._old)

    def _add_readers(self, path: str) -> None:
        self._add_reads("file", path)
        if (path in self._existed) != os.path.lexists(self._new.root / path):
            self._impact.changes_imports = True  # it may hold tests
            self._add_reads("folder", posixpath.dirname(path))
            if not is_test_name(path):  # asking whether it exists leaves no trace
                self._impact.add(*self._readers.calling(_FIND_MODULES if path.endswith(".py") else _FIND_FILES))

    def _add_reads(self, kind: str, path: str) -> None:
        for test, read in self._reads.get((kind, path), ()):
            if read.is_through_library:
                raise ReachesAll(f"{path} is read through a library, which may keep it for later tests")
            self._impact.add_tests([test])
            if part := read.line and self._coverage.part_at(read.line):
                self._impact.add(part)
            elif test == OUTSIDE_ANY_TEST:
                self._impact.add_whole_file(path, f"{path} is read before the tests start")

    def _add_source(self, path: str) -> None:
        old = self._coverage.parts([path]) if path in self._run.table.offsets else []
        was_imported = ("module", path) in self._reads
        if not was_imported and path not in self._coverage.files:
            self._add_unused_source(path, is_new=not old)
            return
        if path not in self._new_parts:
            self._impact.add_whole_file(path, f"{path} is gone, or cannot be parsed")
        edit = self._edits[path] = PartChanges(old, self._new_parts.get(path, ()))
        if not edit.removed and not edit.added:
            return
        if old and was_imported and not self._coverage.has_lines_of_import(path):
            self._impact.add_whole_file(path, f"the import of {path} was not recorded")
        # A doctest has no lines of its own.
        self._impact.add_tests(
            test.id for test in self._run.tests if not test.place and test.id.startswith(f"{path}::")
        )

    def _add_unused_source(self, path: str, *, is_new: bool) -> None:
        self._impact.changes_imports = True
        if is_new:
            folder, name = posixpath.split(path)
            if name in ("conftest.py", "__init__.py") and any(one.startswith(folder) for one in self._coverage.files):
                raise ReachesAll(f"{path} is new")
            self._impact.add(*self._readers.of_word(module_name(path)))  # they may have tried to import it
            if is_test_name(path) and any(part.kind == "statement" for part in self._new_parts.get(path, ())):
                raise ReachesAll(f"{path} is new, and runs statements on import")
        if not posixpath.basename(path).startswith("test"):
            self._add_reads("process", "")

    def _add_other_file(self, path: str) -> None:
        """Compiled code and other processes read files unseen, so whoever names one is taken to read it."""
        name = posixpath.basename(path)
        if (
            ("module", path) in self._reads
            or name in SETTINGS_FILES
            or is_variables_file(path)
            or name.endswith(_COMPILED)
        ):
            raise ReachesAll(f"{path} has changed")
        self._add_reads("process", "")
        if ("file", path) in self._reads or os.path.isdir(self._new.root / path):
            return
        words = re.findall(r"\w+", name) or [name]
        self._impact.add(*(part for part in self._readers.of_word(words[0]) if part.words.issuperset(words)))
        self._impact.add_tests(self._coverage.tests_that_ran(self._readers.calling(_MEASURE_FILES)))
        is_among_tests = self._new.project.test_file_check(self._run.test_files, ())(path)
        if path in self._existed and is_among_tests and not name.startswith("README"):
            raise ReachesAll(f"{path} lies among the tests, and none was seen to read it")


def _tables_for_tests(snapshot: Snapshot) -> dict[str, Any] | None:
    try:
        tools = tomllib.loads(snapshot.source("pyproject.toml").text).get("tool", {})
        return {name: table for name, table in tools.items() if name not in _TOOLS_APART_FROM_TESTS}
    except (UnusableSource, ValueError, AttributeError):
        return None


def _imported_by_collection(run: Run) -> set[str]:
    reads = run.execution.reads.get(OUTSIDE_ANY_TEST, ())
    return {read.path for read in reads if read.kind == "module" and read.path in run.table.offsets}
