"""The entry point under a runner that is built on unittest. It starts it as Python would: `RUNNER [ARGUMENT...]`."""

from __future__ import annotations

import fnmatch
import functools
import runpy
import sys
import unittest.loader
from typing import Any

from .protocol import Finished
from .reporter import Reporter, start_reporting
from .servers import leave_threads_behind, server_for
from .system import os
from .unittest_suites import Driver, file_of, intercept_suites, name_tests


class _Takeover:
    """Takes the tests that the runner has found, and runs those that the session asks for."""

    def __init__(self, reporter: Reporter) -> None:
        self.server = server_for(reporter)
        self._reporter = reporter
        self._named: dict[str, Any] = {}

    def take(self, tests: list[Any]) -> None:
        reporter, is_first_suite = self._reporter, not self._named
        names = name_tests(tests, reporter.recorder.files.root, self._named)
        reporter.collected(list(self._named), set(map(file_of, self._named.values())))
        reporter.report_death()  # again, since a runner may have pointed faulthandler elsewhere
        run_tests = functools.partial(self._run_requested, dict.fromkeys(names))
        if self.server is not None and names and is_first_suite:
            self.server.start(run_tests, self._named.values())
        if not reporter.setup.only_serves:
            run_tests()

    def _run_requested(self, names: dict[str, None]) -> None:
        driver, named = Driver(self._reporter), self._named
        self._reporter.run_requested(
            names, lambda name, following: driver.run_test(name, named[name], following and named[following])
        )
        driver.tear_down(None)  # for a run that has stopped early

    def follow_imports(self) -> None:
        """A test file that cannot be imported is a failure with its own lines, as under pytest."""
        loader: Any = unittest.loader
        find, make_failure, reporter = (
            loader.TestLoader._find_test_path,
            loader._make_failed_import_test,
            self._reporter,
        )

        def find_test_path(finder: Any, full_path: str, pattern: str, *args: Any, **options: Any) -> Any:
            is_test_file = fnmatch.fnmatch(os.path.basename(full_path), pattern)
            file = reporter.recorder.files.named(full_path) if is_test_file and reporter.test is None else None
            if file is None or self._named:
                return find(finder, full_path, pattern, *args, **options)
            if file.path in reporter.setup.skipped_files:
                return None, False
            collector = reporter.begin(file.path, collecting=True, shared=[])
            try:
                return find(finder, full_path, pattern, *args, **options)
            finally:
                reporter.end(collector)

        def make_failed_import_test(name: str, suite_class: Any) -> Any:
            suite, message = make_failure(name, suite_class)
            error = sys.exc_info()[1]
            failure = reporter.failure(error, "collect") if error and not self._named else None
            frames = failure["raised"][0]["frames"] if failure else []
            if not (imported := [path for path, _, function in frames if function == "<module>"]):
                return suite, message
            if reporter.test is not None:
                reporter.test.failure = failure
            else:
                collector = reporter.begin(imported[0].removesuffix("/__init__.py"), collecting=True, shared=[])
                collector.failure = failure
                reporter.end(collector)
            return suite_class(), message

        loader.TestLoader._find_test_path = find_test_path
        loader._make_failed_import_test = make_failed_import_test


def _run_the_runner(name: str) -> None:
    if name.endswith(".py"):
        sys.path[0] = os.path.dirname(os.path.realpath(name))
        runpy.run_path(os.path.abspath(name), run_name="__main__")
    else:
        runpy.run_module(name, run_name="__main__", alter_sys=True)


def main() -> None:
    del sys.argv[0]
    os.environ["DJANGO_TEST_PROCESSES"] = "1"  # tests in other processes would have no names
    reporter = start_reporting()
    takeover, recorder = _Takeover(reporter), reporter.recorder
    recorder.start(must_survive_crash=reporter.request.tests is not None)
    recorder.record_children()
    reporter.report_death()
    takeover.follow_imports()
    intercept_suites(takeover.take)
    try:
        _run_the_runner(sys.argv[0])
    except SystemExit as ending:
        _finish(reporter, takeover, ending.code if isinstance(ending.code, int) else int(ending.code is not None))
        raise
    except BaseException:  # the end of the process says so, after the traceback
        recorder.switch(recorder.segment)
        raise
    _finish(reporter, takeover, 0)


def _finish(reporter: Reporter, takeover: _Takeover, status: int) -> None:
    if not reporter.recorder.is_child:
        reporter.recorder.switch(reporter.recorder.segment)
        reporter.send(Finished(status))
        if takeover.server is not None:
            takeover.server.wait()
        leave_threads_behind(reporter)


if __name__ == "__main__":
    main()
