"""The session: the one way in which faultlens runs tests, in the project itself or in a sandboxed copy of it."""

import contextlib
import functools
import itertools
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import relative_where_possible
from faultlens.base.secrets import SECRET_HINT
from faultlens.execution.environment import probe_environment
from faultlens.execution.events import RunLog
from faultlens.execution.file_table import ProjectPaths, edited_table, read_table, write_for_probe
from faultlens.execution.interpreter import describe_installation
from faultlens.execution.knowledge import SharedKnowledge
from faultlens.execution.launcher.fork_pipes import ForkPipes
from faultlens.execution.launcher.launching import Launcher, kill_strays
from faultlens.execution.launcher.process_group import ProcessGroup, can_fork
from faultlens.execution.options import Progress, TestCommand, quietly
from faultlens.execution.probe.faultlens_probe import FOLDER_VARIABLE, OWNER_VARIABLE, protocol
from faultlens.execution.probe.faultlens_probe.protocol import Collected, Effect, Finished, Serving, Setup
from faultlens.execution.programs import own_scripts, run_separately
from faultlens.execution.requests import LINES, Observer, Reuse, Selection, Swap, request_for
from faultlens.execution.runner_process import RunnerProcess
from faultlens.execution.runs import FileTable, Run
from faultlens.execution.sandbox.choosing import choose_sandbox
from faultlens.execution.sandbox.confining import Sandbox
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.scratch import scratch_folder
from faultlens.execution.standby import Standby, WaitingRunner, WarmPool, as_waiting
from faultlens.execution.workspace import Inventory, Workspace
from faultlens.project.snapshot import Edits, Snapshot

_SECONDS_TO_EXIT = 10.0  # after its summary, pytest may still be held by a thread that a test left running
_LEAST_FREE_BYTES = 1_000_000


