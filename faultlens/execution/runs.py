"""A recorded run: which lines each test ran, and how it ended."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

from faultlens.engine.tracebacks import Traceback

# Lines as 32-bit keys, in the order of their first execution where the tracer knows it; a key may repeat.
# A key is the line's number plus the offset of its file. Tests that share a fixture share its block.
Block = bytes
Outcome = Literal["passed", "failed", "skipped", "flaky"]
Phase = Literal["collect", "setup", "call", "teardown"]

HANG, CRASH = "Timeout", "Crash"  # stand in for an exception's name


def make_block(keys: Iterable[int]) -> Block:
    return array("I", keys).tobytes()


def block_keys(block: Block) -> "memoryview[int]":
    return memoryview(block).cast("I")


@dataclass(frozen=True, slots=True)
class RecordedFile:
    path: str
    fingerprint: str  # empty where the content at the time of the run is not known
    line_count: int


@dataclass(frozen=True)
class FileTable:
    files: tuple[RecordedFile, ...]

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((file.line_count for file in self.files), initial=0))

    @cached_property
    def offsets(self) -> dict[str, int]:
        return {file.path: start for file, start in zip(self.files, self._starts, strict=False)}

    @property
    def last_key(self) -> int:
        return self._starts[-1]

    def place(self, key: int) -> tuple[str, int]:
        index = bisect_left(self._starts, key) - 1
        return self.files[index].path, key - self._starts[index]


@dataclass(frozen=True, slots=True)
class Failure:
    phase: Phase
    raised: tuple[Traceback, ...]  # what ended the test, then what led to it; only frames in project files
    killed: bool = False  # it hung, or took its process with it

    @property
    def summary(self) -> str:
        first = self.raised[0]
        message = first.message.strip().partition("\n")[0]
        return f"{first.error}: {message}" if message else first.error

    @property
    def signature(self) -> tuple[str, str, int]:
        """Failures with equal signatures ended in the same way, at the same line."""
        first = self.raised[0]
        return (first.error, first.frames[-1].path, first.frames[-1].line) if first.frames else (first.error, "", 0)


@dataclass(frozen=True, slots=True)
class TestRecord:
    id: str
    outcome: Outcome
    seconds: float = 0.0
    blocks: tuple[Block, ...] = ()
    place: tuple[str, int] | None = None  # where the test's function starts
    failure: Failure | None = None
    passed_parts: tuple[Block, ...] = ()  # the subtests that passed, in a test where another failed
    alone: tuple[Block, ...] = ()  # what a failing test ran when it was run by itself
    polluters: tuple[str, ...] = ()  # the earlier tests without which it passes

    @property
    def is_collector(self) -> bool:
        """It stands for tests that could not be collected."""
        return self.failure is not None and self.failure.phase == "collect"


@dataclass(frozen=True)
class Run:
    table: FileTable
    tests: tuple[TestRecord, ...]
    import_time: tuple[Block, ...] = ()  # lines run by imports, and whatever else ran outside tests
    test_files: tuple[str, ...] = ()  # those in which pytest found test functions
    python: str = ""
    tracer: str = ""
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()

    @cached_property
    def failing(self) -> list[TestRecord]:
        return [test for test in self.tests if test.outcome == "failed"]
