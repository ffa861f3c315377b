"""The observer of values: traces a test in detail, for the values, branches and calls at chosen statements."""

from __future__ import annotations

import contextlib
import sys
from types import FrameType, TracebackType
from typing import Any

from .comparisons import EXPLAINERS, Sides, failed_sides
from .expressions import look_up_start
from .files import ProjectFiles
from .objects import MISSING, is_scalar, name_of
from .settrace import COMPREHENSIONS, TraceFunction
from .values import describe_value
from .visit_choice import Iteration, SeenVisit, choose_visits, clues_in, last_described

_MAX_STEPS = 300_000
_VISITS_FOR_HISTORY, _FIRST_VISITS = 200, 25  # of each statement; these are always described
_LATER_VISITS, _LATER_DESCRIPTIONS = 5000, 1500  # of all statements together, where there is a visit to choose
_MAX_PATH = 40


def start(files: ProjectFiles, options: dict[str, Any]) -> VisitTracer:
    """`watches` and `failure` are as the session's `ValueObserver` writes them."""
    return VisitTracer(files, options["watches"], options["failure"])


class VisitTracer:
    """Describes the visits to watched statements, from its creation until `stop`."""

    def __init__(self, files: ProjectFiles, watches: list[dict[str, Any]], failure: dict[str, Any] | None) -> None:
        self._files = files
        self._watches = watches
        self._watch_at = {key: number for number, watch in enumerate(watches) for key in watch["keys"]}
        self._failure = failure
        self._traceback = {(error, key) for error, key in failure["places"]} if failure else set()
        self._iteration: Iteration | None = None
        self._steps = 0
        self._later_visits = _LATER_VISITS if failure else 0
        self._later_descriptions = _LATER_DESCRIPTIONS
        self._times = [0] * len(watches)
        self._visits: dict[int, list[SeenVisit]] = {}
        self._kinds: set[tuple[int, str, str]] = set()
        self._latest_sides: Sides | None = None
        self._sides: Sides | None = None  # of the assertion that ends the test
        self._previous = sys.gettrace()
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        """One visit to each statement, in the order in which they happened, and the sides of the failed assertion."""
        sys.settrace(self._previous)
        chosen = {watch: last_described(visits) for watch, visits in self._visits.items()}
        if self._failure is not None:
            chosen = choose_visits(self._visits, clues_in(self._failure["message"], self._sides))
        in_order = sorted(chosen, key=lambda watch: chosen[watch].step)
        return {"visits": [self._report(watch, chosen[watch]) for watch in in_order], "sides": self._sides}

    def _report(self, watch: int, visit: SeenVisit) -> dict[str, Any]:
        calls = [iteration.function for iteration in visit.iteration.outwards()][::-1]
        if len(calls) > _MAX_PATH:
            calls[_MAX_PATH // 2 : -_MAX_PATH // 2] = ["…"]
        visits, times, keeps_history = self._visits[watch], self._times[watch], self._watches[watch]["keeps_history"]
        kept = visits if keeps_history else []
        return {
            **{name: getattr(visit, name) for name in ("number", "next_line", "result", "raised", "why")},
            "watch": watch,
            "times": times,
            "calls": calls,
            "before": list(visit.before.items()),
            "after": list(visit.after.items()),
            "all_before": list(dict.fromkeys(pair for one in kept for pair in one.before.items())),
            "all_after": list(dict.fromkeys(pair for one in kept for pair in one.after.items())),
            "is_whole": self._steps <= _MAX_STEPS and (times == len(visits) or not keeps_history),
        }

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> TraceFunction | None:
        code = frame.f_code
        if code.co_name in EXPLAINERS and self._failure is not None and self._sides is None:
            with contextlib.suppress(Exception):  # these functions are private, and may change
                self._latest_sides = failed_sides(frame) or self._latest_sides
        file = self._files.of(code)
        if file is None or self._steps > _MAX_STEPS or code.co_name in COMPREHENSIONS:
            return None
        function = getattr(code, "co_qualname", code.co_name).replace("<locals>.", "")
        iteration = self._iteration = Iteration(function, self._iteration)
        offset, instruction = file.offset, -1
        watch: int | None = None
        visit: SeenVisit | None = None

        def on_event(frame: FrameType, event: str, arg: Any) -> TraceFunction:
            nonlocal watch, visit, iteration, instruction
            if event == "line":
                self._steps += 1
                reached = self._watch_at.get(offset + (frame.f_lineno or 0))
                if frame.f_lasti < instruction and (watch is None or reached != watch):  # round a loop
                    iteration = self._iteration = Iteration(function, iteration.caller)
                instruction = frame.f_lasti
                if reached != watch:
                    if watch is not None and visit is not None:
                        self._leave(frame, watch, visit, frame.f_lineno)
                    watch, visit = reached, None if reached is None else self._arrive(frame, reached, iteration)
                if self._steps > _MAX_STEPS:
                    frame.f_trace_lines = False
                    watch = visit = None
            elif event == "exception" and not issubclass(arg[0], StopIteration):
                ends_test = (name_of(arg[0]), offset + (frame.f_lineno or 0)) in self._traceback
                if ends_test and self._sides is None:
                    self._sides = self._latest_sides
                self._latest_sides = None
                if watch is not None and ends_test and (visit is None or visit.is_partial):
                    visit = self._visit_at_exception(frame, watch, iteration)
                if watch is not None and visit is not None:
                    self._note_exception(frame, watch, visit, arg)
                    visit.ended_test = visit.ended_test or ends_test
            elif event == "return":
                self._iteration = iteration.caller
                if watch is not None and visit is not None and visit.raised is None:
                    visit.result = self._text(watch, visit, "the result", arg)
                    self._leave(frame, watch, visit, None)
            return on_event

        return on_event

    def _arrive(self, frame: FrameType, watch: int, iteration: Iteration) -> SeenVisit | None:
        self._times[watch] += 1
        if not self._is_among_first(watch, self._times[watch]):
            if self._later_visits <= 0:
                return None
            self._later_visits -= 1
        visit = SeenVisit(self._times[watch], self._steps, iteration)
        visit.traits["raised"] = None
        visit.before = self._values(frame, watch, visit, "reads")
        self._visits.setdefault(watch, []).append(visit)
        return visit

    def _is_among_first(self, watch: int, number: int) -> bool:
        return number <= (_FIRST_VISITS if self._watches[watch]["is_suspect"] else _VISITS_FOR_HISTORY)

    def _leave(self, frame: FrameType, watch: int, visit: SeenVisit, next_line: int | None) -> None:
        visit.next_line, visit.after = next_line, self._values(frame, watch, visit, "writes")
        if self._watches[watch].get("is_branch"):
            visit.traits["branch"] = next_line

    def _visit_at_exception(self, frame: FrameType, watch: int, iteration: Iteration) -> SeenVisit:
        """However late it comes, the visit that ends the test is described. It takes the place of a partial one."""
        visit = SeenVisit(self._times[watch], self._steps, iteration)
        visit.ended_test = True
        visit.before = self._values(frame, watch, visit, "reads")
        visits = self._visits[watch]
        if visits[-1].number == visit.number or visits[-1].ended_test:
            visits.pop()
        visits.append(visit)
        return visit

    def _note_exception(self, frame: FrameType, watch: int, visit: SeenVisit, raised: tuple[type, Any, Any]) -> None:
        """Within a comprehension, its own variables tell which item it was."""
        visit.raised = visit.traits["raised"] = name_of(raised[0])
        if self._watches[watch].get("inner_reads"):
            inner = _comprehension_frame(frame, raised[2])
            if inner is not None:
                visit.before = {**self._values(inner, watch, visit, "inner_reads"), **visit.before}

    def _values(self, frame: FrameType, watch: int, visit: SeenVisit, role: str) -> dict[str, str]:
        expressions = self._watches[watch][role]
        names = frame.f_locals if expressions else {}
        found = dict(look_up_start(names, frame.f_globals, expression) for expression in expressions)
        if "self" in found:  # it stands in for a property, and says least
            found["self"] = found.pop("self")
        texts = {name: self._text(watch, visit, name, value) for name, value in found.items() if value is not MISSING}
        return {name: text for name, text in texts.items() if text is not None}

    def _text(self, watch: int, visit: SeenVisit, name: str, value: Any) -> str | None:
        """None for a large value late in a loop, unless it is of a new kind."""
        kind = _kind_of(value, is_first=visit.number == 1)
        if name in visit.traits:  # a running total, or a list that fills: its first state is always unlike the rest
            kind = name_of(type(value))
        visit.traits[name] = kind
        is_new = (watch, name, kind) not in self._kinds
        self._kinds.add((watch, name, kind))
        if not (is_scalar(value) or is_new or visit.ended_test or self._is_among_first(watch, visit.number)):
            self._later_descriptions -= 1
            if self._later_descriptions < 0:
                visit.is_partial = True
                return None
        return describe_value(value)


def _comprehension_frame(frame: FrameType, traceback: TracebackType | None) -> FrameType | None:
    """From Python 3.12, most comprehensions run in the frame of their function."""
    found = frame if sys.version_info >= (3, 12) else None
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if code.co_name in COMPREHENSIONS and any(code is part for part in (found or frame).f_code.co_consts):
            found = traceback.tb_frame
        traceback = traceback.tb_next
    return found


def _kind_of(value: Any, *, is_first: bool) -> str:
    """Its class, and whether it is empty, zero, negative or not a number. A counter is expected to start at zero."""
    kind = type(value)
    if kind is float and value != value:
        return "nan"
    if kind is int or kind is float:
        return "negative" if value < 0 else "zero" if value == 0 and not is_first else "number"
    is_sized = kind is str or kind is list or kind is dict or kind is tuple or kind is set
    return f"empty {name_of(kind)}" if is_sized and not value else name_of(kind)
