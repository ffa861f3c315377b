"""The tests that can notice a change to some lines."""

from collections.abc import Iterable, Sequence

from faultlens.execution.runs import Block, Run, TestRecord, block_keys


def lines_run(run: Run, blocks: Iterable[Block]) -> set[tuple[str, int]]:
    return {run.table.place(key) for key in set().union(*map(block_keys, blocks)) if key}


class CoveringTests:
    """Finds the tests of a run that reach some lines."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._found: dict[tuple[str, int, int, str], list[TestRecord]] = {}

    def tests(self, path: str, first: int, last: int, outcome: str) -> Sequence[TestRecord]:
        """Those with that outcome that run any of the lines."""
        question = (path, first, last, outcome)
        if question not in self._found:
            offset = self._run.table.offsets.get(path)
            wanted = set() if offset is None else set(range(offset + first, offset + last + 1))
            self._found[question] = [
                test
                for test in self._run.tests
                if test.outcome == outcome and any(not wanted.isdisjoint(block_keys(one)) for one in _blocks(test))
            ]
        return self._found[question]


def _blocks(test: TestRecord) -> tuple[bytes, ...]:
    return (*test.blocks, *test.alone)
