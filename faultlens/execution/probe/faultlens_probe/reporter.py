"""Reports the start, the lines and the end of each test to the session, whatever runner runs it."""

from __future__ import annotations

import contextlib
import faulthandler
import os as _shared_os
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib import import_module
from io import FileIO
from typing import Any, Callable, NoReturn

from . import FOLDER_VARIABLE, OUTSIDE_TESTS, protocol, system
from .attribution import set_explanations_apart, wrap_subtests
from .failures import MAX_TEXT, describe_failure, lines_in_the_test, plain_failure
from .opened_files import OpenWatcher
from .protocol import LINES, Event, RunRequest, Setup
from .recorder import Recorder
from .system import os

_CPU_SECONDS_OUTSIDE_TESTS = 20
_WAITING_FACTOR = 20  # a deadlock uses no CPU time, so the clock has a limit too


class RunningTest:
    """What is known so far of the test that is running."""

    def __init__(self, segment: int, observers: dict[str, Any]) -> None:
        self.segments = {segment}
        self.observers = observers
        self.passed_subtests: list[int] = []
        self.subtest_failure: dict[str, Any] | None = None
        self.failure: dict[str, Any] | None = None
        self.outcome = "passed"
        self.seconds = 0.0


class Reporter:
    """One process's side of the protocol. It writes events to `PID.events`, and its stack to `PID.stack` if it dies."""

    def __init__(self, folder: str, setup: Setup) -> None:
        self.setup = setup
        self.recorder = Recorder(folder)
        self.recorder.files.on_copy = lambda *copy: self.send(protocol.ImportedCopy(*copy))
        self.test: RunningTest | None = None
        self._cpu_seconds: float | None = None  # the limit of the next test
        self._last_outcome = ""
        self.may_wait = False
        self.open(folder, setup.request)
        self._first_variables = dict(_shared_os.environ)
        self.reused = frozenset(setup.reused)
        self._watchers: list[Any] = []
        if LINES in setup.request.observers:
            self._watchers.append(OpenWatcher(self.recorder.files, self.send))
        if setup.reports_reads:
            from .reads import ReadWatcher

            self._watchers.append(ReadWatcher(self.recorder.files, self.send))
        if setup.cache_fills:
            from .cache_fills import CacheFillWatcher

            self._watchers.append(CacheFillWatcher(self.recorder.files, self.send, setup.changed, setup.cache_fills))
        self._tell_watchers(is_test=False)

    def open(self, folder: str, request: RunRequest) -> None:
        """Begin the records of a run. Each run on a server has records of its own."""
        self.folder, self.request, self._pid = folder, request, os.getpid()
        stem = os.path.join(folder, str(self._pid))
        self._events, self._stack = FileIO(f"{stem}.events", "a"), FileIO(f"{stem}.stack", "a")
        self.recorder.own(stem, records_lines=LINES in request.observers)
        self.send(protocol.Started(protocol.VERSION, "{}.{}.{}".format(*sys.version_info)))

    def reopen(self, folder: str, request: RunRequest) -> None:
        """For a run on a server, whose observers need the hooks that watch the caches."""
        self.close_records()  # dropped unclosed, they would raise warnings, which some projects turn into errors
        if self.setup.cache_fills:
            self._watchers[-1].stop()
        self.open(folder, request)

    def close(self) -> None:
        """For a process that lives on after its tests."""
        self.recorder.stop()
        for watcher in self._watchers:
            watcher.stop()
        self.close_records()

    def close_records(self) -> None:
        self._events.close()
        self._stack.close()

    def send(self, event: Event) -> None:
        if not self.recorder.is_child:
            self._events.write(protocol.encode(event))

    def _tell_watchers(self, *, is_test: bool) -> None:
        for watcher in self._watchers:
            watcher.begin(is_test=is_test)

    def report_death(self) -> None:
        """Leave the stack behind on a fatal signal, on the session's abort and on `os._exit`."""
        faulthandler.enable(self._stack, all_threads=True)
        if _shared_os._exit != self._exit:
            self._next_exit = _shared_os._exit  # coverage.py may have wrapped it too
            _shared_os._exit = self._exit

    def _exit(self, status: int) -> NoReturn:
        if os.getpid() == self._pid:
            self._stack.write(f"Exit: os._exit({status})\n".encode())
            faulthandler.dump_traceback(self._stack, all_threads=False)
        self._next_exit(status)

    def failure(self, error: BaseException, phase: str) -> dict[str, Any]:
        if self.request.cpu_seconds:  # a quick trial: describing its failure would cost more than running it
            lines = lines_in_the_test(error, self.recorder.files) if self.request.tells_lines else ""
            return plain_failure(phase, type(error).__name__, lines)
        return describe_failure(error, phase, self.recorder.files, self.setup.secret_hint)

    def collected(self, found: list[str], file_names: Iterable[str], **from_pytest: Any) -> None:
        if self.recorder.tracer is not None:
            set_explanations_apart(self.recorder)
        if "unittest" in sys.modules:
            wrap_subtests(sys.modules["unittest"].TestCase, "subTest", self.subtest)
        files = [file.path for name in file_names if (file := self.recorder.files.named(name)) is not None]
        tracer = self.recorder.tracer.name if self.recorder.tracer else ""
        event = protocol.Collected(self.to_run(found), found, files, None, 0, {}, [], None, tracer)
        if self.setup.reports_libraries:
            from .reads import libraries_to_preload

            event = event._replace(libraries=libraries_to_preload(self._first_variables), may_wait=self.may_wait)
        self.send(event._replace(**from_pytest))

    def to_run(self, found: Iterable[str]) -> list[str]:
        """Those of the runner's tests that a whole run is made of, in order."""
        turns = {name: turn for turn, name in enumerate(self.setup.first)}
        return sorted((name for name in found if name not in self.reused), key=lambda name: turns.get(name, len(turns)))

    def run_requested(self, names: Collection[str], run_test: Callable[[str, str | None], None]) -> None:
        """Run those of `names` that the request asks for. `run_test` is also told which test follows."""
        request = self.request
        wanted = self.to_run(names) if request.tests is None else request.tests
        wanted = [entry for entry in wanted if entry not in request.only_collected]
        chosen = [(name, request.cpu_seconds.get(entry)) for entry in wanted for name in _meant_by(entry, names)]
        passed = failed = 0
        for position, (name, cpu_seconds) in enumerate(chosen, 1):
            self._cpu_seconds = cpu_seconds
            run_test(name, chosen[position][0] if position < len(chosen) else None)
            if self._last_outcome == "passed":
                passed += 1
            else:
                failed += 1
                if request.stop_at_failure or (not passed and failed == request.patience):
                    break
        if request.cpu_seconds:
            system.limit_cpu_time(_CPU_SECONDS_OUTSIDE_TESTS)

    def begin(self, name: str, *, collecting: bool, shared: list[int]) -> RunningTest:
        limit = self.request.timeout
        if self._cpu_seconds is not None:
            system.limit_cpu_time(self._cpu_seconds)
            limit = min(limit, _WAITING_FACTOR * self._cpu_seconds)
        segment = self.recorder.new_segment()
        self.send(protocol.Began(name, collecting, limit, segment, shared))
        system.write_stack_before(limit, self._stack)
        self._tell_watchers(is_test=not collecting)
        self.recorder.switch(segment)
        if self.recorder.tracer is not None:
            self.recorder.tracer.marks_imports = not collecting
        self.test = RunningTest(segment, {} if collecting else self._start_observers())
        return self.test

    def _start_observers(self) -> dict[str, Any]:
        """An observer is a module of the probe with a function `start`. What that returns has a method `stop`."""
        return {
            name: import_module(f"{__package__}.{name}").start(self.recorder.files, options)
            for name, options in self.request.observers.items()
            if name != LINES
        }

    def end(self, test: RunningTest, function: Any = None) -> None:
        observed = {name: observer.stop() for name, observer in test.observers.items()}
        self.recorder.switch(OUTSIDE_TESTS)
        self._tell_watchers(is_test=False)
        self.test = None
        parts = test.passed_subtests if test.failure and test.subtest_failure else []
        if test.failure:
            test.failure["stderr"] = test.failure["stderr"][-4 * MAX_TEXT :]
        self._last_outcome = "failed" if test.failure else test.outcome
        segments = sorted(test.segments.difference(parts))
        seconds, place = round(test.seconds, 4), self._place(function)
        self.send(protocol.Ended(self._last_outcome, seconds, segments, parts, test.failure, place, observed))

    def _place(self, function: Any) -> tuple[str, int] | None:
        for _ in range(20):
            function = getattr(function, "__wrapped__", function)
        code: Any = getattr(function, "__code__", None)
        file = self.recorder.files.of(code) if isinstance(getattr(code, "co_filename", None), str) else None
        return None if file is None else (file.path, code.co_firstlineno)

    @contextlib.contextmanager
    def subtest(self) -> Iterator[None]:
        __tracebackhide__ = True
        test = self.test
        if test is None or self.recorder.is_child:
            yield
            return
        segment = self.recorder.new_segment()
        test.segments.add(segment)
        previous = self.recorder.switch(segment)
        failure_before = test.subtest_failure
        try:
            yield
        except BaseException as error:
            if test.subtest_failure is None and type(error).__name__ not in ("SkipTest", "Skipped", "XFailed"):
                test.subtest_failure = self.failure(error, "call")
            raise
        else:
            if test.subtest_failure is failure_before:  # else it holds a nested subtest that failed
                test.passed_subtests.append(segment)
        finally:
            self.recorder.switch(previous)


def start_reporting() -> Reporter:
    """The first thing that a runner's process does: read its set-up, and take on the limits that it names."""
    folder = os.environ[FOLDER_VARIABLE]
    setup = protocol.decode_setup(system.read_file(os.path.join(folder, "setup")))
    system.limit_resources(is_confined=setup.is_confined)
    system.treat_break_as_interrupt()
    if setup.request.cpu_seconds and not setup.only_serves:  # a changed module may loop when it is imported
        system.limit_cpu_time(_CPU_SECONDS_OUTSIDE_TESTS)
    if setup.guard is not None:
        from .guard import forbid_escapes

        forbid_escapes(**setup.guard)
    return Reporter(folder, setup)


def _meant_by(entry: str, names: Collection[str]) -> list[str]:
    if entry in names:
        return [entry]
    return [name for name in names if not entry or name.startswith((f"{entry}::", f"{entry}/"))]
