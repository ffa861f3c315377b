"""Reads what the probe has written about a run, and turns it into a `Run`."""

import json
import os
import re
import signal
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets, remember_secrets
from faultlens.engine.data_files import kind_of
from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.file_table import ProjectPaths
from faultlens.execution.journals import read_segments
from faultlens.execution.launcher.launching import ran_out_of_cpu_time
from faultlens.execution.probe.faultlens_probe import protocol
from faultlens.execution.probe.faultlens_probe.protocol import Began, Collected, Ended, Event, ImportedCopy, Started
from faultlens.execution.requests import Observer
from faultlens.execution.runs import (
    CRASH,
    HANG,
    OUTSIDE_ANY_TEST,
    Block,
    Execution,
    Failure,
    OpenedFile,
    Run,
    TestRecord,
    each_once,
)

_Event = TypeVar("_Event")

_STACK_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([89a-f][0-9a-f])|u([0-9a-f]{4})|U([0-9a-f]{8}))")


@dataclass
class ProcessLog:
    """The events of one process that runs tests."""

    file: Path
    facts: list[Event] = field(default_factory=list)  # all but the beginnings and ends of tests
    ended: list[tuple[Began, Ended]] = field(default_factory=list)
    opened: defaultdict[str, list[OpenedFile]] = field(default_factory=lambda: defaultdict(list))  # by test or file
    opened_on_import: list[OpenedFile] = field(default_factory=list)
    reads: list[tuple[str, protocol.Read]] = field(default_factory=list)  # each with its test
    running: Began | None = None
    running_since: float = 0.0
    aborted_after: float | None = None  # the limit that `running` went past
    is_gone: bool = False  # it is dead, and its pid may be another process by now
    tests_done: int = 0
    tests_failed: int = 0
    _bytes_read: int = 0

    def catch_up(self) -> bool:
        """Take in new events; false if there are none."""
        with open(self.file, "rb", buffering=0) as file:
            file.seek(self._bytes_read)
            whole_lines = file.read().rpartition(b"\n")[0]
        if not whole_lines:
            return False
        self._bytes_read += len(whole_lines) + 1
        try:
            rows = json.loads(b"[" + whole_lines.replace(b"\n", b",") + b"]")
            events = [protocol.EVENT_TYPES[kind](*fields) for kind, fields in rows]
        except (ValueError, TypeError, KeyError):
            events = [protocol.Stopped("The record of the run is damaged.")]
        for event in events:
            self._take(event)
        return True

    def _take(self, event: Event) -> None:
        if isinstance(event, Began):
            self.running, self.running_since, self.aborted_after = event, time.monotonic(), None
        elif isinstance(event, Ended) and self.running:
            self.ended.append((self.running, event))
            self.tests_done += not self.running.collecting
            self.tests_failed += event.outcome == "failed"
            self.running = None
        elif isinstance(event, protocol.Opened):
            self._take_opened(OpenedFile(event.path, Frame(*event.by) if event.by else None))
        elif isinstance(event, protocol.Read):
            self.reads.append(
                (self.running.id if self.running and not self.running.collecting else OUTSIDE_ANY_TEST, event)
            )
        elif isinstance(event, Started) and event.version != protocol.VERSION:
            raise FaultlensError("The tests loaded the probe of another faultlens.", "Take it off PYTHONPATH.")
        else:
            self.facts.append(event)

    def _take_opened(self, opened: OpenedFile) -> None:
        if kind_of(opened.path) is None:
            return
        if self.running is not None:
            self.opened[self.running.id].append(opened)
        if self.running is None or self.running.collecting:
            self.opened_on_import.append(opened)

    def last_stack(self) -> str:
        """What it wrote as it died."""
        return self.file.with_suffix(".stack").read_text("utf-8", "replace")


