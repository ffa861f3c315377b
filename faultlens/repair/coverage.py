"""Questions about which tests ran which lines."""

from collections.abc import Iterable
from functools import cache

from faultlens.execution.runs import Block, Run, TestRecord, block_keys


def lines_run(run: Run, blocks: Iterable[Block]) -> dict[str, set[int]]:
    return run.table.lines_by_file(set(block_keys(b"".join(set(blocks)))))


class CoveringTests:
    """Finds the tests of a run that reach some lines, and remembers its answers."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.tests = cache(self._tests)

    def _tests(self, path: str, first: int, last: int, outcome: str = "passed") -> list[TestRecord]:
        offset = self._run.table.offsets.get(path)
        wanted = set() if offset is None else set(range(offset + first, offset + last + 1))
        return [
            test
            for test in self._run.tests
            if test.outcome == outcome
            if any(not wanted.isdisjoint(block_keys(block)) for block in (*test.blocks, *test.alone))
        ]
