"""Tests run under one fixed hash seed, and a patch may pass by the luck of the order that this gives to a set."""

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

from faultlens.engine.set_order import lines_that_show_set_order
from faultlens.engine.syntax.outline import Unit
from faultlens.execution.environment import DEFAULT_HASH_SEED
from faultlens.execution.runs import Run
from faultlens.project.snapshot import Snapshot
from faultlens.repair.coverage import CoveringTests, lines_run
from faultlens.repair.proposals import edited_lines, edits_between
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope

_SEEDS, _SEEDS_WHERE_ORDER_SHOWS = range(1, 4), range(1, 11)  # two strings keep their order under every other seed
_SECONDS_FOR_A_SEED = 1.0  # of tests; the last one that is taken may run beyond it
_SECONDS_FOR_MORE_SEEDS = 20.0  # each must start the runner
_MAX_TESTS = 40


@dataclass
class SeedCheck:
    """Runs the tests that one patch affects under other seeds."""

    scope: RepairScope
    tests: SandboxedTests
    before: Snapshot
    after: Snapshot
    edited: list[str]
    baseline: Run
    _expected: Collection[str] = ()
    _early_names: list[str] = field(default_factory=list)
    _early: Mapping[int, Future[set[str]]] = field(default_factory=dict)

    @contextlib.contextmanager
    def started_early(self, expected: Collection[str]) -> Iterator[None]:
        """Beside the whole run. That saves time if the `expected` tests are just those which start to pass."""
        self._expected = expected
        if expected:
            self._early_names = self._affected_tests(self.baseline, self.before, self._passed_before.union(expected))
        with self.tests.failing_meanwhile(_SEEDS if expected else (), self.after, self._early_names) as self._early:
            yield

    def objection(self, run: Run) -> str | None:
        """`run` is the whole run with the patch."""
        passing = {test.id for test in run.tests if test.outcome == "passed" or test.hash_seed is not None}
        is_as_expected = passing == self._passed_before.union(self._expected)
        early = self._early if is_as_expected else {}
        names = self._early_names if early else self._affected_tests(run, self.after, passing)
        started = time.monotonic()
        for count, seed in enumerate(self._seeds(run) if names else ()):
            if count >= len(_SEEDS) and time.monotonic() - started > _SECONDS_FOR_MORE_SEEDS:
                break
            failed = early[seed].result() if seed in early else self.tests.failing_under(seed, self.after, names)
            if failed:  # they may only miss the tests that usually run before them
                failed -= self.tests.failing_under(DEFAULT_HASH_SEED, self.after, names)
            if failed & self._passed_before:  # or fail under that seed with no patch too
                failed -= self.tests.failing_under(seed, self.before, names) & self._passed_before
            if failed:
                return f"{min(failed)} fails with it under PYTHONHASHSEED={seed}, as the order of a set changes"
        return None

    @property
    def _passed_before(self) -> set[str]:
        return {test.id for test in self.baseline.tests if test.outcome == "passed"}

    def _seeds(self, run: Run) -> list[int]:
        ran = lines_run(run, (block for test in run.tests for block in test.blocks))
        shows_order = any(lines_that_show_set_order(self.after, path, ran[path]) for path in self.edited if path in ran)
        known = [test.hash_seed for test in (*run.failing, *self.baseline.failing) if test.hash_seed is not None]
        return list(dict.fromkeys([*known, *(_SEEDS_WHERE_ORDER_SHOWS if shows_order else _SEEDS)]))

    def _affected_tests(self, run: Run, snapshot: Snapshot, passing: set[str]) -> list[str]:
        """As many as are quick of those that have started to pass, and then of those that run an edited function."""
        coverage, passed_before = CoveringTests(run), self._passed_before
        units = (unit for path in self.edited for unit in self._edited_units(snapshot, path))
        reaching = {test.id for unit in units for test in coverage.tests(unit.path, unit.line, unit.end_line)}
        affected = [
            test for test in run.tests if test.id in passing and (test.id in reaching or test.id not in passed_before)
        ]
        chosen, seconds = set(), 0.0
        for test in sorted(affected, key=lambda test: (test.id in passed_before, test.seconds))[:_MAX_TESTS]:
            if seconds < _SECONDS_FOR_A_SEED:
                chosen.add(test.id)
                seconds += test.seconds
        return [test.id for test in affected if test.id in chosen]

    def _edited_units(self, snapshot: Snapshot, path: str) -> set[Unit]:
        """As they stand in that snapshot, which is the one before or after the patch."""
        text = self.scope.parsed(snapshot, path)
        other = self.scope.source(self.before if snapshot is self.after else self.after, path)
        if text is None or other is None:
            return set()
        lines = edited_lines(text.source.text, edits_between(text.source.text, other.text))
        lines += [line - 1 for line in lines]  # what is added at a function's end lies after its last line
        return {text.outline.at_line[line].unit for line in lines if line in text.outline.at_line}
