"""What the three tracers have in common."""

from __future__ import annotations

from types import FrameType
from typing import Callable

from .files import ProjectFiles
from .journal import Journal


class Tracer:
    """Writes each project line to the journal at least once between two calls of `cut`."""

    name = ""

    def __init__(self, files: ProjectFiles, journal: Journal) -> None:
        self.files = files
        self.journal = journal
        self.marks_imports = False  # whether lines run by an import are told apart; only needed inside tests
        self.on_function: Callable[[], None] | None = None

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def cut(self) -> None:
        raise NotImplementedError

    def watch_functions(self, callback: Callable[[], None]) -> None:
        """Call back whenever a project function starts."""
        self.on_function = callback

    def starts_import(self, frame: FrameType) -> bool:
        caller = frame.f_back
        return (
            self.marks_imports
            and frame.f_code.co_name == "<module>"
            and caller is not None
            and caller.f_code.co_filename.startswith("<frozen importlib")
        )
