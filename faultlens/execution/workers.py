"""Follows one process that runs tests, through the events that its probe writes."""

import json
import re
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.journals import read_segments
from faultlens.execution.probe.faultlens_probe import PROTOCOL
from faultlens.execution.project_paths import ProjectPaths
from faultlens.execution.runs import CRASH, HANG, Block, Failure, TestRecord

Event = dict[str, Any]

_STACK_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([89a-f][0-9a-f])|u([0-9a-f]{4})|U([0-9a-f]{8}))")


@dataclass
class Worker:
    stem: Path
    facts: dict[str, Event] = field(default_factory=dict)  # the latest event of each kind that comes once
    copies: list[Event] = field(default_factory=list)
    ended: list[Event] = field(default_factory=list)  # `begin` and `end` joined, for each test and collector
    running: Event | None = None
    running_since: float = 0.0
    aborted_after: float | None = None  # the limit that `running` went past
    given_up: bool = False  # it is dead, and its pid may be another process by now
    tests_done: int = 0
    tests_failed: int = 0
    _bytes_read: int = 0

    @property
    def pid(self) -> int:
        return int(self.stem.name)

    def catch_up(self) -> bool:
        """Take in new events; false if there are none."""
        with open(f"{self.stem}.events", "rb", buffering=0) as file:
            file.seek(self._bytes_read)
            whole_lines = file.read().rpartition(b"\n")[0]
        if not whole_lines:
            return False
        self._bytes_read += len(whole_lines) + 1
        try:
            events = json.loads(b"[" + whole_lines.replace(b"\n", b",") + b"]")
        except ValueError:
            raise FaultlensError(
                "The record of the test run is damaged.", "Check the free space in the temporary folder."
            ) from None
        for event in events:
            self._take(event)
        return True

    def _take(self, event: Event) -> None:
        kind = event["event"]
        if kind == "begin":
            self.running, self.running_since, self.aborted_after = event, time.monotonic(), None
        elif kind == "end" and self.running:
            self.ended.append(self.running | event)
            self.tests_done += not self.running["collecting"]
            self.tests_failed += event["outcome"] == "failed"
            self.running = None
        elif kind == "copy":
            self.copies.append(event)
        elif kind == "hello" and event["protocol"] != PROTOCOL:
            raise FaultlensError("The tests loaded the probe of another faultlens.", "Take it off PYTHONPATH.")
        else:
            self.facts[kind] = event

    def death_notice(self) -> str:
        return self.stem.with_suffix(".stack").read_text("utf-8", "replace")

    def records(self, paths: ProjectPaths, status: int | None) -> tuple[list[TestRecord], list[Block]]:
        """Its tests and failed collectors, the one that it died in among them; and the lines that none of them ran."""
        segments = read_segments(self.stem)
        lines, records, used = segments.lines, [], set()

        def blocks(numbers: list[int]) -> tuple[Block, ...]:
            used.update(numbers)
            return tuple(lines[number] for number in numbers if number in lines)

        for event in self.ended:
            if event["failure"] or not event["collecting"]:
                records.append(
                    TestRecord(
                        id=event["id"],
                        outcome=event["outcome"],
                        seconds=event["seconds"],
                        blocks=blocks(event["segments"]),
                        place=event["place"] and tuple(event["place"]),
                        failure=event["failure"] and _failure(event["failure"], paths),
                        passed_parts=blocks(event["passed_parts"]),
                    )
                )
        if last := self.running:
            own = [number for number in lines if number >= last["segment"]]
            failure = Failure("collect" if last["collecting"] else "call", (self._death(paths, status),), killed=True)
            seconds = self.aborted_after or 0.0
            records.append(TestRecord(last["id"], "failed", seconds, blocks(last["shared"] + own), failure=failure))
        return records, [*segments.import_time, *(block for number, block in lines.items() if number not in used)]

    def _death(self, paths: ProjectPaths, status: int | None) -> Traceback:
        notice = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), self.death_notice())
        # The thread that died is listed as the current one. In a hang, that one may only be waiting for another.
        threads = sorted(notice.split("\n\n"), key=lambda thread: "Current thread" not in thread)
        stacks = [
            paths.frames([Frame(path, int(line), name) for path, line, name in reversed(_STACK_FRAME.findall(thread))])
            for thread in threads
        ]
        if self.aborted_after is not None:
            frames = tuple(frame for stack in stacks for frame in stack)
            return Traceback(frames, HANG, f"still running after {self.aborted_after:g} s")
        return Traceback(next(filter(None, stacks), ()), CRASH, _cause_of_death(notice, status))


def _failure(described: Event, paths: ProjectPaths) -> Failure:
    raised = [
        Traceback(tuple(Frame(*frame) for frame in one["frames"]), one["error"], mask_secrets(one["message"]))
        for one in described["raised"]
    ]
    return Failure(described["phase"], (*raised, *paths.tracebacks(described["stderr"])))


def _cause_of_death(notice: str, status: int | None) -> str:
    if cause := re.search(r"^(?:Exit|Fatal Python error|Windows fatal exception): (.*)", notice, re.MULTILINE):
        return f"the process ended with {cause[1]}"
    if status is not None and status < 0:
        return f"the process was ended by signal {-status} ({signal.strsignal(-status)})"
    return "the process ended without a word"
