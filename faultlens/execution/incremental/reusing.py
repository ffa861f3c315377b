"""Joins the tests that have just run with those of an earlier run, whose lines are moved to where they are now."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from faultlens.engine.parts.comparing import PartChanges
from faultlens.engine.tracebacks import Frame
from faultlens.execution.probe.faultlens_probe.protocol import Read
from faultlens.execution.runs import OUTSIDE_ANY_TEST, Block, FileTable, OpenedFile, Run, TestRecord, each_once


class LineMover:
    """From the lines of an earlier run to those of today's files. A line of a changed part is dropped."""

    def __init__(self, old: FileTable, new: FileTable, edits: Mapping[str, PartChanges]) -> None:
        self._old, self._new = old, new
        self._keys = np.zeros(old.last_key + 1, np.uint32)
        self._blocks: dict[Block, Block] = {}
        unchanged = set(new.files)
        for file in old.files:
            start = old.offsets[file.path]
            if file in unchanged:
                self._keys[start + 1 :][: file.line_count] = np.arange(file.line_count) + new.offsets[file.path] + 1
            elif file.path in edits:
                for line, new_line in edits[file.path].moved_lines():
                    self._keys[start + line] = new.offsets[file.path] + new_line

    def key(self, path: str, line: int) -> int:
        """0 for a line that is gone."""
        return int(self._keys[min(self._old.offsets[path] + line, self._old.last_key)])

    def blocks(self, blocks: Iterable[Block]) -> tuple[Block, ...]:
        return tuple(map(self._block, blocks))

    def test(self, test: TestRecord) -> TestRecord:
        place = test.place and self._place(*test.place)
        return replace(test, blocks=self.blocks(test.blocks), place=place, opened=self.opened(test.opened))

    def opened(self, files: Iterable[OpenedFile]) -> tuple[OpenedFile, ...]:
        return tuple(OpenedFile(one.path, one.by and self._frame(one.by)) for one in files)

    def reads(self, reads: Iterable[Read]) -> set[Read]:
        """Without those of changed code, which has run again."""
        return {
            read._replace(line=int(self._keys[read.line])) for read in reads if not read.line or self._keys[read.line]
        }

    def _block(self, block: Block) -> Block:
        if block not in self._blocks:
            keys = self._keys[np.frombuffer(block, np.uint32)]
            self._blocks[block] = keys[keys > 0].tobytes()
        return self._blocks[block]

    def _frame(self, frame: Frame) -> Frame | None:
        place = self._place(frame.path, frame.line)
        return place and Frame(*place, frame.function)

    def _place(self, path: str, line: int) -> tuple[str, int] | None:
        key = self.key(path, line)
        return self._new.place(key) if key else None


def followed_by(first: Run, second: Run) -> Run:
    """Two runs of the same files as one. The second has collected all that the first did, and has run other tests."""
    one, other = first.execution, second.execution
    found = set(other.found)  # an id that is made anew for each run must not count twice
    reads = {name: one.reads.get(name, set()) | other.reads.get(name, set()) for name in (*one.reads, *other.reads)}
    return replace(
        second,
        tests=(
            *(test for test in first.tests if test.id in found or test.is_collector),
            *(test for test in second.tests if test.id not in first.by_id),
        ),
        import_time=(*first.import_time, *second.import_time),
        runner_failure=first.runner_failure or second.runner_failure,
        execution=replace(other, reads=reads, sequences=(*one.sequences, *other.sequences)),
    )


def joined(fresh: Run, earlier: Run, mover: LineMover, reusable: Collection[str], uncollected: Collection[str]) -> Run:
    """A reusable test counts if the runner has found it again, or if its file is among the `uncollected`."""
    found = fresh.execution.found
    order = found
    if uncollected:
        known = set(found)
        earlier_ids = (test.id for test in earlier.tests)
        kept = (name for name in earlier_ids if name in known or name.partition("::")[0] in uncollected)
        order = tuple(dict.fromkeys([*kept, *found]))
    reused = [name for name in order if name in reusable and name not in fresh.by_id]
    reads = {name: mover.reads(own) for name in reused if (own := earlier.execution.reads.get(name))}
    outside = mover.reads(earlier.execution.reads.get(OUTSIDE_ANY_TEST, ()))
    if not uncollected and fresh.execution.found:
        outside = {read for read in outside if read.kind != "module"}  # collection has shown them all again
    # A file may have been read for many tests by one that is gone, as in a shared fixture.
    gone = (own for name, own in earlier.execution.reads.items() if name not in reads and name != OUTSIDE_ANY_TEST)
    outside |= mover.reads(read for own in gone for read in own if read.line)
    outside |= fresh.execution.reads.get(OUTSIDE_ANY_TEST, set())
    test_files = (path for path in earlier.test_files if path in fresh.table.offsets and uncollected)
    return replace(
        fresh,
        tests=(*fresh.tests, *(mover.test(earlier.by_id[name]) for name in reused)),
        import_time=(*fresh.import_time, *mover.blocks(earlier.import_time)),
        test_files=tuple(sorted({*fresh.test_files, *test_files})),
        test_patterns=fresh.test_patterns or earlier.test_patterns,
        python=fresh.python or earlier.python,
        tracer=fresh.tracer or earlier.tracer,
        opened_on_import=each_once((*fresh.opened_on_import, *mover.opened(earlier.opened_on_import))),
        execution=replace(
            fresh.execution,
            collected=order,
            reused=frozenset(reused),
            reads={**reads, **fresh.execution.reads, OUTSIDE_ANY_TEST: outside},
        ),
    )
