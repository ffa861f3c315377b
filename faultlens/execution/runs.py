"""A run of tests: how each ended, and what the observers saw of it."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.probe.faultlens_probe.protocol import WRONG_OUTPUT, Read

# Lines as 32-bit keys, in the order of their first execution where the tracer knows it; a key may repeat.
# A key is the line's number plus the offset of its file. Tests that share a fixture share its block.
Block = bytes
Outcome = Literal["passed", "failed", "skipped", "flaky"]
Phase = Literal["collect", "setup", "call", "teardown"]
Values = tuple[tuple[str, str], ...]  # expressions, each with a short description of its value

HANG, CRASH = "Timeout", "Crash"  # stand in for an exception's name
OUTSIDE_ANY_TEST = ""  # in place of a test's id


def make_block(keys: Iterable[int]) -> Block:
    return array("I", keys).tobytes()


def block_keys(block: Block) -> "memoryview[int]":
    return memoryview(block).cast("I")


@dataclass(frozen=True, slots=True)
class RecordedFile:
    """A file of the project, as it was when the tests ran."""

    path: str
    fingerprint: str  # empty where the content at the time of the run is not known
    line_count: int


@dataclass(frozen=True)
class FileTable:
    """Gives each line of the project's files one number, its key."""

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

    def lines_by_file(self, keys: Iterable[int]) -> dict[str, set[int]]:
        lines: defaultdict[str, set[int]] = defaultdict(set)
        for path, line in map(self.place, filter(None, keys)):
            lines[path].add(line)
        return lines


@dataclass(frozen=True, slots=True)
class Failure:
    """How a test failed."""

    phase: Phase
    raised: tuple[Traceback, ...]  # what ended the test, then what led to it; only frames in project files
    killed: bool = False  # it hung, or took its process with it
    templates: tuple[Frame, ...] = ()  # the lines of Jinja's or Django's templates on the way, outermost first
    raised_in_template: bool = False  # no Python of the project ran below the last of those
    libraries: tuple[str, ...] = field(default=(), compare=False)  # the packages on its stacks; no run file keeps them

    @property
    def is_wrong_value(self) -> bool:
        """A check has failed, so its message quotes data, and not what went wrong."""
        return self.raised[0].error in ("AssertionError", "Failed", WRONG_OUTPUT)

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


@dataclass(frozen=True)
class Watch:
    """A statement to look at, and the names or `name.attribute`s whose values matter before and after it."""

    path: str
    line: int
    end_line: int
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    keeps_history: bool = False


@dataclass(frozen=True)
class Visit:
    """The last time that a test was seen at a watched statement."""

    test: str
    passed: bool
    watch: Watch
    number: int  # of this visit, among `times`
    times: int
    calls: tuple[str, ...]  # the project's functions on the stack, outermost first
    before: Values
    after: Values
    next_line: int | None  # in the same function; None if it left
    result: str | None  # what the function returned or yielded, if it left here
    raised: str | None
    all_before: Values  # of every visit, if the watch keeps its history
    all_after: Values
    is_whole: bool  # whether every visit was seen


@dataclass(frozen=True, slots=True)
class OpenedFile:
    """A template, SQL or data file of the project that was opened for reading."""

    path: str
    by: Frame | None  # the innermost frame in the project at that time


def each_once(opened: Iterable[OpenedFile]) -> tuple[OpenedFile, ...]:
    """The first opening of each file."""
    first: dict[str, OpenedFile] = {}
    for one in opened:
        first.setdefault(one.path, one)
    return tuple(first.values())


@dataclass(frozen=True, slots=True)
class HeldKey:
    """A key of a data file that a variable of the project held while a test ran."""

    key: str
    variable: str  # it may hold the key among other items
    function: str
    holders: int  # how many functions held it
    at_error: bool  # it was held when the last exception was raised


