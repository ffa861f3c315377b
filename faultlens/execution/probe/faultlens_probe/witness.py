"""Reports the start, the lines and the end of each test, whatever runs it."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from . import OUTSIDE_TESTS, PROTOCOL
from .explanations import set_explanations_apart
from .failures import MAX_TEXT, child_errors, describe
from .recorder import Recorder
from .stream import Stream
from .subtests import wrap_subtests


class RunningTest:
    def __init__(self, segment: int) -> None:
        self.segments = {segment}
        self.passed_subtests: list[int] = []
        self.subtest_failure: dict[str, Any] | None = None
        self.failure: dict[str, Any] | None = None
        self.outcome = "passed"
        self.seconds = 0.0


class Witness:
    def __init__(self, folder: str, plan: dict[str, Any]) -> None:
        self.recorder = Recorder(folder)
        self.recorder.files.on_copy = self._on_copy
        self.test: RunningTest | None = None
        self.open(folder, plan)

    def open(self, folder: str, plan: dict[str, Any]) -> None:
        stem = os.path.join(folder, str(os.getpid()))
        self.plan = plan
        self.stream = Stream(stem)
        self.recorder.own(stem)
        self.send("hello", protocol=PROTOCOL, pid=os.getpid(), python=platform.python_version())

    def close(self) -> None:
        """For a process that lives on after its tests."""
        self.recorder.stop()
        self.stream.close()

    def send(self, event: str, **fields: Any) -> None:
        if not self.recorder.is_child:
            self.stream.send(event, **fields)

    def _on_copy(self, path: str, folder: str, identical: bool) -> None:
        self.send("copy", path=path, folder=folder, identical=identical)

    def failure(self, error: BaseException, phase: str) -> dict[str, Any]:
        return {"phase": phase, "raised": describe(error, self.recorder.files), "stderr": child_errors(error)}

    def collected(self, ids: list[str], file_names: Iterable[str], seed: object) -> None:
        set_explanations_apart(self.recorder)
        if "unittest" in sys.modules:
            wrap_subtests(sys.modules["unittest"].TestCase, "subTest", self.subtest)
        self.send(
            "collected",
            ids=ids,
            test_files=[file.path for name in file_names if (file := self.recorder.files[name]) is not None],
            tracer=self.recorder.tracer and self.recorder.tracer.name,
            seed=seed,
        )

    def begin(self, name: str, *, collecting: bool, shared: list[int]) -> RunningTest:
        segment = self.recorder.new_segment()
        self.test = RunningTest(segment)
        self.send("begin", id=name, collecting=collecting, segment=segment, shared=shared)
        self.stream.expect_within(self.plan["timeout"])
        self.recorder.switch(segment)
        if self.recorder.tracer is not None:
            self.recorder.tracer.marks_imports = not collecting
        return self.test

    def end(self, test: RunningTest, function: Any = None) -> None:
        self.recorder.switch(OUTSIDE_TESTS)
        self.test = None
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
            place=None if function is None else self._place(function),
        )

    def _place(self, function: Any) -> tuple[str, int] | None:
        for _ in range(20):
            function = getattr(function, "__wrapped__", function)
        code: Any = getattr(function, "__code__", None)
        file = self.recorder.files[code.co_filename] if isinstance(getattr(code, "co_filename", 0), str) else None
        return None if file is None else (file.path, code.co_firstlineno)

    def start_looking(self) -> Any:
        """The second look, if the plan asks for one."""
        if "watches" not in self.plan:
            return None
        from .looking import Look

        look = Look(self.recorder.files, self.plan["watches"])
        look.start()
        return look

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
