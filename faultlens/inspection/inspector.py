"""The Inspector: the one place that answers questions about code and runs, for people, agents and models."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from faultlens.base.errors import FaultlensError
from faultlens.engine.index.references import possible_references_to, references_to
from faultlens.engine.index.symbols import Symbol
from faultlens.execution.interpreter import Installation, Interpreter, describe_installation
from faultlens.execution.runs import TestRecord
from faultlens.inspection.answering import RunAnswerer, Sessions
from faultlens.inspection.library_source import find_in_libraries
from faultlens.inspection.questions import RunQuestion
from faultlens.llm.code import MaskedCode
from faultlens.results.inspections import Inspection

_SHORTEST_SEARCH = 3
_READ_AS_A_VALUE = ("property", "cached_property", "setter", "deleter")


@dataclass(frozen=True)
class SourceListing:
    """Consecutive lines of a file, with secrets masked."""

    path: str
    line: int
    lines: list[str]


class SymbolUse(NamedTuple):
    """A place that calls, reads or writes a symbol."""

    path: str
    line: int
    user: str  # the dotted name of the function, class or module that it stands in
    is_guessed: bool


def is_a_value(symbol: Symbol) -> bool:
    """Whether it is read and not called, as a constant, an attribute or a property is."""
    is_property = any(name.endswith(_READ_AS_A_VALUE) for name in symbol.decorators)
    return is_property or symbol.kind in ("variable", "attribute", "field")


class Inspector:
    """Answers questions about one snapshot. A question that has no answer raises FaultlensError, with the reason."""

    def __init__(
        self,
        code: MaskedCode,
        python: Callable[[], Interpreter] | None = None,
        sessions: Sessions | None = None,
        recorded: Iterable[TestRecord] = (),
    ) -> None:
        """Without `python` it knows no library, and without `sessions` no test can run. `recorded` tests have run."""
        self.code = code
        self._python = python
        self._runs = RunAnswerer(code, sessions, {test.id: test for test in recorded}, set()) if sessions else None

    @property
    def can_run(self) -> bool:
        return self._runs is not None

    def ask(self, question: RunQuestion) -> Inspection:
        """Runs the test, in a fork of a process that has collected it where that is possible."""
        if self._runs is None:
            raise FaultlensError("No test can run here.", "Read the code instead.")
        return self._runs.answer(question)

    def source(self, path: str, line: int = 1, end_line: int | None = None) -> SourceListing:
        path = self.code.source_path(path)
        lines = self.code.lines(path)
        if not 1 <= line <= min(len(lines), end_line or line):
            raise FaultlensError(f"{path} has no such lines.", f"Give a range within 1 to {len(lines)}.")
        return SourceListing(path, line, lines[line - 1 : end_line])

    def library_source(self, name: str, line: int | None = None, end_line: int | None = None) -> SourceListing:
        """A definition in an installed or standard library, by its dotted name, or other lines of its file."""
        snapshot, found = find_in_libraries(self._installation, name)
        lines = MaskedCode(snapshot, [found.path], may_follow_links=True).lines(found.path)
        first, last = (found.line, found.end_line) if isinstance(found, Symbol) else (1, len(lines))
        first = line or first
        return SourceListing(found.path, first, lines[first - 1 : end_line or (last if first <= last else None)])

    def uses(self, symbol: Symbol) -> list[SymbolUse]:
        """The calls of a function or class, or the places that name a value. Sure ones first, and then by file."""
        graph = self.code.graph
        if is_a_value(symbol):
            uses = [SymbolUse(*place, is_guessed=False) for place in references_to(graph.index, symbol)]
            uses += [SymbolUse(*place, is_guessed=True) for place in possible_references_to(graph.index, symbol)]
        else:
            called = (symbol.name, f"{symbol.name}.__init__")
            uses = [
                SymbolUse(one.path, one.line, one.caller, one.guessed) for one in graph.edges if one.callee in called
            ]
        return sorted(set(uses), key=lambda use: (use.is_guessed, self._is_a_test(use.path), use))

    def search(self, text: str) -> Iterator[tuple[str, int]]:
        """The lines that hold a text, with tests last. They are masked, or a secret could be guessed in pieces."""
        if len(text) < _SHORTEST_SEARCH:
            raise FaultlensError(f"{text!r} is too short a text.", f"Give {_SHORTEST_SEARCH} characters or more.")
        paths = sorted(self.code.paths, key=lambda path: (self._is_a_test(path), path))
        return ((path, n) for path in paths for n, line in enumerate(self.code.lines(path), 1) if text in line)

    def _is_a_test(self, path: str) -> bool:
        return path not in self.code.source_paths

    @cached_property
    def _installation(self) -> Installation:
        if self._python is None:
            raise FaultlensError("The project's interpreter is not known here.", "Read the project's own code.")
        return describe_installation(self._python(), self.code.snapshot.root)
