"""What localization finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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
    # These two are from a failing test, and are known only for the top statements of a live run.
    values: Mapping[str, str] = field(default_factory=dict, hash=False)  # the text of each expression's value
    call_path: tuple[str, ...] = ()  # the project's functions on the stack, outermost first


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


def innermost(functions: Iterable[Suspect], path: str, line: int) -> Suspect | None:
    """The one that holds the line. A function may stand inside another."""
    holders = (one for one in functions if one.path == path and one.line <= line <= one.end_line)
    return max(holders, key=lambda one: one.line, default=None)


def traced(suspects: Sequence[Suspect]) -> list[dict[str, object]]:
    """The first few, as a trace holds them."""
    return [{"path": one.path, "line": one.line, "score": one.score} for one in suspects[:_TRACED]]
