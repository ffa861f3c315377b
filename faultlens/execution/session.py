"""The session: the one way in which faultlens runs tests, in the project itself or in a sandboxed copy of it."""

import contextlib
import functools
import itertools
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import SECRET_HINT
from faultlens.execution import launcher
from faultlens.execution.events import ProcessLog, RunLog
from faultlens.execution.file_table import ProjectPaths, edited_table, read_table, write_for_probe
from faultlens.execution.interpreter import describe_installation
from faultlens.execution.launcher import ForkPipes, Launcher, ProcessGroup, kill_strays
from faultlens.execution.monitor import follow
from faultlens.execution.options import Progress, TestCommand, quietly
from faultlens.execution.probe.faultlens_probe import FOLDER_VARIABLE, OWNER_VARIABLE, protocol
from faultlens.execution.probe.faultlens_probe.protocol import Collected, Effect, Finished, Serving, Setup
from faultlens.execution.programs import own_scripts, run_separately
from faultlens.execution.requests import LINES, Observer, Selection, Swap, request_for
from faultlens.execution.runs import Run
from faultlens.execution.sandbox import PROBE_FOLDER, Permissions, Sandbox, choose_sandbox
from faultlens.execution.workspace import SCRATCH_PREFIX, Inventory, Workspace
from faultlens.project.snapshot import Edits, Snapshot

DEFAULT_HASH_SEED = 0  # without a fixed one, sets would be in another order when a test runs again
_SECONDS_TO_EXIT = 10.0  # after its summary, pytest may still be held by a thread that a test left running
_MAX_OUTPUT_BYTES = 20_000
_LEAST_FREE_BYTES = 1_000_000


@dataclass
class _SharedKnowledge:
    """What earlier runs have shown. Sessions that were made from one another share it."""

    ids: dict[str, list[str]] = field(default_factory=dict)  # of each parametrized test, in its first run
    unstable: set[str] = field(default_factory=set)  # those whose ids have changed with no edit
    first_edits: Edits | None = None  # of the first whole run that got as far as its tests
    order_seed: object = None

    def learn(self, collected: Collected, snapshot: Snapshot, *, is_whole_run: bool) -> None:
        if is_whole_run and collected.ids:
            self.ids, self.order_seed = collected.parametrized | self.ids, collected.order_seed
            if self.first_edits is None:
                self.first_edits = snapshot.edits
        if snapshot.edits == self.first_edits:
            self.unstable.update(collected.renamed)

    def ids_to_restore(self, snapshot: Snapshot, *, even_if_edited: bool) -> dict[str, list[str]]:
        """A test whose parameters an edit has changed is another test, and must not pass under the old one's id."""
        if even_if_edited or snapshot.edits == self.first_edits:
            return self.ids
        return {name: self.ids[name] for name in self.unstable}


