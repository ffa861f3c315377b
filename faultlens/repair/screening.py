"""Quick trials that refute most proposals: the failing tests first, then the passing ones that run the same code."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from queue import LifoQueue
from typing import Self

from faultlens.engine.cache.workers import usable_cores
from faultlens.engine.edits import UnfaithfulEdit
from faultlens.execution.confinement import Confinement
from faultlens.execution.runs import TestRecord
from faultlens.execution.trials import Candidate, Trial, TrialRunner
from faultlens.repair.coverage import CoveringTests
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal
from faultlens.repair.swaps import swap_for
from faultlens.repair.verifier import collector_of

_MAX_RUNNERS = 8
_SECONDS_BEFORE_MORE_RUNNERS = 1.5  # each must start pytest, which a short search never earns back
_LOOKAHEAD = 48
_LEAST_CPU_SECONDS = 0.1
_PATIENCE = 3  # failing tests to try, where they are quick, since each may need a different fix
_QUICK_SECONDS = 0.05
_MAX_CONTROLLED = 8
_REPEATS, _SECONDS_FOR_REPEATS = 4, 1.0
_MAX_RETRIED, _SLOW_FACTOR = 8, 10


@dataclass(frozen=True)
class ScreenedProposal:
    """A proposal, and how it did in its quick trials."""

    proposal: Proposal
    objection: str | None
    fixed: frozenset[str] = frozenset()  # tests that passed, and collectors that gave tests
    is_complete: bool = False  # it fixes every failing test that runs its statement
    timed_out: bool = False


class Screener:
    """Tries proposals for the state's snapshot on the `targets`, several at a time. Use it in a `with`."""

    def __init__(self, confinement: Confinement, state: RepairState, targets: list[TestRecord]) -> None:
        assert state.run is not None
        self.targets = targets
        self._confinement = confinement
        self._state = state
        self._snapshot = state.snapshot
        self._text = cache(partial(state.scope.parsed, state.snapshot))
        self._coverage = CoveringTests(state.run)
        self._passing = state.tests("passed")
        self._least = _LEAST_CPU_SECONDS
        self._objectors: Counter[str] = Counter()
        self._unreliable = state.excused  # passing tests that fail in a trial with no patch
        # With the network, the tests may share an outside database.
        self._width = 1 if confinement.sandbox.allow_network else min(usable_cores(), _MAX_RUNNERS)
        self._runners: list[TrialRunner] = []
        self._idle: LifoQueue[TrialRunner] = LifoQueue()
        self._pool = ThreadPoolExecutor(self._width)
        self._add_runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for runner in self._runners:
            runner.interrupt()
        self._pool.shutdown()
        for runner in self._runners:
            runner.close()

    def calibrate(self) -> str | None:
        """Run the failing tests unpatched: one that passes cannot tell a good patch from a bad one.

        Returns the reason, if trials cannot run at all.
        """
        for test in [test for test in self.targets if not _is_special(test)][:_MAX_CONTROLLED]:
            trial, seconds, outcomes = Trial(self._limits([test], self._confinement.timeout)), [], []
            with self._runner() as runner:
                for _ in _repeats(least=2):
                    started = time.monotonic()
                    outcomes.append(runner.run(trial))
                    if test.id in outcomes[-1].passed and test in self.targets:
                        self.targets.remove(test)
                        self._state.flaky.update([test.id] if test.alone else [])
                    seconds.append(time.monotonic() - started)
                if not any(outcome.passed or outcome.failed for outcome in outcomes):
                    return runner.last_words() or "it said nothing, and may have run out of time"
            # Alone, a test also pays for the imports and shared fixtures that others paid for in the whole run.
            self._least = max(self._least, 2 * min(seconds))
        return None

    def in_order(self, proposals: Iterable[Proposal]) -> Generator[ScreenedProposal, None, None]:
        """Those that ran out of time come again at the end, with more of it."""
        slow = []
        with contextlib.closing(self._in_parallel(iter(proposals), self._least)) as results:
            for result in results:
                slow += [result.proposal] * result.timed_out
                yield result
        yield from self._in_parallel(iter(slow[:_MAX_RETRIED]), _SLOW_FACTOR * self._least)

    def is_repeatable(self, result: ScreenedProposal) -> bool:
        """Whether the tests that it fixed go on passing with it, and go on failing without it."""
        tests = [test for test in self.targets if test.id in result.fixed and not _is_special(test)][:_MAX_CONTROLLED]
        trial, names = Trial(self._limits(tests, self._confinement.timeout), len(tests)), {test.id for test in tests}
        with self._runner() as runner:
            for _ in _repeats(least=1) if tests else ():
                if lucky := names.intersection(runner.run(trial).passed):
                    self._state.flaky |= lucky
                    self.targets = [test for test in self.targets if test.id not in lucky]
                if lucky or not names.issubset(runner.run(trial, self._candidate(result.proposal)).passed):
                    return False
        return True

    def _add_runner(self) -> None:
        base = {path: data for path, data in self._snapshot.edits.items() if data is not None}
        self._runners.append(TrialRunner(self._confinement, f"trials-{len(self._runners)}", base))
        self._idle.put(self._runners[-1])

    @contextlib.contextmanager
    def _runner(self) -> Iterator[TrialRunner]:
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
                pending += [self._pool.submit(self._try, proposal, least) for proposal in islice(proposals, room)]
                if not pending or wait([pending[0]], self._state.deadline - time.monotonic()).not_done:
                    return
                yield pending.popleft().result()
                while len(self._runners) < self._width and time.monotonic() - started > _SECONDS_BEFORE_MORE_RUNNERS:
                    self._add_runner()
        finally:
            for future in pending:
                future.cancel()

    def _try(self, proposal: Proposal, least: float) -> ScreenedProposal:
        candidate, failing = self._candidate(proposal), self._noticing(proposal)
        is_quick = all(test.seconds < _QUICK_SECONDS for test in failing[:_PATIENCE])
        trial = Trial(self._limits(failing, least), _PATIENCE if is_quick else 1)
        with self._runner() as runner:
            try:
                outcome = runner.run(trial, candidate)
                fixed = {*outcome.passed}.difference(name for test in failing for name in test.polluters)
                if not proposal.is_guess:  # a file that can be imported again is progress, even if its tests fail
                    prefixes = {test.id: prefix for test in failing if (prefix := collector_of(test)) is not None}
                    ran = {*outcome.passed, *outcome.failed}.difference(prefixes.values())
                    fixed |= {name for name, prefix in prefixes.items() if any(one.startswith(prefix) for one in ran)}
                if not fixed:
                    why = (
                        "the failing tests still fail" if outcome.ending == "done" else f"it ends in a {outcome.ending}"
                    )
                    return ScreenedProposal(proposal, why, timed_out=outcome.ending == "timeout")
                broken = self._first_broken(runner, proposal, candidate, least)
            except UnfaithfulEdit as reason:
                return ScreenedProposal(proposal, str(reason))
        is_complete = all(test.id in fixed for test in failing)
        return ScreenedProposal(proposal, broken and f"it breaks {broken}", frozenset(fixed), is_complete)

    def _candidate(self, proposal: Proposal) -> Candidate:
        text = self._text(proposal.source.path)
        swap = swap_for(proposal, text) if text and self._failing_at(proposal) else None  # else it ran on import
        return Candidate(proposal.source.path, lambda: proposal.patched().data, swap)

    def _failing_at(self, proposal: Proposal) -> list[TestRecord]:
        """The targets that run its statement or, failing that, its function."""
        text = self._text(proposal.source.path)
        statement = text and text.outline.at_line.get(proposal.line)
        for span in (statement, statement.unit) if statement and statement.function else ():
            names = {test.id for test in self._coverage.tests(span.path, span.line, span.end_line, "failed")}
            if found := [test for test in self.targets if test.id in names and collector_of(test) is None]:
                return found
        return []

    def _noticing(self, proposal: Proposal) -> list[TestRecord]:
        return self._failing_at(proposal) or self.targets

    def _first_broken(self, runner: TrialRunner, proposal: Proposal, candidate: Candidate, least: float) -> str | None:
        text = self._text(candidate.path)
        tests: Sequence[TestRecord] = self._passing if proposal.is_guess else []
        if text and candidate.swap:
            unit = text.outline.at_line[proposal.line].unit
            tests = self._coverage.tests(unit.path, unit.line, unit.end_line, "passed")
        while tests := [test for test in tests if test.id not in self._unreliable]:
            tests.sort(key=lambda test: -self._objectors[test.id])
            trial = Trial(self._limits(tests, _SLOW_FACTOR * least), strict=True)
            failed = runner.run(trial, candidate).failed
            if not failed:
                break
            if not self._objectors[failed[0]]:  # it may only be missing the tests that usually run before it
                last = [name for name, _ in trial.tests].index(failed[0]) if failed[0] in dict(trial.tests) else 0
                if excused := runner.run(Trial(trial.tests[: last + 1], strict=True)).failed:
                    self._unreliable.update(excused)
                    continue
            self._objectors[failed[0]] += 1
            return failed[0]
        return None

    def _limits(self, tests: Iterable[TestRecord], least: float) -> list[tuple[str, float]]:
        limits, most = [], self._confinement.timeout
        for test in tests:
            collector = collector_of(test)
            seconds = least * _SLOW_FACTOR if collector is not None else least
            seconds += 0 if _is_special(test) else 5 * test.seconds
            limits += [(name, most) for name in test.polluters]
            limits.append((test.id if collector is None else collector, min(seconds, most)))
        return limits


def _is_special(test: TestRecord) -> bool:
    """It hung, crashed or could not be collected, so running it again unpatched would teach nothing."""
    return test.failure is not None and (test.failure.killed or test.is_collector)


def _repeats(*, least: int) -> Iterator[int]:
    started = time.monotonic()
    for count in range(_REPEATS):
        if count < least or time.monotonic() - started < _SECONDS_FOR_REPEATS:
            yield count
