"""Tries a candidate on a few tests: in a fork of a collected session where that can be done, else in a new one."""

import contextlib
import json
import os
import select
import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from faultlens.base.secrets import mask_secrets
from faultlens.execution.confinement import Confinement
from faultlens.execution.processes import ProcessGroup
from faultlens.execution.startup import last_lines
from faultlens.execution.supervisor import probe_environment

_LEAST_SECONDS_TO_COLLECT = 60.0
_SECONDS_OF_GRACE = 5.0
_SECONDS_TO_EXIT = 0.5

Ending = Literal["done", "timeout", "crash", "unswappable"]


@dataclass(frozen=True)
class Swap:
    """New code for one function, which can take the old code's place without the module being imported again."""

    path: str
    line: int  # of the old function, or of its first decorator
    names: tuple[str, ...]  # the classes around it, and then its own
    code: str  # a module that holds only those


@dataclass(frozen=True)
class Candidate:
    path: str
    content: Callable[[], bytes]  # most candidates are refuted before anything needs it
    swap: Swap | None  # None if its effect shows only when the file is imported


@dataclass(frozen=True)
class Trial:
    tests: Sequence[tuple[str, float]]  # each with its limit in CPU seconds; a collector stands for all of its tests
    patience: int = 1  # it ends once this many have failed and none has passed
    strict: bool = False  # it ends at the first failure


@dataclass(frozen=True)
class Outcome:
    passed: tuple[str, ...]
    failed: tuple[str, ...]  # a test that was skipped, was not found or never ended is among them
    ending: Ending


class TrialRunner:
    """One copy of the project, as `base` changes it. It runs one trial at a time."""

    def __init__(self, confinement: Confinement, name: str, base: Mapping[str, bytes]) -> None:
        self._confinement = confinement
        self._workspace = confinement.new_workspace(name)
        self._base = dict(base)
        self._may_fork = sys.platform == "linux"
        self._server: _Server | None = None
        self._is_clean = False
        self._starts_children = False
        self._imported: set[str] = set()
        self._groups: list[ProcessGroup] = []
        self._starting = threading.Lock()
        self._is_busy = False
        self._closed = False

    def run(self, trial: Trial, candidate: Candidate | None = None) -> Outcome:
        """With no candidate, the unchanged code runs."""
        self._is_busy = True
        try:
            return self._in_fork(trial, candidate) or self._in_new_process(trial, candidate)
        finally:
            self._is_busy = False

    def _in_fork(self, trial: Trial, candidate: Candidate | None) -> Outcome | None:
        if not self._may_fork or (candidate and candidate.swap is None):
            return None
        if not (server := self._server or self._start_server()):
            return None
        is_imported = candidate is not None and candidate.path in self._imported
        swap = candidate.swap if candidate and is_imported else None
        # The patched file is written only for those who would read it: a later import, or a child process.
        on_disk = candidate if self._starts_children or not is_imported else None
        if on_disk or not self._is_clean:
            self._lay_out(on_disk)
        events = server.ask({**vars(trial), "swap": swap and vars(swap)}, self._confinement.timeout + _SECONDS_OF_GRACE)
        if not events or "end" not in events[-1]:
            self._stop_server()
        effects = {event["effect"] for event in events if "effect" in event}
        self._is_clean = self._is_clean and not effects
        if "child" in effects and not self._starts_children:
            self._starts_children = True
            return self._in_fork(trial, candidate)
        outcome = _outcome(events, "timeout")
        return None if outcome.ending == "unswappable" else outcome

    def _lay_out(self, candidate: Candidate | None) -> None:
        self._workspace.reset({**self._base, candidate.path: candidate.content()} if candidate else self._base)
        self._is_clean = candidate is None

    def _in_new_process(self, trial: Trial, candidate: Candidate | None) -> Outcome:
        self._lay_out(candidate)
        self._is_clean = False
        group = self._start("once", {"trial": vars(trial)}, [])
        limit = self._seconds_to_collect() + sum(seconds for _, seconds in trial.tests)
        group.wait(limit)
        ending: Ending = "timeout" if group.status() is None else "crash"
        self._end(group)
        replies = self._workspace.temporary / "once" / "replies"
        return _outcome(_events(replies.read_bytes() if replies.is_file() else b""), ending)

    def last_words(self) -> str:
        """Of the latest trial that had a process of its own."""
        log = self._workspace.temporary / "once" / "log"
        return mask_secrets(last_lines(log.read_text("utf-8", "replace"), 1)) if log.is_file() else ""

    def interrupt(self) -> None:
        """From any thread: the trial that is running ends as a crash, and no other starts."""
        with self._starting:
            self._closed = True
            while self._is_busy and self._groups:
                self._groups.pop().kill()

    def close(self) -> None:
        self._stop_server()
        shutil.rmtree(self._workspace.root.parent, ignore_errors=True)

    def _seconds_to_collect(self) -> float:
        return max(_LEAST_SECONDS_TO_COLLECT, self._confinement.timeout)

    def _start(self, name: str, plan: dict[str, Any], descriptors: list[int]) -> ProcessGroup:
        confinement, folder = self._confinement, self._workspace.temporary / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        root = str(confinement.sandbox.seen_root(self._workspace))
        (folder / "plan").write_text(json.dumps({"root": root, "timeout": confinement.timeout, **plan}), "ascii")
        env = probe_environment(folder)
        command = confinement.runner(self._workspace).command(confinement.python.path, "try")
        with self._starting:
            if self._closed:
                raise InterruptedError
            self._groups.append(confinement.start(command, env, self._workspace, folder, descriptors))
            return self._groups[-1]

    def _end(self, group: ProcessGroup) -> None:
        with self._starting:
            if group in self._groups:
                self._groups.remove(group)
                group.kill()

    def _start_server(self) -> "_Server | None":
        self._lay_out(None)
        (their_input, requests), (replies, their_output) = os.pipe(), os.pipe()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            for stack, descriptors in ((theirs, (their_input, their_output)), (ours, (requests, replies))):
                for descriptor in descriptors:
                    stack.callback(os.close, descriptor)
            group = self._start("server", {"pipes": [their_input, their_output]}, [their_input, their_output])
            self._server = _Server(group, requests, replies, ours.pop_all())
        if ready := self._server.listen(10 * self._seconds_to_collect()):
            self._imported = set(ready[-1].get("imported", ()))
        else:
            self._may_fork = False
            self._stop_server()
        return self._server

    def _stop_server(self) -> None:
        if self._server is not None:
            self._server.pipes.close()
            self._server.group.wait(_SECONDS_TO_EXIT)
            self._end(self._server.group)
            self._server = None


