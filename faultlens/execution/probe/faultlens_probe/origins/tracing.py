"""Records each statement that a test runs, with the calls, results and exceptions that join them."""

from __future__ import annotations

import ast
import gc
import sys
import threading
from inspect import CO_COROUTINE, CO_OPTIMIZED
from types import CodeType, FrameType
from typing import Any, Callable

from ..files import ProjectFiles
from ..objects import MISSING, name_of
from ..values import describe_value
from .inputs import Expression
from .reads_writes import ValueRecorder
from .records import Assignment, Invocation, Raised, TracedStep
from .statements import Sources, TracedFunction, TracedStatement

_MAX_STEPS = 50_000
_MAX_STEPS_OF_A_FUNCTION = 5_000  # after these it counts as library code, so that a hot loop leaves room for the rest
_ENDS_OF_LOOPS = (StopIteration, StopAsyncIteration, GeneratorExit)
_EXPLAINERS = ("_saferepr", "_call_reprcompare", "safe_repr")  # of pytest and unittest, once a check has failed
_MOCK_CALL = "_increment_mock_call"
_NOTICED = frozenset((*_EXPLAINERS, _MOCK_CALL))


class FlowTracer:
    """Traces from its creation until `stop`. Its owner is told of the steps and exceptions at one line."""

    def __init__(
        self, files: ProjectFiles, place: tuple[str, int] | None, asked: str | None, on_place: Callable[..., None]
    ) -> None:
        self.steps: list[TracedStep] = []
        self.values = ValueRecorder(self.steps)
        self.sources = Sources(files.root)
        self.compared: tuple[TracedStep, Any] | None = None  # the sides of the last comparison that pytest explained
        self.raised: list[Raised] = []
        self.is_cut = False
        self.is_over = False
        self._files, self._place, self._asked, self._on_place = files, place, asked, on_place
        self._functions: dict[int, tuple[CodeType, TracedFunction | None]] = {}  # with the code, so that its id lasts
        self._explained: TracedStep | None = None
        self._home_thread = threading.get_ident()
        self._home_step: TracedStep | None = None
        self._previous = sys.gettrace(), getattr(threading, "_trace_hook", None)
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> None:
        if sys.gettrace() != self._on_call and not self.is_over:  # a debugger took over, or the stack overflowed
            self.is_cut = True
        self.is_over, self.is_cut = True, self.is_cut or self.values.has_dropped_text
        sys.settrace(self._previous[0])
        threading.settrace(self._previous[1])

    def _on_call(self, frame: FrameType, _event: str, _arg: Any) -> Any:
        code = frame.f_code
        try:
            if self.is_over or (self._files[code.co_filename] is None and code.co_name not in _NOTICED):
                return None
            return self._enter(frame, code)
        except Exception:  # it would be raised in the test
            self.is_cut = True
            return None

    def _enter(self, frame: FrameType, code: CodeType) -> FrameTracer | None:
        caller, is_direct = self._caller_of(frame)
        if type(frame.f_trace) is FrameTracer:  # a generator or a coroutine goes on
            frame.f_trace.consumer = caller
            return frame.f_trace
        if (file := self._files.of(code)) is None:
            if caller is not None and code.co_name in _NOTICED:
                self._notice(frame, caller)
            return None
        if id(code) not in self._functions:
            is_function = code.co_flags & CO_OPTIMIZED and not code.co_name.startswith("<")
            is_script = code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"
            self._functions[id(code)] = code, None
            if is_function or is_script:
                self._functions[id(code)] = code, self.sources.function(code, file.path)
        function = self._functions[id(code)][1]
        if function is None or (caller is not None and caller is self._explained):
            return None
        invocation = Invocation(function, caller, is_direct)
        if self._is_spent(function):
            self.is_cut = invocation.is_cut = True
            if not self._holds_place(function):
                return None
            frame.f_trace_lines = False
        self.values.enter(invocation, frame.f_locals)
        return FrameTracer(self, invocation)

    def _is_spent(self, function: TracedFunction) -> bool:
        """The file of the failed check is followed for longer than the rest."""
        factor = 2 if self._place and self._place[0] == function.path else 1
        return function.steps >= factor * _MAX_STEPS_OF_A_FUNCTION or len(self.steps) >= factor * _MAX_STEPS

    def _holds_place(self, function: TracedFunction) -> bool:
        return self._place is not None and self._place[0] == function.path and self._place[1] in function.at_line

    def _caller_of(self, frame: FrameType) -> tuple[TracedStep | None, bool]:
        """A thread works for the statement that the test's own thread has reached."""
        above, is_direct = frame.f_back, True
        while above is not None:
            if type(above.f_trace) is FrameTracer:
                return above.f_trace.step, is_direct
            is_direct = is_direct and above.f_code.co_name.startswith("<")  # a comprehension
            above = above.f_back
        return None if threading.get_ident() == self._home_thread else self._home_step, False

    def _notice(self, frame: FrameType, caller: TracedStep) -> None:
        name, variables = frame.f_code.co_name, frame.f_locals
        if name == _MOCK_CALL:
            mock = self.values.identities.of(variables["self"])
            mock.changes.append(self.values.assignment(caller, None, caller.statement.inputs, MISSING))
        elif frame.f_globals.get("__name__") in ("_pytest.assertion.rewrite", "unittest.util"):
            self._explained = caller  # the project's `__repr__` runs next, and is no part of the test
            if name == "_call_reprcompare":
                self.compared = caller, variables["each_obj"]

    def on_line(self, frame: FrameType, traced: FrameTracer, statement: TracedStatement) -> None:
        invocation, last = traced.invocation, traced.step
        goes_back = last is not None and statement.holds(last.statement)
        if goes_back and statement.is_with:  # the block is being left
            return
        variables = frame.f_locals
        if last is not None:
            if last.statement.is_branch and not last.has_raised and not last.statement.same_line:
                body = last.statement.node.body
                last.entered = body[0].lineno <= statement.line <= body[-1].end_lineno
            self.values.write(last, frame, variables)
        if self.is_over or (self._is_spent(invocation.function) and not invocation.is_cut):
            frame.f_trace_lines, invocation.is_cut, traced.step = False, True, None
            self.is_cut = self.is_cut or not self.is_over
            return
        if not statement.visits:
            statement.read(invocation.function.variables, self._asked if self._is_at_place(traced, statement) else None)
        statement.visits += 1
        invocation.function.steps += 1
        step = traced.step = TracedStep(statement, invocation, len(self.steps))
        self.steps.append(step)
        invocation.steps.append(step)
        if threading.get_ident() == self._home_thread:
            self._home_step = step
        if statement.is_for and goes_back and statement in traced.loops:
            step.opening = traced.loops[statement]
            step.seen, step.sources = step.opening.seen, step.opening.sources
        else:
            self.values.read(step, frame, variables)
            if statement.is_for:
                traced.loops[statement] = step
        if statement.returned is not None:
            invocation.returning = step
        elif type(statement.node) is ast.ExceptHandler and self.raised:
            self.raised[-1].handler, step.caught = step, self.raised[-1].assignment
            if statement.node.name:
                invocation.variables[statement.node.name] = step.caught
        if self._is_at_place(traced, statement):
            self._on_place(step, frame, None)

    def _is_at_place(self, traced: FrameTracer, statement: TracedStatement) -> bool:
        place = self._place
        if place is None or place[0] != statement.path:
            return False
        return traced.invocation.function.at_line.get(place[1]) is statement

    def on_exception(self, frame: FrameType, traced: FrameTracer, error: tuple[Any, Any, Any]) -> None:
        if issubclass(error[0], _ENDS_OF_LOOPS):
            return
        statement = traced.invocation.function.at_line.get(frame.f_lineno)
        if statement is not None and traced.invocation.is_cut and self._is_at_place(traced, statement):
            self.on_line(frame, traced, statement)
        if (step := traced.step) is None:
            return
        # Exceptions cannot be referred to weakly, so a new one at an old address is told by its short traceback.
        is_new = not self.raised or self.raised[-1].assignment.seen is not self.values.identities.of(error[1])
        if is_new or (error[2].tb_next is None and type(step.statement.node) is not ast.Raise):
            message = describe_value(error[1])
            assignment = Assignment(
                step,
                step.statement.node,
                step.statement.inputs,
                self.values.identities.renew(error[1]),
                message,
                len(self.steps),
            )
            self.raised.append(Raised(assignment))
        self.raised[-1].handler = None
        self.raised[-1].is_expected |= step.statement.expects_exception
        if statement is step.statement:
            step.has_raised = True
        if statement is not None and self._is_at_place(traced, statement):
            self._on_place(step, frame, error)

    def on_return(self, frame: FrameType, traced: FrameTracer, value: Any) -> None:
        invocation = traced.invocation
        statement = invocation.function.at_line.get(frame.f_lineno) if invocation.is_cut else None
        if statement is not None and type(statement.node) is ast.Return and value is not None:
            self.on_line(frame, traced, statement)
        if (step := traced.step) is None:
            return
        variables, code = frame.f_locals, invocation.function.code
        if step.statement.is_branch and not step.has_raised and not step.statement.same_line:
            step.entered = False
        self.values.write(step, frame, variables)
        if traced.consumer is None or step.has_raised:
            return
        source = step.statement.yielded
        if source is None:
            if invocation.function.is_resumable and not code.co_flags & CO_COROUTINE:
                return
            step = invocation.returning or step
            source = step.statement.returned or Expression(None, [])
        if code.co_name == "__init__" and invocation.function.parameters:
            value = variables.get(invocation.function.parameters[0])
        elif name_of(type(value)) == "async_generator_wrapped_value":
            (value,) = gc.get_referents(value)
        results = traced.consumer.results
        if code.co_flags & CO_COROUTINE:  # its earlier results only said that it was waiting
            results[:] = [result for result in results if result.step.invocation is not invocation]
        results.append(self.values.assignment(step, None, source, value))


class FrameTracer:
    """The trace function of one frame."""

    __slots__ = ("_at_line", "_tracer", "consumer", "invocation", "loops", "step")

    def __init__(self, tracer: FlowTracer, invocation: Invocation) -> None:
        self._tracer, self._at_line = tracer, invocation.function.at_line
        self.invocation = invocation
        self.consumer = invocation.caller  # the step that gets its next result
        self.step: TracedStep | None = None
        self.loops: dict[TracedStatement, TracedStep] = {}

    def __call__(self, frame: FrameType, event: str, arg: Any) -> FrameTracer:
        try:
            if event == "line":
                statement = self._at_line.get(frame.f_lineno)
                if statement is not None and (self.step is None or statement is not self.step.statement):
                    self._tracer.on_line(frame, self, statement)
            elif self._tracer.is_over:
                pass
            elif event == "return":
                self._tracer.on_return(frame, self, arg)
            elif event == "exception":
                self._tracer.on_exception(frame, self, arg)
        except Exception:  # it would be raised in the test
            self._tracer.is_cut, self.step = True, None
        return self