class Session:
    """Runs a project's tests, one run at a time. At the end of its `with`, no process and no file of its own is left.

    Where it can, it keeps a process that has collected the tests, and makes each later run a fork of that. Where
    there is no fork, quick trials share one process, and other runs take a new one from a warm pool.
    """

    def __init__(self, command: TestCommand, progress: Progress = quietly, snapshot: Snapshot | None = None) -> None:
        self.command = command
        self.progress = progress
        self.snapshot = snapshot or Snapshot(command.project)  # what runs unless another is given
        self.sandbox: Sandbox | None = None  # None where the tests run in the project itself
        self.skipped_files: list[str] = []  # test files that are not to be imported
        self.reuse: Reuse | None = None  # set for incremental runs, which also note what each test reads
        self.standby: Standby | None = None  # a process that a run may take, if it reuses tests
        self.matches_parameters_by_position = False  # a test whose parameters an edit has changed keeps its id
        self.collected: Sequence[str] = ()  # the ids of the tests that the latest process found
        self.started = time.time()
        self._inventory: Inventory | None = None
        self._workspace: Workspace | None = None
        self._known = SharedKnowledge()
        self._disk_table = functools.cache(lambda: read_table(self.snapshot, own_scripts(command.runner.programs)))
        self._can_fork = can_fork()
        self._may_serve = not command.runner.programs  # a program does its own imports
        self._pool = WarmPool()
        self._tests_start_children = False
        self._server: RunnerProcess | None = None
        self._processes: list[RunnerProcess] = []
        self._numbers = itertools.count(1)
        self._starting = threading.Lock()
        self._is_running = self._is_interrupted = False

    def in_copy(self, permissions: Permissions | None = None) -> "Session":
        """A session that runs changed code: in a copy of the project, inside the best sandbox that works here."""
        root = self.command.project.root
        installation = describe_installation(self.command.python, root)
        inventory = Inventory(root)
        sandbox = choose_sandbox(installation, inventory, permissions or Permissions())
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
        self._scratch = contextlib.ExitStack()
        with _explained_if_disk_fails():
            self._folder = self._scratch.enter_context(scratch_folder())
        self._launcher = Launcher(self.command.project.root)
        if self._inventory is not None and self.sandbox is not None:
            self._workspace = Workspace(self._inventory, self._folder / "copy")
            if not self.sandbox.can_mount:
                self._workspace.add_repository()
            self._launcher = Launcher(self.sandbox.seen_root(self._workspace), (self._workspace, self.sandbox))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._pool.close()
            if error is None:
                self.end_server()
            else:
                for process in self._processes:
                    process.group.interrupt()
        finally:
            for process in list(self._processes):
                self._end(process, seconds=0)
            if error is not None or self._is_interrupted:
                kill_strays(FOLDER_VARIABLE, f"{self._folder}{os.sep}")
            self._scratch.close()

    @property
    def root(self) -> Path:
        """The project's root as the tests see it."""
        return self._launcher.root

    @property
    def table(self) -> FileTable:
        """The files whose lines are recorded."""
        return self._table_of(self.snapshot)

    def _table_of(self, snapshot: Snapshot) -> FileTable:
        return edited_table(self._disk_table()[0], snapshot, without=self.command.runner.name)

    @property
    def is_forking(self) -> bool:
        return self._server is not None and self._can_fork

    @property
    def has_server(self) -> bool:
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

        Only quick trials may share a process. Only a session in a copy can run an edited `snapshot`, or `swaps` on
        top of it. With `fresh` or a `hash_seed`, the runner starts again, and nothing is forked or shared.
        """
        snapshot = snapshot or self.snapshot
        if self._workspace is None and (snapshot.edits or swaps):
            raise ValueError("Changed code runs only in a copy of the project.")
        self._is_running = True
        try:
            with _explained_if_disk_fails():
                is_servable = tests and not fresh and hash_seed is None and self._can_serve(tests, observers)
                if tests and is_servable and (run := self._run_on_server(tests, snapshot, observers, swaps)):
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

    def end_server(self) -> None:
        """Let the runner clean up what it has set up. A later run may start another server."""
        if self._server is not None:
            self._end(self._server)
            self._server = None

    def stop_serving(self) -> None:
        """For tests that behave differently on a server."""
        self._may_serve = False
        self.end_server()

    def interrupt(self) -> None:
        """From any thread: the run that is going on ends as a crash, and later ones raise InterruptedError."""
        with self._starting:
            self._is_interrupted = True
            if self._is_running:
                for process in self._processes:
                    process.group.kill()

    def _can_serve(self, tests: Selection, observers: Sequence[Observer]) -> bool:
        is_quick_trial = bool(tests.cpu_seconds) and not observers and self.sandbox is not None
        return self._can_fork or (is_quick_trial and not self._known.trials_leave_traces)

    def _run_in_new_process(
        self, tests: Selection | None, snapshot: Snapshot, observers: Sequence[Observer], hash_seed: int | None
    ) -> Run:
        if tests is None:
            self.end_server()
        may_serve = tests is None and self._can_fork and self._may_serve and hash_seed is None and LINES in observers
        process = self._start(tests, snapshot, observers, hash_seed=hash_seed, may_serve=may_serve)
        process.follow(Finished, self.progress if tests is None else None)
        log = process.log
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

    def _run_on_server(
        self, tests: Selection, snapshot: Snapshot, observers: Sequence[Observer], swaps: Sequence[Swap]
    ) -> Run | None:
        """None where a server cannot be had, or cannot show what a new process would."""
        server = self._server_for(snapshot, observers, needs_swaps=bool(swaps))
        if server is None or server.serving is None:
            return None
        left_out = set(server.setup.skipped_files).difference(self.skipped_files)
        if any(name.partition("::")[0] in left_out for name in tests.ids):
            return None
        imported = [swap for swap in swaps if swap.path in server.serving.imported]
        # A file is written only for those who would read it.
        written = (swap for swap in swaps if self._tests_start_children or swap not in imported)
        edits = {**snapshot.edits, **{swap.path: swap.content for swap in written}}
        if self._workspace is not None and server.setup.only_serves:
            self._lay_out(edits, keep=[relative_where_possible(path, self.root) for path in server.serving.made])
            if self._server is None:
                return None
        request = request_for(tests, observers, server.paths.table, self.command.timeout, imported)
        log = RunLog(server.folder / str(next(self._numbers)))
        server.serve(request, log)
        run = self._read(log, server, observers, "")
        shutil.rmtree(log.folder, ignore_errors=True)

        effects = {effect.kind for effect in log.every(Effect)}
        if self._workspace is not None and effects - {"unswappable", "worn out"}:
            self._workspace.may_have_changed()
        if log.went_silent or not log.processes:
            self.stop_serving()
            return None
        if not swaps and not server.ends_as_before(run, tuple(tests.ids)):
            self._known.trials_leave_traces = True
            self.end_server()
            return None
        if not server.is_fit_for_more(log, effects):
            self.end_server()
        if "write to shared file" in effects:  # this run is sound, and the next would see its leavings
            self.stop_serving()
        if "child process" in effects and not self._tests_start_children:
            self._tests_start_children = True
            if imported:
                return self._run_on_server(tests, snapshot, observers, swaps)
        return None if "unswappable" in effects else run

    def _server_for(
        self, snapshot: Snapshot, observers: Sequence[Observer], *, needs_swaps: bool
    ) -> RunnerProcess | None:
        if server := self._server:
            lacks_lines = LINES in observers and LINES.name not in server.setup.request.observers
            if server.snapshot.edits != snapshot.edits or lacks_lines or (needs_swaps and not server.setup.only_serves):
                self.end_server()
        if self._server is None and self._may_serve:
            process = self._start(Selection([]), snapshot, observers, may_serve=True)
            process.follow(Serving)
            self._server, process.serving = process, process.log.latest(Serving)
            if collected := process.log.latest(Collected):
                self.collected = collected.ids
                self._known.learn(collected, snapshot, is_whole_run=False)
            if process.serving is None:
                self.stop_serving()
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
    ) -> RunnerProcess:
        if self._server is not None and self._server.serving is not None and self._server.serving.made:
            self.end_server()  # its forks need files that a new process must not find
        reuse = self.reuse if self.reuse and tests is None else Reuse()
        table, runner = self._table_of(snapshot), self.command.runner
        if self._workspace is not None:
            self._lay_out(snapshot.edits)
            self._workspace.may_have_changed()
            runner = runner.moved(self.command.project.root, self.root)
        if self._known.first_edits is not None:
            runner = runner.for_later_runs()
        command = runner.command(self.command.python.path, explains_failures=bool(observers))
        env = probe_environment(self.command.python, hash_seed)
        if not observers:  # such a run is ours alone, and leaves nothing in the project
            env["PYTHONDONTWRITEBYTECODE"] = "1"
        uses_pool = not self._can_fork and tests is not None and hash_seed is None
        with contextlib.ExitStack() as on_error, self._starting:
            if self._is_interrupted:
                raise InterruptedError
            # A waiting pytest has read its settings, which an edit to any other kind of file may change.
            other_edits = {path: data for path, data in snapshot.edits.items() if not path.endswith(".py")}
            pooled = self._pool.take((command, env, other_edits)) if uses_pool else None
            waiting, folder = pooled or (None, self._new_folder())
            # Only a run that reuses tests is known to have the packages and settings that the standby has loaded.
            if self.standby and reuse.tests and hash_seed is None and may_serve == self._can_fork:
                waiting = self.standby.take(command)
            pipes = waiting.pipes if waiting else ForkPipes() if may_serve and self._can_fork else None
            if unfinished := waiting or pipes:
                on_error.callback(unfinished.close)
            setup = self._setup(tests, snapshot, table, observers, reuse)._replace(
                only_serves=may_serve and tests is not None,
                pipes=pipes.their_ends if pipes else None,
                guard=self.sandbox.guard_rules(self._workspace, folder) if self.sandbox and self._workspace else None,
                programs=runner.programs,
            )
            write_for_probe(table, self.root, folder / "files")
            (folder / "first" / "setup").write_bytes(protocol.encode(setup))
            takes_requests = setup.only_serves and pipes is None
            if waiting:
                group = waiting.release(folder, takes_requests=takes_requests)
            else:
                group = self._launch(command, env, folder, setup.pipes or (), takes_input=takes_requests)
            on_error.pop_all()
            if pipes is not None:
                pipes.handed_over()
            paths, log = ProjectPaths(self.root, table), RunLog(folder / "first")
            self._processes.append(RunnerProcess(self._launcher, group, folder, pipes, snapshot, paths, setup, log))
            if uses_pool:
                self._fill_pool(command, env)
            return self._processes[-1]

    def _setup(
        self, tests: Selection | None, snapshot: Snapshot, table: FileTable, observers: Sequence[Observer], reuse: Reuse
    ) -> Setup:
        reports_reads = self.reuse is not None and LINES in observers
        return Setup(
            request=request_for(tests, observers, table, self.command.timeout),
            is_confined=self.sandbox is not None,
            focus=self.command.focus,
            skipped_files=[*self.skipped_files, *reuse.files],
            order_seed=self._known.order_seed,
            known_ids=self._known.ids_to_restore(snapshot, even_if_edited=self.matches_parameters_by_position),
            secret_hint=SECRET_HINT,
            reports_reads=reports_reads,
            reports_libraries=reports_reads or not self._can_fork,
            reused=reuse.tests,
            first=reuse.first,
            changed=reuse.changed,
            cache_fills=reuse.cache_fills,
            needs_no_workers=reuse.is_short,
        )

    def _new_folder(self) -> Path:
        folder = self._folder / str(next(self._numbers))
        (folder / "first").mkdir(parents=True)
        return folder

    def _launch(
        self, command: list[str], env: dict[str, str], folder: Path, descriptors: Sequence[int], *, takes_input: bool
    ) -> ProcessGroup:
        variables = env | {FOLDER_VARIABLE: str(folder / "first")}
        return self._launcher.start(command, variables, folder, descriptors, takes_input=takes_input)

    def _fill_pool(self, command: list[str], env: dict[str, str]) -> None:
        while self._known.libraries is not None and self._pool.room > 0:
            folder = self._new_folder()
            group = self._launch(*as_waiting(command, env, self._known.libraries), folder, (), takes_input=True)
            self._pool.add(WaitingRunner(command, group), folder)

    def _lay_out(self, edits: Edits, keep: Sequence[str] = ()) -> None:
        assert self._workspace is not None
        try:
            self._workspace.lay_out(edits, keep)
        except PermissionError:  # on Windows, a trial has left a file open in its server
            self.end_server()
            self._workspace.lay_out(edits)

    def _read(self, log: RunLog, runner: RunnerProcess, observers: Sequence[Observer], output: str) -> Run:
        disk = shutil.disk_usage(self._folder)  # some file systems report no size at all
        if disk.total and disk.free < _LEAST_FREE_BYTES:  # any part of the record may be missing
            raise _disk_error("it is full")
        if LINES in observers and any(process.running for process in log.processes):
            kill_strays(OWNER_VARIABLE, f"{log.folder}{os.sep}")  # a killed test has stopped none of its children
        run = log.as_run(runner.paths, observers, output)
        return replace(run, warnings=(*self._disk_table()[1], *run.warnings))

    def _end(self, process: RunnerProcess, seconds: float = _SECONDS_TO_EXIT, keep_folder: bool = False) -> int | None:
        """Returns its exit status, or None if it had to be killed."""
        process.end_input()
        status = process.group.wait(seconds)
        with self._starting:
            self._processes.remove(process)
            process.group.close()
        if not keep_folder:
            shutil.rmtree(process.folder, ignore_errors=True)
        return status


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