@dataclass(frozen=True)
class _Server:
    group: ProcessGroup
    requests: int
    replies: int
    pipes: contextlib.ExitStack

    def ask(self, request: dict[str, Any], silence: float) -> list[dict[str, Any]]:
        try:
            with open(self.requests, "wb", closefd=False) as requests:
                requests.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:
            return []
        return self.listen(silence)

    def listen(self, silence: float) -> list[dict[str, Any]]:
        """The events up to the next `end`, or up to the server's death or silence."""
        received, waiting = bytearray(), select.poll()
        waiting.register(self.replies, select.POLLIN)
        deadline = time.monotonic() + silence
        while not (received.endswith(b"}\n") and received.startswith(b'{"end"', received.rfind(b"\n", 0, -1) + 1)):
            if waiting.poll(1000):
                if not (data := os.read(self.replies, 65536)):
                    break
                received += data
                deadline = time.monotonic() + silence
            elif time.monotonic() > deadline or self.group.status() is not None:
                break
        return _events(bytes(received))


def _events(data: bytes) -> list[dict[str, Any]]:
    events = []
    for line in data.splitlines():
        with contextlib.suppress(ValueError):  # cut short by a kill, or written by the code on trial
            events.append(json.loads(line))
    return [event for event in events if isinstance(event, dict)]


def _outcome(events: list[dict[str, Any]], otherwise: Ending) -> Outcome:
    passed = {event["passed"]: None for event in events if "passed" in event}
    failed = tuple(event["began"] for event in events if "began" in event and event["began"] not in passed)
    return Outcome(tuple(passed), failed, events[-1].get("end", otherwise) if events else otherwise)
