"""The answer to a question about one test's run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from faultlens.results.causes import Place
from faultlens.results.origins import OriginStep


@dataclass(frozen=True, kw_only=True)
class Hit:
    """One time that a statement was about to run."""

    path: str
    line: int
    number: int  # among the times that were counted, from 1
    values: Mapping[str, str]  # by expression or variable
    call_path: tuple[str, ...]  # the project's functions on the stack, outermost first


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call of a function. It has neither `returned` nor `raised` if it never ended."""

    function: str
    number: int  # in the order in which the calls began, from 1
    arguments: Mapping[str, str]
    returned: str | None
    raised: str | None  # the name of the exception's class
    yielded: tuple[str, ...]  # the first ten items of a generator
    changed: Mapping[str, str]  # the arguments that it has changed, as they were when it returned


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """How a test ended, and what was seen in it."""

    test: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str | None = None  # the first line of its failure
    failed_at: Place | None = None  # the statement of the test that failed
    failed_code: str | None = None
    hits: tuple[Hit, ...] = ()
    hit_count: int = 0  # with those that are not listed
    calls: tuple[Call, ...] = ()
    call_count: int = 0
    origin: tuple[OriginStep, ...] = ()
    compared: "Inspection | None" = None  # the answer to the same question in another test
    notes: tuple[str, ...] = ()  # why the answer is empty or cut, or may mislead
