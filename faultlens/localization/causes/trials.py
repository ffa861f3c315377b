"""Runs failing tests on changed code, in a copy of the project and within a time budget."""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from faultlens.execution.requests import LINES, Observer, Selection, Swap
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.sandbox.confining import Sandbox
from faultlens.execution.session import Session
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.project.snapshot import Snapshot

# "absent" is a test that the changed code does not have, and "broken" one that it cannot collect.
Ending = Literal["passes", "fails alike", "fails otherwise", "absent", "broken"]

# Addresses, also where pytest has cut them, times of day, and the folders of a path.
_VARYING = re.compile(r"0x[\da-fA-F.]*|\.\.\.[\da-fA-Fx]+|\d\d:\d\d:[\d.]+|[^\s'\"]*[/\\]")
_LEAST_TIMEOUT = 3.0
_SLOWDOWN = 10  # changed code may take this many times as long as the test did


class OutOfTime(Exception):
    """The budget for experiments is spent."""


@dataclass(frozen=True)
class Variant:
    """A changed project. `swaps` are further changes, which a fork can take."""

    snapshot: Snapshot
    swaps: Sequence[Swap] = ()


@dataclass(frozen=True)
class TrialResult:
    """How one of today's failing tests ends in a variant."""

    ending: Ending
    record: TestRecord | None = None

    @property
    def passes(self) -> bool:
        return self.ending == "passes"

    def has_message_of(self, test: TestRecord) -> bool:
        """Apart from what differs in every run."""
        if self.record is None or self.record.failure is None:
            return False
        return _VARYING.sub("", self.record.raised[0].message) == _VARYING.sub("", test.raised[0].message)

    @property
    def error(self) -> str:
        return self.record.raised[0].error if self.record and self.record.failure else ""


class Trials(ExitStack):
    """The copy in which experiments run. It lasts as long as the `with`."""

    def __init__(self, session: Session, run: Run, options: ExperimentOptions) -> None:
        super().__init__()
        self.count = 0
        self.today = Variant(session.snapshot)
        self.test_noun = run.test_noun
        self.progress = session.progress
        self.doing = "Checking the failures in a copy"
        self._run = run
        self._started = time.monotonic()
        self._is_out_of_time = False
        self._slowest = max((test.seconds for test in run.tests if test.outcome == "passed"), default=0.0)
        self.copy = self.enter_context(session.in_copy(options.permissions))
        self.copy.matches_parameters_by_position = True
        if not any("::" in argument for argument in session.command.runner.arguments):  # pytest insists on those
            needed = {name.partition("::")[0] for test in run.failing for name in (test.id, *test.polluters)}
            self.copy.skipped_files = sorted(set(run.test_files) - needed)
        timer = threading.Timer(options.seconds, self._stop)
        timer.daemon = True
        timer.start()
        self.callback(timer.cancel)

    @property
    def sandbox(self) -> Sandbox:
        assert self.copy.sandbox is not None
        return self.copy.sandbox

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)

    def _stop(self) -> None:
        self._is_out_of_time = True
        self.copy.interrupt()

    def timeout_for(self, test: TestRecord) -> float:
        """A test that hung is taken to hang again once it is much slower than any that passed."""
        return _LEAST_TIMEOUT + (2 * self._slowest if test.hung else _SLOWDOWN * test.seconds)

    def run_one(self, test: TestRecord, variant: Variant, observers: Sequence[Observer] = ()) -> TrialResult:
        return self.run([test], variant, observers)[test.id]

    def run(
        self,
        tests: Sequence[TestRecord],
        variant: Variant,
        observers: Sequence[Observer] = (),
        *,
        with_messages: bool = False,
    ) -> dict[str, TrialResult]:
        """One experiment. Only `with_messages` does a failed `assert` give its values. Raises OutOfTime."""
        self.count += 1
        self.progress(f"{self.doing}: experiment {self.count}")
        results: dict[str, TrialResult] = {}
        while waiting := [test for test in tests if test.id not in results]:
            # A test that needs others before it, or a hash seed, gets a process of its own.
            batch = [test for test in waiting if not test.polluters and test.hash_seed is None] or waiting[:1]
            run = self._run_batch(batch, variant, [LINES] if with_messages else observers)
            died = any(test.failure and test.failure.killed and not test.is_collector for test in run.tests)
            reached = [test for test in batch if test.id in run.by_id] if died else batch
            results |= {test.id: _result(test, run) for test in reached or batch}
        return results

    def _run_batch(self, batch: list[TestRecord], variant: Variant, observers: Sequence[Observer]) -> Run:
        names = [name for test in batch for name in (*test.polluters, test.id)]
        timeout = max(self.timeout_for(self._run.by_id[name]) for name in names)
        collectors = [test.id for test in batch if test.is_collector]
        try:
            run = self.copy.run(
                Selection(names, timeout, only_collected=collectors),
                variant.snapshot,
                observers,
                swaps=variant.swaps,
                fresh=bool(collectors) or LINES in observers or bool(variant.snapshot.edits),
                hash_seed=batch[0].hash_seed,
            )
        except InterruptedError:
            raise OutOfTime from None
        if self._is_out_of_time:
            raise OutOfTime
        return run


def _result(test: TestRecord, run: Run) -> TrialResult:
    record, collected = run.by_id.get(test.id), run.execution.collected
    if record is not None and record.failure is not None:
        is_alike = record.raised[0].error == test.raised[0].error
        return TrialResult("fails alike" if is_alike else "fails otherwise", record)
    if record is not None:
        return TrialResult("passes" if record.outcome == "passed" else "absent", record)
    path = test.id.partition("::")[0]
    if blocker := next((one for one in run.failing if one.is_collector and path.startswith(one.id)), None):
        return TrialResult("broken", blocker)
    if collected is None and (run.execution.status or run.failing):
        return TrialResult("broken")
    if test.is_collector:  # it was a file, a folder or the runner's start-up, and that no longer fails
        is_gone = path.endswith(".py") and not path.endswith("conftest.py") and path not in run.table.offsets
        return TrialResult("absent" if is_gone else "passes")
    return TrialResult("absent")