@dataclass(frozen=True, slots=True)
class TestRecord:
    """One test of a run."""

    id: str
    outcome: Outcome
    seconds: float = 0.0
    blocks: tuple[Block, ...] = ()
    place: tuple[str, int] | None = None  # where the test's function starts
    failure: Failure | None = None
    passed_parts: tuple[Block, ...] = ()  # the subtests that passed, in a test where another failed
    alone: tuple[Block, ...] = ()  # what a failing test ran when it was run by itself
    polluters: tuple[str, ...] = ()  # the earlier tests without which it passes
    passes_alone: bool = field(default=False, compare=False)  # no run file keeps it
    hash_seed: int | None = None  # the one under which it fails, if it passes under the usual one
    opened: tuple[OpenedFile, ...] = ()  # there or alone, in order
    held_keys: tuple[HeldKey, ...] = ()  # only for a few failing tests
    caught: Failure | None = None  # for those, the last exception that left the project's code and a library caught
    visits: tuple[Visit, ...] = ()  # from a ValueObserver
    observed: Mapping[str, Any] = field(default_factory=dict, compare=False)  # from each PlainObserver, by its name

    @property
    def raised(self) -> tuple[Traceback, ...]:
        """What ended the test, then what led to it; empty unless it failed."""
        return self.failure.raised if self.failure else ()

    @property
    def failed_at(self) -> tuple[str, int] | None:
        """The line of the test's own file at which it failed."""
        frames = self.raised[0].frames if self.raised else ()
        is_in_the_test = frames and self.place and frames[0].path == self.place[0]
        return (frames[0].path, frames[0].line) if is_in_the_test else None

    @property
    def failures(self) -> tuple[Failure, ...]:
        """Its own failure, and then the one that a library caught."""
        return tuple(filter(None, (self.failure, self.caught)))

    @property
    def hung(self) -> bool:
        return self.failure is not None and self.failure.killed and self.failure.signature[0] == HANG

    @property
    def is_collector(self) -> bool:
        """It stands for tests that could not be collected."""
        return self.failure is not None and self.failure.phase == "collect"


@dataclass(frozen=True)
class RunnerFailure:
    """The runner has failed for another reason than a failing test."""

    reason: str  # whole sentences, with the runner's own words
    broke_off: bool  # False if all tests ran, as when only a coverage threshold is missed


@dataclass(frozen=True)
class Execution:
    """What the runner's process did. A run file does not keep it."""

    collected: tuple[str, ...] | None = None  # the ids, in the runner's order; None if it never got that far
    found: tuple[str, ...] = ()  # with those that it was told to leave out
    reused: frozenset[str] = frozenset()  # the tests whose records come from an earlier run
    reads: Mapping[str, set[Read]] = field(default_factory=dict)  # by test, in an incremental run
    cache_fills: frozenset[int] = frozenset()  # positions in `Reuse.cache_fills` from which changed code was called
    libraries: tuple[str, ...] = ()  # that collection has imported, in an incremental run
    deselected: int = 0
    sequences: tuple[tuple[str, ...], ...] = ()  # what each process ran, in order
    status: int | None = None
    stopped: str = ""  # what broke the run off, where that is known
    output: str = ""  # the end of it, not yet masked
    imports_copy: bool = False  # the tests load an installed copy of the project, which no edit reaches


@dataclass(frozen=True)
class Run:
    """The result of running some or all of a project's tests."""

    table: FileTable
    tests: tuple[TestRecord, ...]
    import_time: tuple[Block, ...] = ()  # lines run by imports, and whatever else ran outside tests
    test_files: tuple[str, ...] = ()  # those in which pytest found test functions
    test_patterns: tuple[str, ...] = ()  # pytest's `python_files`; empty under other runners
    python: str = ""
    tracer: str = ""
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    runner_failure: RunnerFailure | None = None
    opened_on_import: tuple[OpenedFile, ...] = ()  # and at any other time outside tests
    ran_program: bool = False  # its tests are the command lines of a program
    execution: Execution = field(default_factory=Execution, compare=False, repr=False)

    @property
    def test_noun(self) -> str:
        """What a sentence calls one of its tests."""
        return "command" if self.ran_program else "test"

    @cached_property
    def by_id(self) -> dict[str, TestRecord]:
        return {test.id: test for test in self.tests}

    @cached_property
    def failing(self) -> list[TestRecord]:
        return [test for test in self.tests if test.outcome == "failed"]

    def all_warnings(self, explained: Container[str] = ()) -> tuple[str, ...]:
        """With the runner's failure, and what second runs have shown of the tests that no cause has `explained`."""
        said = [self.runner_failure.reason] if self.runner_failure else []
        said += self.warnings
        for test in self.tests:
            if test.outcome == "flaky":
                said.append(f"{test.id} is flaky: it failed, then passed with no change. It is set aside.")
            elif test.polluters and test.id not in explained:
                polluters = " and ".join(test.polluters)
                said.append(f"{test.id} passes alone and fails after {polluters}: state leaks between them.")
        return tuple(said)
