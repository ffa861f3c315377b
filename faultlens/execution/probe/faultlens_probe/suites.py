"""Takes over the suites of a runner that is built on unittest, and runs their tests one at a time."""

from __future__ import annotations

import contextlib
import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any, Callable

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
            take(list(_flattened(suite)))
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
    """Runs tests as `TestSuite.run` would, except that a teardown comes at the end of the last test that needed it.

    After `run_test`, `ending` is "passed", "skipped" or "failed".
    """

    def __init__(self) -> None:
        super().__init__()
        self._testRunEntered = True  # so that a suite which stays whole tears nothing down
        self._previousTestClass: Any = None
        self._fixtures: Any = unittest.TestSuite()
        self._blocked: dict[object, str] = {}  # how the tests end of a module or class that could not be set up
        self.ending = "passed"
        self.phase = "call"

    def setting_up(self, owner: object) -> contextlib.AbstractContextManager[None]:
        """Around the set-up of a module or a class."""
        return contextlib.nullcontext()

    def tearing_down(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def failed(self, error: BaseException) -> None:
        self.ending = "failed"

    def run_test(self, test: Any, following: Any) -> None:
        kind, before = type(test), self._previousTestClass
        self.ending, self.phase = "passed", "setup"
        if before is None or before.__module__ != kind.__module__:
            self._set_up(kind.__module__, self._fixtures._handleModuleFixture, test)
        if before is not kind:
            self._set_up(kind, self._fixtures._handleClassSetUp, test)
        self._previousTestClass, self.phase = kind, "call"
        if blocked := self._blocked.get(kind.__module__) or self._blocked.get(kind):
            self.ending = blocked
        else:
            test(self)
            self._previousTestClass = kind  # a suite that stays whole has changed it
        if type(following) is not kind:
            self.tear_down(following)

    def _set_up(self, owner: object, handle: Callable[[Any, Any], None], test: Any) -> None:
        self._blocked.pop(owner, None)
        with self.setting_up(owner):
            handle(test, self)
        if self.ending != "passed":
            self._blocked[owner] = self.ending

    def tear_down(self, following: Any) -> None:
        if self._previousTestClass is None:
            return
        self.phase = "teardown"
        with self.tearing_down():
            self._fixtures._tearDownPreviousClass(following, self)
            if type(following).__module__ != self._previousTestClass.__module__:
                self._fixtures._handleModuleTearDown(self)
                self._previousTestClass = None

    def addError(self, test: Any, err: Any) -> None:
        self.failed(err[1])

    def addFailure(self, test: Any, err: Any) -> None:
        self.failed(err[1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.failed(err[1])

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.failed(AssertionError("unexpected success"))

    def addSkip(self, test: Any, reason: str) -> None:
        if self.ending == "passed" and type(test).__name__ != "_SubTest":
            self.ending = "skipped"

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.addSkip(test, "")
