"""The entry point for a program in place of tests. It starts one command as Python would, and reports it as a test.

The process runs no other command and ends as the program would, so each has a clean state and closes its own files.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import os as _shared_os
import runpy
import sys
from collections import deque
from collections.abc import Collection
from io import BufferedReader, FileIO, TextIOWrapper
from time import perf_counter
from types import ModuleType
from typing import Any, NoReturn

from .failures import MAX_TEXT, plain_failure
from .protocol import NOT_FOUND, WRONG_OUTPUT, CommandLine, Finished
from .reporter import Reporter, start_reporting
from .system import os, read_file

_CHARACTERS_AT_ONCE = 1 << 20
_LAST_LINES = 5  # of the output, in a failure's message
_MAX_COMPARED_LINES, _MAX_LINE = 5000, 200


class _Output:
    """Sends one of the process's two streams to a file, so that what its children print is there too."""

    def __init__(self, stream: Any, path: str) -> None:
        self._stream, self._path, self._encoding = stream, path, stream.encoding
        with FileIO(path, "a") as file:
            os.dup2(file.fileno(), stream.fileno())

    def _open(self) -> TextIOWrapper:
        for stream in (sys.stdout, sys.stderr, self._stream):
            with contextlib.suppress(Exception):  # the program has closed or replaced it
                stream.flush()
        return TextIOWrapper(BufferedReader(FileIO(self._path)), self._encoding, "replace")

    def holds(self, text: str) -> bool:
        with self._open() as file:
            window = ""
            while text not in window and (more := file.read(_CHARACTERS_AT_ONCE)):
                window = window[-len(text) :] + more
        return text in window

    def last_lines(self, count: int) -> list[str]:
        with self._open() as file:
            file.seek(max(0, os.stat(self._path).st_size - _CHARACTERS_AT_ONCE))
            return list(deque((line.rstrip() for line in file if line.strip()), count))


class _ProgramRun:
    """One command, from its start to the verdict on it."""

    def __init__(self, reporter: Reporter, program: CommandLine) -> None:
        self._reporter, self._program, self._pid = reporter, program, os.getpid()
        self._stdout = _Output(sys.stdout, os.path.join(reporter.folder, "stdout"))
        self._stderr = _Output(sys.stderr, os.path.join(reporter.folder, "stderr"))

    def run(self, modules_at_start: Collection[str]) -> None:
        self._test = self._reporter.begin(self._program.id, collecting=False, shared=[])
        self._started = perf_counter()
        atexit.register(self._finish)  # it runs after the program's threads and its own handlers
        self._next_exit, _shared_os._exit = _shared_os._exit, self._exit_at_once
        try:
            _start(self._program, self._reporter.recorder.files.root, modules_at_start)
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code not in (None, 0):
                self._finish(self._describe(error))
            raise

    def _exit_at_once(self, status: int) -> NoReturn:
        if status == 0:  # any other is reported as a crash, with its stack
            self._finish()
        self._next_exit(status)

    def _describe(self, error: BaseException) -> dict[str, Any]:
        if isinstance(error, SystemExit) and type(error.__context__).__module__ == "runpy":
            return plain_failure("call", NOT_FOUND, str(error.__context__))
        failure = self._reporter.failure(error, "call")
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            said = self._stderr.last_lines(_LAST_LINES) or self._stdout.last_lines(_LAST_LINES)
            ending = "\n".join([", after printing:", *said]) if said else ""
            failure["raised"][0]["message"] = f"status {error.code}{ending}"[:MAX_TEXT]
        return failure

    def _finish(self, failure: dict[str, Any] | None = None) -> None:
        reporter, test, expected = self._reporter, self._test, self._program.expect
        if os.getpid() != self._pid or reporter.test is None:
            return
        test.seconds = perf_counter() - self._started
        if failure is None and expected and not (self._stdout.holds(expected) or self._stderr.holds(expected)):
            printed = self._stdout.last_lines(_MAX_COMPARED_LINES) or self._stderr.last_lines(_MAX_COMPARED_LINES)
            failure = plain_failure("call", WRONG_OUTPUT, _contrast(expected, printed))
        if failure is not None:
            failure["stderr"] = "\n".join(self._stderr.last_lines(_MAX_COMPARED_LINES))  # it may hold tracebacks
        test.failure = failure
        reporter.end(test)
        reporter.send(Finished(int(failure is not None)))


def _contrast(expected: str, printed: list[str]) -> str:
    """The expected text beside the lines of the output that are most like it."""
    if not printed:
        return f"expected {expected!r}, but nothing was printed"
    count = len(expected.strip().split("\n"))
    passages = ["\n".join(printed[start : start + count]) for start in range(max(1, len(printed) - count + 1))]
    wanted = _pairs(expected)
    closest = max(reversed(passages), key=lambda text: len(wanted & _pairs(text)) / len(wanted | _pairs(text)))
    if len(closest) > count * _MAX_LINE:
        closest = f"{closest[: count * _MAX_LINE]}…"
    return f"expected {expected!r}, but {'it printed' if len(passages) == 1 else 'the closest output is'} {closest!r}"


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(zip(f" {text[:MAX_TEXT]}", text))


def _start(program: CommandLine, root: str, modules_at_start: Collection[str]) -> None:
    with contextlib.suppress(OSError):  # a sandbox may hide a folder outside the project
        os.chdir(os.path.join(root, program.folder))
    if program.stdin is not None:
        with FileIO(program.stdin) as file:
            os.dup2(file.fileno(), 0)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    if program.is_module:
        _import_from(os.getcwd(), modules_at_start)
        sys.argv[:] = ["-m", *program.arguments]
        runpy._run_module_as_main(program.target)  # type: ignore[attr-defined]  # what `python -m` itself calls
        return
    script = os.path.normpath(os.path.join(root, program.target))
    _import_from(os.path.dirname(os.path.realpath(script)), modules_at_start)
    sys.argv[:] = [script if os.path.isabs(program.target) else os.path.relpath(script), *program.arguments]
    vars(main).update(__file__=script, __cached__=None)
    try:
        source = read_file(script)
    except OSError:  # the copy lacks it, or a sandbox hides it
        source = (program.source or "").encode("latin-1")
    exec(compile(source, script, "exec", dont_inherit=True), vars(main))


def _import_from(folder: str, modules_at_start: Collection[str]) -> None:
    """Put the folder first on the import path. A module there hides one that only the probe has loaded."""
    if getattr(sys.flags, "safe_path", False):
        return
    sys.path.insert(0, folder)
    for name in [name for name in sys.modules if name not in modules_at_start]:
        stem = os.path.join(folder, name.partition(".")[0])
        if os.path.isfile(f"{stem}.py") or os.path.isfile(os.path.join(stem, "__init__.py")):
            del sys.modules[name]


def main(modules_at_start: Collection[str]) -> None:
    reporter = start_reporting()
    programs = {program.id: program for program in map(CommandLine._make, reporter.setup.programs)}
    reporter.recorder.start(must_survive_crash=True)
    reporter.recorder.record_children()
    reporter.report_death()
    reporter.collected(list(programs), [])
    reporter.run_requested(programs, lambda name, _: _ProgramRun(reporter, programs[name]).run(modules_at_start))
