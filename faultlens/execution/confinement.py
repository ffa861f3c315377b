"""Runs tests on a copy of the project, inside the sandbox."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from faultlens.execution.file_table import survey_files
from faultlens.execution.installation import describe_installation
from faultlens.execution.probe.faultlens_probe.guard import GUARD_VARIABLE
from faultlens.execution.processes import ProcessGroup
from faultlens.execution.recording import record_run
from faultlens.execution.runners import Runner
from faultlens.execution.runs import FileTable, Run
from faultlens.execution.sandbox import choose_sandbox
from faultlens.execution.supervisor import PROBE_FOLDER, Supervisor
from faultlens.execution.watching import Execution, Progress
from faultlens.execution.workers import Worker
from faultlens.execution.workspace import Inventory, Workspace

_WITHHELD = re.compile(r"(?:API_?KEY|_TOKEN)$|^(?:ANTHROPIC|OPENAI)_|^SSH_AUTH_SOCK$|^PYTHONPYCACHEPREFIX$")
_NO_PROCESS = 2**22 + 1  # above Linux's highest pid


class Confinement:
    """Everything that it makes lies in `scratch`. `plain` says how the tests would run without it."""

    def __init__(self, plain: Supervisor, scratch: Path, *, allow_network: bool) -> None:
        self.project = plain.project
        self.timeout = plain.timeout
        self._runner = plain.runner
        self._scratch = scratch
        self.inventory = Inventory(self.project.root, scratch)
        self.installation = describe_installation(plain.python, self.project.root)
        self.python = replace(plain.python, path=self.installation.executable)
        self.workspace = self.new_workspace("whole")
        self.workspace.reset({})
        self.sandbox, self.refusals = choose_sandbox(self.installation, self.workspace, allow_network=allow_network)

    def new_workspace(self, name: str) -> Workspace:
        return Workspace(self.inventory, self._scratch / name)

    def record(self, patched: Mapping[str, bytes], progress: Progress) -> Run:
        """A whole run in a new process, with these files' contents replaced."""
        self.workspace.reset(patched)
        with _ConfinedSupervisor(self, progress) as supervisor:
            run = record_run(supervisor)
        if not all(test.is_collector for test in run.tests):
            self._runner = self._runner.for_later_runs()
        self.workspace.reset(patched)  # so that the run can be read against the files that it ran
        return run

    @contextlib.contextmanager
    def supervising(self, patched: Mapping[str, bytes]) -> Iterator[Supervisor]:
        """For running a few tests, each time in a new process."""
        self.workspace.reset(patched)
        with _ConfinedSupervisor(self, lambda _message: None) as supervisor:
            supervisor.stop_forking()
            yield supervisor
        self.workspace.reset(patched)

    def runner(self, workspace: Workspace) -> Runner:
        root, seen = f"{self.project.root}{os.sep}", f"{self.sandbox.seen_root(workspace)}{os.sep}"
        arguments = [argument.replace(root, seen) for argument in self._runner.arguments]
        return replace(self._runner, arguments=arguments, is_limited=True)

    def start(
        self, command: list[str], env: Mapping[str, str], workspace: Workspace, folder: Path, descriptors: Sequence[int]
    ) -> ProcessGroup:
        """Its output goes to `log` in `folder`, and it may write to that folder's parent."""
        kept = {name: value for name, value in env.items() if not _WITHHELD.search(name)}
        kept.pop("PYTHONDONTWRITEBYTECODE", None)  # it would protect only a copy, and slow every start
        if self.sandbox.kind == "guard":
            kept |= self._guard_variables(workspace, folder.parent)
        else:
            kept["TMPDIR"] = "/tmp"
        wrapped = self.sandbox.wrap(command, workspace, folder.parent)
        return ProcessGroup(wrapped, cwd=workspace.root, env=kept, log=folder / "log", pass_fds=descriptors)

    def _guard_variables(self, workspace: Workspace, writable: Path) -> dict[str, str]:
        """With no mount to do it, the import path must lead to the copy before an editable install is found."""
        root = self.project.root
        entries = (*self.installation.import_path, root / "src")
        copied = [workspace.root / entry.relative_to(root) for entry in entries if entry.is_relative_to(root)]
        given = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        rules = {"writable": [workspace.root, workspace.temporary, writable], "network": self.sandbox.allow_network}
        return {
            "PYTHONPATH": os.pathsep.join(map(str, [PROBE_FOLDER, *filter(Path.exists, copied), *given])),
            GUARD_VARIABLE: json.dumps(rules, default=str),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(workspace.temporary)),
        }


class _SandboxedWorker(Worker):
    @property
    def pid(self) -> int:
        """Its files are named for its pid in the sandbox, which out here would be some other process."""
        events = str(self.stem.with_suffix(".events").resolve())
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                is_named_so = re.search(
                    rf"^NSpid:(?:\t\d+)+\t{int(self.stem.name)}$", status.read_text("latin-1"), re.M
                )
                if is_named_so and events in map(os.path.realpath, status.with_name("fd").iterdir()):
                    return int(status.parent.name)
        return _NO_PROCESS


class _SandboxedExecution(Execution):
    _worker_type = _SandboxedWorker


class _ConfinedSupervisor(Supervisor):
    def __init__(self, confinement: Confinement, progress: Progress) -> None:
        self._confinement = confinement
        workspace, sandbox = confinement.workspace, confinement.sandbox
        if sandbox.kind != "guard":
            self._execution_type = _SandboxedExecution
        project = replace(confinement.project, root=sandbox.seen_root(workspace))
        super().__init__(project, confinement.python, confinement.runner(workspace), confinement.timeout, progress)

    def _survey(self) -> tuple[FileTable, list[str]]:
        return survey_files(replace(self.project, root=self._confinement.workspace.root))

    def _launch(self, command: list[str], env: dict[str, str], folder: Path, descriptors: list[int]) -> ProcessGroup:
        return self._confinement.start(command, env, self._confinement.workspace, folder, descriptors)
