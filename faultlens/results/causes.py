"""What experiments have shown about a failure."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Place:
    """Some lines of one of today's files. Where lines were only deleted, it is the line after them."""

    path: str
    line: int
    end_line: int


@dataclass(frozen=True, kw_only=True)
class GuiltyHunk:
    """One change that breaks tests, at its place in today's files."""

    path: str
    line: int
    removed: tuple[str, ...]
    added: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Why some tests fail, as an experiment has shown it."""

    kind: Literal["change", "commit", "pollution"]
    tests: tuple[str, ...]
    summary: str
    commit: str | None = None
    places: tuple[Place, ...] = ()
    hunks: tuple[GuiltyHunk, ...] = ()
    details: tuple[str, ...] = ()  # further sentences, such as what the changed code returned before


@dataclass(frozen=True, kw_only=True)
class ChangedDependency:
    """An installed package whose version has changed since some tests passed, and which their failures pass through."""

    name: str
    before: str | None  # None if it was not installed
    now: str | None
    tests: tuple[str, ...]
    place: Place  # where the first of them uses it


@dataclass(frozen=True, kw_only=True)
class ExperimentLog:
    """How much was tried in the search for a change to blame, and what came of it apart from causes."""

    count: int = 0
    seconds: float = 0.0
    sandbox: str | None = None  # "bubblewrap", "unshare", "landlock", "seatbelt" or "guard"
    cleared: tuple[str, ...] = ()  # the tests that fail in the same way without the changes
    notes: tuple[str, ...] = ()  # what was cleared, and what the experiments could not do or did not get to
    not_cured: tuple[str, ...] = ()  # the tests that do not pass without the changes either, however they end