class RunLog:
    """The events of one run: those of a runner's process with its xdist workers, or of one request to a server."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[ProcessLog] = []
        self.status: int | None = None  # with which the process ended
        self.went_silent = False
        self.ran_out_of_memory = False  # and was killed for it

    def catch_up(self) -> bool:
        """Take in new events; false if there are none."""
        known = {process.file.name for process in self.processes}
        new = [name for name in os.listdir(self.folder) if name.endswith(".events") and name not in known]
        self.processes += [ProcessLog(self.folder / name) for name in sorted(new)]
        return sum(process.catch_up() for process in self.processes) > 0

    def every(self, kind: type[_Event]) -> list[_Event]:
        return [event for process in self.processes for event in process.facts if isinstance(event, kind)]

    def latest(self, kind: type[_Event]) -> _Event | None:
        return next(reversed(self.every(kind)), None)

    def as_run(self, paths: ProjectPaths, observers: Sequence[Observer], output: str) -> Run:
        """Its tests are in the order in which they ran. `output` is the end of what the runner printed."""
        paths.copy_folders.update(copy.folder for copy in self.every(ImportedCopy) if copy.is_identical)
        sequences, import_time = [], []
        for process in self.processes:
            tests, other_lines = self._records(process, paths, observers)
            sequences.append(tests)
            import_time += other_lines
        started, collected, finished = self.latest(Started), self.latest(Collected), self.latest(protocol.Finished)
        stops = [event.reason for event in self.every(protocol.Stopped)]
        reads: dict[str, set[protocol.Read]] = {}
        for test, read in (pair for process in self.processes for pair in process.reads):
            reads.setdefault(test, set()).add(read)
        execution = Execution(
            collected=collected and tuple(collected.ids),
            found=tuple(collected.found) if collected else (),
            reads=reads,
            libraries=tuple(collected.libraries) if collected else (),
            cache_fills=frozenset(event.position for event in self.every(protocol.CacheFill)),
            deselected=collected.deselected if collected else 0,
            sequences=tuple(tuple(test.id for test in tests) for tests in sequences),
            status=finished.status if finished and self.status is None else self.status,
            stopped=mask_secrets(stops[0]) if stops else "",
            output=output,
            imports_copy=bool(self.every(ImportedCopy)),
        )
        return Run(
            table=paths.table,
            tests=tuple({test.id: test for tests in sequences for test in tests}.values()),
            import_time=tuple(import_time),
            test_files=tuple(sorted(collected.test_files)) if collected else (),
            test_patterns=tuple(collected.test_patterns or ()) if collected else (),
            python=started.python if started else "",
            tracer=collected.tracer if collected else "",
            warnings=_copy_warnings(self.every(ImportedCopy)),
            opened_on_import=each_once(one for process in self.processes for one in process.opened_on_import),
            execution=execution,
        )

    def _records(
        self, process: ProcessLog, paths: ProjectPaths, observers: Sequence[Observer]
    ) -> tuple[list[TestRecord], list[Block]]:
        """Its tests and failed collectors, the one that it died in among them; and the lines that none of them ran."""
        segments = read_segments(process.file.with_suffix(""), paths.table)
        records, used = [], set()

        def blocks(numbers: list[int]) -> tuple[Block, ...]:
            used.update(numbers)
            return tuple(segments.lines[number] for number in numbers if number in segments.lines)

        for began, ended in process.ended:
            if ended.failure or not began.collecting:
                test = TestRecord(
                    id=began.id,
                    outcome=ended.outcome,
                    seconds=ended.seconds,
                    blocks=blocks(ended.segments),
                    place=ended.place and (ended.place[0], ended.place[1]),
                    failure=read_failure(ended.failure, paths) if ended.failure else None,
                    passed_parts=blocks(ended.passed_parts),
                    opened=each_once(process.opened.get(began.id, ())),
                )
                for observer in observers:
                    if observer.name in ended.observed:
                        test = observer.add_to(test, ended.observed[observer.name])
                records.append(test)
        if last := process.running:
            own = [number for number in segments.lines if number >= last.segment]
            failure = Failure("collect" if last.collecting else "call", (self._death(process, paths),), killed=True)
            seconds = process.aborted_after or 0.0
            opened = each_once(process.opened.get(last.id, ()))
            records.append(
                TestRecord(last.id, "failed", seconds, blocks(last.shared + own), failure=failure, opened=opened)
            )
        unused = [block for number, block in segments.lines.items() if number not in used]
        return records, segments.import_time + unused

    def _death(self, process: ProcessLog, paths: ProjectPaths) -> Traceback:
        text = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), process.last_stack())
        # The thread that died is listed as the current one. In a hang, that one may only be waiting for another.
        threads = sorted(text.split("\n\n"), key=lambda thread: "Current thread" not in thread)
        stacks = [
            paths.frames([Frame(path, int(line), name) for path, line, name in reversed(_STACK_FRAME.findall(thread))])
            for thread in threads
        ]
        if process.aborted_after is not None:
            frames = tuple(frame for stack in stacks for frame in stack)
            return Traceback(frames, HANG, f"still running after {process.aborted_after:g} s")
        if self.ran_out_of_memory:
            return Traceback((), CRASH, "it used up its memory")
        if ran_out_of_cpu_time(self.status):
            return Traceback((), HANG, "it used up its CPU time")
        return Traceback(next(filter(None, stacks), ()), CRASH, _cause_of_death(text, self.status))


def read_failure(described: dict[str, Any], paths: ProjectPaths) -> Failure:
    """From the probe's description, with secrets masked."""
    for name, description in described["secrets"]:
        remember_secrets(name, description)
    raised = [
        Traceback(tuple(Frame(*frame) for frame in one["frames"]), one["error"], mask_secrets(one["message"]))
        for one in described["raised"]
    ]
    return Failure(
        described["phase"],
        (*raised, *paths.tracebacks(described["stderr"])),
        templates=tuple(Frame(*frame) for frame in described.get("templates", ())),
        raised_in_template=described.get("raised_in_template", False),
        libraries=tuple(described.get("libraries", ())),
    )


def _cause_of_death(stack: str, status: int | None) -> str:
    if cause := re.search(r"^(?:Exit|Fatal Python error|Windows fatal exception): (.*)", stack, re.MULTILINE):
        return f"the process ended with {cause[1]}"
    if status is not None and status < 0:
        return f"the process was ended by signal {-status} ({signal.strsignal(-status)})"
    return "the process ended without a word"


def _copy_warnings(copies: list[ImportedCopy]) -> tuple[str, ...]:
    different: defaultdict[str, set[str]] = defaultdict(set)
    for copy in copies:
        paths = different[copy.folder]
        if not copy.is_identical:
            paths.add(copy.path)
    warnings = []
    for folder, paths in sorted(different.items()):
        effect = "Its files are identical to the checkout's, which are ranked in their place."
        if paths:
            effect = f"It differs from the checkout in {', '.join(sorted(paths)[:5])}, so those files cannot be ranked."
        warnings.append(
            f"The tests import an installed copy of the project from {folder}. {effect} "
            "To test the checkout itself, run `pip install -e .`."
        )
    return tuple(warnings)
