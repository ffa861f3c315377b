"""What a kind of evidence is given: a group of failing tests, and all that is known of their run."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import TestRecord
from faultlens.inspection.origins import TracedOrigin
from faultlens.localization.failing_tests.recorded_code import NEAR_MISS
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Indices, Mask, Vector
from faultlens.project.changes import Changes
from faultlens.project.root import is_test_name
from faultlens.results.findings import Finding

SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
_SAMPLE_SIZE = 16
_FEW_TESTS = 5
_MAX_PARAMETERS = 30  # characters, in a test's name

_T = TypeVar("_T")


class RunContext:
    """All that is known of a run, whichever of its failures are asked about."""

    def __init__(self, spectrum: Spectrum, changes: Changes) -> None:
        self.spectrum = spectrum
        self.changes = changes
        self.findings: Sequence[Finding] = ()  # of the bug rules, once a first ranking has chosen the files to lint
        self.origins: Sequence[TracedOrigin] = ()  # likewise, once it has chosen the tests to trace
        self.sample = most_varied_first(spectrum.failing)[:_SAMPLE_SIZE]  # for evidence that is costly per test
        self.similar = spectrum.most_similar(self.sample)
        self.passing = [test for test in spectrum.code.run.tests if test.outcome == "passed"]
        self._known: dict[tuple[object, ...], Any] = {}

    def once(self, work: Callable[..., _T], *arguments: Hashable) -> _T:
        """`work(context, *arguments)`, which the groups of one run would otherwise repeat."""
        if (work, *arguments) not in self._known:
            self._known[work, *arguments] = work(self, *arguments)
        result: _T = self._known[work, *arguments]
        return result

    @cached_property
    def passing_runs(self) -> Indices:
        """For each statement, the number of passing tests that ran it."""
        return self.spectrum.count_runs(test.blocks for test in self.passing)

    @cached_property
    def share_of_suite(self) -> float:
        """Of the project's test files, those that ran. A few chosen files leave much innocent code to failing tests."""
        run = self.spectrum.code.run
        named = (path for path in run.table.offsets if is_test_name(path) and not path.endswith("conftest.py"))
        return len(set(run.test_files)) / len({*named, *run.test_files}) if run.test_files else 1.0

    @property
    def weight_of_passing(self) -> float:
        """From 0 to 1: how much it says that no passing test runs a statement. Two or three tests miss most code."""
        return self.share_of_suite * len(self.passing) / (len(self.passing) + _FEW_TESTS)

    def name_of(self, test_id: str) -> str:
        """The shortest form of a test's id that is no other test's."""
        return next((name for name in _short_forms(test_id) if self._name_counts[name] == 1), test_id)

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(name for test in self.spectrum.code.run.tests for name in set(_short_forms(test.id)))


# Works out some features for one failing test: the values of every row, by name.
OfOneTest = Callable[[RunContext, TestRecord], dict[str, Any]]


class FailureGroup:
    """Failing tests that are taken to have one cause. A feature has one value for each of its `statements`."""

    def __init__(self, context: RunContext, tests: Sequence[TestRecord]) -> None:
        self.context = context
        self.spectrum = spectrum = context.spectrum
        self.statements = spectrum.statements
        self.tests = list(tests)
        ids = {test.id for test in tests}
        self.sample = [test for test in context.sample if test.id in ids] or self.tests[:1]
        # For each statement, how many of the tests reach it. That is for scores; reasons need `failing_runs`.
        self.failing_reach: Vector = np.zeros(spectrum.size)
        for test in tests:
            self.failing_reach[spectrum.reached_by[test.id]] += 1
        own = (self.failing_reach > 0) & spectrum.is_source
        self.reaches_source = bool(own.any())
        self.candidates: Mask = (
            own if self.reaches_source else self.failing_reach > 0
        )  # test code only as a last resort

    def text(self, statement: StatementFacts) -> str:
        """The statement's lines, with their comments. Of a compound statement, only the header."""
        return self.spectrum.code.text(statement.path, statement.first_line, statement.end_line)

    def average(self, of_one_test: OfOneTest) -> dict[str, Vector]:
        """Averages over the sample of tests. Each test speaks only for the statements that it reaches."""
        each = [self.context.once(_where_reached, of_one_test, test.id) for test in self.sample]
        sums = {name: np.zeros(self.spectrum.size) for name in each[0]}
        for test, features in zip(self.sample, each, strict=True):
            for name, values in features.items():
                sums[name][self.spectrum.reached_by[test.id]] += values / len(each)
        return sums

    @cached_property
    def failing_runs(self) -> Indices:
        """For each statement, the number of these tests that ran it, by their recorded lines or their tracebacks."""
        counts = np.zeros(self.spectrum.size, np.intp)
        for test in self.tests:
            ran = self.spectrum.count_runs([(*test.blocks, *test.alone, *test.passed_parts)])
            for raised in test.raised:
                ends_in_unrun_code = raised.error in (*SYNTAX_ERRORS, NEAR_MISS)
                for frame in raised.frames[:-1] if ends_in_unrun_code else raised.frames:
                    if statement := self.spectrum.code.statement_at(frame.path, frame.line):
                        ran[self.spectrum.row_of[statement]] = 1
            counts += ran
        return counts


def _where_reached(context: RunContext, of_one_test: OfOneTest, test_id: str) -> dict[str, Vector]:
    test, rows = context.spectrum.code.tests_by_id[test_id], context.spectrum.reached_by[test_id]
    return {name: np.asarray(values, float)[rows] for name, values in of_one_test(context, test).items()}


def _short_forms(test_id: str) -> tuple[str, str]:
    within_file = test_id.partition("::")[2] or test_id
    function, bracket, parameters = within_file.partition("[")
    if len(parameters) > _MAX_PARAMETERS:
        parameters = f"{parameters[: _MAX_PARAMETERS - 2]}…]"
    return function.rpartition("::")[2] + bracket + parameters, within_file
