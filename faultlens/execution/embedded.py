"""Records the tests of the pytest process that it is loaded into, and of that one's xdist workers."""

import atexit
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.base.secrets import SECRET_HINT
from faultlens.execution.events import RunLog
from faultlens.execution.file_table import ProjectPaths, read_table, write_for_probe
from faultlens.execution.options import TestCommand
from faultlens.execution.probe.faultlens_probe.protocol import LINES, RunRequest, Setup, decode_setup, encode
from faultlens.execution.probe.faultlens_probe.reporter import Reporter
from faultlens.execution.recording import tidied
from faultlens.execution.runs import Run
from faultlens.execution.scratch import SCRATCH_PREFIX
from faultlens.project.snapshot import Snapshot

if TYPE_CHECKING:
    from faultlens.execution.incremental.increment import Increment

_NO_TIMEOUT = 24 * 3600  # nothing supervises these tests


def reporter_for(folder: str) -> Reporter:
    """One that writes to the `folder` of an EmbeddedRecording."""
    return Reporter(folder, decode_setup(Path(folder, "setup").read_bytes()))


class EmbeddedRecording:
    """The folder for the records of a run that no session has started."""

    def __init__(self, command: TestCommand, *, is_incremental: bool) -> None:
        """`command` is how this pytest could be started again."""
        self.command, self.snapshot = command, (snapshot := Snapshot(command.project))
        self.started = time.time()
        self._started, self._pid = time.monotonic(), os.getpid()
        self._table, self._warnings = read_table(snapshot)
        self._scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX))
        atexit.register(self.close)  # pytest cleans nothing up when a conftest.py cannot be imported
        write_for_probe(self._table, snapshot.root, self._scratch / "files")
        self.folder = self._scratch / "run"
        self.folder.mkdir()
        self.increment: Increment | None = None
        if is_incremental:
            from faultlens.execution.incremental import increment

            self.increment = increment.Increment(command, snapshot, self._table)
            self.increment.plan_for_one_pass()
        reused = self.increment.reuse.tests if self.increment else ()
        setup = Setup(
            RunRequest(None, _NO_TIMEOUT, {LINES: None}), SECRET_HINT, reports_reads=is_incremental, reused=reused
        )
        (self.folder / "setup").write_bytes(encode(setup))

    def run(self) -> Run:
        log = RunLog(self.folder)
        log.catch_up()
        run = log.as_run(ProjectPaths(self.snapshot.root, self._table), (), "")
        run = replace(run, warnings=(*self._warnings, *run.warnings))
        return tidied(self.increment.complete(run) if self.increment else run, time.monotonic() - self._started)

    def close(self) -> None:
        if os.getpid() == self._pid:  # and not in a test's fork
            shutil.rmtree(self._scratch, ignore_errors=True)
