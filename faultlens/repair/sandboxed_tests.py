"""Runs a project's tests on changed code, and first finds out which of them can be trusted in the sandbox."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.text import counted
from faultlens.base.trace import Trace
from faultlens.engine.cache.workers import usable_cores
from faultlens.execution.options import Progress, TestCommand
from faultlens.execution.recording import NoTestsFound, RunnerMissing, record_outcomes, record_run
from faultlens.execution.requests import Selection
from faultlens.execution.runs import Run, TestRecord, Visit, Watch
from faultlens.execution.sandbox.confining import Sandbox
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.session import Session
from faultlens.execution.values import values_at
from faultlens.project.snapshot import Snapshot
from faultlens.repair.scope import RepairScope


class SandboxedTests(ExitStack):
    """A project's tests, in a sandboxed copy that lasts as long as the `with`."""

    def __init__(self, command: TestCommand, permissions: Permissions, trace: Trace, show: Progress) -> None:
        super().__init__()
        self.set_aside: dict[str, bool] = {}  # the tests that behave differently here, and whether they fail outside
        self.warnings: list[str] = []
        self.runner_failure: str | None = None  # why the runner fails in the project, though no test does
        self._outside, self._permissions, self._trace = Session(command, show), permissions, trace

    @cached_property
    def copy(self) -> Session:
        copy = self._outside.in_copy(self._permissions)
        assert copy.sandbox is not None
        self._trace.note("detect", "sandbox", kind=copy.sandbox.kind, refusals=copy.sandbox.refusals)
        return self.enter_context(copy)

    @property
    def sandbox(self) -> Sandbox:
        assert self.copy.sandbox is not None
        return self.copy.sandbox

    @property
    def lack_of_a_sandbox(self) -> str | None:
        """Why there is only the guard against accidents, if that is so."""
        if self.sandbox.kind != "guard":
            return None
        return "; ".join(self.sandbox.refusals) or "none was found"

    def record(self, snapshot: Snapshot) -> Run:
        """A whole run, in a new process."""
        return record_run(self.copy, snapshot)

    def rerun(
        self, snapshot: Snapshot, names: Sequence[str], timeout: float, hash_seed: int | None
    ) -> dict[str, TestRecord]:
        """With failures described in full."""
        return dict(self.copy.run(Selection(names, timeout), snapshot, fresh=True, hash_seed=hash_seed).by_id)

    def notice_changing_ids(self, unpatched: Snapshot, names: Sequence[str]) -> None:
        """Tests whose ids turn out to change with no patch keep their first ids in later runs."""
        self.copy.run(Selection(names), unpatched, observers=(), fresh=True)

    def failing_under(self, hash_seed: int, snapshot: Snapshot, names: Sequence[str]) -> set[str]:
        """Those of the tests that do not pass, for whatever reason."""
        return _failing_under(self.copy, hash_seed, snapshot, names)

    @contextmanager
    def failing_meanwhile(
        self, hash_seeds: Sequence[int], snapshot: Snapshot, names: Sequence[str]
    ) -> Iterator[dict[int, Future[set[str]]]]:
        """Starts `failing_under` for each seed in another copy. It gives nothing if runs cannot go side by side."""
        if not (hash_seeds and names and self._can_run_side_by_side):
            yield {}
            return
        with self.copy.another() as other, ThreadPoolExecutor(1) as pool:
            runs = {
                seed: pool.submit(contextvars.copy_context().run, _failing_under, other, seed, snapshot, names)
                for seed in hash_seeds
            }
            try:
                yield runs
            finally:
                if not all(run.done() for run in runs.values()):
                    other.interrupt()

    def values_at(self, snapshot: Snapshot, test: TestRecord, watches: Sequence[Watch]) -> list[Visit]:
        return values_at(self.copy, test, watches, snapshot)

    def baseline(self, scope: RepairScope) -> Run | None:
        """The unchanged project's run in the sandbox, checked against one outside. None if it has no tests."""
        if scope.expects_tests:
            _ = self.copy  # before the tests can change the project
        with ThreadPoolExecutor(1) as pool:
            early = None
            if scope.expects_tests and self._can_run_side_by_side:  # in this context, so that a cancellation reaches it
                early = pool.submit(contextvars.copy_context().run, self.record, scope.start)
            try:
                return self._compared_baseline(scope, early.result if early else partial(self.record, scope.start))
            finally:
                if early and not early.done():
                    self.copy.interrupt()

    @property
    def _can_run_side_by_side(self) -> bool:
        """Only a sandbox with a network and a /tmp of its own keeps two runs of the same tests apart."""
        return self.sandbox.can_mount and not self._permissions.reach_outside and usable_cores() > 1

    def _compared_baseline(self, scope: RepairScope, run_inside: Callable[[], Run]) -> Run | None:
        try:
            with self._outside:
                outside = record_outcomes(self._outside)
        except (NoTestsFound, RunnerMissing):
            if scope.expects_tests:
                raise
            return None
        refuse_if_broken_off(outside)
        if all(test.outcome == "skipped" for test in outside.tests):
            raise FaultlensError(
                "Every test was skipped, so none could check a patch.",
                "Give the tests what they need to run. With --no-tests, fix aims at the findings of `check`.",
            )
        try:
            inside = run_inside()
            refuse_if_broken_off(inside)
        except FaultlensError as error:
            cause = f"The tests run in the project, but not in the sandbox: {error.cause}"
            raise FaultlensError(cause, self.sandbox.what_is_withheld()) from None
        passed = sum(test.outcome == "passed" for test in inside.tests)
        self._trace.note("detect", "run-tests", passed=passed, failing=[test.id for test in inside.failing])
        self._compare(outside, inside)
        if outside.runner_failure and not outside.failing:
            self.runner_failure = outside.runner_failure.reason
        for path in {*inside.test_files, *outside.test_files}:
            scope.originals.pop(path, None)
        return inside

    def _compare(self, outside: Run, inside: Run) -> None:
        there, here = outside.by_id, inside.by_id
        for name in {**there, **here}:
            one, other = there.get(name), here.get(name)
            is_explained = other is not None and (other.outcome == "flaky" or other.hash_seed is not None)
            if not is_explained and _ending(one) != _ending(other):
                self.set_aside[name] = one is not None and one.outcome == "failed"
        if not self.set_aside:
            return
        name = min(self.set_aside, key=lambda name: name not in here)
        failure = here[name].failure if name in here else None
        how = f"failed there with {failure.summary}" if failure else "is one"
        cause = f"{counted(len(self.set_aside), 'test')} ended differently in the sandbox than outside: {name} {how}."
        if outside.failing and all(test.id in self.set_aside for test in outside.failing):
            raise FaultlensError(f"{cause} No failure is left to try a patch on.", self.sandbox.what_is_withheld())
        self.warnings.append(f"{cause} Such tests are no target, and check no patch. {self.sandbox.what_is_withheld()}")


def _failing_under(session: Session, hash_seed: int, snapshot: Snapshot, names: Sequence[str]) -> set[str]:
    run = session.run(Selection(names), snapshot, observers=(), hash_seed=hash_seed)
    return set(names).difference(test.id for test in run.tests if test.outcome == "passed")


def refuse_if_broken_off(run: Run) -> None:
    """Tests that did not run before a patch cannot show that it breaks nothing."""
    if run.runner_failure is not None and run.runner_failure.broke_off:
        raise FaultlensError(run.runner_failure.reason, "Only a whole run can check a patch. Get the tests to finish.")


def _ending(test: TestRecord | None) -> Any:
    """A test that fails in both places, but not in the same way, also fails for some reason of ours."""
    if test is None or test.outcome == "skipped":
        return None
    if test.failure is None or test.failure.killed:  # a hang is stopped at any line
        return test.outcome
    error = test.failure.raised[0].error
    return error if error == "RecursionError" else test.failure.signature
