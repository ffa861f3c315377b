"""A project of which the editor has files open: their findings, kept up to date, and the last run of its tests."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pygls.workspace import PositionCodec

from faultlens.base.errors import FaultlensError
from faultlens.project.root import find_project
from faultlens.results.findings import Finding
from faultlens.results.repairs import FixResult
from faultlens.rules.linter import LintRun
from faultlens.rules.live import LiveLinter
from faultlens.servers.lsp.documents import Document, saved_text

if TYPE_CHECKING:
    from faultlens.engine.code_graph import CodeGraph
    from faultlens.servers.lsp.shown_results import ShownResults

_T = TypeVar("_T")


class OpenProject:
    """It belongs to the event loop. The linter lives in the one thread of `worker`, so typing never waits for it."""

    def __init__(self, root: Path, codec: PositionCodec, worker: Executor) -> None:
        self.root = root
        self.documents: dict[str, Document] = {}  # the open ones by path, the one edited last at the end
        self.results: ShownResults | None = None
        self.patch: FixResult | None = None  # verified, and not yet applied
        self.graph: asyncio.Future[CodeGraph] | None = None
        self._codec, self._worker = codec, worker
        self._linter: LiveLinter | None = None
        self._disk_version = self._linted_version = 0

    def put(self, uri: str, path: str, text: str, version: int) -> None:
        if self.documents.pop(path, None) is None:
            self.reload()
        self.documents[path], self.graph = Document(uri, path, text, version, self._codec), None

    def close(self, path: str) -> None:
        self.documents.pop(path, None)
        self.reload()

    def reload(self) -> None:
        """The files on disk or the settings may have changed."""
        self._disk_version += 1
        self.graph = None

    def buffers(self) -> dict[str, bytes]:
        return {path: document.data for path, document in self.documents.items()}

    def document(self, path: str) -> Document:
        """From the disk, if it is not open."""
        if path in self.documents:
            return self.documents[path]
        return Document((self.root / path).as_uri(), path, saved_text(self.root, path), None, self._codec)

    def unsaved(self) -> list[str]:
        return [path for path, document in self.documents.items() if document.edits_to(saved_text(self.root, path))]

    async def findings(self, paths: Sequence[str]) -> tuple[list[Finding], list[str]]:
        """In these open files as they are now, and what the linter could not do."""
        try:
            return await self.with_lint(paths, lambda run, findings: (findings, [*run.errors, *run.warnings]))
        except FaultlensError as error:
            return [], [f"{error.cause} {error.next_step}"]

    async def with_lint(self, paths: Sequence[str], use: Callable[[LintRun, list[Finding]], _T]) -> _T:
        """`use` is called in the linter's thread, with the findings that no baseline hides."""
        buffers, version = self.buffers(), self._disk_version

        def work() -> _T:
            if self._linter is None or version != self._linted_version:
                self._linter = None  # so that there are never two in memory
                self._linter, self._linted_version = LiveLinter(find_project(self.root), buffers), version
            run = self._linter.run(buffers, paths)
            return use(run, self._linter.not_accepted(run.findings))

        return await asyncio.get_running_loop().run_in_executor(self._worker, work)
