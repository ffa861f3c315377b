"""The files that a run touched, read and described on demand."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from faultlens.engine.cache.analyses import summarize
from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.runs import Block, Run, TestRecord
from faultlens.localization.failing_tests.file_statements import FileStatements, describe_file
from faultlens.localization.failing_tests.statements import StatementFacts, unparsed_line
from faultlens.localization.features import Indices
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource, decode_source, fingerprint

NEAR_MISS = "NearMiss"  # stands in for an exception's name

_MISSING_NAME = re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'")
_TOP_LEVEL_NAME = re.compile(r"(?:(?:async )?def |class )(\w+)|(\w+)\s*[:=]")
_DEFINED_NAME = re.compile(r"^[ \t]{0,8}(?:(?:async )?def|class) (\w+)", re.MULTILINE)
_ASSIGNED_NAME = re.compile(r"^[ \t]{0,8}([^\W\d]\w*)[ \t]*(?::[^=\n]*)?=(?!=)", re.MULTILINE)


def keys_of(blocks: tuple[Block, ...]) -> Indices:
    return np.frombuffer(b"".join(blocks), np.uint32).astype(np.intp)


def failing_blocks(test: TestRecord, by_id: dict[str, TestRecord]) -> tuple[Block, ...]:
    """All that may have made it fail: what it ran, there and alone, and what the tests that broke it ran."""
    earlier = (block for name in test.polluters if name in by_id for block in by_id[name].blocks)
    return (*test.alone, *test.blocks, *earlier)


class RecordedCode:
    """A run together with the source of its files."""

    def __init__(self, snapshot: Snapshot, run: Run) -> None:
        self._snapshot = snapshot
        self._sources: dict[str, Source | None] = {}
        self._files: dict[str, FileStatements | None] = {}
        self._unparsed: dict[tuple[str, int], StatementFacts] = {}
        self._fingerprints = {file.path: file.fingerprint for file in run.table.files}
        self.run = run = replace(run, tests=tuple(_with_near_miss(test, run, snapshot) for test in run.tests))
        self.tests_by_id = {test.id: test for test in run.tests}
        self.source_paths = frozenset(
            snapshot.project.source_files(run.table.offsets, run.test_files, run.test_patterns)
        )
        self.problems: dict[str, str] = {}  # why a file could not be used
        self.changed: set[str] = set()  # since the run
        ran = np.zeros(run.table.last_key + 1, bool)
        for test in run.failing:
            ran[keys_of(failing_blocks(test, self.tests_by_id))] = True
        self.failing_lines = self._by_file(np.flatnonzero(ran))
        self.import_lines = self._by_file(np.unique(keys_of(run.import_time)))
        self._frame_lines: defaultdict[str, set[int]] = defaultdict(set)
        for test in run.failing:
            for raised in test.raised:
                for frame in raised.frames:
                    self._frame_lines[frame.path].add(frame.line)

    def _by_file(self, keys: Indices) -> dict[str, set[int]]:
        lines = {}
        for file in self.run.table.files:
            offset = self.run.table.offsets[file.path]
            start, end = keys.searchsorted([offset + 1, offset + file.line_count + 1])
            if start < end:
                lines[file.path] = set((keys[start:end] - offset).tolist())
        return lines

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            self._sources[path] = None
            try:
                if path in self._fingerprints:  # a run file cannot make us read what it does not list
                    source = self._sources[path] = self._snapshot.source(path)
                    if self._fingerprints[path] not in ("", fingerprint(source.data)):
                        self.changed.add(path)
            except UnusableSource as reason:
                self.problems[path] = str(reason)
        return self._sources[path]

    def file(self, path: str) -> FileStatements | None:
        if path not in self._files:
            self._files[path] = None
            lines = {*self.failing_lines.get(path, ()), *self._frame_lines.get(path, ())}
            try:
                if source := self.source(path):
                    self._files[path] = describe_file(source, lines | self._import_time_calls(source))
            except SyntaxError as error:
                self.problems[path] = f"it has a syntax error in line {error.lineno}"
            except UnusableSource as reason:
                self.problems[path] = str(reason)
        return self._files[path]

    def _import_time_calls(self, source: Source) -> set[int]:
        """Every `def` line runs on import; leaving them out spares describing each header of the file."""
        lines = source.lines
        headers = ("def ", "async def ", "@", ")")
        ran = self.import_lines.get(source.path, ())
        return {line for line in ran if line <= len(lines) and not lines[line - 1].lstrip().startswith(headers)}

    def statement_at(self, path: str, line: int) -> StatementFacts | None:
        """The statement of a traceback's frame, even in a file that does not parse."""
        if (file := self.file(path)) is not None and line in file.at_line:
            return file.at_line[line]
        if file is not None or path not in self._fingerprints or not self._snapshot.exists(path):
            return None
        return self._unparsed.setdefault((path, line), unparsed_line(path, line))

    def ran_outside_tests(self, statement: StatementFacts) -> bool:
        """Mostly on import. The line of `def f(): return 1` runs then too, but its statement does not."""
        is_beside_header = statement.function is not None and statement.line <= statement.function.end_line
        return not is_beside_header and not self.import_lines.get(statement.path, set()).isdisjoint(statement.lines)

    @cached_property
    def paths_assigning(self) -> dict[str, list[str]]:
        """For a name, the imported source files that seem to assign it. Far cheaper than parsing them all."""
        return _by_name((path, assigned) for path, (assigned, _) in self._names.items() if path in self.source_paths)

    @cached_property
    def paths_defining(self) -> dict[str, list[str]]:
        """The same for functions and classes, and for all that the imported test code defines or assigns."""
        imported = {path: names for path, names in self._names.items() if path in self.import_lines}
        in_tests = ((path, assigned) for path, (assigned, _) in imported.items() if path not in self.source_paths)
        return _by_name([*((path, defined) for path, (_, defined) in imported.items()), *in_tests])

    @cached_property
    def _names(self) -> dict[str, tuple[set[str], set[str]]]:
        return summarize(self._snapshot, sorted({*self.import_lines, *self.failing_lines}), _names_in)[0]

    @cached_property
    def paths_by_module(self) -> dict[str, list[str]]:
        """The imported source files, by their name without its folder and suffix."""
        paths = sorted(self.source_paths.intersection(self.import_lines))
        return _by_name((path, [path.rpartition("/")[2].removesuffix(".py")]) for path in paths)

    def text(self, path: str, first_line: int, last_line: int) -> str:
        source = self.source(path)
        return "\n".join(source.lines[max(first_line, 1) - 1 : last_line]) if source else ""


