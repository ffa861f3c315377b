"""The files that a run touched, read and described on demand."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np

from faultlens.execution.runs import Block, Run, TestRecord
from faultlens.localization.formulas import Indices
from faultlens.localization.sites import FileSites, Site, describe_file, lone_site
from faultlens.project.root import Project
from faultlens.project.sources import Source, UnusableSource, fingerprint, read_source

_ASSIGNED_NAME = re.compile(r"^[ \t]{0,8}([^\W\d]\w*)[ \t]*(?::[^=\n]*)?=(?!=)", re.MULTILINE)


def keys_of(blocks: tuple[Block, ...]) -> Indices:
    return np.frombuffer(b"".join(blocks), np.uint32).astype(np.intp)


def failing_blocks(test: TestRecord, by_id: dict[str, TestRecord]) -> tuple[Block, ...]:
    """All that may have made it fail: what it ran, there and alone, and what the tests that broke it ran."""
    earlier = (block for name in test.polluters if name in by_id for block in by_id[name].blocks)
    return (*test.alone, *test.blocks, *earlier)


class Codebase:
    def __init__(self, project: Project, run: Run) -> None:
        self.project = project
        self.run = run
        self.tests_by_id = {test.id: test for test in run.tests}
        self.source_paths = frozenset(project.source_files(run.table.offsets, run.test_files))
        self.problems: dict[str, str] = {}  # why a file could not be used
        self.changed: set[str] = set()  # since the run
        self._fingerprints = {file.path: file.fingerprint for file in run.table.files}
        self._sources: dict[str, Source | None] = {}
        self._files: dict[str, FileSites | None] = {}
        ran = np.zeros(run.table.last_key + 1, bool)
        for test in run.failing:
            ran[keys_of(failing_blocks(test, self.tests_by_id))] = True
        self.failing_lines = self._by_file(np.flatnonzero(ran))
        self.import_lines = self._by_file(np.unique(keys_of(run.import_time)))
        self._frame_lines: defaultdict[str, set[int]] = defaultdict(set)
        for test in run.failing:
            for raised in test.failure.raised if test.failure else ():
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
                    source = self._sources[path] = read_source(self.project.root, path)
                    if self._fingerprints[path] not in ("", fingerprint(source.data)):
                        self.changed.add(path)
            except UnusableSource as reason:
                self.problems[path] = str(reason)
        return self._sources[path]

    def file(self, path: str) -> FileSites | None:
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

    def site_at(self, path: str, line: int) -> Site | None:
        """The statement of a traceback's frame, even in a file that does not parse."""
        if (file := self.file(path)) is not None and line in file.at_line:
            return file.at_line[line]
        if file is not None or path not in self._fingerprints or not (self.project.root / path).is_file():
            return None
        return self._lone_sites.setdefault((path, line), lone_site(path, line))

    @cached_property
    def _lone_sites(self) -> dict[tuple[str, int], Site]:
        return {}

    @cached_property
    def paths_assigning(self) -> dict[str, list[str]]:
        """For a name, the imported source files that seem to assign it. Far cheaper than parsing them all."""
        paths: defaultdict[str, list[str]] = defaultdict(list)
        for path in sorted(self.source_paths.intersection({*self.import_lines, *self.failing_lines})):
            if source := self.source(path):
                for name in set(_ASSIGNED_NAME.findall(source.text)):
                    paths[name].append(path)
        return paths

    def text(self, path: str, first_line: int, last_line: int) -> str:
        source = self.source(path)
        return "\n".join(source.lines[max(first_line, 1) - 1 : last_line]) if source else ""
