"""Records the tests of a runner that is built on unittest. The plan is that of `plugin`."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import sys
import unittest.loader
from collections.abc import Iterator
from time import perf_counter
from typing import Any, Callable

from . import FOLDER_VARIABLE, forks
from .explanations import outside_the_test
from .plans import read_plan
from .suites import Driver, file_of, intercept_suites, name_tests
from .witness import Witness


class _RecordingDriver(Driver):
    def __init__(self, witness: Witness) -> None:
        super().__init__()
        self._witness = witness
        self._segments: dict[object, int] = {}  # of each module's and class's set-up
        self._failures: dict[object, dict[str, Any] | None] = {}

    def record(self, names: list[str], named: dict[str, Any]) -> None:
        tests = [named[name] for name in names]
        for name, test, following in zip(names, tests, [*tests[1:], None]):
            owners, witness = (type(test).__module__, type(test)), self._witness
            shared = [self._segments[owner] for owner in owners if owner in self._segments]
            running, started = witness.begin(name, collecting=False, shared=shared), perf_counter()
            look = witness.start_looking()
            self.run_test(test, following)
            if look:
                witness.send("look", **look.stop())
            running.segments.update(self._segments[owner] for owner in owners)
            running.seconds = perf_counter() - started
            if self.ending == "skipped":
                running.outcome = "skipped"
            elif self.ending == "failed" and running.failure is None:
                running.failure = self._failures[owners[0]] or self._failures[owners[1]]
            witness.end(running, getattr(type(test), getattr(test, "_testMethodName", ""), None))

    @contextlib.contextmanager
    def setting_up(self, owner: object) -> Iterator[None]:
        recorder = self._witness.recorder
        self._segments[owner] = recorder.new_segment()
        previous = recorder.switch(self._segments[owner])
        yield
        recorder.switch(previous)
        self._failures[owner] = self._witness.test.failure if self._witness.test else None

    @contextlib.contextmanager
    def tearing_down(self) -> Iterator[None]:
        """It is not the doing of the test that happens to be last, unless it makes that test fail."""
        recorder, ending = self._witness.recorder, self.ending
        segment = recorder.new_segment()
        recorder.switch(segment)
        yield
        if self.ending != ending and self._witness.test is not None:
            self._witness.test.segments.add(segment)

    def failed(self, error: BaseException) -> None:
        super().failed(error)
        if (running := self._witness.test) is not None and running.failure is None:
            with outside_the_test(self._witness.recorder):
                running.failure = running.subtest_failure or self._witness.failure(error, self.phase)


class _Session:
    def __init__(self, folder: str, plan: dict[str, Any]) -> None:
        self.witness = Witness(folder, plan)
        self.spares: list[int] = []
        self._plan = plan
        self._named: dict[str, Any] = {}
        self._ids: list[str] = []
        self._descriptors = forks.open_descriptors()

    def take(self, tests: list[Any]) -> None:
        witness, plan = self.witness, self._plan
        is_first = not self._named
        names = name_tests(tests, witness.recorder.files.root, self._named)
        if plan["only"] is not None:
            present = set(names)
            names = [name for name in plan["only"] if name in present]
        self._ids += names
        witness.collected(self._ids, set(map(file_of, self._named.values())), None)
        witness.stream.report_death()  # again, since a runner may have pointed faulthandler elsewhere
        may_fork = forks.can_fork() and forks.open_descriptors() <= self._descriptors
        if names and is_first and plan["requests"] is not None and may_fork:
            with contextlib.suppress(OSError):
                self.spares.append(forks.start_spare(witness, plan["requests"], self._run_again))
        if not plan["repeat"] or plan["requests"] is None:  # a later session with requests only serves them
            _RecordingDriver(witness).record(names, self._named)

    def _run_again(self, _folder: str, names: list[str]) -> None:
        _RecordingDriver(self.witness).record([name for name in names if name in self._named], self._named)

    def follow_imports(self) -> None:
        """A test file that cannot be imported is a failure with its own lines, as under pytest."""
        loader: Any = unittest.loader
        find, make_failure, witness = loader.TestLoader._find_test_path, loader._make_failed_import_test, self.witness

        def find_test_path(finder: Any, full_path: str, pattern: str, *args: Any, **options: Any) -> Any:
            is_test_file = fnmatch.fnmatch(os.path.basename(full_path), pattern)
            file = witness.recorder.files[full_path] if is_test_file and witness.test is None else None
            if file is None or self._named:
                return find(finder, full_path, pattern, *args, **options)
            if file.path in self._plan["skip"]:
                return None, False
            collector = witness.begin(file.path, collecting=True, shared=[])
            try:
                return find(finder, full_path, pattern, *args, **options)
            finally:
                witness.end(collector)

        def make_failed_import_test(name: str, suite_class: Any) -> Any:
            suite, message = make_failure(name, suite_class)
            error = sys.exc_info()[1]
            failure = witness.failure(error, "collect") if error and not self._named else None
            frames = failure["raised"][0]["frames"] if failure else []
            if not (imported := [path for path, _, function in frames if function == "<module>"]):
                return suite, message
            if witness.test is not None:
                witness.test.failure = failure
            else:
                collector = witness.begin(imported[0].removesuffix("/__init__.py"), collecting=True, shared=[])
                collector.failure = failure
                witness.end(collector)
            return suite_class(), message

        loader.TestLoader._find_test_path = find_test_path
        loader._make_failed_import_test = make_failed_import_test


def record(run_the_runner: Callable[[], None]) -> None:
    folder = os.environ[FOLDER_VARIABLE]
    plan = read_plan(folder)
    session = _Session(folder, plan)
    recorder = session.witness.recorder
    recorder.start(must_survive_crash=plan["repeat"])
    recorder.record_children()
    session.witness.stream.report_death()
    session.follow_imports()
    intercept_suites(session.take)
    try:
        run_the_runner()
    finally:
        if not recorder.is_child:
            recorder.switch(recorder.segment)
            if session.spares:  # otherwise the end of the process says so, after any traceback
                session.witness.send("finished")
            forks.wait_for(session.spares)