@dataclass
class _RunnerProcess:
    """One process of the runner, which may stay on as a fork server."""

    group: ProcessGroup
    folder: Path
    pipes: ForkPipes | None
    snapshot: Snapshot
    paths: ProjectPaths
    setup: Setup
    log: RunLog
    serving: Serving | None = None

    def output(self) -> str:
        with (self.folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
            return log.read().decode("utf-8", "replace")


class Session:
    """Runs a project's tests, one run at a time. At the end of its `with`, no process and no file of its own is left.

    Where it can, it keeps a process that has collected the tests, and makes each later run a fork of that.
    """

    def __init__(self, command: TestCommand, progress: Progress = quietly, snapshot: Snapshot | None = None) -> None:
        self.command = command
        self.progress = progress
        self.snapshot = snapshot or Snapshot(command.project)  # what runs unless another is given
        self.sandbox: Sandbox | None = None  # None where the tests run in the project itself
        self.skipped_files: list[str] = []  # test files that are not to be imported
        self.matches_parameters_by_position = False  # a test whose parameters an edit has changed keeps its id
        self.collected: Sequence[str] = ()  # the ids of the tests that the latest process found
        self.started = time.time()
        self._inventory: Inventory | None = None
        self._workspace: Workspace | None = None
        self._known = _SharedKnowledge()
        self._disk_table = functools.cache(lambda: read_table(self.snapshot, own_scripts(command.runner.programs)))
        self._may_fork = launcher.can_fork() and not command.runner.programs  # a program does its own imports
        self._tests_start_children = False
        self._server: _RunnerProcess | None = None
        self._processes: list[_RunnerProcess] = []
        self._numbers = itertools.count(1)
        self._starting = threading.Lock()
        self._is_running = self._is_interrupted = False

    def in_copy(self, permissions: Permissions | None = None) -> "Session":
        """A session that runs changed code: in a copy of the project, inside the best sandbox that works here."""
        root = self.command.project.root
        installation = describe_installation(self.command.python, root)
        inventory = Inventory(root)
        sandbox = choose_sandbox(installation, inventory, launcher.has_namespaces(), permissions or Permissions())
        python = replace(self.command.python, path=installation.executable)
        return self._relative(replace(self.command, python=python), inventory, sandbox)

    def another(self) -> "Session":
        """A session like this one with a copy of its own, for running tests side by side."""
        return self._relative(self.command, self._inventory, self.sandbox)

    def _relative(self, command: TestCommand, inventory: Inventory | None, sandbox: Sandbox | None) -> "Session":
        other = Session(command, self.progress, self.snapshot)
        other._inventory, other.sandbox = inventory, sandbox
        other._known, other._disk_table = self._known, self._disk_table
        return other

    def __enter__(self) -> Self:
        with _explained_if_disk_fails():
            self._scratch = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name).resolve()
        self._launcher = Launcher(self.command.project.root)
        if self._inventory is not None and self.sandbox is not None:
            self._workspace = Workspace(self._inventory, self._folder / "copy")
            if self.sandbox.kind == "guard":
                self._workspace.add_repository()
            self._launcher = Launcher(self.sandbox.seen_root(self._workspace), (self._workspace, self.sandbox))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.end_fork_server()
            else:
                for process in self._processes:
                    process.group.interrupt()
        finally:
            for process in list(self._processes):
                self._end(process, seconds=0)
            if error is not None or self._is_interrupted:
                kill_strays(FOLDER_VARIABLE, f"{self._folder}{os.sep}")
            self._scratch.cleanup()

    @property
    def root(self) -> Path:
        """The project's root as the tests see it."""
        return self._launcher.root

    @property
    def is_forking(self) -> bool:
        return self._server is not None

    def run(
        self,
        tests: Selection | None = None,
        snapshot: Snapshot | None = None,
        observers: Sequence[Observer] = (LINES,),
        *,
        swaps: Sequence[Swap] = (),
        fresh: bool = False,
        hash_seed: int | None = None,
    ) -> Run:
        """Run some tests, or with None all as the runner would, in a process that has run no test before.

        Only a session in a copy can run an edited `snapshot`, or `swaps` on top of it. With `fresh` or a
        `hash_seed`, the runner starts again, and nothing is forked.
        """
        snapshot = snapshot or self.snapshot
        if self._workspace is None and (snapshot.edits or swaps):
            raise ValueError("Changed code runs only in a copy of the project.")
        self._is_running = True
        try:
            with _explained_if_disk_fails():
                may_fork = not fresh and hash_seed is None
                if tests is not None and may_fork and (run := self._run_in_fork(tests, snapshot, observers, swaps)):
                    return run
                if swaps:
                    snapshot = snapshot.with_edits({swap.path: swap.content for swap in swaps})
                run_anew = functools.partial(
                    self._run_in_new_process, snapshot=snapshot, observers=observers, hash_seed=hash_seed
                )
                programs = self.command.runner.programs
                return run_separately(programs, tests, run_anew) if programs else run_anew(tests)
        finally:
            self._is_running = False

    def end_fork_server(self) -> None:
        """Let the runner clean up what it has set up. A later run may start another server."""
        if self._server is not None:
            self._end(self._server)
            self._server = None

    def stop_forking(self) -> None:
        """For tests that behave differently in a fork."""
        self._may_fork = False
        self.end_fork_server()

    def interrupt(self) -> None:
        """From any thread: the run that is going on ends as a crash, and later ones raise InterruptedError."""
        with self._starting:
            self._is_interrupted = True
            if self._is_running:
                for process in self._processes:
                    process.group.kill()

    def _run_in_new_process(
        self, tests: Selection | None, snapshot: Snapshot, observers: Sequence[Observer], hash_seed: int | None
    ) -> Run:
        if tests is None:
            self.end_fork_server()
        may_serve = tests is None and self._may_fork and hash_seed is None and LINES in observers
        process = self._start(tests, snapshot, observers, hash_seed=hash_seed, may_serve=may_serve)
        log, progress = process.log, self.progress if tests is None else None
        follow(log, process.group.status_after, functools.partial(self._abort, process), progress, until=Finished)
        # Without a failure there is nothing to run again, and the verdict is the status with which the runner exits.
        if log.status is None and not log.went_silent and any(one.tests_failed for one in log.processes):
            process.serving = log.latest(Serving)
        if process.serving is not None:
            self._server = process
        else:
            log.status = self._end(process, keep_folder=True)
            log.catch_up()
        run = self._read(log, process, observers, process.output())
        if process.serving is None:
            shutil.rmtree(process.folder, ignore_errors=True)
        if collected := log.latest(Collected):
            self.collected = collected.ids
            self._known.learn(collected, snapshot, is_whole_run=tests is None)
        return run

    def _run_in_fork(
        self, tests: Selection, snapshot: Snapshot, observers: Sequence[Observer], swaps: Sequence[Swap]
    ) -> Run | None:
        """None where a fork cannot be had, or cannot show what a new process would."""
        server = self._server_for(snapshot, observers, needs_swaps=bool(swaps))
        if server is None or server.serving is None or server.pipes is None:
            return None
        imported = [swap for swap in swaps if swap.path in server.serving.imported]
        # A file is written only for those who would read it.
        written = (swap for swap in swaps if self._tests_start_children or swap not in imported)
        edits = {**snapshot.edits, **{swap.path: swap.content for swap in written}}
        if self._workspace is not None and server.setup.only_serves:
            made = [os.path.relpath(path, self._launcher.root) for path in server.serving.made]
            self._workspace.lay_out(edits, keep=made)
        request = request_for(tests, observers, server.paths.table, self.command.timeout, imported)
        log = RunLog(server.folder / str(next(self._numbers)))
        log.folder.mkdir()
        server.pipes.send(protocol.encode((str(log.folder), request)))
        follow(log, server.pipes.status_after, functools.partial(self._abort, server))
        run = self._read(log, server, observers, "")
        shutil.rmtree(log.folder, ignore_errors=True)

        effects = {effect.kind for effect in log.every(Effect)}
        if self._workspace is not None and effects - {"unswappable"}:
            self._workspace.may_have_changed()
        if log.went_silent or not log.processes:
            self.stop_forking()
            return None
        if "write to shared file" in effects:  # this run is sound, and the next would see its leavings
            self.stop_forking()
        if "child process" in effects and not self._tests_start_children:
            self._tests_start_children = True
            if imported:
                return self._run_in_fork(tests, snapshot, observers, swaps)
        return None if "unswappable" in effects else run

    def _server_for(
        self, snapshot: Snapshot, observers: Sequence[Observer], *, needs_swaps: bool
    ) -> _RunnerProcess | None:
        if server := self._server:
            lacks_lines = LINES in observers and LINES.name not in server.setup.request.observers
            if server.snapshot.edits != snapshot.edits or lacks_lines or (needs_swaps and not server.setup.only_serves):
                self.end_fork_server()
        if self._server is None and self._may_fork:
            process = self._start(Selection([]), snapshot, observers, may_serve=True)
            follow(process.log, process.group.status_after, functools.partial(self._abort, process), until=Serving)
            self._server, process.serving = process, process.log.latest(Serving)
            if collected := process.log.latest(Collected):
                self.collected = collected.ids
            if process.serving is None:
                self.stop_forking()
            elif self._workspace is not None:
                self._workspace.is_as_laid_out()  # but for what collection has made, which the forks need
        return self._server

    def _start(
        self,
        tests: Selection | None,
        snapshot: Snapshot,
        observers: Sequence[Observer],
        *,
        may_serve: bool,
        hash_seed: int | None = None,
    ) -> _RunnerProcess:
        if self._server is not None and self._server.serving is not None and self._server.serving.made:
            self.end_fork_server()  # its forks need files that a new process must not find
        folder, root, runner = self._folder / str(next(self._numbers)), self._launcher.root, self.command.runner
        (folder / "first").mkdir(parents=True)
        table = edited_table(self._disk_table()[0], snapshot, without=runner.name)
        write_for_probe(table, root, folder / "files")
        if self._workspace is not None:
            self._workspace.lay_out(snapshot.edits)
            self._workspace.may_have_changed()
            runner = runner.moved(self.command.project.root, root)
        if self._known.first_edits is not None:
            runner = runner.for_later_runs()
        command = runner.command(self.command.python.path, explains_failures=bool(observers))
        with contextlib.ExitStack() as on_error, self._starting:
            pipes = ForkPipes() if may_serve else None
            if pipes is not None:
                on_error.callback(pipes.close)
            setup = Setup(
                request=request_for(tests, observers, table, self.command.timeout),
                only_serves=may_serve and tests is not None,
                pipes=pipes.their_ends if pipes else None,
                is_confined=self.sandbox is not None,
                guard=self.sandbox.guard_rules(self._workspace, folder) if self.sandbox and self._workspace else None,
                focus=self.command.focus,
                skipped_files=self.skipped_files,
                order_seed=self._known.order_seed,
                known_ids=self._known.ids_to_restore(snapshot, even_if_edited=self.matches_parameters_by_position),
                secret_hint=SECRET_HINT,
                programs=runner.programs,
            )
            (folder / "first" / "setup").write_bytes(protocol.encode(setup))
            if self._is_interrupted:
                raise InterruptedError
            env = _environment(folder, hash_seed)
            if not observers:  # such a run is ours alone, and leaves nothing in the project
                env["PYTHONDONTWRITEBYTECODE"] = "1"
            try:
                group = self._launcher.start(command, env, folder, setup.pipes or ())
            except OSError as error:
                raise FaultlensError(
                    f"Cannot start {command[0]}: {error.strerror}.", "Name a working interpreter with --python."
                ) from None
            on_error.pop_all()
            if pipes is not None:
                pipes.handed_over()
            paths, log = ProjectPaths(root, table), RunLog(folder / "first")
            self._processes.append(_RunnerProcess(group, folder, pipes, snapshot, paths, setup, log))
            return self._processes[-1]

    def _abort(self, runner: _RunnerProcess, process: ProcessLog, *, at_once: bool) -> bool:
        return self._launcher.abort(runner.group, process.file, at_once=at_once)

    def _read(self, log: RunLog, runner: _RunnerProcess, observers: Sequence[Observer], output: str) -> Run:
        disk = shutil.disk_usage(self._folder)  # some file systems report no size at all
        if disk.total and disk.free < _LEAST_FREE_BYTES:  # any part of the record may be missing
            raise _disk_error("it is full")
        if LINES in observers and any(process.running for process in log.processes):
            kill_strays(OWNER_VARIABLE, f"{log.folder}{os.sep}")  # a killed test has stopped none of its children
        run = log.as_run(runner.paths, observers, output)
        return replace(run, warnings=(*self._disk_table()[1], *run.warnings))

    def _end(self, process: _RunnerProcess, seconds: float = _SECONDS_TO_EXIT, keep_folder: bool = False) -> int | None:
        """Returns its exit status, or None if it had to be killed."""
        if process.pipes is not None:
            process.pipes.close()
        status = process.group.wait(seconds)
        with self._starting:
            self._processes.remove(process)
            process.group.close()
        if not keep_folder:
            shutil.rmtree(process.folder, ignore_errors=True)
        return status


def _environment(folder: Path, hash_seed: int | None) -> dict[str, str]:
    env = {"PYTHONHASHSEED": str(DEFAULT_HASH_SEED), **os.environ, FOLDER_VARIABLE: str(folder / "first")}
    if hash_seed is not None:
        env["PYTHONHASHSEED"] = str(hash_seed)
    env.pop(OWNER_VARIABLE, None)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(PROBE_FOLDER), env.get("PYTHONPATH"))))
    return env


@contextlib.contextmanager
def _explained_if_disk_fails() -> Iterator[None]:
    try:
        yield
    except InterruptedError:
        raise
    except OSError as error:
        raise _disk_error(error.strerror or str(error)) from None


def _disk_error(reason: str) -> FaultlensError:
    return FaultlensError(
        f"The tests cannot be recorded in the temporary folder: {reason}.",
        "Free some space there, or name another folder in TMPDIR.",
    )
