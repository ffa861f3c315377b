"""What localization finds."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A statement or a function that may be at fault."""

    path: str
    line: int
    end_line: int
    name: str  # the function, or for a statement the function that holds it
    score: float
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SuspectFile:
    path: str
    score: float


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Suspects at three levels, each best first."""

    files: tuple[SuspectFile, ...] = ()
    functions: tuple[Suspect, ...] = ()
    lines: tuple[Suspect, ...] = ()
