"""The fork server: runs tests again without starting their runner again.

It is a process that has collected the tests and run none. For each request of the session it forks, and the fork
runs the tests.
"""

from __future__ import annotations

import contextlib
import gc
import select
import signal
import threading
import traceback
import warnings
from io import BufferedReader, FileIO
from typing import Callable

from . import event_loop, protocol, system
from .protocol import Effect, RunRequest
from .reporter import Reporter
from .system import os


class ForkServer:
    """Made before the tests are collected, so that it can see what collection leaves behind."""

    def __init__(self, reporter: Reporter, pipes: list[int]) -> None:
        self._reporter = reporter
        self._requests, self._statuses = pipes
        self._own_folder = os.path.dirname(reporter.folder)
        self._open_at_start = {file.number for file in system.open_files(self._own_folder)}
        self._is_detached = False
        self._hang_up = select.poll()  # with no event asked for, it waits until the session closes the pipe
        self._hang_up.register(self._requests, 0)
        self._effects = None
        if reporter.setup.is_confined and reporter.setup.only_serves:
            from .guard import EffectWatcher

            self._effects = EffectWatcher(reporter.recorder.files.root)

    def start(self, run_tests: Callable[[], None], _test_objects: object) -> None:
        """Serve from here or, if this process has tests of its own to run, from a detached fork of it."""
        self._loop = event_loop.idle_loop()
        harmless = self._open_at_start | event_loop.sockets_of(self._loop)
        self._files = [file for file in system.open_files(self._own_folder) if file.number not in harmless]
        # Threads do not survive a fork, and forks would share a connection or a database file.
        if threading.active_count() > 1 or not all(file.is_read_only for file in self._files):
            return
        if self._reporter.setup.only_serves:
            self._announce()
            self._serve(run_tests)
        else:
            with contextlib.suppress(OSError):  # no memory for a fork: the session starts the runner again instead
                self._detach(run_tests)
                self._announce()

    def wait(self) -> None:
        """Hold the runner's clean-up back while forks may need what it has set up."""
        if self._is_detached:
            self._hang_up.poll()

    def _announce(self) -> None:
        if self._effects is None:
            self._reporter.send(protocol.Serving([], []))
            return
        from .swapping import LiveFunctions, imported_files

        root = self._reporter.recorder.files.root
        self._functions = LiveFunctions(root)
        self._reporter.send(protocol.Serving(imported_files(root), self._effects.end_collection()))

    def _detach(self, run_tests: Callable[[], None]) -> None:
        """Fork twice, so that a test which waits for all of its children does not wait for the server."""
        self._reporter.recorder.switch(self._reporter.recorder.segment)
        if (child := self._fork()) == 0:
            try:
                if self._fork() == 0:
                    self._serve(run_tests)
            finally:
                os._exit(0)
        with contextlib.suppress(ChildProcessError):  # the project ignores SIGCHLD
            os.waitpid(child, 0)
        os.close(self._statuses)
        self._is_detached = True

    def _fork(self) -> int:
        recorder = self._reporter.recorder
        recorder.forks_are_children = False
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about threads that only native libraries know of
                return os.fork()
        finally:
            recorder.forks_are_children = True

    def _serve(self, run_tests: Callable[[], None]) -> None:
        self._reporter.recorder.stand_aside()
        gc.freeze()  # or a collection in each fork would touch, and so copy, every page
        for line in BufferedReader(FileIO(self._requests)):
            if (fork := self._fork()) == 0:
                try:
                    self._run(*protocol.decode_request(line), run_tests)
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            if self._effects is not None:
                with contextlib.suppress(OSError):
                    os.killpg(fork, signal.SIGKILL)  # whatever changed code has left running
            os.write(self._statuses, b"%d\n" % status)

    def _run(self, folder: str, request: RunRequest, run_tests: Callable[[], None]) -> None:
        reporter = self._reporter
        os.close(self._statuses)
        for file in self._files:
            system.reopen(file)
        event_loop.renew(self._loop)
        reporter.reopen(folder, request)
        reporter.report_death()
        reporter.recorder.start(must_survive_crash=True)
        reporter.recorder.record_children()
        if self._effects is not None:
            os.setpgid(0, 0)
            self._effects.report_to(lambda kind: reporter.send(Effect(kind)))
        if request.swaps and not self._functions.swap_all(request.swaps):
            reporter.send(Effect("unswappable"))
            return
        run_tests()
