"""What the three tracers have in common."""

from __future__ import annotations

from types import FrameType
from typing import Callable

from . import IMPORTED_AGAIN
from .files import ProjectFile, ProjectFiles
from .journal import Journal


class Tracer:
    """Writes each project line to the journal at least once between two calls of `cut`."""

    name = ""

    def __init__(self, files: ProjectFiles, journal: Journal) -> None:
        self.files = files
        self.journal = journal
        self.marks_imports = False  # whether lines run by an import are told apart; only needed inside tests
        self.on_function: Callable[[], None] | None = None
        self._imported: set[ProjectFile] = set()

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def cut(self) -> None:
        raise NotImplementedError

    def watch_functions(self, callback: Callable[[], None]) -> None:
        """Call back whenever a project function starts."""
        self.on_function = callback

    def starts_import(self, frame: FrameType, file: ProjectFile) -> bool:
        """Given the frame of a module: whether its lines are to be marked as an import's."""
        if frame.f_back is None or not frame.f_back.f_code.co_filename.startswith("<frozen importlib"):
            return False
        if file in self._imported:
            self.journal.write(IMPORTED_AGAIN + file.offset + 1)
        self._imported.add(file)
        return self.marks_imports
