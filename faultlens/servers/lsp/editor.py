"""The state of one editor's session: its projects, and the diagnostics and messages that it has been sent."""

import asyncio
import os
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable_lines
from faultlens.project.languages.language import language_of
from faultlens.project.root import find_root
from faultlens.servers.lsp.documents import Document
from faultlens.servers.lsp.findings import diagnostic_of
from faultlens.servers.lsp.projects import OpenProject
from faultlens.servers.lsp.settings import EditorSettings, read_settings

_INSTALLED = {"site-packages", "dist-packages"}


class Editor:
    """It belongs to the event loop."""

    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self.settings = EditorSettings()
        self.projects: dict[Path, OpenProject] = {}
        self._open: dict[str, tuple[OpenProject, str]] = {}  # by URI
        self._lint_worker = ThreadPoolExecutor(1)
        self._findings: dict[str, list[types.Diagnostic]] = {}  # by URI
        self._outdated: dict[OpenProject, None] = {}
        self._linting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()  # the loop keeps only weak references
        self._troubles: dict[OpenProject, set[str]] = {}  # that the user has been told of

    def configure(self, sent: Any) -> None:
        try:
            self.settings = read_settings(sent) or self.settings
        except FaultlensError as error:
            self.say(str(error), types.MessageType.Error)

    def open(self, item: types.TextDocumentItem) -> None:
        """Stubs, installed code and buffers that are no file yet are left alone."""
        file = Path(to_fs_path(item.uri) or "")
        is_source = (
            (item.language_id == "python" and file.suffix != ".pyi") or file.suffix == ".py" or language_of(file.name)
        )
        if file.is_absolute() and is_source and _INSTALLED.isdisjoint(file.parts):
            file = Path(os.path.realpath(file.parent), file.name)
            project = self.project_at(file.parent)
            self._open[item.uri] = project, file.relative_to(project.root).as_posix()
            self.change(item.uri, item.text, item.version)

    def change(self, uri: str, text: str, version: int) -> None:
        if uri in self._open:
            project, path = self._open[uri]
            project.put(uri, path, text, version)
            self.lint(project)

    def close(self, uri: str) -> None:
        if uri in self._open:
            project, path = self._open.pop(uri)
            project.close(path)
            self._findings.pop(uri, None)
            self.server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
            self.publish(project, {path} & project.results.paths if project.results else ())
            self.lint(project)

    def project_at(self, folder: Path) -> OpenProject:
        root, _ = find_root(next(one for one in (folder, *folder.parents) if one.is_dir()))
        if root not in self.projects:
            self.projects[root] = OpenProject(root, self.server.workspace.position_codec, self._lint_worker)
        return self.projects[root]

    def project_of(self, uri: str | None) -> OpenProject:
        """With no URI, that of the editor's folder."""
        if uri in self._open:
            return self._open[uri][0]
        place = Path(os.path.realpath((uri and to_fs_path(uri)) or self.server.workspace.root_path or "."))
        return self.project_at(place)

    def document(self, uri: str) -> tuple[Document, OpenProject] | None:
        if uri not in self._open:
            return None
        project, path = self._open[uri]
        return project.document(path), project

    def lint(self, project: OpenProject) -> None:
        """Keys that are pressed meanwhile lead to one more pass, and not to one each."""
        self._outdated[project] = None
        if self._linting is None or self._linting.done():
            self._linting = asyncio.ensure_future(self._lint_outdated())

    async def _lint_outdated(self) -> None:
        while self._outdated:
            project, _ = self._outdated.popitem()
            paths = list(project.documents)
            for some in filter(None, (paths[-1:], paths[:-1])):  # the file that is being edited does not wait
                if project not in self._outdated:
                    await self._lint_files(project, some)

    async def _lint_files(self, project: OpenProject, paths: list[str]) -> None:
        documents = [project.documents[path] for path in paths]
        findings, troubles = await project.findings(paths)
        for document in (one for one in documents if project.documents.get(one.path) is one):
            own = (finding for finding in findings if finding.path == document.path)
            self._findings[document.uri] = [diagnostic_of(finding, document, project) for finding in own]
            self.publish(project, [document.path])
        told = self._troubles.setdefault(project, set())
        for trouble in set(troubles) - told:
            told.add(trouble)
            self.say(trouble, types.MessageType.Warning)

    def publish(self, project: OpenProject, paths: Iterable[str]) -> None:
        for document in map(project.document, paths):
            diagnostics = list(self._findings.get(document.uri, ()))
            if project.results is not None:
                diagnostics += project.results.diagnostics(document, project.document)
            params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            self.server.text_document_publish_diagnostics(params)

    def say(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        text = printable_lines(mask_secrets(message)).replace("](", "] (")  # VS Code would make a link of that
        self.server.window_show_message(types.ShowMessageParams(kind, text))

    def start(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
