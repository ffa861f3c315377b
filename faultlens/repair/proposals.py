"""The protocol between the loop and whatever suggests patches."""

import math
import operator
import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from typing import Any, Protocol

from faultlens.base.secrets import mask_secrets
from faultlens.engine.edits import Edit, apply_edits
from faultlens.engine.syntax.outline import Statement
from faultlens.engine.tracebacks import Traceback
from faultlens.execution.requests import PlainObserver
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.scope import RepairScope
from faultlens.results.findings import Finding
from faultlens.results.repairs import Alternative, Change
from faultlens.results.suspects import Suspect

RANKED_STATEMENTS = 100
_MAX_SHOWN = 200

Marks = dict[Statement, list[Edit]]  # edits that make code call an observer, by a statement of their function


class ValueSource(Protocol):
    """Runs tests to learn about the values in them."""

    may_make_up_inputs: bool  # a made-up path or process id can do harm outside a full sandbox

    def passing_at(self, statements: Sequence[Statement]) -> list[TestRecord]:
        """As many of the passing tests that run these as are quick."""

    def observe(self, tests: Sequence[TestRecord], marks: Marks, observer: PlainObserver) -> list[Any]:
        """What the observer has seen, for each test that ended."""


@dataclass(frozen=True)
class Rejection:
    """Why a model's proposal was not kept."""

    objection: str
    failures: Sequence[TestRecord] = ()  # as they failed with the proposal


@dataclass(frozen=True)
class Symptoms:
    """What is wrong with a snapshot, as a proposer is told it.

    With no `failures`, the findings are the target and nothing will choose between proposals: give one a file.
    """

    scope: RepairScope
    snapshot: Snapshot
    run: Run | None = None
    findings: Sequence[Finding] = ()
    failures: Sequence[TestRecord] = ()
    suspects: Sequence[Suspect] = ()  # statements, best first
    deadline: float = math.inf  # on the monotonic clock
    before_the_changes: Mapping[str, str] = field(default_factory=dict)  # the earlier text of the user's changed files
    values: ValueSource | None = None
    closer_look: Callable[[], Sequence[Suspect]] | None = None  # ranks again, with the values and their origin
    withheld: Sequence[Alternative] = ()  # for the model: what the search has found, and doubts
    rejections: list[Rejection] = field(default_factory=list)  # for the model: it grows while its proposals are read

    @property
    def raised(self) -> list[Traceback]:
        return [one for test in self.failures if test.failure for one in test.failure.raised]

    def source(self, path: str) -> Source | None:
        return self.scope.source(self.snapshot, path)

    def parsed(self, path: str) -> ParsedSource | None:
        return self.scope.parsed(self.snapshot, path)


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A candidate patch."""

    proposer: str
    title: str
    source: Source
    edits: tuple[Edit, ...]
    line: int  # in the statement that it is meant to mend
    weight: float = 1.0  # how likely it is, beside others of the same proposer
    safe: bool = False
    removes_code: bool = False
    is_guess: bool = False  # nothing speaks for it unless a test starts to pass
    subject: str | None = None  # the value whose special case it handles
    elsewhere: tuple[Source, ...] = ()  # other files, as they are with it
    added_tests: tuple[tuple[Source, Source], ...] = ()  # test files, before and after; they check nothing of it
    settles: tuple[Hashable, ...] = ()  # the identities of a model's findings that it answers
    uncertainty: float | None = None
    uncertain: bool = False
    second_opinion: str | None = None

    def patched(self) -> Source:
        """Raises UnfaithfulEdit."""
        return apply_edits(self.source, self.edits)

    def files(self) -> dict[str, bytes]:
        """Raises UnfaithfulEdit."""
        return {source.path: source.data for source in (self.patched(), *self.elsewhere)}

    def between(self, start: int, end: int) -> str:
        """That part of the file, which must hold all of the edits, with them made."""
        pieces = []
        for edit in sorted(self.edits):
            pieces += [self.source.text[start : edit.start], edit.text]
            start = edit.end
        return "".join(pieces) + self.source.text[start:end]

    def excerpt(self) -> str:
        """The lines that it changes, as they would read, on one line."""
        text, last = self.source.text, max(self.edits)
        start = text.rfind("\n", 0, min(self.edits).start) + 1
        end = last.end if text[last.end - 1 : last.end] == "\n" else f"{text}\n".find("\n", last.end)
        lines = [mask_secrets(line.strip()) for line in self.between(start, end).split("\n")]
        return " ⏎ ".join(filter(None, lines))[:_MAX_SHOWN]

    def as_alternative(self) -> Alternative:
        return Alternative(path=self.source.path, line=self.line, title=self.title, code=self.excerpt())

    def as_change(self, round_number: int) -> Change:
        return Change(
            path=self.source.path,
            line=self.line,
            title=self.title,
            proposer=self.proposer,
            round=round_number,
            safe=self.safe,
            removes_code=self.removes_code,
            uncertainty=self.uncertainty,
            uncertain=self.uncertain,
            second_opinion=self.second_opinion,
        )


Proposer = Callable[[Symptoms], Iterator[Proposal]]  # the likeliest first; the loop stops when it has seen enough


def identity(finding: Finding) -> Hashable:
    """What stays the same while edits move a finding."""
    return finding.rule, finding.path, finding.message, finding.source_line.strip()


def edited_lines(text: str, edits: Iterable[Edit]) -> list[int]:
    """The numbers of the lines that the edits change, or that they insert something before."""
    ends = [found.start() for found in re.finditer("\n", text)]
    spans = ((bisect_left(ends, edit.start), bisect_left(ends, max(edit.start, edit.end - 1))) for edit in edits)
    return [line + 1 for first, last in spans for line in range(first, last + 1)]


def edits_between(old: str, new: str) -> tuple[Edit, ...]:
    """Line by line, so that the lines in between keep their own line ends."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = list(accumulate(map(len, before), initial=0))
    # The matcher takes quadratic time on lines that repeat, so it is spared what is the same at either end.
    head = _shared_lines(before, after)
    tail = _shared_lines(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    return tuple(
        Edit(starts[head + first], starts[head + last], "".join(after[new_first:new_last]))
        for action, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes()
        if action != "equal"
    )


def _shared_lines(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, one, other)))
