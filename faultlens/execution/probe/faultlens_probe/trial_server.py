"""The trial server: where there is no fork, runs the quick trials of patches in one process, one after another.

After each trial it puts back the functions' code and the project's shared state. That is less sure than a fork, so it
only screens candidates: whatever is reported has run in a new process.
"""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Iterable
from importlib import invalidate_caches
from io import BufferedReader, FileIO
from typing import Any, Callable

from . import protocol
from .guard import EffectWatcher
from .protocol import Effect, Finished, RunRequest
from .reporter import Reporter
from .shared_state import SharedState
from .swapping import LiveFunctions, imported_files
from .system import os

_MAX_TRIALS = 500  # the runner keeps a report of every test that it has run


class TrialServer:
    """Made before the tests are collected, and before the runner takes the standard input, which brings requests."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._requests = os.dup(0)
        with FileIO(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self._effects = EffectWatcher(reporter.recorder.files.root)

    def start(self, run_tests: Callable[[], None], test_objects: Iterable[Any]) -> None:
        """Returns at the end of its input. `test_objects` are the runner's own that a test may change."""
        reporter, root = self._reporter, self._reporter.recorder.files.root
        self._functions = LiveFunctions(root)
        self._state = SharedState(reporter.recorder.files, with_libraries=False)
        for one in test_objects:
            self._state.add("a test", one)
        self._databases = _open_databases()
        self._threads = threading.active_count()
        gc.freeze()  # later collections need not look at all that was imported
        reporter.send(protocol.Serving(imported_files(root), self._effects.end_collection()))
        with BufferedReader(FileIO(self._requests)) as requests:
            for count, line in enumerate(requests, 1):
                self._try(*protocol.decode_request(line), run_tests)
                if not self._put_back() or count == _MAX_TRIALS:
                    reporter.send(Effect("worn out"))
                reporter.send(Finished(0))

    def wait(self) -> None:
        """Nothing runs beside this process, so its clean-up need not be held back."""

    def _try(self, folder: str, request: RunRequest, run_tests: Callable[[], None]) -> None:
        reporter = self._reporter
        reporter.reopen(folder, request)
        reporter.report_death()
        self._effects.report_to(lambda kind: reporter.send(Effect(kind)))
        invalidate_caches()  # the session may have written files
        if self._functions.swap_all(request.swaps):
            run_tests()
        else:
            reporter.send(Effect("unswappable"))

    def _put_back(self) -> bool:
        """False if something is left that the next trial could notice."""
        self._functions.undo_swaps()
        try:
            self._state.restore()
            return threading.active_count() <= self._threads and not any(one.has_changed() for one in self._databases)
        except Exception:
            return False


class _Database:
    """An SQLite connection that was opened on import. Its rows are out of the shared state's sight."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._writes, self._content = connection.total_changes, hash(tuple(connection.iterdump()))

    def has_changed(self) -> bool:
        """Writes that were rolled back are no change."""
        writes, self._writes = self._writes, self._connection.total_changes
        return writes != self._writes and hash(tuple(self._connection.iterdump())) != self._content


def _open_databases() -> list[_Database]:
    sqlite = sys.modules.get("sqlite3")
    if sqlite is None:
        return []
    databases = []
    for thing in gc.get_objects():
        if issubclass(type(thing), sqlite.Connection):
            with contextlib.suppress(Exception):  # it is closed, or another thread's
                databases.append(_Database(thing))
    return databases
