"""The messages between a session and the probe. Both sides import these types.

The session writes a `Setup` for each process that it starts, and sends a `RunRequest` to a server for each later run.
The probe answers with events, one line of JSON each, in a file named for its process.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union, get_args

VERSION = 4
MEMORY_BYTES = 4 * 1024**3  # for each process of changed code
OUT_OF_CPU_TIME = 155  # an exit status: that with which a shell reports SIGPROF
LINES = "lines"  # the observer that records which lines each test runs
WRONG_OUTPUT, NOT_FOUND = "WrongOutput", "NotFound"  # stand in for an exception's name when a program fails


class RunRequest(NamedTuple):
    """Which tests to run, within what limits, and what to observe."""

    tests: list[str] | None  # in order; a file stands for its tests, and "" for all; None leaves it to the runner
    timeout: float  # for each test, by the clock
    observers: dict[str, Any]  # the name of each, with its options
    cpu_seconds: Mapping[str, float] = {}  # a closer limit for some of `tests`
    patience: int | None = None  # the run ends once this many tests have failed and none has passed
    stop_at_failure: bool = False
    swaps: Sequence[dict[str, Any]] = ()  # new code for some functions; only a server can take it
    only_collected: Sequence[str] = ()  # files or folders among `tests` whose own tests are not to run
    tells_lines: bool = False  # in a quick trial, how far each failing test has come


class CommandLine(NamedTuple):
    """One way to start a program, which stands in for a test."""

    id: str
    target: str  # a module, or a script's path: from the project's root, or absolute if it lies outside
    arguments: list[str]
    folder: str  # in which it runs, given like a script's path
    is_module: bool = False
    source: str | None = None  # the script's bytes as Latin-1, for a copy that lacks it or a sandbox that hides it
    stdin: str | None = None  # a file, from `folder`
    expect: str | None = None  # it fails unless it prints this


class Setup(NamedTuple):
    """All that a new process of the runner is told."""

    request: RunRequest
    secret_hint: str  # a pattern for the names of values that may be secrets
    only_serves: bool = False  # it runs no test itself: `request` is like those that it will be sent
    pipes: list[int] | None = None  # for a fork server: the descriptors of requests and of exit statuses
    is_confined: bool = False  # it runs changed code, in a copy of the project
    guard: dict[str, Any] | None = None  # where there is no sandbox: the arguments of `guard.forbid_escapes`
    focus: str | None = None  # a path to which the run is narrowed, if it holds test files
    skipped_files: Sequence[str] = ()  # they hang or crash when they are imported
    order_seed: Any = None  # that of pytest-randomly in the first run
    known_ids: Mapping[str, list[str]] = {}  # the ids that each parametrized test had in the first run
    programs: Sequence[CommandLine] = ()  # in place of tests; `request` names at most one
    reports_reads: bool = False
    reports_libraries: bool = False  # and whether a later process may be started ahead of its run
    reused: Sequence[str] = ()  # tests that a whole run leaves out; its forks can still run them
    first: Sequence[str] = ()  # tests that a whole run starts with
    changed: Sequence[Sequence[int]] = ()  # this and the next are the arguments of a CacheFillWatcher
    cache_fills: Sequence[Sequence[int]] = ()
    needs_no_workers: bool = False


class Started(NamedTuple):
    """The first event of every process."""

    version: int
    python: str


class Collected(NamedTuple):
    """The runner has found its tests."""

    ids: list[str]  # of those that will run
    found: list[str]  # with the reused ones, in the runner's own order
    test_files: list[str]
    test_patterns: list[str] | None  # pytest's `python_files`
    deselected: int
    parametrized: dict[str, list[str]]  # becomes `Setup.known_ids`
    renamed: list[str]  # those of `parametrized` whose ids were not the known ones
    order_seed: Any
    tracer: str
    libraries: Sequence[str] = ()  # the top-level modules that a later process may import ahead of the project
    may_wait: bool = False  # pytest had run no code of the project when it came to `conftest.py`


class Serving(NamedTuple):
    """The fork server or the trial server is ready."""

    imported: list[str]  # the project's files that are loaded already
    made: list[str]  # what collection has written, as absolute paths


class Began(NamedTuple):
    """A test, or the import of a test file, begins."""

    id: str
    collecting: bool
    limit: float  # in seconds, by the clock
    segment: int
    shared: list[int]  # the segments of the fixtures that are set up already


class Ended(NamedTuple):
    """What began last has ended."""

    outcome: Any  # "passed", "failed" or "skipped"
    seconds: float
    segments: list[int]
    passed_parts: list[int]
    failure: dict[str, Any] | None  # as `failures.describe_failure` gives it
    place: tuple[str, int] | None
    observed: dict[str, Any]  # what each observer saw


class Opened(NamedTuple):
    """A file of the project that is not Python source has been opened for reading."""

    path: str
    by: tuple[str, int, str] | None  # the innermost frame in the project: its path, line and function


class Read(NamedTuple):
    """Something that the outcome of a test may depend on, beside the lines that it runs."""

    kind: str  # "file", "folder" (listed), "module", "process", "untraced process"; or "write", for its own output
    path: str  # from the root, or absolute if it lies outside
    line: int = 0  # the key of the project's innermost line at that time
    is_through_library: bool = False


class CacheFill(NamedTuple):
    """Changed code has been called from one of `Setup.cache_fills`."""

    position: int


class ImportedCopy(NamedTuple):
    """The tests have loaded an installed copy of one of the project's files."""

    path: str
    folder: str
    is_identical: bool


class Effect(NamedTuple):
    """A run on a server has done something that later ones could notice, or could not take its new code."""

    kind: str  # "write", "write to shared file", "child process", "unswappable" or "worn out"


class Stopped(NamedTuple):
    """Something has broken the run off."""

    reason: str


class Finished(NamedTuple):
    """The runner has done its work, or a trial server one request. The process may stay for later runs."""

    status: int


Event = Union[
    Started, Collected, Serving, Began, Ended, Opened, Read, CacheFill, ImportedCopy, Effect, Stopped, Finished
]
EVENT_TYPES = {kind.__name__: kind for kind in get_args(Event)}

_encode = json.JSONEncoder(default=str).encode  # taken now, since a test may replace `json`'s functions
_decode = json.JSONDecoder().decode


def encode(message: tuple[Any, ...]) -> bytes:
    return _encode([type(message).__name__, message]).encode() + b"\n"


def decode_setup(data: bytes) -> Setup:
    request, *fields = _decode(data.decode())[1]
    return Setup(RunRequest(*request), *fields)


def decode_request(line: bytes) -> tuple[str, RunRequest]:
    """A server gets each request together with the folder for its records."""
    folder, request = _decode(line.decode())[1]
    return folder, RunRequest(*request)
