"""Records the tests of the pytest process that it is loaded into, and of that one's xdist workers."""

import atexit
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from faultlens.base.secrets import SECRET_HINT
from faultlens.execution.events import RunLog
from faultlens.execution.file_table import ProjectPaths, read_table, write_for_probe
from faultlens.execution.probe.faultlens_probe.protocol import LINES, RunRequest, Setup
from faultlens.execution.probe.faultlens_probe.reporter import Reporter
from faultlens.execution.recording import tidied
from faultlens.execution.runs import Run
from faultlens.execution.workspace import SCRATCH_PREFIX
from faultlens.project.snapshot import Snapshot

_NO_TIMEOUT = 24 * 3600  # nothing supervises these tests


def reporter_for(folder: str) -> Reporter:
    """One that writes to the `folder` of an EmbeddedRecording."""
    return Reporter(folder, Setup(RunRequest(None, _NO_TIMEOUT, {LINES: None}), SECRET_HINT))


class EmbeddedRecording:
    """The folder for the records of a run that no session has started."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._started, self._pid = time.monotonic(), os.getpid()
        self._table, self._warnings = read_table(snapshot)
        self._scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX))
        atexit.register(self.close)  # pytest cleans nothing up when a conftest.py cannot be imported
        write_for_probe(self._table, snapshot.root, self._scratch / "files")
        self.folder = self._scratch / "run"
        self.folder.mkdir()

    def run(self) -> Run:
        log = RunLog(self.folder)
        log.catch_up()
        run = log.as_run(ProjectPaths(self.snapshot.root, self._table), (), "")
        return tidied(replace(run, warnings=(*self._warnings, *run.warnings)), time.monotonic() - self._started)

    def close(self) -> None:
        if os.getpid() == self._pid:  # and not in a test's fork
            shutil.rmtree(self._scratch, ignore_errors=True)
