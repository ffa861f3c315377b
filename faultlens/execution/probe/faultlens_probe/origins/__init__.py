"""The observer of origins: traces one test in detail, and walks back from its failed check to what made the value."""

from __future__ import annotations

from types import FrameType
from typing import Any

from ..files import ProjectFiles
from ..objects import MISSING, name_of
from ..values import describe_value, look_up
from .dependences import Dependences
from .describing import describe_compared, describe_nodes
from .records import TracedStep
from .starts import Check, Start, from_check, from_output, from_variable, read_check
from .statements import without_collections
from .tracing import FlowTracer


def start(files: ProjectFiles, options: dict[str, Any]) -> OriginObserver:
    """The options are those that `faultlens.inspection.origins` sends."""
    return OriginObserver(files, options)


class OriginObserver:
    """Traces from its creation until `stop`."""

    def __init__(self, files: ProjectFiles, options: dict[str, Any]) -> None:
        self._files, self._options = files, options
        self._check: Check | None = None
        self._text: str | None = None  # of the variable that was asked for
        self._start: Start | None = None
        self._compared: dict[str, str] = {}  # what the check got and expected, described before they can change
        place = options["place"]
        self._trace = FlowTracer(files, place and (place[0], place[1]), options["name"], self._on_place)

    def _on_place(self, step: TracedStep, frame: FrameType, error: tuple[Any, Any, Any] | None) -> None:
        """The last visit counts, but a failed assertion ends the trace: a later one is that of another subtest."""
        if self._options["name"] is not None:
            value = look_up(frame, self._options["name"])
            self._check, self._text = Check(step), None if value is MISSING else describe_value(value)
        elif error is not None and name_of(error[0]) == self._options["error"]:
            self._check = read_check(step, frame, error, self._trace.compared)
            if self._check.sides:
                self._trace.is_over = True
                self._start = self._starting_point()  # now, since later code may change the values
                self._compared = describe_compared(self._start) if self._start else {}

    def _starting_point(self) -> Start | None:
        options, dependences = self._options, Dependences(self._trace, self._files)
        if options["place"] is None:
            return from_output(dependences, *options["output"])
        if self._check is None:
            return None
        if (asked := self._check.step.statement.asked) is not None:
            return None if self._text is None else from_variable(dependences, self._check.step, asked, self._text)
        return from_check(dependences, self._check, options["message"], options["test_files"])

    def stop(self) -> dict[str, Any]:
        self._trace.stop()
        found = {"nodes": [], "is_cut": self._trace.is_cut, "is_reached": self._check is not None}
        try:
            with without_collections():
                if first := self._start or self._starting_point():
                    found["nodes"] = describe_nodes(first.walk.run(first.root, first.more), first.part)
                    found.update(self._compared or describe_compared(first))
        except Exception as error:  # the run itself must be reported all the same
            found["error"] = repr(error)
        return found
