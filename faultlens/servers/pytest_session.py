"""What `pytest --faultlens` does once it is switched on. A fault of ours never changes how the tests end."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from faultlens.base.errors import FaultlensError

if TYPE_CHECKING:
    from faultlens.execution.embedded import EmbeddedRecording
    from faultlens.execution.probe.faultlens_probe.reporter import Reporter

_FOLDER_VARIABLE = "FAULTLENS_WORKERS"  # tells xdist's workers where to record
_CHANGES_NO_OUTCOME = re.compile(r"--faultlens(?:-causes|-incremental)?|-[qv]+|-x|--(?:tb|color)=.*")


def start(config: pytest.Config) -> None:
    if config.known_args_namespace.faultlens_top < 1:
        raise pytest.UsageError("--faultlens-top must be a number from 1.")
    config.pluginmanager.register(_RankingPlugin(config), "faultlens-session")


@contextlib.contextmanager
def _as_an_ordinary_import() -> Iterator[None]:
    """pytest would rewrite every module of a plug-in's package, and the project may treat warnings as errors."""
    finders = list(sys.meta_path)
    sys.meta_path[:] = [one for one in finders if type(one).__name__ != "AssertionRewritingHook"]
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.meta_path[:] = finders + [one for one in sys.meta_path if one not in finders]


class _RankingPlugin:
    """Records the tests of this pytest, and prints a ranking under its summary."""

    def __init__(self, config: pytest.Config) -> None:
        self._recording: EmbeddedRecording | None = None
        self._reporter: Reporter | None = None
        self._problem: str | None = None
        self._variables = dict(os.environ)
        try:
            with _as_an_ordinary_import():
                self._begin(config)
        except (FaultlensError, OSError) as error:
            self._problem = str(error)

    def _begin(self, config: pytest.Config) -> None:
        from faultlens.execution.embedded import EmbeddedRecording, reporter_for
        from faultlens.execution.options import RunOptions, command_for
        from faultlens.execution.probe.faultlens_probe.pytest_hooks import PytestHooks
        from faultlens.project.root import find_project

        folder = os.environ.pop(_FOLDER_VARIABLE, None)
        if folder is None or not os.path.isdir(folder):
            project = find_project(Path.cwd())
            if project.marker is None or not config.rootpath.resolve().is_relative_to(project.root):
                project = find_project(config.rootpath)
            arguments = [
                one for one in map(str, config.invocation_params.args) if not _CHANGES_NO_OUTCOME.fullmatch(one)
            ]
            command = command_for(project, project.root, RunOptions(arguments, sys.executable, runner="pytest"))
            self._recording = EmbeddedRecording(
                command, is_incremental=config.known_args_namespace.faultlens_incremental
            )
            config.add_cleanup(self._recording.close)
            folder = str(self._recording.folder)
        self._reporter = reporter_for(folder)
        config.add_cleanup(self._stop)
        self._reporter.recorder.start(must_survive_crash=False)
        config.pluginmanager.register(PytestHooks(self._reporter), "faultlens-hooks")

    def _stop(self) -> None:
        if self._reporter is not None:
            self._reporter.close()
            self._reporter = None
            os.environ.pop(_FOLDER_VARIABLE, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if self._recording is not None and session.config.pluginmanager.has_plugin("dsession"):
            os.environ[_FOLDER_VARIABLE] = str(self._recording.folder)
        elif self._reporter is not None:
            self._reporter.recorder.record_children()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Iterator[None]:
        """Outermost, so that the ranking comes under pytest's summary."""
        if self._reporter is not None:
            self._reporter.recorder.switch(self._reporter.recorder.segment)
        yield
        self._stop()
        terminal: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        if terminal is None or hasattr(session.config, "workerinput"):
            return
        options = session.config.option
        if session.testsfailed or options.faultlens_incremental:
            terminal.write_sep("=", "faultlens")
            with _as_an_ordinary_import():
                terminal.write(self._report(options, has_failures=bool(session.testsfailed), colour=terminal.hasmarkup))

    def _report(self, options: Any, *, has_failures: bool, colour: bool) -> str:
        import click

        from faultlens.base.text import printable_lines
        from faultlens.localization.embedded import investigate_embedded
        from faultlens.reports.localization.terminal import render

        try:
            if self._recording is None or self._problem:
                return printable_lines(f"No ranking: {self._problem}\n")
            with self._as_at_the_start():
                found = investigate_embedded(
                    self._recording, options.faultlens_top, finds_causes=options.faultlens_causes
                )
            if has_failures and not found.result.failed and not found.result.flaky:
                return "No ranking: the failing tests ran where they could not be recorded.\n"
        except Exception as error:  # the tests may have left any part of this process broken
            return printable_lines(f"No ranking: {error}\nTry `faultlens localize`.\n")
        report = render(found) if colour else click.unstyle(render(found))
        return report + "".join(printable_lines(f"warning: {warning}\n") for warning in found.result.warnings)

    @contextlib.contextmanager
    def _as_at_the_start(self) -> Iterator[None]:
        """Tests that run again must not get the variables that the first run has left."""
        left = dict(os.environ)
        os.environ.clear()
        os.environ.update(self._variables)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(left)
