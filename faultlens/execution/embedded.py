"""Records the tests of the pytest process that it is loaded into, and of that one's xdist workers."""

import atexit
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from faultlens.execution.file_table import survey_files, write_for_probe
from faultlens.execution.probe.faultlens_probe.observer import Observer
from faultlens.execution.project_paths import ProjectPaths
from faultlens.execution.recording import assemble_run
from faultlens.execution.results import read_results
from faultlens.execution.runs import Run
from faultlens.execution.watching import Execution
from faultlens.project.root import Project

_PLAN: dict[str, Any] = {"timeout": 24 * 3600}  # nothing supervises these tests


def observe(folder: str) -> Observer:
    """A pytest plug-in that writes to the `folder` of an EmbeddedRecording."""
    return Observer(folder, _PLAN)


class EmbeddedRecording:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._started, self._pid = time.monotonic(), os.getpid()
        self._table, self._warnings = survey_files(project)
        self._scratch = Path(tempfile.mkdtemp(prefix="faultlens-"))
        atexit.register(self.close)  # pytest cleans nothing up when a conftest.py cannot be imported
        write_for_probe(self._table, project.root, self._scratch / "files")
        self.folder = self._scratch / "run"
        self.folder.mkdir()

    def run(self) -> Run:
        execution = Execution(self.folder, _PLAN["timeout"])
        execution.catch_up()
        results = read_results(execution, ProjectPaths(self.project.root, list(self._table.offsets)))
        tests = results.tests.values()
        return assemble_run(self._table, results, tests, results.import_time, self._warnings, self._started)

    def close(self) -> None:
        if os.getpid() == self._pid:  # and not in a test's fork
            shutil.rmtree(self._scratch, ignore_errors=True)
