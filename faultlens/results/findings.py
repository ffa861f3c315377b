"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

LOGIC_BUG = "logic-bug"  # the rule of a model's findings

Severity = Literal["error", "warning", "info"]
Span = tuple[int, int, int, int]  # line, column, end line, end column: from 1, in characters, the end exclusive


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A rewrite that is on offer. One that could change what working code does is not `safe`."""

    title: str
    safe: bool
    reason: str = ""  # why it is not safe, as a clause


@dataclass(frozen=True, kw_only=True)
class FlowStep:
    """One place on the way from where a value is made, such as input or None, to where it does harm."""

    path: str
    line: int
    column: int
    message: str


@dataclass(frozen=True, kw_only=True)
class PanelView:
    """What the reviewers of `review` say about a finding."""

    id: str
    kind: str
    reviewers: tuple[str, ...]  # those who saw it
    consensus: bool  # more than one did
    score: float  # their weights times their confidences, as a share of the weight of all who answered


@dataclass(frozen=True, kw_only=True)
class InTests:
    """What a recorded run says about a finding."""

    verdict: Literal["confirmed", "reached", "not-reached"]  # a test fails there as predicted; one runs it; none does
    test: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A defect at a place in a file, found by a rule or by a model. Lines and columns count from 1."""

    rule: str
    path: str  # relative to the project's root, with `/`
    line: int
    column: int
    end_line: int
    end_column: int  # one past the last character
    severity: Severity
    message: str
    fix: Fix | None = None
    flow: tuple[FlowStep, ...] = ()
    source_line: str = ""  # the text of `line`, with secrets masked
    review: PanelView | None = None
    cell: int | None = None  # in a notebook, counted from 1 over all cells; the lines then count from the cell's start
    in_tests: InTests | None = None
