"""The statements that may be at fault, and which tests run each of them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from faultlens.engine.syntax.outline import Unit
from faultlens.execution.runs import Block, TestRecord
from faultlens.localization.codebase import Codebase, failing_blocks, keys_of
from faultlens.localization.formulas import Indices, Mask, Vector
from faultlens.localization.readers import Readers
from faultlens.localization.sites import Site

_RARELY = 20  # code that a cache hides, and that is entered this many times less often than it is asked for


class Spectrum:
    """Sites are numbered, and every vector over them has that order. They include the failing tests' own statements.

    No matrix of tests and sites is ever built: a passing test's row is worked out when it is needed.
    """

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self.failing = code.run.failing
        executed = self._executed_sites()
        on_stack = {site: None for test in self.failing for site in self.frames(test)}
        readers = Readers(code, executed)
        links = [(site, linked) for site in executed | on_stack for linked in readers.reached_from(site)]
        everything = {*executed, *on_stack, *(linked for _, linked in links)}
        self.sites = sorted(everything, key=lambda site: (site.path, site.line, site.kind, site.end_line))
        self.index = {site: number for number, site in enumerate(self.sites)}
        self.size = len(self.sites)
        self.is_source: Mask = np.array([site.path in code.source_paths for site in self.sites], bool)
        self.was_executed = self.mask(self.indices(executed))
        self.link_from = self.indices(site for site, _ in links)
        self.link_to = self.indices(linked for _, linked in links)
        self._site_of_key = self._map_keys()
        self._marks = np.zeros(self.size, bool)
        self._positions = np.zeros(self.size, np.intp)
        polluters = {name for test in self.failing for name in test.polluters}
        self.passing: list[tuple[str, tuple[Block, ...]]] = [
            *(
                (test.id, test.blocks)
                for test in code.run.tests
                if test.outcome == "passed" and test.id not in polluters
            ),
            *((test.id, (part,)) for test in self.failing for part in test.passed_parts),
        ]
        self.passed = self._count_passing()
        self._share_one_time_setup()
        self.rows = {test.id: self._failing_row(test) for test in self.failing}

    def _executed_sites(self) -> dict[Site, None]:
        found: dict[Site, None] = {}
        for path, lines in self.code.failing_lines.items():
            if file := self.code.file(path):
                found |= {file.at_line[line]: None for line in sorted(lines) if line in file.at_line}
        return found

    def _map_keys(self) -> Indices:
        table = self.code.run.table
        site_of_key = np.full(table.last_key + 1, -1, np.intp)
        for recorded in table.files:
            if recorded.path in self.code.failing_lines and (file := self.code.file(recorded.path)):
                offset = table.offsets[recorded.path]
                for line, site in file.at_line.items():
                    if line <= recorded.line_count and site in self.index and self.was_executed[self.index[site]]:
                        site_of_key[offset + line] = self.index[site]
        return site_of_key

    def frames(self, test: TestRecord) -> Iterator[Site]:
        for raised in test.failure.raised if test.failure else ():
            yield from filter(None, (self.code.site_at(frame.path, frame.line) for frame in raised.frames))

    def function_of(self, test: TestRecord) -> Unit | None:
        """The test's own function: where pytest placed it, or else the first test code in its traceback."""
        site = self.code.site_at(*test.place) if test.place else None
        site = site or next((one for one in self.frames(test) if one.path not in self.code.source_paths), None)
        return site.unit if site else None

    def indices(self, sites: Iterable[Site]) -> Indices:
        return np.array([self.index[site] for site in sites], np.intp)

    def mask(self, indices: Indices) -> Mask:
        mask = np.zeros(self.size, bool)
        mask[indices] = True
        return mask

    def in_order(self, blocks: tuple[Block, ...]) -> Indices:
        """The sites that these blocks ran, each once, in the order of their first execution."""
        sites = self._site_of_key[keys_of(blocks)]
        sites = sites[sites >= 0]
        positions = np.arange(len(sites))
        self._positions[sites[::-1]] = positions[::-1]
        distinct: Indices = sites[self._positions[sites] == positions]
        return distinct

    def with_links(self, sites: Indices) -> Indices:
        """These distinct sites, and those that they read."""
        self._marks[sites] = True
        linked = self.link_to[self._marks[self.link_from]]
        linked = linked[~self._marks[linked]]
        self._marks[sites] = False
        positions = np.arange(len(linked))
        self._positions[linked] = positions
        return np.concatenate([sites, linked[self._positions[linked] == positions]])

    def row(self, blocks: tuple[Block, ...]) -> Indices:
        return self.with_links(self.in_order(blocks))

    def lines_elsewhere(self, blocks: tuple[Block, ...]) -> int:
        """How many of these lines no failing test runs."""
        return int(np.count_nonzero(self._site_of_key[keys_of(blocks)] < 0))

    def _count_passing(self) -> Vector:
        passed = np.zeros(self.size)
        for _, blocks in self.passing:
            passed[self.row(blocks)] += 1
        return passed

    def _share_one_time_setup(self) -> None:
        """Code that fills a cache runs for one test, but serves every test that reaches the statement calling it."""
        links: dict[tuple[int, int], None] = {}
        for test in self.failing:
            ran_first, caller, entry = self.mask(self.in_order(test.blocks)), -1, -1
            for site in self.in_order(test.alone).tolist():
                if ran_first[site]:
                    caller, entry = site, -1
                    continue
                entry = site if entry < 0 else entry
                if caller >= 0 and self.is_source[caller] and _RARELY * self.passed[entry] < self.passed[caller]:
                    links[caller, site] = None
        if links:
            reached = [(caller, one) for caller, site in links for one in self.with_links(np.array([site])).tolist()]
            self.link_from = np.concatenate([self.link_from, [caller for caller, _ in reached]])
            self.link_to = np.concatenate([self.link_to, [site for _, site in reached]])
            self.passed = self._count_passing()

    def _failing_row(self, test: TestRecord) -> Indices:
        ran = self.in_order(failing_blocks(test, self.code.tests_by_id))
        if test.is_collector:  # an import runs whole modules, which says nothing
            ran = ran[[self.sites[site].function is not None for site in ran]]
        return self.with_links(np.union1d(ran, self.indices(self.frames(test))))

    @cached_property
    def units(self) -> list[Unit]:
        return list(dict.fromkeys(site.unit for site in self.sites))

    @cached_property
    def unit_of(self) -> Indices:
        numbers = {unit: number for number, unit in enumerate(self.units)}
        return np.array([numbers[site.unit] for site in self.sites], np.intp)

    def best_of_unit(self, values: Vector) -> Vector:
        """For each site, the highest value in its function."""
        best = np.full(len(self.units), -np.inf)
        np.maximum.at(best, self.unit_of, values)
        return best[self.unit_of]

    def sum_of_unit(self, values: Vector) -> Vector:
        return np.bincount(self.unit_of, values, len(self.units)).astype(float)[self.unit_of]
