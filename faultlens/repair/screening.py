"""Quick trials that refute most proposals: the failing tests first, then the passing ones that run the same code."""

import contextlib
import contextvars
import time
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, zip_longest
from queue import LifoQueue
from typing import Any, Self

from faultlens.engine.cache.workers import usable_cores
from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.recording import last_lines
from faultlens.execution.requests import PlainObserver, Selection, Swap
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot
from faultlens.repair.coverage import CoveringTests
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Marks, Proposal, edited_lines
from faultlens.repair.swaps import swap_for, swaps_for_marks
from faultlens.repair.verifier import collector_of

_MAX_RUNNERS = 8
_SECONDS_BEFORE_MORE_RUNNERS = 1.5  # each must start pytest, which a short search never earns back
_LOOKAHEAD = 48
_LEAST_CPU_SECONDS = 0.1
_PATIENCE = 3  # failing tests to try, where they are quick, since each may need a different fix
_QUICK_SECONDS = 0.05
_MAX_CONTROLLED = 8
_REPEATS, _SECONDS_FOR_REPEATS = 4, 1.0
_SECONDS_TO_OBSERVE, _MAX_OBSERVED = 1.0, 120
_MAX_RETRIED, _SLOW_FACTOR = 8, 10


@dataclass(frozen=True)
class ScreenedProposal:
    """A proposal, and how it did in its quick trials."""

    proposal: Proposal
    objection: str | None
    fixed: frozenset[str] = frozenset()  # tests that passed, and collectors that gave tests
    is_complete: bool = False  # it fixes every failing test that runs its statement
    timed_out: bool = False
    progress: tuple[int, ...] = ()  # the lines at which a test fails with it, if it gets further than it did


