"""What a repair gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from faultlens.results.diagnoses import Diagnosis, ModelUsage
from faultlens.results.diffs import unified_diff
from faultlens.results.findings import Finding
from faultlens.results.suspects import Suspect

Status = Literal["fixed", "partial", "unfixed", "nothing-to-fix"]
Confidence = Literal["high", "medium", "low"]
StopReason = Literal["clean", "no-improvement", "max-iterations", "budget"]


@dataclass(frozen=True, kw_only=True)
class Alternative:
    """A different patch that passes the same tests. It was not given a whole run."""

    path: str
    line: int
    title: str
    code: str  # the changed lines as they would read, with secrets masked
    difference: str | None = None  # a call for which it and the patch behave differently, as a clause


@dataclass(frozen=True, kw_only=True)
class Change:
    """One step of the patch. `line` is where it was made, in the file as the earlier steps had left it."""

    path: str
    line: int
    title: str
    proposer: str
    round: int
    safe: bool  # it cannot change what working code does
    removes_code: bool
    tests: tuple[str, ...] = ()  # those that failed before it and no longer do
    alternatives: tuple[Alternative, ...] = ()
    changes_access_check: bool = False  # by its words, the edited code decides who may do something
    uncertainty: float | None = None  # from 0 to 1, if a model wrote it
    uncertain: bool = False  # above the threshold
    second_opinion: str | None = None  # the model's, on an uncertain change and its rivals
    confidence: Confidence | None = None  # that it is right, and does not only pass; None where that is not judged
    concerns: tuple[str, ...] = ()  # what running it beside today's code has shown, as clauses


@dataclass(frozen=True, kw_only=True)
class Round:
    """One round of a repair. Its problems are failing tests or, where those are the target, findings."""

    number: int
    attempts: int
    problems_before: int
    problems_after: int


@dataclass(frozen=True, kw_only=True)
class FixResult:
    """The result of `fix`: the patch, how it was found, and what still fails with it."""

    root: Path  # the project's root, to which all paths are relative
    status: Status
    stop_reason: StopReason
    applied: bool
    changes: tuple[Change, ...]
    rounds: tuple[Round, ...]
    sandbox: str | None  # None if no test ran
    passed: int  # tests that pass with the patch
    failing: tuple[str, ...]  # tests that fail with it
    flaky: tuple[str, ...]
    findings: tuple[Finding, ...]  # the targeted findings that remain
    suspects: tuple[Suspect, ...]  # statements, for the tests that still fail
    warnings: tuple[str, ...]
    set_aside: tuple[str, ...] = ()  # tests that behave differently in the sandbox, and so have checked no patch
    diagnoses: tuple[Diagnosis, ...] = ()
    reproducing_test: str | None = None  # the path of a test that the model wrote, if the patch adds it
    added_tests: tuple[str, ...] = ()  # test files to which the model added; `passed` does not count its tests
    usage: ModelUsage | None = None
    withheld: tuple[Alternative, ...] = ()  # edits that passed their quick trials, and are likely to be wrong
    _lacks_tests: bool = field(default=False, repr=False, compare=False)  # there are tests, and none could run
    _mended_opinions: tuple[str, ...] = field(default=(), repr=False, compare=False)  # by their ids in a review
    _found: tuple[Finding, ...] = field(repr=False, compare=False)  # the targeted findings at the start
    _files: dict[str, tuple[bytes | None, bytes]] = field(repr=False, compare=False)  # old and new, of those worked on

    @property
    def attempts(self) -> int:
        """How many candidate patches were tried."""
        return sum(one.attempts for one in self.rounds)

    def diff(self) -> bytes:
        """The patch, for `git apply` in `root`. Each file's lines are in that file's encoding."""
        return b"".join(unified_diff(path, old, new) for path, (old, new) in self._files.items())


@dataclass(frozen=True, kw_only=True)
class Generation:
    """The result of `generate`: a module that a model wrote, and how it did in the tests."""

    status: Literal["verified", "unverified"]
    path: str  # of the module, as the tests saw it
    code: str | None  # None unless every test passes with it
    draft: str | None  # otherwise the best attempt, if there was one
    written: bool
    attempts: int  # how often the model was asked for the module
    candidates: int  # how many different modules were tested
    passed: int
    failing: tuple[str, ...]
    uncertainty: float | None
    uncertain: bool
    sandbox: str
    usage: ModelUsage
    warnings: tuple[str, ...]
