"""Divides the lines that a process runs into segments: one for each test, shared fixture and subtest."""

from __future__ import annotations

import contextlib
import sys

from . import OUTSIDE_TESTS, OWNER_VARIABLE, SEGMENT_MARK
from .files import ProjectFiles
from .journal import Journal, map_words
from .monitoring import MonitoringTracer, free_tool_ids
from .system import os
from .tracer import Tracer


class Recorder:
    """Chooses a tracer, and marks in its journal where each segment begins."""

    def __init__(self, folder: str) -> None:
        self.files = ProjectFiles(os.path.join(os.path.dirname(folder), "files"))
        self.segment = OUTSIDE_TESTS
        self.tracer: Tracer | None = None
        self.is_child = False
        self.forks_are_children = True
        self._records_lines = True
        self._segments = 0
        self._journal = Journal()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def own(self, stem: str, *, records_lines: bool) -> None:
        """Record as the process that runs tests. Its children read the current segment from a shared word."""
        self.stem = stem
        self.is_child = False
        self.segment = OUTSIDE_TESTS
        self._records_lines = records_lines
        if records_lines:
            self._shared_segment = map_words(f"{stem}.segment", 1)
            self._journal.open(f"{stem}.own")
        else:
            self._stop_tracer()

    def stand_aside(self) -> None:
        """In the fork server: keep out of the journal and the segment word of the process that it came from."""
        self.is_child = True
        self._journal.open(os.path.join(os.path.dirname(self.stem), "server"))

    def start(self, *, must_survive_crash: bool) -> None:
        """Start the fastest tracer that will do, unless one that will do is running."""
        if not self._records_lines:
            return
        if self.tracer is None and free_tool_ids():
            self._use(MonitoringTracer(self.files, self._journal))
        if isinstance(self.tracer, MonitoringTracer):
            return
        from .ctracer import CoverageTracer
        from .settrace import SettraceTracer

        if self.tracer is None and not must_survive_crash and sys.gettrace() is None:
            with contextlib.suppress(Exception):
                self._use(CoverageTracer(self.files, self._journal, self._replace_tracer))
        elif isinstance(self.tracer, CoverageTracer) and must_survive_crash:
            self._stop_tracer()
        if self.tracer is None:
            self._use(SettraceTracer(self.files, self._journal))

    def _replace_tracer(self) -> None:
        self.switch(self.segment)
        self.start(must_survive_crash=True)

    def stop(self) -> None:
        self.switch(OUTSIDE_TESTS)
        self._stop_tracer()
        self._records_lines, self._shared_segment = False, memoryview(b"")
        self._journal.close()
        if os.environ.get(OWNER_VARIABLE) == self.stem:
            del os.environ[OWNER_VARIABLE]

    def _stop_tracer(self) -> None:
        if self.tracer is not None:
            self.tracer.stop()
            self.tracer = None

    def _use(self, tracer: Tracer) -> None:
        tracer.start()
        self.tracer = tracer

    def new_segment(self) -> int:
        self._segments += 1
        return self._segments

    def switch(self, segment: int) -> int:
        """Credit the lines from now on to `segment`. Returns the segment that was open."""
        previous, self.segment = self.segment, segment
        if not self._records_lines:
            return previous
        if self.tracer is not None:
            self.tracer.cut()
        self._journal.write(SEGMENT_MARK + segment)
        if not self.is_child:
            self._shared_segment[0] = segment
        return previous

    def follow(self, stem: str) -> None:
        """Record as a child, into whichever segment its owner has open. A server or a pool outlives one test."""
        self.stem = stem
        self.is_child = True
        self._journal.open(f"{stem}.{os.getpid()}-{os.urandom(4).hex()}")
        self.segment = -1
        self.start(must_survive_crash=True)
        assert self.tracer is not None
        self.tracer.marks_imports = True
        self.tracer.watch_functions(self._catch_up)
        self._catch_up()

    def _catch_up(self) -> None:
        if self._shared_segment[0] != self.segment:
            self.switch(self._shared_segment[0])

    def _after_fork(self) -> None:
        if self.forks_are_children and self.tracer is not None:
            self.follow(self.stem)

    def record_children(self) -> None:
        if self._records_lines:
            from .children import reach_children

            os.environ[OWNER_VARIABLE] = self.stem
            reach_children(lambda: self.stem if self.tracer else None)


def record_child(stem: str) -> None:
    recorder = Recorder(os.path.dirname(stem))
    recorder._shared_segment = map_words(f"{stem}.segment")
    recorder.follow(stem)
