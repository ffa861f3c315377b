"""What a kind of evidence is given: a bug report, and the project's code and history made searchable."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from faultlens.engine import terms
from faultlens.engine.cache.analyses import analyse
from faultlens.engine.index.resolution import load_index
from faultlens.engine.text_search import Hits, TextIndex
from faultlens.localization.bug_report.changed_places import ChangedPlaces, changed_places
from faultlens.localization.bug_report.commits import read_commits
from faultlens.localization.bug_report.digest import CLASS, COUNT_BITS, DIGEST, FIELDS, MAX_COUNT
from faultlens.localization.bug_report.report import Report
from faultlens.localization.features import Indices, Vector
from faultlens.project.languages.language import languages
from faultlens.project.path_matching import PathMatcher
from faultlens.project.root import is_test_name
from faultlens.project.snapshot import Snapshot

_SUFFIX = "|".join(map(re.escape, [".py", *languages()]))
_PATH = re.compile(rf"(?<![\w./\\%-])([\w./\\%-]+(?:{_SUFFIX}))\b(?:(?:#L|:|,? \(?(?:at |on )?[Ll]ines? )(\d{{1,7}}))?")
_SIEVE = (1 << 18) - 1


class Corpus:
    """The terms of every unit: a function, or a statement outside functions.

    A unit's row is its position in the order of path and line, and a file's its position in the order of paths.
    """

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
        self.lengths: dict[str, Vector] = {}  # of each unit, by field
        for position, field in enumerate(FIELDS):
            parts = [digest[2][position] for digest in loaded.values()]
            rows = _table(parts, 2)
            offsets = np.repeat(self.starts[:-1], [len(part) // 8 for part in parts])
            units, counts = (rows[:, 1] >> COUNT_BITS) + offsets, rows[:, 1] & MAX_COUNT
            self._postings[field] = (rows[:, 0].copy(), units, counts)
            self.lengths[field] = np.bincount(units, counts, self.size).astype(float)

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
        lengths = np.sum([self.lengths[field] for field in fields], axis=0)
        hits = Hits(list(by_key.values()), numbers, units, counts, lengths)
        return hits if len(fields) == 1 else hits.joined(np.arange(self.size), self.size)

    def by_file(self, hits: Hits) -> Hits:
        return hits.joined(self.file, len(self.paths))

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
    def owner(self) -> Indices:
        """For each unit, the header of its class, which for a header is itself; -1 outside classes."""
        headers: dict[tuple[int, str], int] = {}
        owners = []
        for unit, (file, name, kind) in enumerate(zip(self.file.tolist(), self.names, self.kind.tolist(), strict=True)):
            if kind == CLASS:
                headers[file, name] = unit
            owners.append(headers.get((file, name if kind == CLASS else name.rpartition(".")[0]), -1))
        return np.array(owners, np.int64)

    def to_members(self, of_headers: Vector) -> Vector:
        """Gives each unit the value of its class's header."""
        return np.append(of_headers, 0.0)[self.owner]


def _table(parts: Iterable[bytes], columns: int) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(parts), np.uint32).reshape(-1, columns)


class ReportSearch:
    """A report and the code in which its cause is sought. A feature has one value for each unit of `corpus`, or file.

    Tests are left out: they repeat a report's words without holding its cause.
    """

    def __init__(self, snapshot: Snapshot, report: Report) -> None:
        listed = snapshot.discovery
        everything = [*listed.files, *listed.foreign]
        own = set(snapshot.project.source_files(everything))
        self.report = report
        self.index = load_index(snapshot, also=[DIGEST], paths=[path for path in listed.files if path in own])
        foreign = analyse(snapshot, [path for path in listed.foreign if path in own], [DIGEST])
        self.corpus = Corpus(dict(sorted({**self.index.analysed[DIGEST], **foreign[DIGEST]}.items())), everything)
        self.test_files = [path for path in listed.files if path not in own and is_test_name(path)]
        self.commits = read_commits(snapshot.root)
        self.warnings = [*listed.skipped, *self.index.warnings, *foreign.warnings]

    @cached_property
    def in_commits(self) -> Hits:
        """The report's words in the messages of commits."""
        return TextIndex(commit[2].split() for commit in self.commits).find(self.report.weighted_words)

    @cached_property
    def changed_places(self) -> list[ChangedPlaces]:
        return changed_places(self.commits, self.corpus.paths, self.corpus.file, self.corpus.short_names)

    @cached_property
    def named_places(self) -> list[tuple[str, int]]:
        """Each file that the report names outside a traceback, with the line given for it or 0."""
        in_frames = {frame.path for traceback in self.report.tracebacks for frame in traceback.frames}
        frame_ends = {path[-20:] for path in in_frames} | {path.rpartition(" ")[2][-20:] for path in in_frames}
        return [
            (path, int(line or 0))
            for spelled, line in dict.fromkeys(_PATH.findall(self.report.text))
            if spelled[-20:] not in frame_ends and (path := self.corpus.matcher.match(unquote(spelled)))
        ]
