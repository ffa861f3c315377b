"""The files of a project as one value: the disk or a git revision, with edits laid over it."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from faultlens.project import git, sources
from faultlens.project.discovery import Discovery, discover, is_source_path
from faultlens.project.root import Project
from faultlens.project.sources import Source, UnusableSource

Edits = Mapping[str, bytes | None]  # a path, relative to the root with `/`, and its content; None deletes the file

_SHEBANG = re.compile(rb"#!.*(?:\bpython|\bpypy|\buv run)")


class Snapshot:
    """A project's files as they are on disk, except for those in `edits`.

    A revision is held as the edits that turn the disk into it, so whoever handles `edits` handles revisions too.
    Nothing here writes. The disk is listed once, when first asked, and read each time.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.edits: Edits = MappingProxyType({})
        self._on_disk = functools.cache(lambda: discover(project))

    @property
    def root(self) -> Path:
        return self.project.root

    def with_edits(self, edits: Edits) -> "Snapshot":
        """This snapshot with more edits on top."""
        return self._replacing({**self.edits, **edits})

    def at_revision(self, revision: str) -> "Snapshot":
        """The project as it was at a branch, tag or commit, without this snapshot's edits.

        Source files that git does not track are left out. Other untracked files, such as built extensions, stay, as
        they would in a checkout, and so do links and submodules.
        """
        edits = git.edits_towards(self.root, git.resolve(self.root, revision))
        listed = self._on_disk()
        untracked = git.untracked_files(self.root).intersection(listed.files + listed.foreign)
        return self._replacing(dict.fromkeys(sorted(untracked)) | edits)

    def files(self) -> tuple[str, ...]:
        """The Python files, sorted. `discovery` also has those of other languages, and the warnings."""
        return self.discovery.files

    def scripts(self) -> tuple[str, ...]:
        """The files with no suffix whose first line names Python as their interpreter."""
        return tuple(path for path in self.discovery.without_suffix if _SHEBANG.match(self._start_of(path)))

    @functools.cached_property
    def discovery(self) -> Discovery:
        listed = self._on_disk()
        if not self.edits:
            return listed
        added = {p for p in self.edits if not os.path.lexists(self.root / p) and is_source_path(self.project, p)}
        paths = {*listed.files, *listed.foreign, *listed.without_suffix, *added}
        return Discovery.of((path for path in paths if self.edits.get(path, b"") is not None), listed.skipped)

    def exists(self, path: str) -> bool:
        return self.edits[path] is not None if path in self.edits else os.path.isfile(self.root / path)

    def read_bytes(self, path: str) -> bytes:
        """Any file's content. Raises UnusableSource if it is missing, unreadable or too large."""
        if path not in self.edits:
            return sources.read_bytes(self.root, path)
        if (data := self.edits[path]) is None:
            raise UnusableSource("it has been deleted")
        return data

    def source(self, path: str) -> Source:
        """A file as text. Raises UnusableSource also if it cannot be decoded."""
        return sources.decode_source(path, self.read_bytes(path))

    def _start_of(self, path: str) -> bytes:
        if path in self.edits:
            return self.edits[path] or b""
        try:
            with open(self.root / path, "rb") as file:
                return file.read(200)
        except OSError:
            return b""

    def _replacing(self, edits: dict[str, bytes | None]) -> "Snapshot":
        edited = Snapshot(self.project)
        edited.edits = MappingProxyType(edits)
        edited._on_disk = self._on_disk
        return edited
