"""What localization finds."""

from collections.abc import Sequence
from dataclasses import dataclass

_TRACED = 10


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
    """A file that may hold the fault."""

    path: str
    score: float


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Suspects at three levels, each best first."""

    files: tuple[SuspectFile, ...] = ()
    functions: tuple[Suspect, ...] = ()
    lines: tuple[Suspect, ...] = ()


def traced(suspects: Sequence[Suspect]) -> list[dict[str, object]]:
    """The first few, as a trace holds them."""
    return [{"path": one.path, "line": one.line, "score": one.score} for one in suspects[:_TRACED]]
