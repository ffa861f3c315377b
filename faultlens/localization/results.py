"""The outcome of a localization."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from faultlens.execution.second_look import Visit
from faultlens.results.diagnoses import Diagnosis, ModelUsage
from faultlens.results.suspects import Ranking, Suspect


@dataclass(frozen=True, kw_only=True)
class Group:
    """Failing tests with one likely cause, and the suspects for it, best first."""

    tests: tuple[str, ...]
    functions: tuple[Suspect, ...]
    lines: tuple[Suspect, ...]


@dataclass(frozen=True, kw_only=True)
class FailedTest:
    id: str
    message: str
    polluters: tuple[str, ...] = ()  # earlier tests without which it passes


@dataclass(frozen=True, kw_only=True)
class Localization(Ranking):
    """Where the fault may be: `files`, `functions` and `lines` for all failures together, and `groups` by cause."""

    groups: tuple[Group, ...] = ()
    warnings: tuple[str, ...] = ()
    failed: tuple[FailedTest, ...] = ()
    flaky: tuple[str, ...] = ()
    passed: int = 0
    skipped: int = 0
    calibrated: bool = False  # whether a function's score may be read as the chance that it is at fault
    diagnoses: tuple[Diagnosis, ...] = ()  # a model's, at most one for each group
    usage: ModelUsage | None = None


@dataclass(frozen=True)
class Tally:
    """The tests that run a statement."""

    end_line: int
    failing: int
    passing: int
    score: float


@dataclass(frozen=True, kw_only=True)
class Investigation:
    """A localization with what reports show beside it. Its lists go further than `top`."""

    result: Localization
    top: int
    root: Path
    setting: str = ""  # "Python 3.12 in .venv, 3.4 s"
    ran_tests: bool = True
    tallies: dict[str, dict[int, Tally]] = field(default_factory=dict)  # by path and line
    visits: tuple[Visit, ...] = ()

    def shortened(self) -> Localization:
        result, top = self.result, self.top
        groups = tuple(replace(one, functions=one.functions[:top], lines=one.lines[:top]) for one in result.groups)
        return replace(
            result, files=result.files[:top], functions=result.functions[:top], lines=result.lines[:top], groups=groups
        )
