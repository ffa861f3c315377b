"""What the ranking pipeline hands to the reports and to the fitting scripts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.execution.runs import Run, Visit
from faultlens.results.localizations import Localization
from faultlens.results.origins import Origin

if TYPE_CHECKING:
    from faultlens.localization.features import FeatureTable

_MAX_CALLS = 6


@dataclass(frozen=True)
class Tally:
    """How many failing and passing tests ran a statement."""

    failing: int
    passing: int


@dataclass(frozen=True, kw_only=True)
class Investigation:
    """A localization with the data behind it. Its lists go further than `top`."""

    result: Localization
    top: int
    root: Path
    run: Run | None = None
    ran_tests: bool
    ran_program: bool = False  # its tests are command lines, given with `--run` and `--passing`
    uncollected: int = 0  # how many of the failures are files whose tests could not be collected
    setting: str = ""  # "Python 3.12 in .venv, 3.4 s"
    why_no_chances: str | None = None  # a clause; None also where later evidence is the reason
    has_a_favourite: bool = True  # False if for some failure no function stands out
    failed_at: dict[str, tuple[str, int]] = field(default_factory=dict)  # the line of each failing test itself
    tallies: dict[tuple[str, int], Tally] = field(default_factory=dict)  # by path and line
    visits: tuple[Visit, ...] = ()
    value_reasons: frozenset[str] = frozenset()  # those of the suspects' reasons that come from `visits`
    origins: dict[str, Origin] = field(default_factory=dict)  # by test
    table: "FeatureTable | None" = None  # of all failing tests together
    places: Sequence[tuple[str, int]] = ()  # the path and line of each of the table's rows
    units: Sequence[int] = ()  # for each of them, a number that stands for its function

    def shortened(self) -> Localization:
        result, top = self.result, self.top
        groups = tuple(replace(one, functions=one.functions[:top], lines=one.lines[:top]) for one in result.groups)
        return replace(
            result, files=result.files[:top], functions=result.functions[:top], lines=result.lines[:top], groups=groups
        )


def said_of(subject: int | str, reason: str) -> str:
    """A line's reason as its function gives it, or a function's as its lines do. It holds only of its subject."""
    return f"line {subject}: {reason}" if isinstance(subject, int) else f"{subject}: {reason}"


def call_path(calls: Sequence[str]) -> str:
    shown = calls if len(calls) <= _MAX_CALLS else (*calls[:2], "…", *calls[3 - _MAX_CALLS :])
    return f"reached by {' → '.join(shown)}"
