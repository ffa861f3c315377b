"""The observer of what tests leave behind: compares the shared state before and after them, and can put it back.

The first `earlier` tests of a run are those under suspicion. The last of them reports what has changed, with the line
that last changed each of the names in `follow`. Before each later test, the names in `restore` are put back.
That can write files, so this observer is only for a copy of the project.
"""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from time import process_time
from types import FrameType
from typing import Any

from .file_use import paths_written
from .files import ProjectFiles
from .holders import Holder, StateChange
from .objects import MISSING
from .process_state import file_holder
from .settrace import TraceFunction
from .shared_state import SharedState
from .system import os
from .values import describe_value

_MAX_CHANGES, _MAX_ENTRIES = 2000, 20  # in all, and of one dictionary
_MAX_FILES = 100
_SECONDS_TO_FOLLOW = 3.0
_UNITTEST_SET_UP = ("_handleClassSetUp", "_handleModuleFixture")

_Places = list[tuple[str, int]]
_watchers: list[StateWatcher] = []  # one for the whole run


def start(files: ProjectFiles, options: dict[str, Any]) -> StateWatcher:
    if not _watchers:
        _watchers.append(StateWatcher(files, options))
    _watchers[0].begin_test()
    return _watchers[0]


class StateWatcher:
    """Follows the shared state through the tests of one run."""

    def __init__(self, files: ProjectFiles, options: dict[str, Any]) -> None:
        self._files = files
        self._state = SharedState(files, with_libraries=options["with_libraries"])
        self._earlier, self._restore = options["earlier"], set(options["restore"])
        self._follow: dict[str, str] = options["follow"]  # the name of each change, with that of its holder
        self._readings: dict[Holder, list[Any]] = {}  # the latest, of the holders that are followed
        self._changed_at: dict[str, _Places] = {}
        self._running: FrameType | None = None  # the innermost frame of the project
        self._line = 0
        self._deadline = process_time() + _SECONDS_TO_FOLLOW
        self._begun = 0
        self._written: set[str] = set()
        self._set_ups: list[tuple[Any, dict[Holder, list[Any]]]] = []  # each shared fixture, and what it changed
        self._start_following()
        sys.addaudithook(self._before_writing)

    def begin_test(self) -> None:
        self._begun += 1
        if self._begun <= self._earlier:
            self._previous = sys.gettrace()
            sys.settrace(self._on_call)
        elif self._restore:
            for _, change in list(self._changes([*self._state.holders, *self._state.in_libraries])):
                if change.name in self._restore:
                    with contextlib.suppress(Exception):  # then the test fails as before, and nothing is claimed
                        change.undo()

    def stop(self) -> list[dict[str, Any]] | None:
        if self._begun <= self._earlier:
            is_traced = sys.gettrace() == self._on_call
            sys.settrace(self._previous)
            self._move_to(None)
            if not is_traced:  # the test has put a tracer of its own in place
                self._changed_at.clear()
        if self._begun != self._earlier:
            return None
        for fixture, readings in self._set_ups:
            if getattr(fixture, "cached_result", True) is not None:  # it is still in force, and so is what it did
                for holder, reading in readings.items():
                    holder.saved = reading
        if self._restore:
            return None
        reports = [
            *self._reports(self._state.holders, is_own=True),
            *self._reports(self._state.in_libraries, is_own=False),
        ]
        return reports[:_MAX_CHANGES]

    def _changes(self, holders: list[Holder]) -> Iterator[tuple[Holder, StateChange]]:
        for holder in holders:
            with contextlib.suppress(Exception):
                yield from [(holder, change) for change in holder.changes(holder.saved, holder.read())]

    def _reports(self, holders: list[Holder], *, is_own: bool) -> Iterator[dict[str, Any]]:
        changes = list(self._changes(holders))
        wholes = {holder for holder, change in changes if not change.is_entry}
        counts = Counter(holder for holder, _ in changes)
        for holder, change in changes:
            if change.is_entry and holder in wholes and counts[holder] > _MAX_ENTRIES:
                continue
            is_coarse = (not change.is_entry and counts[holder] > 1) or holder.name == "sys.modules"
            yield {
                "name": change.name,
                "holder": holder.name,
                "before": None if change.before is MISSING else describe_value(change.before),
                "after": None if change.after is MISSING else describe_value(change.after),
                "rank": (0 if is_own else 2) + is_coarse,
                "definition": holder.definition,
                "stack": self._changed_at.get(change.name, []),
            }

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        if self._files.of(frame.f_code) is None:
            if not _sets_up_shared_fixture(frame):
                return None
            frame.f_trace_lines = False
            return self._on_set_up
        if self._follow:
            self._move_to(frame)
        else:
            frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> TraceFunction:
        if event == "line":
            self._move_to(frame)
        elif event == "return":
            if self._follow:
                self._move_to(next(self._project_frames(frame.f_back), None))
            name = frame.f_globals.get("__name__")
            if frame.f_code.co_name == "<module>" and type(name) is str and name in sys.modules:
                self._state.add(name, sys.modules[name])
                self._start_following()
        return self._on_event

    def _on_set_up(self, frame: FrameType, event: str, result: Any) -> TraceFunction:
        if event == "return":
            readings = {}
            for holder, change in list(self._changes([*self._state.holders, *self._state.in_libraries])):
                readings[holder] = holder.read()
                if change.is_entry and change.after is not MISSING:
                    self._state.add(change.name, change.after)
            request: Any = frame.f_locals.get("request")
            self._set_ups.append((getattr(request, "_fixturedef", None), readings))
            if request is not None:
                self._state.add(f"the fixture {request.fixturename}", result)
            self._start_following()
        return self._on_set_up

    def _before_writing(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._begun > self._earlier:
            return
        with contextlib.suppress(OSError, ValueError):
            for path in paths_written(event, arguments):
                is_ours = path.startswith(os.path.join(self._files.root, "")) and "__pycache__" not in path
                if is_ours and path not in self._written and len(self._written) < _MAX_FILES:
                    self._written.add(path)
                    name = os.path.relpath(path, self._files.root).replace(os.sep, "/")
                    self._state.holders.append(file_holder(name, path))
                    self._start_following()

    def _start_following(self) -> None:
        names = set(self._follow.values())
        for holder in (*self._state.holders, *self._state.in_libraries) if names else ():
            if holder.name in names:
                self._readings.setdefault(holder, holder.saved)

    def _move_to(self, frame: FrameType | None) -> None:
        """What has changed since the last move is the doing of the line that was running, or of a library it called."""
        if self._readings and process_time() > self._deadline:
            self._follow, self._readings, self._changed_at = {}, {}, {}
        for holder, before in list(self._readings.items()):
            with contextlib.suppress(Exception):
                self._readings[holder] = holder.read()
                for change in holder.changes(before, self._readings[holder]):
                    if change.name in self._follow:
                        self._changed_at[change.name] = self._stack()
        self._running, self._line = frame, frame.f_lineno if frame else 0

    def _stack(self) -> _Places:
        """The project's lines that are running, innermost first."""
        return [
            (file.path, self._line if frame is self._running else frame.f_lineno)
            for frame in self._project_frames(self._running)
            if (file := self._files.of(frame.f_code))
        ]

    def _project_frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        while frame is not None:
            if self._files.of(frame.f_code) is not None:
                yield frame
            frame = frame.f_back


def _sets_up_shared_fixture(frame: FrameType) -> bool:
    """Under pytest or unittest, for a fixture that outlives one test."""
    if frame.f_code.co_name == "call_fixture_func":
        return getattr(frame.f_locals.get("request"), "scope", "function") != "function"
    return frame.f_code.co_name in _UNITTEST_SET_UP
