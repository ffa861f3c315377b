"""The pytest hooks that follow collection and each test."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from collections.abc import Iterator
from typing import Any

import pytest

from . import OUTSIDE_TESTS, PROTOCOL
from .explanations import outside_the_test, set_explanations_apart
from .failures import MAX_TEXT, child_errors, describe
from .recorder import Recorder
from .stream import Stream
from .subtests import wrap_subtests


class _Test:
    def __init__(self, segment: int) -> None:
        self.segments = {segment}
        self.passed_subtests: list[int] = []
        self.subtest_failure: dict[str, Any] | None = None
        self.failure: dict[str, Any] | None = None
        self.outcome = "passed"
        self.seconds = 0.0


class Observer:
    def __init__(self, folder: str, plan: dict[str, Any]) -> None:
        self.recorder = Recorder(folder)
        self.recorder.files.on_copy = self._on_copy
        self._test: _Test | None = None
        self._fixture_segments: dict[Any, int] = {}
        self._segments_before_teardown: dict[Any, int] = {}
        self.open(folder, plan)

    def open(self, folder: str, plan: dict[str, Any]) -> None:
        stem = os.path.join(folder, str(os.getpid()))
        self.plan = plan
        self.stream = Stream(stem)
        self.recorder.own(stem)
        self.send("hello", protocol=PROTOCOL, pid=os.getpid(), python=platform.python_version())

    def send(self, event: str, **fields: Any) -> None:
        if not self.recorder.is_child:
            self.stream.send(event, **fields)

    def _on_copy(self, path: str, folder: str, identical: bool) -> None:
        self.send("copy", path=path, folder=folder, identical=identical)

    def failure(self, error: BaseException, phase: str) -> dict[str, Any]:
        return {"phase": phase, "raised": describe(error, self.recorder.files), "stderr": child_errors(error)}

    def begin(self, name: str, *, collecting: bool, shared: list[int]) -> _Test:
        segment = self.recorder.new_segment()
        self._test = _Test(segment)
        self.send("begin", id=name, collecting=collecting, segment=segment, shared=shared)
        self.stream.expect_within(self.plan["timeout"])
        self.recorder.switch(segment)
        if self.recorder.tracer is not None:
            self.recorder.tracer.marks_imports = not collecting
        return self._test

    def end(self, test: _Test, place: tuple[str, int] | None = None) -> None:
        self.recorder.switch(OUTSIDE_TESTS)
        self._test = None
        parts = test.passed_subtests if test.failure and test.subtest_failure else []
        if test.failure:
            test.failure["stderr"] = test.failure["stderr"][-4 * MAX_TEXT :]
        self.send(
            "end",
            outcome="failed" if test.failure else test.outcome,
            seconds=round(test.seconds, 4),
            segments=sorted(test.segments.difference(parts)),
            passed_parts=parts,
            failure=test.failure,
            place=place,
        )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        if self._test is not None or isinstance(collector, pytest.Session):
            yield
            return
        test = self.begin(collector.nodeid, collecting=True, shared=[])
        outcome: Any = yield
        if outcome.excinfo:
            test.failure = self.failure(outcome.excinfo[1], "collect")
        elif (report := outcome.get_result()).failed:
            caught = getattr(getattr(report, "call", None), "excinfo", None)
            test.failure = self.failure(caught.value, "collect") if caught else _plain_failure(report, "collect")
        self.end(test)

    def pytest_collection_finish(self, session: Any) -> None:
        set_explanations_apart(self.recorder)
        if "unittest" in sys.modules:
            wrap_subtests(sys.modules["unittest"].TestCase, "subTest", self._subtest)
        names = {str(getattr(item, "path", None) or item.fspath) for item in session.items if _is_function(item)}
        self.send(
            "collected",
            ids=[item.nodeid for item in session.items],
            test_files=[file.path for name in names if (file := self.recorder.files[name]) is not None],
            tracer=self.recorder.tracer and self.recorder.tracer.name,
            seed=getattr(session.config.option, "randomly_seed", None),
        )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        names = getattr(item, "fixturenames", ())
        shared = [segment for fixture, segment in self._fixture_segments.items() if fixture.argname in names]
        test = self.begin(item.nodeid, collecting=False, shared=shared)
        if "watches" in self.plan:
            from .looking import Look

            look = Look(self.recorder.files, self.plan["watches"])
            look.start()
        outcome: Any = yield
        if "watches" in self.plan:
            self.send("look", **look.stop())
        if outcome.excinfo:
            error = outcome.excinfo[1]
            if isinstance(error, KeyboardInterrupt):
                test.failure = self.failure(error, "call")
            else:
                test.outcome = "skipped"
                self.send("stopped", reason=f"{item.nodeid} ended the run: {error!r}"[:MAX_TEXT])
        self.end(test, self._place(item))

    def _place(self, item: Any) -> tuple[str, int] | None:
        function = getattr(item, "function", None) if _is_function(item) else None
        for _ in range(20):
            function = getattr(function, "__wrapped__", function)
        code: Any = getattr(function, "__code__", None)
        file = self.recorder.files[code.co_filename] if isinstance(getattr(code, "co_filename", 0), str) else None
        return None if file is None else (file.path, code.co_firstlineno)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        with contextlib.nullcontext() if call.excinfo is None else outside_the_test(self.recorder):
            report = (yield).get_result()  # type: ignore[attr-defined]
            if report.failed and call.excinfo is not None:
                # On the report, so that it comes back from plug-ins that run the test in a fork.
                report.faultlens_failure = self.failure(call.excinfo.value, call.when)
        if self._test is not None and self._fixture_segments:
            used = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
            self._test.segments.update(self._fixture_segments[f] for f in used if f in self._fixture_segments)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._test
        if test is None:
            return
        is_subtest = hasattr(report, "context")
        test.seconds += 0 if is_subtest else report.duration
        if report.failed and test.failure is None:
            failure = getattr(report, "faultlens_failure", None) or test.subtest_failure
            test.failure = failure or _plain_failure(report, report.when)
            test.failure["stderr"] += report.capstderr
        elif report.skipped and not is_subtest:
            test.outcome = "skipped"
        if report.failed and report.when == "teardown":
            test.segments.update(range(max(test.segments), self.recorder.new_segment()))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            outcome: Any = yield
            if fixturedef.argname == "subtests" and not outcome.excinfo:
                wrap_subtests(type(outcome.get_result()), "test", self._subtest)
            return
        segment = self._fixture_segments[fixturedef] = self.recorder.new_segment()
        if self._test is not None:
            self._test.segments.add(segment)
        previous = self.recorder.switch(segment)
        yield
        self.recorder.switch(previous)
        fixturedef.addfinalizer(lambda: self._before_teardown(fixturedef))  # the last one added runs first

    def _before_teardown(self, fixturedef: Any) -> None:
        """A shared fixture's teardown is not the doing of the test that happens to be last."""
        self._segments_before_teardown[fixturedef] = self.recorder.switch(self.recorder.new_segment())

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._segments_before_teardown:
            self._fixture_segments.pop(fixturedef, None)
            self.recorder.switch(self._segments_before_teardown.pop(fixturedef))

    @contextlib.contextmanager
    def _subtest(self) -> Iterator[None]:
        __tracebackhide__ = True
        test = self._test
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


def _is_function(item: Any) -> bool:
    return isinstance(item, pytest.Function)


def _plain_failure(report: Any, phase: str) -> dict[str, Any]:
    raised = {"error": "Failed", "message": str(report.longrepr)[-MAX_TEXT:], "frames": []}
    return {"phase": phase, "raised": [raised], "stderr": ""}
