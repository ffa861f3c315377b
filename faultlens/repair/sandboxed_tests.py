"""Runs a project's tests on changed code, and first finds out which of them can be trusted in the sandbox."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.text import counted
from faultlens.base.trace import Trace
from faultlens.execution.confinement import Confinement
from faultlens.execution.recording import record_run
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.second_look import Visit, Watch, look_at
from faultlens.execution.supervisor import Supervisor
from faultlens.execution.watching import Progress
from faultlens.project.snapshot import Snapshot
from faultlens.repair.scope import RepairScope


@dataclass(frozen=True)
class Permissions:
    """What the user lets the tests have in the sandbox."""

    network: bool = False
    variables: Sequence[str] = ()


class SandboxedTests(ExitStack):
    """A project's tests, in a sandboxed copy that lasts as long as the `with`."""

    def __init__(self, plain: Supervisor, permissions: Permissions, trace: Trace, show: Progress) -> None:
        super().__init__()
        self.set_aside: dict[str, bool] = {}  # the tests that behave differently here, and whether they fail outside
        self.warnings: list[str] = []
        self._plain, self._permissions, self._trace, self._show = plain, permissions, trace, show

    @cached_property
    def copy(self) -> Confinement:
        scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True))
        copy = Confinement(self._plain, Path(scratch).resolve(), allow_network=self._permissions.network)
        self._trace.note("detect", "sandbox", kind=copy.sandbox.kind, refusals=copy.refusals)
        return copy

    @property
    def lack_of_a_sandbox(self) -> str | None:
        """Why there is only the guard against accidents, if that is so."""
        return "; ".join(self.copy.refusals) if self.copy.sandbox.kind == "guard" else None

    def record(self, snapshot: Snapshot) -> Run:
        """A whole run, in a new process."""
        inventory = self.copy.inventory
        for path in list(inventory.added):
            inventory.withdraw(path)
        for path, data in _edits(snapshot).items():
            if not (snapshot.root / path).exists():
                inventory.add(path, data)
        return self.copy.record(_edits(snapshot), self._show)

    def rerun(self, snapshot: Snapshot, names: Sequence[str], timeout: float) -> dict[str, TestRecord]:
        with self.copy.supervising(_edits(snapshot)) as supervisor:
            return supervisor.run_again(list(names), timeout).tests

    def values_at(self, snapshot: Snapshot, test: TestRecord, watches: Sequence[Watch]) -> list[Visit]:
        with self.copy.supervising(_edits(snapshot)) as supervisor:
            return look_at(supervisor, test, watches)

    def as_files(self, snapshot: Snapshot) -> Snapshot:
        self.copy.workspace.reset(_edits(snapshot))
        return Snapshot(replace(snapshot.project, root=self.copy.workspace.root))

    def baseline(self, scope: RepairScope) -> Run | None:
        """The unchanged project's run in the sandbox, checked against one outside. None if it has no tests."""
        if scope.expects_tests:
            _ = self.copy  # before the tests can change the project
        try:
            with self._plain:
                outside = record_run(self._plain)
        except FaultlensError as error:
            if scope.expects_tests or not ("found no tests" in error.cause or "is not installed" in error.cause):
                raise
            return None
        if all(test.outcome == "skipped" for test in outside.tests):
            raise FaultlensError(
                "Every test was skipped, so none could check a patch.",
                "Give the tests what they need to run. With --no-tests, fix aims at the findings of `check`.",
            )
        try:
            inside = self.record(scope.start)
        except FaultlensError as error:
            cause = f"The tests run in the project, but not in the sandbox: {error.cause}"
            raise FaultlensError(cause, self.what_is_withheld()) from None
        passed = sum(test.outcome == "passed" for test in inside.tests)
        self._trace.note("detect", "run-tests", passed=passed, failing=[test.id for test in inside.failing])
        self._compare(outside, inside)
        for path in {*inside.test_files, *outside.test_files}:
            scope.originals.pop(path, None)
        return inside

    def _compare(self, outside: Run, inside: Run) -> None:
        there, here = ({test.id: test for test in run.tests} for run in (outside, inside))
        for name in there | here:
            one, other = there.get(name), here.get(name)
            if not any(test and test.outcome == "flaky" for test in (one, other)) and _ending(one) != _ending(other):
                self.set_aside[name] = one is not None and one.outcome == "failed"
        if not self.set_aside:
            return
        name = min(self.set_aside, key=lambda name: name not in here)
        failure = here[name].failure if name in here else None
        how = f"fails there with {failure.summary}" if failure else "does not end there as it does outside"
        cause = f"The sandbox changes the outcome of {counted(len(self.set_aside), 'test')}: {name} {how}."
        if outside.failing and all(test.id in self.set_aside for test in outside.failing):
            raise FaultlensError(f"{cause} No failure is left to try a patch on.", self.what_is_withheld())
        self.warnings.append(f"{cause} Such tests are no target, and check no patch. {self.what_is_withheld()}")

    def what_is_withheld(self) -> str:
        withheld = []
        if not self._permissions.network:
            withheld.append("the network (--allow-network allows it)")
        withheld.append("your home folder, /tmp, and writing outside the project (keep such files in the project)")
        return f"The sandbox withholds {'; '.join(withheld)}."


def _ending(test: TestRecord | None) -> Any:
    """A test that fails in both places, but not in the same way, also fails for some reason of ours."""
    if test is None or test.outcome == "skipped":
        return None
    if test.failure is None or test.failure.killed:  # a hang is stopped at any line
        return test.outcome
    error = test.failure.raised[0].error
    return error if error == "RecursionError" else test.failure.signature


def _edits(snapshot: Snapshot) -> dict[str, bytes]:
    return {path: data for path, data in snapshot.edits.items() if data is not None}
