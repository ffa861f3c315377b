"""Which tests of an earlier run ran which parts of the code."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from faultlens.engine.parts.splitting import Part, parts_of
from faultlens.execution.runs import Block, Run, make_block
from faultlens.project.snapshot import Snapshot

_Mask = NDArray[np.bool_]  # with an entry for each line's key


class PartCoverage:
    """An earlier run, and the code as it was then."""

    def __init__(self, run: Run, snapshot: Snapshot) -> None:
        self.run = run
        self._snapshot = snapshot
        self._parts: dict[str, list[Part]] = {}
        self._tests_of: defaultdict[Block, list[str]] = defaultdict(list)
        for test in run.tests:
            # A skipped test runs no line, and still depends on its own header.
            header = [make_block([run.table.offsets[test.place[0]] + test.place[1]])] if test.place else []
            for block in (*test.blocks, *header):
                self._tests_of[block].append(test.id)
        self._blocks = list(self._tests_of)
        self._all_keys = np.frombuffer(b"".join(self._blocks), np.uint32)
        self._block_ends = np.cumsum([len(block) // 4 for block in self._blocks])
        self._on_import = self._mask_of(run.import_time)

    @cached_property
    def files(self) -> list[str]:
        """Those of which some line ran."""
        return self._files_in(self._on_import | self._mask_of(self._tests_of))

    @cached_property
    def all_parts(self) -> list[Part]:
        return self.parts(self.files)

    def parts(self, paths: Collection[str]) -> list[Part]:
        if missing := [path for path in paths if path not in self._parts]:
            self._parts |= {path: [] for path in missing} | parts_of(self._snapshot, missing)
        return [part for path in paths for part in self._parts[path]]

    def part_at(self, key: int) -> Part | None:
        """On the line of a function's header, that is its body if it has one there."""
        path, line = self.run.table.place(key)
        return next((part for part in reversed(self.parts([path])) if part.lines[0] <= line <= part.lines[-1]), None)

    def ran_on_import(self, part: Part) -> bool:
        return bool(self._on_import[self._keys(part)].any())

    def has_lines_of_import(self, path: str) -> bool:
        return path in self._files_with_lines_of_import

    def tests_that_ran(self, parts: Iterable[Part]) -> set[str]:
        wanted = self._mask_of(())
        for part in parts:
            wanted[self._keys(part)] = True
        return self._tests_where(wanted[self._all_keys]) if wanted.any() else set()

    def tests_that_ran_line(self, path: str, line: int) -> set[str]:
        return self._tests_where(self._all_keys == self.run.table.offsets[path] + line)

    def bodies_run_by(self, tests: Iterable[str]) -> list[Part]:
        ran = self._mask_of({block for name in tests for block in self.run.by_id[name].blocks})
        return [part for part in self.parts(self._files_in(ran)) if part.kind == "body" and ran[self._keys(part)].any()]

    def lines_of_first_test_only(self, body: Part) -> tuple[str, list[int]]:
        """The first test that ran it, and the lines that no later one ran. There are none if no later one ran it."""
        earliest, latest = (turns[self._keys(body)] for turns in self._first_and_last_turns)
        turn = int(earliest.min())
        if latest.max() <= turn:
            return "", []
        return self.run.tests[turn].id, (np.flatnonzero(latest == turn) + body.lines[0]).tolist()

    @cached_property
    def _first_and_last_turns(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """For each line, the positions of the first and the last test that ran it."""
        turns = {test.id: turn for turn, test in enumerate(self.run.tests)}
        size = self.run.table.last_key + 1
        earliest, latest = np.full(size, len(turns), np.int32), np.full(size, -1, np.int32)
        for block in reversed(self._blocks):  # they are in the order of their first tests
            earliest[np.frombuffer(block, np.uint32)] = turns[self._tests_of[block][0]]
        for block in sorted(self._blocks, key=lambda block: turns[self._tests_of[block][-1]]):
            latest[np.frombuffer(block, np.uint32)] = turns[self._tests_of[block][-1]]
        return earliest, latest

    def first_of(self, tests: Container[str]) -> str | None:
        return next((test.id for test in self.run.tests if test.id in tests), None)

    @cached_property
    def _files_with_lines_of_import(self) -> set[str]:
        return set(self._files_in(self._on_import))

    def _tests_where(self, is_wanted: NDArray[np.bool_]) -> set[str]:
        """Given an entry for each key of each block."""
        numbers = np.unique(self._block_ends.searchsorted(np.flatnonzero(is_wanted), side="right"))
        return {name for number in numbers.tolist() for name in self._tests_of[self._blocks[number]]}

    def _keys(self, part: Part) -> slice:
        offset = self.run.table.offsets[part.path]
        return slice(offset + part.lines[0], offset + part.lines[-1] + 1)

    def _mask_of(self, blocks: Iterable[Block]) -> _Mask:
        mask = np.zeros(self.run.table.last_key + 1, bool)
        for block in blocks:
            mask[np.frombuffer(block, np.uint32)] = True
        return mask

    def _files_in(self, mask: _Mask) -> list[str]:
        offsets = self.run.table.offsets
        return [file.path for file in self.run.table.files if mask[offsets[file.path] + 1 :][: file.line_count].any()]
