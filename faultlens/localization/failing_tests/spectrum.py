"""The statements that may be at fault, and which tests reach each of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faultlens.engine.syntax.outline import Unit
from faultlens.execution.runs import Block, TestRecord
from faultlens.localization.failing_tests.links import NameLinks
from faultlens.localization.failing_tests.named_tables import tables_named_by
from faultlens.localization.failing_tests.recorded_code import RecordedCode, failing_blocks, keys_of
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Indices, Mask, Vector

_NEAREST = 8
_MAX_NAMING_TESTS = 100
_RARELY = 20  # code that a cache hides, and that is entered this many times less often than it is asked for


@dataclass(frozen=True)
class SimilarTest:
    """A passing test that is like a failing one."""

    id: str
    likeness: float  # the share of their statements that the two tests have in common
    reached: Indices


class Spectrum:
    """All statements that failing tests reach, the tests' own too. A statement's position among them is its row.

    A test *reaches* the statements that it runs, and those that names link them to. That is a guess, good for scores.
    What a reason may say, that a test *ran* a statement, comes from `count_runs` alone.

    No matrix of tests and statements is ever built: what a passing test reaches is worked out when it is needed.
    """

    def __init__(self, code: RecordedCode) -> None:
        self.code = code
        self.failing = code.run.failing
        executed = set(self._executed())
        starts = executed | {statement for test in self.failing for statement in self.frames(test)}
        names = NameLinks(code, executed)
        links = [(start, linked) for start in sorted(starts, key=_position) for linked in names.reached_from(start)]
        known = starts | {linked for _, linked in links}
        named = {test.id: tables_named_by(code, test) for test in self.failing[:_MAX_NAMING_TESTS]}
        self.statements = sorted(known.union(*named.values()), key=_position)
        self.row_of = {statement: row for row, statement in enumerate(self.statements)}
        self.named_tables = {  # for some failing tests, the rows that only a name in the test leads to
            test: {self.row_of[table]: name for table, name in tables.items() if table not in known}
            for test, tables in named.items()
        }
        self.size = len(self.statements)
        self.is_source: Mask = np.array([one.path in code.source_paths for one in self.statements], bool)
        self.was_executed = self.mask(self.rows(executed))  # by a failing test, or by one that makes it fail
        self.link_from = self.rows(start for start, _ in links)
        self.link_to = self.rows(linked for _, linked in links)

        unit_numbers: dict[Unit, int] = {}
        self.unit_of = np.array([unit_numbers.setdefault(s.unit, len(unit_numbers)) for s in self.statements], np.intp)
        self.units = list(unit_numbers)

        self._row_of_key = self._map_keys()
        is_scored = np.isin(self._row_of_key, self.rows(executed | names.computing))  # the rest count through links
        self._scored_row_of_key = np.where(is_scored, self._row_of_key, -1)

        # The tests that make a statement less suspicious by running it: those that pass, unless they make another
        # fail, and the subtests that pass inside a failing test.
        polluters = {name for test in self.failing for name in test.polluters}
        self.clearing = [(t.id, t.blocks) for t in code.run.tests if t.outcome == "passed" and t.id not in polluters]
        self.clearing += [(test.id, (part,)) for test in self.failing for part in test.passed_parts]
        self.passing_reach = self._count_passing()  # for each statement, how many of `clearing` reach it
        self._share_one_time_setup()
        self._share_named_tables()
        self.reached_by = {test.id: self._reached_by_failing(test) for test in self.failing}

    def frames(self, test: TestRecord) -> Iterator[StatementFacts]:
        for raised in test.raised:
            yield from filter(None, (self.code.statement_at(frame.path, frame.line) for frame in raised.frames))

    def function_of(self, test: TestRecord) -> Unit | None:
        """The test's own function: where pytest placed it, or else the first test code in its traceback."""
        found = self.code.statement_at(*test.place) if test.place else None
        found = found or next((one for one in self.frames(test) if one.path not in self.code.source_paths), None)
        return found.unit if found else None

    def failing_statement(self, test: TestRecord) -> StatementFacts | None:
        """Where the test's own function was when it failed."""
        function = self.function_of(test)
        return next((one for one in self.frames(test) if one.unit is function), None)

    def rows(self, statements: Iterable[StatementFacts]) -> Indices:
        return np.array([self.row_of[statement] for statement in statements], np.intp)

    def mask(self, rows: Indices) -> Mask:
        mask = np.zeros(self.size, bool)
        mask[rows] = True
        return mask

    def count_runs(self, tests: Iterable[tuple[Block, ...]]) -> Indices:
        """For each statement, how many of these tests, each given as its blocks, were recorded to run it."""
        counts = np.zeros(self.size + 1, np.intp)  # the last, at -1, takes the lines of all other statements
        for blocks in tests:
            counts[self._row_of_key[keys_of(blocks)]] += 1
        return counts[:-1]

    def in_order(self, blocks: tuple[Block, ...]) -> Indices:
        """The rows that these blocks ran, each once, in the order of their first execution."""
        rows = self._scored_rows(blocks)
        return rows[np.sort(np.unique(rows, return_index=True)[1])]

    def with_links(self, rows: Indices) -> Indices:
        """These rows and those that they are linked to, each once."""
        mask = self.mask(rows)
        mask[self.link_to[mask[self.link_from]]] = True
        return np.flatnonzero(mask)

    def reached(self, blocks: tuple[Block, ...]) -> Indices:
        return self.with_links(self._scored_rows(blocks))

    def best_of_unit(self, values: Vector) -> Vector:
        """For each statement, the highest value in its function."""
        best = np.full(len(self.units), -np.inf)
        np.maximum.at(best, self.unit_of, values)
        return best[self.unit_of]

    def sum_of_unit(self, values: Vector | Mask) -> Vector:
        return np.bincount(self.unit_of, values, len(self.units)).astype(float)[self.unit_of]

    def most_similar(self, tests: Sequence[TestRecord]) -> dict[str, list[SimilarTest]]:
        """For each of these failing tests, the passing ones most like it. One pass over those serves them all."""
        reaches = np.zeros((self.size, len(tests)), np.float32)
        for column, test in enumerate(tests):
            reaches[self.reached_by[test.id], column] = 1
        reaches[~self.is_source] = 0
        sizes = reaches.sum(axis=0)
        likeness = np.zeros((len(self.clearing), len(tests)), np.float32)
        for number, (_, blocks) in enumerate(self.clearing):
            rows = self.reached(blocks)
            common = reaches[rows].sum(axis=0)
            elsewhere = int(np.count_nonzero(self._scored_row_of_key[keys_of(blocks)] < 0))
            likeness[number] = common / np.maximum(sizes + len(rows) + elsewhere - common, 1)
        return {
            test.id: [
                SimilarTest(self.clearing[n][0], float(alike[n]), self.reached(self.clearing[n][1]))
                for n in np.argsort(-alike, kind="stable")[:_NEAREST].tolist()
                if alike[n] > 0
            ]
            for test, alike in zip(tests, likeness.T, strict=True)
        }

    def _executed(self) -> Iterator[StatementFacts]:
        for path, lines in self.code.failing_lines.items():
            if file := self.code.file(path):
                yield from (file.at_line[line] for line in lines if line in file.at_line)

    def _scored_rows(self, blocks: tuple[Block, ...]) -> Indices:
        rows: Indices = self._scored_row_of_key[keys_of(blocks)]
        return rows[rows >= 0]

    def _map_keys(self) -> Indices:
        """For each recorded line, its row, or -1."""
        table, paths = self.code.run.table, {statement.path for statement in self.statements}
        row_of_key = np.full(table.last_key + 1, -1, np.intp)
        for recorded in table.files:
            if recorded.path in paths and (file := self.code.file(recorded.path)):
                for line, statement in file.at_line.items():
                    if line <= recorded.line_count:
                        row_of_key[table.offsets[recorded.path] + line] = self.row_of.get(statement, -1)
        return row_of_key

    def _count_passing(self) -> Vector:
        passed = np.zeros(self.size)
        for _, blocks in self.clearing:
            passed[self.reached(blocks)] += 1
        return passed

    def _share_one_time_setup(self) -> None:
        """Code that fills a cache runs for one test, but serves every test that reaches the statement calling it."""
        links: dict[tuple[int, int], None] = {}
        for test in self.failing:
            ran_first, caller, entry = self.mask(self.in_order(test.blocks)), -1, -1
            for row in self.in_order(test.alone).tolist():
                if ran_first[row]:
                    caller, entry = row, -1
                    continue
                entry = row if entry < 0 else entry
                if (
                    caller >= 0
                    and self.is_source[caller]
                    and _RARELY * self.passing_reach[entry] < self.passing_reach[caller]
                ):
                    links[caller, row] = None
        if links:
            reached = [(caller, one) for caller, row in links for one in self.with_links(np.array([row])).tolist()]
            self.link_from = np.concatenate([self.link_from, [caller for caller, _ in reached]])
            self.link_to = np.concatenate([self.link_to, [row for _, row in reached]])
            self.passing_reach = self._count_passing()

    def _share_named_tables(self) -> None:
        """No record shows which tests use such a table, so those in the same folder are taken to."""
        in_folder = Counter(_folder_of(name) for name, _ in self.clearing)
        for name, rows in self.named_tables.items():
            self.passing_reach[list(rows)] = in_folder[_folder_of(name)]

    def _reached_by_failing(self, test: TestRecord) -> Indices:
        ran = self.in_order(failing_blocks(test, self.code.tests_by_id))
        if test.is_collector:  # an import runs whole modules, which says nothing
            ran = ran[[self.statements[row].function is not None for row in ran]]
        named = np.array(list(self.named_tables.get(test.id, ())), np.intp)
        return self.with_links(np.concatenate([ran, self.rows(self.frames(test)), named]))


def _folder_of(test_id: str) -> str:
    return test_id.partition("::")[0].rpartition("/")[0]


def _position(statement: StatementFacts) -> tuple[str, int, str, int]:
    return statement.path, statement.line, statement.kind, statement.end_line