def _names_in(path: str, data: bytes) -> tuple[set[str], set[str]]:
    """Those that the file seems to assign, and those that it seems to define."""
    try:
        text = decode_source(path, data).text
    except UnusableSource:
        text = ""
    return set(_ASSIGNED_NAME.findall(text)), set(_DEFINED_NAME.findall(text))


def _by_name(names_of_files: Iterable[tuple[str, Iterable[str]]]) -> dict[str, list[str]]:
    paths: defaultdict[str, list[str]] = defaultdict(list)
    for path, names in names_of_files:
        for name in names:
            paths[name].append(path)
    return paths


def _with_near_miss(test: TestRecord, run: Run, snapshot: Snapshot) -> TestRecord:
    """Importing a name that does not exist raises in the importer, though the fault may be a misspelt definition.

    So the closest definition is added to the failure, as if it had raised.
    """
    if test.failure is None or not (missing := _MISSING_NAME.search(test.failure.raised[0].message)):
        return test
    stem = "/" + missing["module"].replace(".", "/")
    for path in run.table.offsets:
        if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py")):
            try:
                lines = snapshot.source(path).lines
            except UnusableSource:
                continue
            defined = {m[1] or m[2]: n for n, line in enumerate(lines, 1) if (m := _TOP_LEVEL_NAME.match(line))}
            for name in get_close_matches(missing["name"], defined.keys() - {missing["name"]}, n=1):
                message = f"defines {name}, where {missing['name']} is imported"
                near = Traceback((Frame(path, defined[name], name),), NEAR_MISS, message)
                return replace(test, failure=replace(test.failure, raised=(*test.failure.raised, near)))
    return test
