"""The protocol between the loop and whatever suggests patches."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Protocol

from faultlens.base.credentials import without_secrets
from faultlens.engine.edits import Edit, apply_edits
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.sources import Source
from faultlens.repair.versions import Version
from faultlens.results.findings import Finding
from faultlens.results.repairs import Alternative, Change
from faultlens.results.suspects import Suspect

_MAX_SHOWN = 200


@dataclass(frozen=True)
class Rejection:
    objection: str
    failures: Sequence[TestRecord] = ()  # as they failed with the proposal


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    """With no `failures`, the findings are the target and nothing will choose between proposals: give one a file."""

    version: Version
    findings: Sequence[Finding]
    failures: Sequence[TestRecord] = ()
    suspects: Sequence[Suspect] = ()  # statements, best first
    run: Run | None = None  # of the version
    rejections: list[Rejection] = field(default_factory=list)  # for the model: it grows while its proposals are read


@dataclass(frozen=True, kw_only=True)
class Proposal:
    proposer: str
    title: str
    source: Source
    edits: tuple[Edit, ...]
    line: int  # in the statement that it is meant to mend
    weight: float = 1.0  # how likely it is, beside others of the same proposer
    safe: bool = False
    removes_code: bool = False
    is_guess: bool = False  # nothing speaks for it unless a test starts to pass
    elsewhere: tuple[Source, ...] = ()  # other files, as they are with it
    settles: tuple[Hashable, ...] = ()  # see Version.settled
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
        lines = [without_secrets(line.strip()) for line in self.between(start, end).split("\n")]
        return " ⏎ ".join(filter(None, lines))[:_MAX_SHOWN]

    def as_change(self, round_number: int, tests: Sequence[str] = (), others: Sequence["Proposal"] = ()) -> Change:
        return Change(
            path=self.source.path,
            line=self.line,
            title=self.title,
            proposer=self.proposer,
            round=round_number,
            safe=self.safe,
            removes_code=self.removes_code,
            tests=tuple(tests),
            alternatives=tuple(
                Alternative(path=one.source.path, line=one.line, title=one.title, code=one.excerpt()) for one in others
            ),
            uncertainty=self.uncertainty,
            uncertain=self.uncertain,
            second_opinion=self.second_opinion,
        )


class Proposer(Protocol):
    name: str

    def propose(self, symptoms: Symptoms) -> Iterable[Proposal]:
        """The likeliest first. The loop stops asking when it has seen enough."""


def edits_between(old: str, new: str) -> tuple[Edit, ...]:
    """Line by line, so that the lines in between keep their own line ends."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = list(accumulate(map(len, before), initial=0))
    return tuple(
        Edit(starts[first], starts[last], "".join(after[new_first:new_last]))
        for action, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes()
        if action != "equal"
    )
