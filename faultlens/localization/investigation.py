"""What the ranking pipeline hands to the reports."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from faultlens.execution.second_look import Visit
from faultlens.results.localizations import Localization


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
