"""Stacks that a test process printed, in terms of the project's files."""

from collections.abc import Iterable
from pathlib import Path

from faultlens.base.secrets import mask_secrets
from faultlens.engine.tracebacks import Frame, Traceback, parse_tracebacks
from faultlens.project.path_matching import PathMatcher


class ProjectPaths:
    """Keeps the frames of a printed stack that lie in the project, or in an installed copy of it."""

    def __init__(self, root: Path, files: list[str]) -> None:
        self._root = root
        self._files = files
        self.copy_folders: set[str] = set()

    def frames(self, frames: Iterable[Frame]) -> tuple[Frame, ...]:
        known, kept = set(self._files), []
        for frame in frames:
            location = (self._root / frame.path).resolve()
            path = location.relative_to(self._root).as_posix() if location.is_relative_to(self._root) else None
            if path not in known and frame.path.startswith(tuple(self.copy_folders)):
                path = PathMatcher(self._files).match(frame.path)
            if path is not None and path in known:
                kept.append(Frame(path, frame.line, frame.function))
        return tuple(kept)

    def tracebacks(self, text: str) -> list[Traceback]:
        """The last few tracebacks in some output that pass through the project, latest first."""
        found = parse_tracebacks(text) if 'File "' in text else []
        placed = [Traceback(self.frames(one.frames), one.error, mask_secrets(one.message)) for one in found[:-4:-1]]
        return [one for one in placed if one.frames]
