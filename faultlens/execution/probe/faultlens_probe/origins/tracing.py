"""Records each statement that a test runs, and links each value that it reads to the statement that wrote it."""

from __future__ import annotations

import ast
import sys
import threading
from inspect import CO_COROUTINE, CO_OPTIMIZED
from itertools import islice
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Callable

from ..files import ProjectFiles
from ..objects import MISSING, fields_of, name_of
from ..values import describe_value
from .identities import ABSENT, SCALARS, Identities, Identity, is_code, is_same, stored_attribute, stored_item
from .inputs import ATTRIBUTE, ITEM, NAME, Expression, WrittenCall, arguments_of
from .records import Assignment, Constant, Invocation, MissingKey, Parameter, Raised, TracedStep
from .statements import Sources, TracedFunction, TracedStatement

MAX_STEPS = 50_000
_MAX_STEPS_OF_A_FUNCTION = 5_000  # after these it counts as library code, so that a hot loop leaves room for the rest
_MAX_DESCRIBED_VISITS, _MAX_DESCRIBED_CALLS = 20, 3
_MAX_KEPT_TEXT = 50_000_000
_MAX_KEYS = 200
_ENDS_OF_LOOPS = (StopIteration, StopAsyncIteration, GeneratorExit)
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)
_EXPLAINERS = ("_saferepr", "_call_reprcompare", "safe_repr")  # of pytest and unittest, once a check has failed
_MOCK_CALL = "_increment_mock_call"
_NOTICED = frozenset((*_EXPLAINERS, _MOCK_CALL))


