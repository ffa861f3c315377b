"""The result of `localize`."""

from dataclasses import dataclass

from faultlens.results.causes import Cause, ChangedDependency, ExperimentLog
from faultlens.results.diagnoses import Diagnosis, ModelUsage
from faultlens.results.origins import OriginStep
from faultlens.results.suspects import Ranking, Suspect


@dataclass(frozen=True, kw_only=True)
class Group:
    """Failing tests with one likely cause, and the suspects for it, best first."""

    tests: tuple[str, ...]
    functions: tuple[Suspect, ...]
    lines: tuple[Suspect, ...]
    origin: tuple[OriginStep, ...] = ()  # of the wrong value in one of the tests, from the failed check back
    origin_test: str | None = None
    origin_limit: str | None = None  # why `origin` is empty or was cut short


@dataclass(frozen=True, kw_only=True)
class FailedTest:
    """A failing test, and what it failed with."""

    id: str
    message: str  # the exception and its whole message, then a line `with ...` for each exception chained to it
    polluters: tuple[str, ...] = ()  # earlier tests without which it passes


@dataclass(frozen=True, kw_only=True)
class Localization(Ranking):
    """Where the fault may be: `files`, `functions` and `lines` for all failures together, and `groups` by cause."""

    groups: tuple[Group, ...] = ()
    warnings: tuple[str, ...] = ()
    failed: tuple[FailedTest, ...] = ()
    flaky: tuple[str, ...] = ()
    runner_failure: str | None = None  # why the runner fails, apart from failing tests
    passed: int = 0
    skipped: int = 0
    calibrated: bool = False  # whether a function's score may be read as the chance that it is at fault
    diagnoses: tuple[Diagnosis, ...] = ()  # a model's, at most one for each group
    usage: ModelUsage | None = None
    causes: tuple[Cause, ...] = ()  # only what an experiment has shown
    experiments: ExperimentLog | None = None  # None where no change was tried
    reused: int = 0  # the tests that an incremental run did not run again; `passed` and `skipped` count them
    why_none_reused: str | None = None  # a clause, where an incremental run had to run all tests
    dependencies: tuple[ChangedDependency, ...] = ()  # suspects, known only to an incremental run