class Screener:
    """Tries proposals for the state's snapshot on the `targets`, several at a time. Use it in a `with`."""

    def __init__(self, copy: Session, state: RepairState, targets: list[TestRecord]) -> None:
        assert state.run is not None
        self.targets = targets
        self.already_fixed: frozenset[str] = frozenset()  # by one proposal; `in_order` drops those that fix only a part
        self._copy = copy
        self._state = state
        self._snapshot = state.snapshot
        self._text = cache(partial(state.scope.parsed, state.snapshot))
        self._coverage = CoveringTests(state.run)
        self._passing = state.tests("passed")
        self._seeds = {
            test.id: test.hash_seed for test in targets if test.hash_seed is not None
        }  # that they fail under
        self._least = _LEAST_CPU_SECONDS
        self.trace = state.trace
        self._failed_at: dict[str, tuple[int, ...]] = {}
        self._objectors: Counter[str] = Counter()
        self._unreliable = state.excused  # passing tests that fail in a trial with no patch
        self._may_share_a_database = copy.sandbox is not None and copy.sandbox.permissions.reach_outside
        self.may_make_up_inputs = copy.sandbox is not None and copy.sandbox.protects_other_processes
        self._width = 1 if self._may_share_a_database else min(usable_cores(), _MAX_RUNNERS)
        self._runners: list[Session] = []
        self._idle: LifoQueue[Session] = LifoQueue()
        self._open_runners = contextlib.ExitStack()
        self._pool = ThreadPoolExecutor(self._width)
        self._add_runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for runner in self._runners:
            runner.interrupt()
        self._pool.shutdown()
        self._open_runners.close()

    def calibrate(self) -> str | None:
        """Run the failing tests unpatched: one that passes cannot tell a good patch from a bad one.

        Returns the reason, if trials cannot run at all.
        """
        for test in [test for test in self.targets if not _is_special(test)][:_MAX_CONTROLLED]:
            if not self._state.has_time:
                break
            trial, seconds = self._trial([test], self._copy.command.timeout), []
            with self._runner() as runner:
                for _ in range(2):  # the first run may have to start the runner
                    started = time.monotonic()
                    run = self._run(runner, trial)
                    seconds.append(time.monotonic() - started)
                    if not run.tests and run.execution.collected is None and not runner.has_server:
                        return last_lines(run.execution.output, 1) or "it said nothing, and may have run out of time"
                    self._failed_at |= _lines_of_failures(run)
                    if test.id in _passed(run) and test in self.targets:
                        self.targets.remove(test)
                        if test.alone:
                            self._state.flaky.add(test.id)
            # Alone, a test also pays for the imports and shared fixtures that others paid for in the whole run.
            self._least = max(self._least, 2 * min(seconds))
        return None

    def in_order(self, proposals: Iterable[Proposal]) -> Generator[ScreenedProposal, None, None]:
        """Those that ran out of time come again at the end, with more of it."""
        slow = []
        with contextlib.closing(self._in_parallel(iter(proposals), self._least)) as results:
            for result in results:
                if result.timed_out:
                    slow.append(result.proposal)
                yield result
        yield from self._in_parallel(iter(slow[:_MAX_RETRIED]), _SLOW_FACTOR * self._least)

    def try_one(self, proposal: Proposal) -> ScreenedProposal:
        return self._try(proposal, _SLOW_FACTOR * self._least, is_a_rival=False)

    def passing_at(self, statements: Sequence[Statement]) -> list[TestRecord]:
        """The statements take turns, so that one which every test runs does not crowd out the others."""
        columns = [self._coverage.tests(one.path, *_lines_of(one), "passed") for one in statements]
        chosen, seconds = set[str](), 0.0
        for test in (test for row in zip_longest(*columns) for test in row if test and test.id not in self._unreliable):
            if test.id not in chosen and seconds + test.seconds < _SECONDS_TO_OBSERVE and len(chosen) < _MAX_OBSERVED:
                chosen.add(test.id)
                seconds += test.seconds
        return [test for test in self._passing if test.id in chosen]

    def observe(self, tests: Sequence[TestRecord], marks: Marks, observer: PlainObserver) -> list[Any]:
        tests = [test for test in tests if not _is_special(test)]
        swaps = swaps_for_marks(marks, self._text)
        # Observers run code on made-up inputs, which must not reach a real database.
        if not (tests and swaps) or self._may_share_a_database:
            return []
        with self._runner() as runner:
            trial = self._trial(tests, _SLOW_FACTOR * self._least + _SECONDS_TO_OBSERVE)
            run = runner.run(trial, self._snapshot, observers=[observer], swaps=swaps)
        return [test.observed[observer.name] for test in run.tests if observer.name in test.observed]

    def is_repeatable(self, result: ScreenedProposal) -> bool:
        """Whether the tests that it fixed go on passing with it, and go on failing without it."""
        tests = [test for test in self.targets if test.id in result.fixed and not _is_special(test)][:_MAX_CONTROLLED]
        trial, names = self._trial(tests, self._copy.command.timeout), {test.id for test in tests}
        if not tests:
            return True
        with self._runner() as runner:
            for _ in _repeats():
                if lucky := names.intersection(_passed(self._run(runner, trial))):
                    self._state.flaky |= lucky
                    self.targets = [test for test in self.targets if test.id not in lucky]
                if lucky or not names.issubset(_passed(self._run(runner, trial, self._edit(result.proposal)))):
                    return False
        return True

    def _add_runner(self) -> None:
        self._runners.append(self._open_runners.enter_context(self._copy.another()))
        self._idle.put(self._runners[-1])

    @contextlib.contextmanager
    def _runner(self) -> Iterator[Session]:
        runner = self._idle.get()
        try:
            yield runner
        finally:
            self._idle.put(runner)

    def _in_parallel(self, proposals: Iterator[Proposal], least: float) -> Generator[ScreenedProposal, None, None]:
        """Results come in the order of the proposals, so the choice does not depend on which runner was quicker."""
        pending: deque[Future[ScreenedProposal]] = deque()
        started = time.monotonic()
        try:
            while True:
                room = (1 if len(self._runners) == 1 else _LOOKAHEAD) - len(pending)
                for proposal in islice(proposals, room):  # in this context, so that a cancellation reaches it
                    pending.append(self._pool.submit(contextvars.copy_context().run, self._try, proposal, least))
                # A trial that is cut short could leave its data behind in an outside database.
                seconds = None if self._may_share_a_database else self._state.deadline - time.monotonic()
                if not pending or wait([pending[0]], seconds).not_done:
                    return
                yield pending.popleft().result()
                while len(self._runners) < self._width and time.monotonic() - started > _SECONDS_BEFORE_MORE_RUNNERS:
                    self._add_runner()
        finally:
            for future in pending:
                future.cancel()

    def _try(self, proposal: Proposal, least: float, *, is_a_rival: bool = True) -> ScreenedProposal:
        try:
            edit = self._edit(proposal)
        except UnfaithfulEdit as reason:
            return ScreenedProposal(proposal, str(reason))
        failing = nearest = self._failing_at(proposal) or self.targets
        if not isinstance(edit, Swap):  # it reaches beyond one function
            names = {test.id for test in nearest}
            failing = sorted(self.targets, key=lambda test: test.id not in names)
        is_quick = all(test.seconds < _QUICK_SECONDS for test in failing[:_PATIENCE])
        trial = replace(self._trial(failing, least), patience=_PATIENCE if is_quick else 1)
        with self._runner() as runner:
            run = self._run(runner, trial, edit)
            fixed = _passed(run).difference(name for test in failing for name in test.polluters)
            if not proposal.is_guess:  # a file that can be imported again is progress, even if its tests fail
                prefixes = {test.id: prefix for test in failing if (prefix := collector_of(test)) is not None}
                ran = [test.id for test in run.tests if not test.is_collector]
                fixed |= {name for name, prefix in prefixes.items() if any(one.startswith(prefix) for one in ran)}
            if not fixed:
                if any(test.hung for test in run.tests):
                    return ScreenedProposal(proposal, "it ends in a timeout", timed_out=True)
                if any(test.failure and test.failure.killed for test in run.tests):
                    return ScreenedProposal(proposal, "it ends in a crash")
                further = [now for name, now in _lines_of_failures(run).items() if now > self._failed_at.get(name, now)]
                return ScreenedProposal(proposal, "the failing tests still fail", progress=max(further, default=()))
            if is_a_rival and fixed < self.already_fixed:
                return ScreenedProposal(proposal, "another edit fixes these tests and more", frozenset(fixed))
            broken = self._first_broken(runner, proposal, edit, least)
        is_complete = all(test.id in fixed for test in nearest)
        return ScreenedProposal(proposal, broken and f"it breaks {broken}", frozenset(fixed), is_complete)

    def _edit(self, proposal: Proposal) -> Swap | Snapshot:
        """The proposal as a swap where a fork can take it, and otherwise as the files that it leads to."""
        text = self._text(proposal.source.path)
        swap = swap_for(proposal, text) if text and self._failing_at(proposal) else None  # else it ran on import
        return swap if swap and not proposal.elsewhere else self._snapshot.with_edits(proposal.files())

    def _run(self, runner: Session, trial: Selection, edit: Swap | Snapshot | None = None) -> Run:
        seed = next((self._seeds[name] for name in trial.ids if name in self._seeds), None)
        if isinstance(edit, Snapshot):
            return runner.run(trial, edit, observers=(), fresh=True, hash_seed=seed)
        return runner.run(trial, self._snapshot, observers=(), swaps=[edit] if edit else (), hash_seed=seed)

    def _failing_at(self, proposal: Proposal) -> list[TestRecord]:
        """The targets that run its statement or, failing that, its function."""
        text = self._text(proposal.source.path)
        statement = text and text.outline.at_line.get(proposal.line)
        if not statement or not statement.function:
            return []
        for span in (statement, statement.unit):
            names = {test.id for test in self._coverage.tests(span.path, span.line, span.end_line, "failed")}
            if found := [test for test in self.targets if test.id in names and collector_of(test) is None]:
                return found
        return []

    def _passing_that_it_reaches(self, proposal: Proposal, edit: Swap | Snapshot) -> list[TestRecord]:
        text = self._text(proposal.source.path)
        if text is None or not (proposal.is_guess or isinstance(edit, Swap)):
            return self._passing if proposal.is_guess else []
        lines = [proposal.line] if isinstance(edit, Swap) else edited_lines(text.source.text, proposal.edits)
        units = {text.outline.at_line[line].unit for line in lines if line in text.outline.at_line}
        if proposal.elsewhere or not units or not all(unit.is_function for unit in units):
            return self._passing
        names = {test.id for unit in units for test in self._coverage.tests(unit.path, unit.line, unit.end_line)}
        return [test for test in self._passing if test.id in names]

    def _first_broken(self, runner: Session, proposal: Proposal, edit: Swap | Snapshot, least: float) -> str | None:
        tests = self._passing_that_it_reaches(proposal, edit)
        while tests := [test for test in tests if test.id not in self._unreliable]:
            tests.sort(key=lambda test: -self._objectors[test.id])
            trial = replace(self._trial(tests, _SLOW_FACTOR * least), stop_at_failure=True)
            broken = _first_not_passed(trial, self._run(runner, trial, edit))
            if broken is None:
                break
            if not self._objectors[broken]:  # it may only be missing the tests that usually run before it
                control = replace(trial, ids=trial.ids[: trial.ids.index(broken) + 1])
                if excused := _first_not_passed(control, self._run(runner, control)):
                    self._unreliable.add(excused)
                    continue
            self._objectors[broken] += 1
            return broken
        return None

    def _trial(self, tests: Iterable[TestRecord], least: float) -> Selection:
        """The tests, each after those that make it fail, with a limit on its CPU time."""
        limits: list[tuple[str, float]] = []
        most = self._copy.command.timeout
        for test in tests:
            collector = collector_of(test)
            seconds = least * _SLOW_FACTOR if collector is not None else least
            seconds += 0 if _is_special(test) else 5 * test.seconds
            limits += [(name, most) for name in test.polluters]
            limits.append((test.id if collector is None else collector, min(seconds, most)))
        return Selection([name for name, _ in limits], cpu_seconds=dict(limits), tells_lines=True)


def _passed(run: Run) -> set[str]:
    return {test.id for test in run.tests if test.outcome == "passed"}


def _lines_of_failures(run: Run) -> dict[str, tuple[int, ...]]:
    messages = {test.id: test.raised[0].message.split() for test in run.failing if test.raised}
    return {name: tuple(map(int, words)) for name, words in messages.items() if all(map(str.isdecimal, words))}


def _lines_of(statement: Statement) -> tuple[int, int]:
    whole = statement.node.end_lineno if isinstance(statement.node, FunctionNode) else None
    return statement.line, whole or statement.end_line


def _first_not_passed(trial: Selection, run: Run) -> str | None:
    """A test that was skipped, was not found or never ended has not passed."""
    passed = _passed(run)
    return next((name for name in trial.ids if name not in passed), None)


def _is_special(test: TestRecord) -> bool:
    """It hung, crashed or could not be collected, so running it again unpatched would teach nothing."""
    return test.failure is not None and (test.failure.killed or test.is_collector)


def _repeats() -> Iterator[int]:
    started = time.monotonic()
    for count in range(_REPEATS):
        if count == 0 or time.monotonic() - started < _SECONDS_FOR_REPEATS:
            yield count
