"""A project's units in arrays, searchable by term."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultlens.engine import terms
from faultlens.localization.bug_report.digest import CLASS, COUNT_BITS, FIELDS, MAX_COUNT
from faultlens.project.path_matching import PathMatcher

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_SIEVE = (1 << 18) - 1


@dataclass(frozen=True)
class Hits:
    """One row for each pair of a term and a place (a unit or a file) that holds it."""

    terms: list[str]
    term: Ints  # a position in `terms`
    place: Ints
    count: Floats
    places: int

    @cached_property
    def spread(self) -> Ints:
        """For each term, the number of places that hold it."""
        return np.bincount(self.term, minlength=len(self.terms))

    @cached_property
    def rarity(self) -> Floats:
        return np.log1p((self.places - self.spread + 0.5) / (self.spread + 0.5))

    def total(self, per_row: Floats) -> Floats:
        return np.bincount(self.place, per_row, self.places).astype(np.float64)

    def best_terms(self, place: int, per_row: Floats, limit: int) -> list[str]:
        rows = np.flatnonzero((self.place == place) & (per_row > 0))
        return [self.terms[self.term[row]] for row in rows[np.argsort(-per_row[rows], kind="stable")][:limit]]

    def grouped(self, group_of: Ints, groups: int) -> "Hits":
        pairs, inverse = np.unique(self.term * groups + group_of[self.place], return_inverse=True)
        counts = np.bincount(inverse, self.count).astype(np.float64)
        return Hits(self.terms, pairs // groups, pairs % groups, counts, groups)


class Corpus:
    """Units are numbered in order of path and line, and files in order of path."""

    def __init__(self, digests: Mapping[str, Any], all_files: Iterable[str]) -> None:
        loaded = {path: digest for path, digest in digests.items() if digest[0]}
        self.paths = list(loaded)
        self.file_number = {path: number for number, path in enumerate(self.paths)}
        self.matcher = PathMatcher(all_files)
        self.names: list[str] = [name for digest in loaded.values() for name in digest[0]]
        self.size = len(self.names)
        sizes = np.array([len(digest[0]) for digest in loaded.values()], np.int64)
        self.starts = np.concatenate(([0], np.cumsum(sizes)))
        self.file = np.repeat(np.arange(len(sizes)), sizes)
        spans = _table((digest[1] for digest in loaded.values()), 4).astype(np.int64)
        self.first_line, self.line, self.end_line, self.kind = spans.T
        self._first_lines: list[int] = self.first_line.tolist()
        self._postings = {}
        for position, field in enumerate(FIELDS):
            parts = [digest[2][position] for digest in loaded.values()]
            rows = _table(parts, 2)
            offsets = np.repeat(self.starts[:-1], [len(part) // 8 for part in parts])
            self._postings[field] = (rows[:, 0].copy(), (rows[:, 1] >> COUNT_BITS) + offsets, rows[:, 1] & MAX_COUNT)

    def find(self, wanted: Iterable[str], *fields: str) -> Hits:
        by_key = dict(sorted((terms.key(term), term) for term in wanted))
        keys = np.fromiter(by_key, np.uint32, len(by_key))
        sieve = np.zeros(_SIEVE + 1, bool)  # far faster than a binary search for every posting
        sieve[keys & _SIEVE] = True
        found = []
        for field in fields:
            held, unit, count = self._postings[field]
            rows = np.flatnonzero(sieve[held & _SIEVE])
            term = np.searchsorted(keys, held[rows]).clip(max=max(len(keys) - 1, 0))
            exact = keys[term] == held[rows]
            found.append((term[exact], unit[rows[exact]], count[rows[exact]].astype(np.float64)))
        numbers, units, counts = map(np.concatenate, zip(*found, strict=True))
        hits = Hits(list(by_key.values()), numbers, units, counts, self.size)
        return hits if len(fields) == 1 else hits.grouped(np.arange(self.size), self.size)

    def lengths(self, *fields: str) -> Floats:
        counts = (np.bincount(*self._postings[field][1:], self.size).astype(float) for field in fields)
        return sum(counts, np.zeros(self.size))

    def per_file(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1])

    def vocabulary_size(self) -> int:
        return len(np.unique(np.concatenate([self._postings[field][0] for field in ("code", "doc")])))

    def units_of(self, path: str) -> range:
        number = self.file_number.get(path)
        return range(0) if number is None else range(self.starts[number], self.starts[number + 1])

    def unit_at(self, path: str, line: int) -> int | None:
        units = self.units_of(path)
        unit = bisect_right(self._first_lines, line, units.start, units.stop) - 1
        return unit if unit in units and line <= self.end_line[unit] else None

    def path_of(self, unit: int) -> str:
        return self.paths[int(self.file[unit])]

    @cached_property
    def short_names(self) -> list[str]:
        return [name.rpartition(".")[2] for name in self.names]

    @cached_property
    def by_short_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for unit, name in enumerate(self.short_names):
            found.setdefault(name, []).append(unit)
        return found

    @cached_property
    def owner(self) -> Ints:
        """For each unit, the header of its class, which for a header is itself; -1 outside classes."""
        headers: dict[tuple[int, str], int] = {}
        owners = []
        for unit, (file, name, kind) in enumerate(zip(self.file.tolist(), self.names, self.kind.tolist(), strict=True)):
            if kind == CLASS:
                headers[file, name] = unit
            owners.append(headers.get((file, name if kind == CLASS else name.rpartition(".")[0]), -1))
        return np.array(owners, np.int64)

    def to_members(self, of_headers: Floats) -> Floats:
        """Gives each unit the value of its class's header."""
        return np.append(of_headers, 0.0)[self.owner]


def _table(parts: Iterable[bytes], columns: int) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(parts), np.uint32).reshape(-1, columns)
