"""A project's documentation, from the whole down to single lines. With no model, a model's fields are empty."""

from dataclasses import dataclass, field
from pathlib import Path

from faultlens.results.diagnoses import ModelUsage
from faultlens.results.diffs import unified_diff


@dataclass(frozen=True, kw_only=True)
class Entry:
    """The documentation of a class or a function."""

    name: str  # within its file
    kind: str
    line: int
    end_line: int
    signature: str
    doc: str  # the code's own
    calls: tuple[str, ...]
    called_by: tuple[str, ...]
    raises: tuple[str, ...]  # by its own statements
    summary: str = ""  # this and the next two are a model's
    precondition: str = ""
    postcondition: str = ""


@dataclass(frozen=True, kw_only=True)
class Component:
    """The documentation of a file."""

    path: str
    language: str
    doc: str
    entries: tuple[Entry, ...]
    responsibility: str = ""  # this and the next two are a model's
    state: str = ""
    notes: tuple[tuple[int, str], ...] = ()  # on single lines


@dataclass(frozen=True, kw_only=True)
class Documentation:
    """The result of `document`: the project as a whole, and a `Component` for each file."""

    root: Path
    components: tuple[Component, ...]
    dependencies: tuple[tuple[str, str, str], ...]  # a file, another, and "calls", "starts" or "reads"
    overview: str = ""  # this and the next two are a model's
    data_flow: str = ""
    invariants: tuple[str, ...] = ()
    written: tuple[str, ...] = ()  # the files that got docstrings
    usage: ModelUsage | None = None
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # one for each file that could not be written
    _changes: dict[str, tuple[bytes, bytes]] = field(default_factory=dict, repr=False, compare=False)

    def diff(self) -> bytes:
        """The new docstrings as a patch for `git apply`."""
        return b"".join(unified_diff(path, old, new) for path, (old, new) in self._changes.items())
