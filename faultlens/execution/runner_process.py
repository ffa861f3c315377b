"""One process of the test runner, from its first run to those that it serves later."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.execution.events import ProcessLog, RunLog
from faultlens.execution.file_table import ProjectPaths
from faultlens.execution.launcher.fork_pipes import ForkPipes
from faultlens.execution.launcher.launching import Launcher
from faultlens.execution.launcher.process_group import ProcessGroup
from faultlens.execution.monitor import follow
from faultlens.execution.options import Progress
from faultlens.execution.probe.faultlens_probe import protocol
from faultlens.execution.probe.faultlens_probe.protocol import Finished, RunRequest, Serving, Setup
from faultlens.execution.runs import Run
from faultlens.project.snapshot import Snapshot

_MAX_OUTPUT_BYTES = 20_000


@dataclass
class RunnerProcess:
    """It may stay on as a server: a fork server if it has `pipes`, and else a trial server."""

    launcher: Launcher
    group: ProcessGroup
    folder: Path
    pipes: ForkPipes | None
    snapshot: Snapshot
    paths: ProjectPaths
    setup: Setup
    log: RunLog  # of its first run
    serving: Serving | None = None
    _process_count: int = 0  # of a trial server, before its first trial
    _endings: dict[tuple[str, ...], object] = field(default_factory=dict)

    def follow(self, until: type, progress: Progress | None = None) -> None:
        """Its first run, up to an event of that type or the end of the process."""
        meter = self.launcher.meter_for(self.group)
        follow(self.log, self.group.status_after, self._abort, progress, until=until, meter=meter)

    def serve(self, request: RunRequest, log: RunLog) -> None:
        """Have it make a later run, which is recorded in `log`."""
        log.folder.mkdir()
        message = protocol.encode((str(log.folder), request))
        if self.pipes is not None:
            self.pipes.send(message)
            follow(log, self.pipes.status_after, self._abort)
        else:
            self._process_count = self._process_count or len(self.group.processes())
            self.group.send(message)
            follow(log, self.group.status_after, self._abort, until=Finished, meter=self.launcher.meter_for(self.group))

    def is_fit_for_more(self, log: RunLog, effects: set[str]) -> bool:
        """A trial server is not if it has died, could not put everything back, or has children left."""
        if self.pipes is not None:
            return True
        if log.latest(Finished) is None or "worn out" in effects:
            return False
        return "child process" not in effects or len(self.group.processes()) <= self._process_count

    def ends_as_before(self, run: Run, tests: tuple[str, ...]) -> bool:
        """For a run of unchanged code. In a trial server, another ending shows that some state was not put back."""
        endings = [(test.id, test.outcome, test.failure and test.failure.raised[0].error) for test in run.tests]
        return self.pipes is not None or self._endings.setdefault(tests, endings) == endings

    def end_input(self) -> None:
        """A server ends when it sees that."""
        self.group.end_input()
        if self.pipes is not None:
            self.pipes.close()

    def output(self) -> str:
        with (self.folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
            return log.read().decode("utf-8", "replace").replace("\r\n", "\n")

    def _abort(self, process: ProcessLog, *, at_once: bool) -> bool:
        return self.launcher.abort(self.group, process.file, at_once=at_once)