class FlowTracer:
    """Traces from its creation until `stop`. Its owner is told of the steps and exceptions at one line."""

    def __init__(
        self, files: ProjectFiles, place: tuple[str, int] | None, asked: str | None, on_place: Callable[..., None]
    ) -> None:
        self.steps: list[TracedStep] = []
        self.assignments: list[Assignment] = []
        self.sources = Sources(files.root)
        self.compared: tuple[TracedStep, Any] | None = None  # the sides of the last comparison that pytest explained
        self.raised: list[Raised] = []
        self.library_changes: list[tuple[Identity, Assignment]] = []  # to objects whose insides cannot be followed
        self.is_cut = False
        self.is_over = False
        self._files, self._place, self._asked, self._on_place = files, place, asked, on_place
        self._identities = Identities()
        self._functions: dict[int, tuple[CodeType, TracedFunction | None]] = {}  # with the code, so that its id lasts
        self._shared: dict[tuple[str, str], Assignment | Parameter] = {}  # the variables of closures
        self._globals: dict[tuple[int, str], Assignment] = {}
        self._constants: dict[tuple[int, str], Constant] = {}
        self._explained: TracedStep | None = None
        self._kept_text = 0
        self._home_thread = threading.get_ident()
        self._home_step: TracedStep | None = None
        self._previous = sys.gettrace(), getattr(threading, "_trace_hook", None)
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> None:
        if sys.gettrace() != self._on_call and not self.is_over:  # a debugger took over, or the stack overflowed
            self.is_cut = True
        self.is_over = True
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
        variables = frame.f_locals
        function.calls += 1
        for name in function.parameters:
            value = variables.get(name, MISSING)
            seen, is_described = self.see(value), function.calls <= _MAX_DESCRIBED_CALLS and name != "self"
            parameter = Parameter(invocation, name, seen, _description(value, seen) if is_described else None)
            if name == "self" and type(seen) is Identity:
                seen.is_own = True
            invocation.parameters[name] = invocation.variables[name] = parameter
            if name in function.shared:
                self._shared[function.path, name] = parameter
        return FrameTracer(self, invocation)

    def _is_spent(self, function: TracedFunction) -> bool:
        """The file of the failed check is followed for longer than the rest."""
        factor = 2 if self._place and self._place[0] == function.path else 1
        return function.steps >= factor * _MAX_STEPS_OF_A_FUNCTION or len(self.steps) >= factor * MAX_STEPS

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
            mock = self._identities.of(variables["self"])
            mock.changes.append(self._assignment(caller, None, caller.statement.inputs, MISSING))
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
            self._finish(last, frame, variables)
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
            self._read(step, frame, variables)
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
        is_new = not self.raised or self.raised[-1].assignment.seen is not self._identities.of(error[1])
        if is_new or (error[2].tb_next is None and type(step.statement.node) is not ast.Raise):
            message = describe_value(error[1])
            assignment = Assignment(
                step,
                step.statement.node,
                step.statement.inputs,
                self._identities.renew(error[1]),
                message,
                len(self.steps),
            )
            self.raised.append(Raised(assignment))
        self.raised[-1].handler = None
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
        self._finish(step, frame, variables)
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
        results = traced.consumer.results
        if code.co_flags & CO_COROUTINE:  # its earlier results only said that it was waiting
            results[:] = [result for result in results if result.step.invocation is not invocation]
        results.append(self._assignment(step, None, source, value))

    def see(self, value: Any) -> Any:
        kind = type(value)
        if id(kind) not in SCALARS:
            return value if value is MISSING else self._identities.of(value)
        if (kind is str or kind is bytes) and len(value) > 1000:
            self._kept_text += len(value)
            if self._kept_text > _MAX_KEPT_TEXT:
                self.is_cut = True
                return MISSING
        return value

    def _read(self, step: TracedStep, frame: FrameType, variables: Any) -> None:
        live: list[Any] = []
        for kind, owner, key, _ in step.statement.places:
            source: Any = None
            home = None
            if kind is NAME:
                value, source, home = self._variable(step.invocation, frame, variables, key)
            elif owner < 0:
                value = key
            elif live[owner] is MISSING:
                value = MISSING
            else:
                if kind is ATTRIBUTE:
                    value, home = stored_attribute(live[owner], key)
                else:
                    key = live[key]
                    value = stored_item(live[owner], key)
                if value is ABSENT:
                    value, source = MISSING, MissingKey(list(islice(live[owner], _MAX_KEYS)), len(live[owner]))
                elif type(step.seen[owner]) is Identity and id(type(key)) in SCALARS:
                    source = step.seen[owner].fields.get(key)
            seen = self.see(value)
            if source is not None and seen is not MISSING and not _still_holds(source.seen, seen):
                source = None
            if source is None and home is not None:
                source = self._constant(home, key, value)
            live.append(value)
            step.seen.append(seen)
            step.sources.append(source)

    def _variable(self, invocation: Invocation, frame: FrameType, variables: Any, name: str) -> tuple[Any, Any, Any]:
        """Its value, where it was written, and the module's variables if it is one of those."""
        function = invocation.function
        if name not in function.variables:
            names = frame.f_globals
            return names.get(name, MISSING), self._globals.get((id(names), name)), names
        source = invocation.variables.get(name)
        value = variables.get(name, MISSING)
        if name in function.shared and (source is None or not is_same(source.seen, self.see(value))):
            source = self._shared.get((function.path, name))
        return value, source, None

    def _constant(self, home: Any, name: str, value: Any) -> Constant | None:
        if value is MISSING or issubclass(type(value), (type, FunctionType, ModuleType, BuiltinMethodType)):
            return None
        if (id(home), name) not in self._constants:
            if issubclass(type(home), type):
                module, owner = stored_attribute(home, "__module__")[0], name_of(home)
            else:
                module, owner = (home if type(home) is dict else fields_of(home)).get("__name__"), None
            text = _description(value, self.see(value))
            self._constants[id(home), name] = Constant(module if type(module) is str else "", owner, name, text)
        return self._constants[id(home), name]

    def _finish(self, step: TracedStep, frame: FrameType, variables: Any) -> None:
        statement = step.statement
        if step.has_raised or (statement.is_for and not step.entered and not statement.same_line):
            return
        for place, site in statement.changed:
            if not any(result.step.invocation.function.code.co_name == site.name for result in step.results):
                self._changed_by_call(step, place, site, self._live(statement, place, frame, variables))
        for node, place, is_exact, source in statement.targets:
            kind, owner, key, _ = statement.places[place]
            value = self._live(statement, place, frame, variables) if is_exact else MISSING
            if type(source.node) in _DISPLAYS and type(node) is ast.Name and id(type(value)) not in SCALARS:
                if type(statement.node) is not ast.For and not isinstance(source.node, ast.Tuple):
                    self._identities.renew(value)
            elif type(statement.node) is ast.AugAssign and type(step.seen[place]) is Identity:
                self._identities.resized(step.seen[place], value)
            assignment = self._assignment(step, node, source, value)
            if statement.same_line and is_exact and is_same(step.seen[place], assignment.seen):
                continue  # the condition before it may have been false
            if is_exact and kind is NAME:
                self._bind(step.invocation, frame, key, assignment)
                continue
            if is_exact:
                key = step.seen[key] if kind is ITEM else key
                assignment.key = key if id(type(key)) in SCALARS else None
            self._change(step, owner if is_exact else place, assignment, frame, variables)

    def _bind(self, invocation: Invocation, frame: FrameType, name: str, assignment: Assignment) -> None:
        function = invocation.function
        if name not in function.variables:
            self._globals[id(frame.f_globals), name] = assignment
            return
        invocation.variables[name] = assignment
        if name in function.shared:
            self._shared[function.path, name] = assignment

    def _change(self, step: TracedStep, place: int, assignment: Assignment, frame: FrameType, variables: Any) -> None:
        """It belongs to the nearest object that could be seen, as to `table` in `table.loc[row] = 1`."""
        while place >= 0 and step.seen[place] is MISSING:
            place, assignment.key = step.statement.places[place].owner, None
        if place >= 0 and type(identity := step.seen[place]) is Identity:
            owner = self._live(step.statement, place, frame, variables)
            self._identities.resized(identity, owner)
            self._add_change(identity, assignment)
            if assignment.key is not None:
                identity.fields[assignment.key] = assignment
                if identity.kind is ModuleType:
                    self._globals[id(fields_of(owner)), assignment.key] = assignment

    def _changed_by_call(self, step: TracedStep, place: int, site: WrittenCall, value: Any) -> None:
        identity = step.seen[place]
        while identity is MISSING and step.statement.places[place].owner >= 0:
            place = step.statement.places[place].owner
            identity, value = step.seen[place], MISSING
        if type(identity) is not Identity or is_code(identity):
            return
        self._identities.resized(identity, value)
        node = step.statement.places[place].node
        assignment = self._assignment(step, node, Expression(site.node, arguments_of(site)), value)
        assignment.seen = MISSING  # what went into the object, and not the object, is to be followed from here
        if name_of(identity.kind).endswith("Logger"):  # its messages are followed as output
            return
        self._add_change(identity, assignment)

    def _add_change(self, identity: Identity, assignment: Assignment) -> None:
        identity.changes.append(assignment)
        if not identity.is_own:
            self.library_changes.append((identity, assignment))

    def _live(self, statement: TracedStatement, place: int, frame: FrameType, variables: Any) -> Any:
        kind, owner, key, _ = statement.places[place]
        if kind is NAME:
            return variables[key] if key in variables else frame.f_globals.get(key, MISSING)
        if owner < 0:
            return key
        if (value := self._live(statement, owner, frame, variables)) is MISSING:
            return MISSING
        if kind is ATTRIBUTE:
            return stored_attribute(value, key)[0]
        value = stored_item(value, self._live(statement, key, frame, variables))
        return MISSING if value is ABSENT else value

    def _assignment(self, step: TracedStep, target: Any, source: Expression, value: Any) -> Assignment:
        seen = self.see(value)
        text = _description(value, seen) if step.statement.visits <= _MAX_DESCRIBED_VISITS else None
        self.assignments.append(Assignment(step, target, source, seen, text, len(self.steps)))
        return self.assignments[-1]


def _description(value: Any, seen: Any) -> str | None:
    """An object must be described at once, since it may change or die. A scalar can wait."""
    return describe_value(value, depth=3, room=70) if type(seen) is Identity else None


def _still_holds(written: Any, seen: Any) -> bool:
    """A library may have written since. A container that one has resized is seen as a new one, of the same type."""
    if written is MISSING or is_same(written, seen):
        return True
    return type(written) is Identity and type(seen) is Identity and written.kind is seen.kind and seen.size is not None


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
