"""Takes over the suites of a runner that is built on unittest, and runs their tests one at a time."""

from __future__ import annotations

import sys
import unittest
from collections.abc import Iterator
from time import perf_counter
from typing import Any, Callable

from .attribution import outside_the_test
from .reporter import Reporter
from .system import os

_plain_run = unittest.TestSuite.run


def intercept_suites(take: Callable[[list[Any]], None]) -> None:
    """`take` gets the tests of each outermost suite, once the runner has set up all that they need."""
    owner, is_inside = os.getpid(), False

    def run(suite: Any, result: Any, debug: bool = False) -> Any:
        nonlocal is_inside
        if is_inside or debug or os.getpid() != owner:
            return _plain_run(suite, result, debug)
        is_inside = True
        try:
            tests = list(_flattened(suite))
            take(tests)
            result.testsRun += len(tests)  # or the runner would fail for having run none
        finally:
            is_inside = False
        return result

    unittest.TestSuite.run = run  # type: ignore[assignment,method-assign]


def _flattened(suite: Any) -> Iterator[Any]:
    """A suite that runs in a way of its own stays whole."""
    for test in suite:
        if isinstance(test, unittest.TestSuite) and type(test).run is unittest.TestSuite.run:
            yield from _flattened(test)
        elif test is not None:
            yield test


def file_of(test: Any) -> str:
    return getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""


def name_tests(tests: list[Any], root: str, named: dict[str, Any]) -> list[str]:
    """Adds them to `named` under ids in pytest's form, which the rest of faultlens reads, and returns those."""
    names, paths, repeats = [], {}, dict.fromkeys(named, 1)
    for test in tests:
        kind = type(test)
        if kind.__module__ not in paths:
            file = os.path.realpath(file_of(test) or os.sep)
            is_ours = file.startswith(os.path.join(root, ""))
            paths[kind.__module__] = os.path.relpath(file, root).replace(os.sep, "/") if is_ours else None
        name = kind.__qualname__
        if isinstance(test, unittest.TestCase):
            is_plain = paths[kind.__module__] and kind.id is unittest.TestCase.id
            name = f"{paths[kind.__module__]}::{name}::{test._testMethodName}" if is_plain else test.id()
        repeats[name] = repeats.get(name, 0) + 1
        names.append(name if repeats[name] == 1 else f"{name}[{repeats[name]}]")
        named[names[-1]] = test
    return names


class Driver(unittest.TestResult):
    """Runs tests as `TestSuite.run` would, and reports them. A teardown is part of the last test that needed it."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter
        self._testRunEntered = True  # so that a suite which stays whole tears nothing down
        self._previousTestClass: Any = None
        self._fixtures: Any = unittest.TestSuite()
        self._segments: dict[object, int] = {}  # of each module's and class's set-up
        self._blocked: dict[object, tuple[str, Any]] = {}  # the outcome and failure of a set-up that did not pass
        self._phase = "call"

    def run_test(self, name: str, test: Any, following: Any) -> None:
        kind, before = type(test), self._previousTestClass
        owners = (kind.__module__, kind)
        shared = [self._segments[owner] for owner in owners if owner in self._segments]
        running = self._running = self._reporter.begin(name, collecting=False, shared=shared)
        started = perf_counter()
        if before is None or before.__module__ != kind.__module__:
            self._set_up(kind.__module__, self._fixtures._handleModuleFixture, test)
        if before is not kind:
            self._set_up(kind, self._fixtures._handleClassSetUp, test)
        self._previousTestClass, self._phase = kind, "call"
        if blocked := self._blocked.get(kind.__module__) or self._blocked.get(kind):
            running.outcome, running.failure = blocked
        else:
            test(self)
            self._previousTestClass = kind  # a suite that stays whole has changed it
        if type(following) is not kind:
            self.tear_down(following)
        running.segments.update(self._segments[owner] for owner in owners)
        running.seconds = perf_counter() - started
        self._reporter.end(running, getattr(kind, getattr(test, "_testMethodName", ""), None))

    def _set_up(self, owner: object, handle: Callable[[Any, Any], None], test: Any) -> None:
        recorder, running = self._reporter.recorder, self._running
        self._blocked.pop(owner, None)
        self._phase, self._segments[owner] = "setup", recorder.new_segment()
        previous = recorder.switch(self._segments[owner])
        handle(test, self)
        recorder.switch(previous)
        if running.failure or running.outcome != "passed":
            self._blocked[owner] = running.outcome, running.failure

    def tear_down(self, following: Any) -> None:
        """It is not the doing of the test that happens to be last, unless it makes that test fail."""
        if self._previousTestClass is None:
            return
        recorder, failure_before = self._reporter.recorder, self._running.failure
        self._phase, segment = "teardown", recorder.new_segment()
        recorder.switch(segment)
        self._fixtures._tearDownPreviousClass(following, self)
        if type(following).__module__ != self._previousTestClass.__module__:
            self._fixtures._handleModuleTearDown(self)
            self._previousTestClass = None
        if self._running.failure is not failure_before:
            self._running.segments.add(segment)

    def _failed(self, error: BaseException) -> None:
        if self._running.failure is None:
            with outside_the_test(self._reporter.recorder):
                self._running.failure = self._running.subtest_failure or self._reporter.failure(error, self._phase)

    def addError(self, test: Any, err: Any) -> None:
        self._failed(err[1])

    def addFailure(self, test: Any, err: Any) -> None:
        self._failed(err[1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self._failed(err[1])

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._failed(AssertionError("unexpected success"))

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ != "_SubTest":
            self._running.outcome = "skipped"

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.addSkip(test, "")
