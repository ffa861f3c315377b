"""What a kind of evidence about data files is given, and the clues that it gives back."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from faultlens.engine.data_files import DataEntry, DataFile
from faultlens.engine.syntax.outline import Unit
from faultlens.engine.terms import IDENTIFIER
from faultlens.engine.tracebacks import Traceback
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.grouping import ScoredGroup
from faultlens.localization.failing_tests.statements import StatementFacts

QUOTED = re.compile(r"""'([^'\n]{1,200})'|"([^"\n]{1,200})\"""")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testing|test_?data|test_?cases|testsuite)/")
_FUNCTION = re.compile(r"^([ \t]*)(?:async )?def .*(?:\n(?:\1[ \t)].*|$))*", re.MULTILINE)
_MAX_TEST_LINES = 200
_MAX_TIES = 200
_MAX_SPELLINGS = 3000


@dataclass(frozen=True)
class Spot:
    """A line of a data file, a whole file, or a statement of a test."""

    path: str
    line: int
    end_line: int
    unit: Unit | None = None  # the function around a statement


@dataclass(frozen=True)
class Clue:
    """One observation about a spot. `feature` is `kind.detail`, and `value` is at most 1."""

    spot: Spot
    feature: str
    reason: str
    value: float = 1.0


def at_lines(file: DataFile, feature: str, reasons: dict[int, str], value: float = 1.0) -> Iterator[Clue]:
    """The more lines an observation fits, the less it says of each."""
    if len(reasons) <= _MAX_TIES:
        for line, reason in reasons.items():
            yield Clue(Spot(file.path, line, line), feature, reason, value / len(reasons) ** 0.2)


def whole_file(file: DataFile) -> Spot:
    return Spot(file.path, 1, len(file.lines))


def is_test_data(path: str) -> bool:
    return _TEST_FOLDER.search(path) is not None


def quoted_in(text: str) -> list[str]:
    return [single or double for single, double in QUOTED.findall(text)]


def misspellings(word: str, among: Collection[str]) -> list[str]:
    """One of those that differ from the word by a slip, or only in case. A plural is another word."""
    if len(among) > _MAX_SPELLINGS:
        return []
    close = [other for other in among if other.casefold() == word.casefold()]
    if len(word) > 3:
        close += get_close_matches(word, among, n=3, cutoff=0.8)
        close += [other for other in among if other[:1] == word[0] and sorted(other) == sorted(word)]
    digits = re.findall(r"\d+", word)
    others = (other for other in close if other != word and other.rstrip("s") != word.rstrip("s"))
    return sorted(other for other in others if re.findall(r"\d+", other) == digits)[:1]


def shape(text: str) -> str:
    """`12.5` is `9.9`, and `Fr` is `Aa`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_A-Z]+", "a", re.sub("[A-Z]+", "A", text)))


def peer_groups(file: DataFile) -> Iterator[list[DataEntry]]:
    """Values that should be alike: those of a column or of a repeated key, and the others by the key above them."""
    repeats = Counter(entry.key for entry in file.entries)
    groups: dict[object, list[DataEntry]] = {}
    for entry in file.entries:
        is_repeated = entry.key and (repeats[entry.key] > 1 or file.kind == "csv")
        groups.setdefault(entry.key if is_repeated else entry.parents, []).append(entry)
    yield from groups.values()


class DataContext:
    """A group of failing tests, with the data files that they opened and the words of the code that they ran."""

    def __init__(self, group: ScoredGroup, files: Iterable[DataFile]) -> None:
        self.group = group
        self.code = group.spectrum.code
        self.files = list(files)
        self.tests = group.sample

    def name_of(self, test: TestRecord) -> str:
        return self.group.context.name_of(test.id)

    def files_of(self, test: TestRecord, *kinds: str) -> list[DataFile]:
        """Those that it opened, the latest first, and then those opened on import."""
        opened = {one.path for one in (*test.opened, *self.code.run.opened_on_import)}
        return [file for file in self.files if file.path in opened and (not kinds or file.kind in kinds)]

    def errors(self) -> Iterator[tuple[TestRecord, Traceback, str]]:
        """The exceptions that are not failed checks, each with the words by which a reason refers to it."""
        for test in self.tests:
            for failure in test.failures:
                for raised in failure.raised[failure.is_wrong_value :]:
                    how = "in" if failure is test.failure else "that a library caught in"
                    yield test, raised, f"the {raised.error} {how} {self.name_of(test)}"

    def check_of(self, test: TestRecord) -> StatementFacts | None:
        """The statement of the test's own function at which it failed."""
        spectrum = self.group.spectrum
        return spectrum.failing_statement(test)

    def text_of(self, test: TestRecord) -> str:
        """What the test itself spells out: its function, and its parameters or its command line."""
        if self.code.run.ran_program:
            return test.id
        # By its indentation, since only the functions that failing tests ran have been parsed.
        text = self.code.text(*test.place, test.place[1] + _MAX_TEST_LINES) if test.place else ""
        function = _FUNCTION.search(text)
        return f"{function[0] if function else ''} {test.id.partition('[')[2]}"

    @cached_property
    def source_statements(self) -> list[StatementFacts]:
        """Those that the tests reach, the most suspicious first."""
        group = self.group
        rows = [row for row in (-group.chances).argsort(kind="stable").tolist() if group.candidates[row]]
        return [group.statements[row] for row in rows if group.spectrum.is_source[row]]

    @cached_property
    def literals(self) -> dict[str, StatementFacts]:
        """The strings that those statements spell out, each with the most suspicious one that does."""
        statements = reversed(self.source_statements)
        return {text: one for one in statements for text in quoted_in(self.group.text(one))}

    @cached_property
    def vocabulary(self) -> Counter[str]:
        """How often each word stands in the Python files that were loaded, the tests among them."""
        sources = filter(None, map(self.code.source, {*self.code.import_lines, *self.code.failing_lines}))
        return Counter(word for source in sources for word in IDENTIFIER.findall(source.text))
