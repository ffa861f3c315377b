"""What a session can be asked for: which tests to run, with what change, and what to observe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from faultlens.execution.probe.faultlens_probe import protocol
from faultlens.execution.probe.faultlens_probe.protocol import RunRequest
from faultlens.execution.runs import FileTable, TestRecord

KeyRange = tuple[int, int]  # the keys of a first and a last line


class Observer(Protocol):
    """Something to record about each test. `name` is that of the probe's module that does the observing."""

    @property
    def name(self) -> str: ...

    def options(self, table: FileTable) -> Any:
        """What that module is told, as JSON."""

    def add_to(self, test: TestRecord, seen: Any) -> TestRecord:
        """The test's record with what that module has sent back."""


class _Lines:
    """The observer of the lines that each test runs. They come through journals, into `TestRecord.blocks`."""

    name = protocol.LINES

    def options(self, table: FileTable) -> None:
        return None

    def add_to(self, test: TestRecord, seen: Any) -> TestRecord:
        return test


LINES: Observer = _Lines()


@dataclass(frozen=True)
class PlainObserver:
    """An observer whose result goes into `TestRecord.observed` as the probe sent it, with no secret masked yet."""

    name: str
    settings: Any = None

    def options(self, table: FileTable) -> Any:
        return self.settings

    def add_to(self, test: TestRecord, seen: Any) -> TestRecord:
        return replace(test, observed={**test.observed, self.name: seen})


@dataclass(frozen=True)
class Selection:
    """Some tests to run, in this order, and when to give up."""

    ids: Sequence[str]  # a file or folder stands for its tests, and "" for all
    timeout: float | None = None  # for each test; the command's by default
    cpu_seconds: Mapping[str, float] = field(default_factory=dict)  # for quick trials, whose failures are only named
    patience: int | None = None  # the run ends once this many tests have failed and none has passed
    stop_at_failure: bool = False
    only_collected: Sequence[str] = ()  # those of the files and folders in `ids` that are just to be imported
    tells_lines: bool = False  # a quick trial's failure has the lines of the test's file on its stack as its message


@dataclass(frozen=True)
class Reuse:
    """What a whole run leaves out because an earlier one has answered for it."""

    tests: Sequence[str] = ()
    files: Sequence[str] = ()  # they hold only such tests, and need not be collected
    first: Sequence[str] = ()  # of the other tests, those to start with
    changed: Sequence[KeyRange] = ()  # functions; the run tells under which of the `cache_fills` they are called
    cache_fills: Sequence[KeyRange] = ()
    is_short: bool = False  # what is left is not worth starting workers for
    is_all: bool = False  # the runner need not start


@dataclass(frozen=True)
class Swap:
    """An edit inside one function, whose new code a fork can take without importing the file again."""

    path: str
    content: bytes  # of the whole file, with all the swaps of one run
    line: int  # of the old function, or of its first decorator
    names: tuple[str, ...]  # the classes around it, and then its own
    code: str  # a module that holds only those


def request_for(
    tests: Selection | None, observers: Sequence[Observer], table: FileTable, timeout: float, swaps: Sequence[Swap] = ()
) -> RunRequest:
    """In the probe's terms. No test gets longer than `timeout`."""
    limits = tests or Selection([])
    return RunRequest(
        tests=None if tests is None else list(tests.ids),
        timeout=min(limits.timeout or timeout, timeout),
        cpu_seconds=dict(limits.cpu_seconds),
        patience=limits.patience,
        stop_at_failure=limits.stop_at_failure,
        only_collected=limits.only_collected,
        tells_lines=limits.tells_lines,
        observers={observer.name: observer.options(table) for observer in observers},
        swaps=[{"path": swap.path, "line": swap.line, "names": swap.names, "code": swap.code} for swap in swaps],
    )
