"""Keeps an Inspector and its test processes between questions, for as long as no file changes."""

import os
from dataclasses import replace

from faultlens.base.paths import real_path
from faultlens.execution.options import Progress, RunOptions, command_for, quietly
from faultlens.execution.runners import PYTEST
from faultlens.execution.workspace import FileStamps, changes_between, file_stamps
from faultlens.inspection.inspector import Inspector
from faultlens.inspection.questions import RunQuestion
from faultlens.inspection.sessions import Confine, SessionsByFile
from faultlens.llm.code import MaskedCode
from faultlens.project.root import StrPath, find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.inspections import Inspection


class WarmInspector:
    """Answers one question after another about a project that may be edited between them. Call `close` at the end."""

    def __init__(
        self, path: StrPath, testing: RunOptions, confine: Confine | None = None, progress: Progress = quietly
    ) -> None:
        self.root = find_project(path).root
        self._testing, self._confine, self._progress = testing, confine, progress
        self._sessions: SessionsByFile | None = None
        self._stamps: FileStamps = {}
        self._inspector: Inspector

    def ask(self, question: RunQuestion) -> Inspection:
        """Paths in the question are relative to the working folder, or else to the project's root."""
        if self._sessions is None or changes_between(self._stamps, self._stamps_now()):
            self._start()
        try:
            return self._inspector.ask(self._seen_from_root(question))
        except KeyboardInterrupt:
            if self._sessions is not None:
                self._sessions.abandon()
            raise
        finally:
            # What a test has written is no reason to start again. An edit of code in the meantime is.
            written = {path: stamp for path, stamp in self._stamps_now().items() if not path.endswith(".py")}
            self._stamps = {path: stamp for path, stamp in self._stamps.items() if path.endswith(".py")} | written
            if self._command.runner.name != PYTEST:  # it may hold a test database that the user's next run needs
                self.close()

    def close(self) -> None:
        if self._sessions is not None:
            self._sessions.close()
            self._sessions = None

    def _start(self) -> None:
        self.close()
        snapshot = Snapshot(find_project(self.root))
        self._command = command_for(snapshot.project, self.root, self._testing)
        self._stamps = self._stamps_now()
        self._sessions = SessionsByFile(self._command, snapshot, self._progress, self._confine)
        code = MaskedCode(snapshot, [*snapshot.files(), *snapshot.scripts()])
        self._inspector = Inspector(code, lambda: self._command.python, self._sessions)

    def _stamps_now(self) -> FileStamps:
        """With the folders of installed packages, which change when one is added or upgraded."""
        home = self._command.python.path.parent.parent
        folders = (*home.glob("lib/*/site-packages"), *home.glob("Lib/site-packages"))
        return file_stamps(self.root) | {str(folder): (folder.stat().st_mtime_ns,) for folder in folders}

    def _seen_from_root(self, question: RunQuestion) -> RunQuestion:
        def moved(text: str, separator: str) -> str:
            path, _, rest = text.partition("::") if separator == "::" else text.rpartition(":")
            if not os.path.isfile(path) or not (file := real_path(path)).is_relative_to(self.root):
                return text
            return file.relative_to(self.root).as_posix() + (separator + rest if rest else "")

        compare = moved(question.compare, "::") if isinstance(question.compare, str) else question.compare
        at = question.at and moved(question.at, ":")
        return replace(question, test=moved(question.test, "::"), at=at, compare=compare)
