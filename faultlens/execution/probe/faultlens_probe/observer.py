"""The pytest hooks that follow collection and each test."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

from .explanations import outside_the_test
from .failures import MAX_TEXT
from .subtests import wrap_subtests
from .witness import Witness


class Observer(Witness):
    def __init__(self, folder: str, plan: dict[str, Any]) -> None:
        super().__init__(folder, plan)
        self._fixture_segments: dict[Any, int] = {}
        self._segments_before_teardown: dict[Any, int] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        if self.test is not None or isinstance(collector, pytest.Session):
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
        names = {str(getattr(item, "path", None) or item.fspath) for item in session.items if _is_function(item)}
        seed = getattr(session.config.option, "randomly_seed", None)
        self.collected([item.nodeid for item in session.items], names, seed)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        names = getattr(item, "fixturenames", ())
        shared = [segment for fixture, segment in self._fixture_segments.items() if fixture.argname in names]
        test = self.begin(item.nodeid, collecting=False, shared=shared)
        look = self.start_looking()
        outcome: Any = yield
        if look:
            self.send("look", **look.stop())
        if outcome.excinfo:
            error = outcome.excinfo[1]
            if isinstance(error, KeyboardInterrupt):
                test.failure = self.failure(error, "call")
            else:
                test.outcome = "skipped"
                self.send("stopped", reason=f"{item.nodeid} ended the run: {error!r}"[:MAX_TEXT])
        self.end(test, getattr(item, "function", None) if _is_function(item) else None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        with contextlib.nullcontext() if call.excinfo is None else outside_the_test(self.recorder):
            report = (yield).get_result()  # type: ignore[attr-defined]
            if report.failed and call.excinfo is not None:
                # On the report, so that it comes back from plug-ins that run the test in a fork.
                report.faultlens_failure = self.failure(call.excinfo.value, call.when)
        if self.test is not None and self._fixture_segments:
            used = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
            self.test.segments.update(self._fixture_segments[f] for f in used if f in self._fixture_segments)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.test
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
                wrap_subtests(type(outcome.get_result()), "test", self.subtest)
            return
        segment = self._fixture_segments[fixturedef] = self.recorder.new_segment()
        if self.test is not None:
            self.test.segments.add(segment)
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


def _is_function(item: Any) -> bool:
    return isinstance(item, pytest.Function)


def _plain_failure(report: Any, phase: str) -> dict[str, Any]:
    raised = {"error": "Failed", "message": str(report.longrepr)[-MAX_TEXT:], "frames": []}
    return {"phase": phase, "raised": [raised], "stderr": ""}
