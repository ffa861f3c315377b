"""The pytest hooks that follow collection and each test."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

from .attribution import outside_the_test, wrap_subtests
from .failures import MAX_TEXT, plain_failure
from .protocol import Stopped
from .reporter import Reporter


class PytestHooks:
    """A pytest plug-in that tells a reporter what happens."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._fixture_segments: dict[Any, int] = {}
        self._segments_before_teardown: dict[Any, int] = {}
        self._ids: dict[int, str] = {}  # by the item's identity, since items compare by an id that plug-ins change
        self._items: list[Any] = []  # kept, so that no later item takes the identity of a deselected one
        self._parametrized: dict[str, list[Any]] = {}  # the items of each test function, in their written order
        self._test_files: set[str] = set()
        self._deselected = 0
        self.found: list[Any] = []  # the items that pytest would run, of which the reused ones are then taken out

    def id_of(self, item: Any) -> str:
        """The id that the test had in the first run, before a plug-in such as xdist added to it."""
        return self._ids.get(id(item)) or str(item.nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        reporter = self._reporter
        if reporter.test is not None or isinstance(collector, pytest.Session):
            yield
            return
        test = reporter.begin(collector.nodeid, collecting=True, shared=[])
        outcome: Any = yield
        if outcome.excinfo:
            test.failure = reporter.failure(outcome.excinfo[1], "collect")
        elif (report := outcome.get_result()).failed:
            caught = getattr(getattr(report, "call", None), "excinfo", None)
            test.failure = reporter.failure(caught.value, "collect") if caught else _reported(report, "collect")
        reporter.end(test)

    def pytest_itemcollected(self, item: Any) -> None:
        self._ids[id(item)] = item.nodeid
        self._items.append(item)
        if not isinstance(item, pytest.Function):
            return
        self._test_files.add(str(getattr(item, "path", None) or item.fspath))
        if hasattr(item, "callspec") and item.parent is not None:
            self._parametrized.setdefault(f"{item.parent.nodeid}::{item.originalname}", []).append(item)

    def pytest_deselected(self, items: list[Any]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        yield
        self.found = list(items)
        if self._reporter.reused or self._reporter.setup.first:
            by_id = {self.id_of(item): item for item in items}
            items[:] = [by_id[name] for name in self._reporter.to_run(by_id)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self._reporter.reused and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_collection_finish(self, session: Any) -> None:
        known = self._reporter.setup.known_ids
        renamed = [name for name, items in self._parametrized.items() if self._restore_ids(items, known.get(name, []))]
        self._reporter.collected(
            [self.id_of(item) for item in self.found or session.items],
            self._test_files,
            ids=[self.id_of(item) for item in session.items],
            test_patterns=session.config.getini("python_files"),
            deselected=self._deselected,
            parametrized={name: list(map(self.id_of, items)) for name, items in self._parametrized.items()},
            renamed=renamed,
            order_seed=getattr(session.config.option, "randomly_seed", None),
        )

    def _restore_ids(self, items: list[Any], known: list[str]) -> bool:
        """An id made from a random value or the time differs in each run, so new ids take the place of missing ones."""
        before, now = set(known), set(map(self.id_of, items))
        if len(items) != len(known) or before == now:
            return False
        renamed = [item for item in items if self.id_of(item) not in before]
        self._ids.update(zip(map(id, renamed), (name for name in known if name not in now)))
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        reporter, names = self._reporter, getattr(item, "fixturenames", ())
        shared = [segment for fixture, segment in self._fixture_segments.items() if fixture.argname in names]
        test = reporter.begin(self.id_of(item), collecting=False, shared=shared)
        outcome: Any = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            if isinstance(error, KeyboardInterrupt):
                test.failure = reporter.failure(error, "call")
            else:
                test.outcome = "skipped"
                reporter.send(Stopped(f"{self.id_of(item)} ended the run: {error!r}"[:MAX_TEXT]))
        reporter.end(test, item.function if isinstance(item, pytest.Function) else None)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._reporter.send(Stopped(f"pytest had an internal error: {excinfo.value!r}"[:MAX_TEXT]))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._reporter.send(Stopped(f"pytest.exit was called: {excinfo.value}"[:MAX_TEXT]))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        with contextlib.nullcontext() if call.excinfo is None else outside_the_test(self._reporter.recorder):
            report = (yield).get_result()  # type: ignore[attr-defined]
            if report.failed and call.excinfo is not None:
                # On the report, so that it comes back from plug-ins that run the test in a fork.
                report.faultlens_failure = self._reporter.failure(call.excinfo.value, call.when)
        if self._reporter.test is not None and self._fixture_segments:
            used = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
            self._reporter.test.segments.update(self._fixture_segments[f] for f in used if f in self._fixture_segments)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._reporter.test
        if test is None:
            return
        is_subtest = hasattr(report, "context")
        test.seconds += 0 if is_subtest else report.duration
        if report.failed and test.failure is None:
            failure = getattr(report, "faultlens_failure", None) or test.subtest_failure
            test.failure = failure or _reported(report, report.when)
            test.failure["stderr"] += report.capstderr
        elif report.skipped and not is_subtest:
            test.outcome = "skipped"
        if report.failed and report.when == "teardown":
            test.segments.update(range(max(test.segments), self._reporter.recorder.new_segment()))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            outcome: Any = yield
            if fixturedef.argname == "subtests" and not outcome.excinfo:
                wrap_subtests(type(outcome.get_result()), "test", self._reporter.subtest)
            return
        segment = self._fixture_segments[fixturedef] = self._reporter.recorder.new_segment()
        if self._reporter.test is not None:
            self._reporter.test.segments.add(segment)
        previous = self._reporter.recorder.switch(segment)
        yield
        self._reporter.recorder.switch(previous)
        fixturedef.addfinalizer(lambda: self._before_teardown(fixturedef))  # the last one added runs first

    def _before_teardown(self, fixturedef: Any) -> None:
        """A shared fixture's teardown is not the doing of the test that happens to be last."""
        self._segments_before_teardown[fixturedef] = self._reporter.recorder.switch(
            self._reporter.recorder.new_segment()
        )

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._segments_before_teardown:
            self._fixture_segments.pop(fixturedef, None)
            self._reporter.recorder.switch(self._segments_before_teardown.pop(fixturedef))


def _reported(report: Any, phase: str) -> dict[str, Any]:
    """For a report that comes with no exception."""
    return plain_failure(phase, "Failed", str(report.longrepr))
