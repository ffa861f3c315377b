"""The search for untrusted input: backward from each sink, through the functions' summaries, to the nearest source.

It is the same search in every language, and goes on into the program that started this one.
"""

import marshal
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from faultlens.engine.index.symbols import Parameter, Symbol
from faultlens.engine.syntax.nodes import Key
from faultlens.results.findings import FlowStep, Span
from faultlens.rules.program.callees import Callee
from faultlens.rules.program.program import Program
from faultlens.rules.rule import ProjectProblem
from faultlens.rules.taint import marks
from faultlens.rules.taint.origins import (
    FIELD,
    OUTER,
    PARAMETER,
    RESULT,
    SOURCE,
    FileFlows,
    FunctionSummary,
    InputSource,
    Origin,
    Origins,
)

if TYPE_CHECKING:
    from faultlens.engine.languages.cross_language import Launch

_MAX_NESTED_RETURNS = 8
_MAX_STATES = 20_000  # for one sink
_MAX_PROGRAMS = 8  # in one chain
_WHO = {marks.REMOTE: "Remote input", marks.ENVIRONMENT: "Input from the environment"}
_EMPTY = FunctionSummary([], [], [], {}, {})

_Function = tuple[str, str, int]  # a path, a name within the file, and a line
_Call = tuple[_Function, int]  # the caller, and the number of the call in its summary
_Step = tuple[str, int, int, str]  # a path, a line, a column and a message
_Move = tuple[_Function, Origins, tuple[_Call, ...], _Step | None]  # where to go on, with what, and the stack there
_tracers: "WeakKeyDictionary[Program, _InputTracer]" = WeakKeyDictionary()


def input_problems(program: Program, path: str, harm: int, sink_name: str) -> Iterator[ProjectProblem]:
    """The places in a file where input can do this harm, each with the input's way there."""
    if program not in _tracers:
        _tracers[program] = _InputTracer(program)
    for span, (source, steps) in _tracers[program].routes(path, harm).items():
        steps = [*steps, (path, span[0], span[1], f"it becomes part of {sink_name}")]
        flow = tuple(FlowStep(path=p, line=n, column=c, message=m) for p, n, c, m in steps)
        who = _WHO.get(source.controller, "User input")
        yield ProjectProblem(
            span, f"{who} (`{source.text}` at {flow[0].path}:{flow[0].line}) reaches {sink_name}", flow
        )


class _Route(NamedTuple):
    """The way of some input. The first step is where it enters."""

    source: InputSource
    steps: list[_Step]


class _SearchGoal(NamedTuple):
    """What one search looks for."""

    harm: int  # input that is cleaned for this does not count
    needs: int  # the marks without which the place is no sink
    started: tuple[str, ...] = ()  # if the sink starts a program, the chain of programs after it; any input will do


class _SearchState(NamedTuple):
    """An origin that the search has reached."""

    function: _Function
    kind: int
    identity: Any
    marks: int
    wanted: Key  # the part of the value that matters
    stack: tuple[_Call, ...]  # the calls whose results led here, so that a parameter leads back to that call alone


class _InputTracer:
    """The searches in one program, which share what they have unpacked and ruled out."""

    def __init__(self, program: Program) -> None:
        self._index, self._foreign, self._python_callees = program.index, program.foreign, program.callees
        self._flows = {path: FileFlows(*value) for path, value in program.flows.items()}
        self._files: dict[str, tuple[dict[_Function, FunctionSummary], dict[str, list[Any]]]] = {}
        self._callers: dict[_Function, list[tuple[_Call, Callee]]] = {}
        self._dead_ends: dict[_SearchGoal, set[_SearchState]] = {}

    def routes(self, path: str, harm: int) -> dict[Span, _Route]:
        found: dict[Span, _Route] = {}
        for function, needs, span, origins in self._sinks(path, harm):
            if span not in found and (route := self._search(function, origins, _SearchGoal(harm, needs))):
                found[span] = route
        return found

    def _sinks(self, path: str, harm: int) -> Iterator[tuple[_Function, int, Span, Origins]]:
        if path not in self._flows or not self._flows[path].harms & harm:
            return
        for function, summary in self._summaries(path).items():
            for kind, needs, span, origins, callee in summary.sinks:
                # A method of the project that is merely called `execute` is followed like any other.
                if kind == harm and not (callee and self._python_callees.of(path, callee)):
                    yield function, needs, span, origins

    def _search(self, function: _Function, origins: Origins, goal: _SearchGoal) -> _Route | None:
        dead_ends = self._dead_ends.setdefault(goal, set())
        came_from: dict[_SearchState, tuple[_SearchState | None, _Step | None]] = {}
        queue: deque[_SearchState] = deque()

        def reach(earlier: _SearchState | None, move: _Move) -> None:
            place, origins, stack, step = move
            for state in (_state(place, entry, earlier, stack) for entry in origins):
                if state and not state.marks & goal.harm and state not in came_from and state not in dead_ends:
                    came_from[state] = (earlier, step)
                    queue.append(state)

        reach(None, (function, origins, (), None))
        while queue and len(came_from) < _MAX_STATES:
            state = queue.popleft()
            if state.kind != SOURCE:
                for move in self._moves(state):
                    reach(state, move)
            elif route := self._from_source(state, goal):
                link: _SearchState | None = state
                while link:
                    link, step = came_from[link]
                    if step:
                        route.steps.append(step)
                return route
        if not queue:
            dead_ends.update(came_from)
        return None

    def _from_source(self, state: _SearchState, goal: _SearchGoal) -> _Route | None:
        """The way of the input up to this source, if it is what the search looks for."""
        path, source = state.function[0], InputSource(*state.identity)
        if state.wanted in source.harmless or (state.marks | marks.ONLY_REMOTE) & goal.needs != goal.needs:
            return None
        route = _Route(source, [(path, source.line, source.column, f"input enters as `{source.text}`")])
        if path in self._index.modules:
            # Which argument Python reads is not known, so the program that starts it adds to a finding but makes none.
            if goal.started:
                return route
            is_harmful = marks.is_harmful(goal.harm, source.controller, state.marks)
            return self._from_launcher(route, goal) if is_harmful else None
        route = self._from_launcher(route, goal)
        if goal.needs == marks.ONLY_REMOTE and route.source.controller != marks.REMOTE:
            return None
        return route if goal.started or marks.is_harmful(goal.harm, route.source.controller, state.marks) else None

    def _from_launcher(self, route: _Route, goal: _SearchGoal) -> _Route:
        """The route from further up, if it starts at the command line and another program puts input there."""
        source, path = route.source, route.steps[0][0]
        if source.argument is None or not self._foreign or path in goal.started or len(goal.started) >= _MAX_PROGRAMS:
            return route
        # Quoting protects only the shell that starts the program, unless the argument is a whole command.
        harm = goal.harm if goal.needs == marks.ONLY_REMOTE else goal.harm & ~marks.COMMAND
        above = _SearchGoal(harm, 0, (*goal.started, path))
        for launch in self._launches:
            if launch.program != path or not launch.may_fill(source.argument):
                continue
            for function, _, span, origins in self._sinks(launch.path, marks.LAUNCH):
                if span[0] == launch.line and (earlier := self._search(function, origins, above)):
                    earlier.steps.append((launch.path, launch.line, 1, f"it is passed to {path}"))
                    earlier.steps.append((path, source.line, source.column, f"it arrives as `{source.text}`"))
                    return earlier
        return route

    @cached_property
    def _launches(self) -> list["Launch"]:
        # Late, so that a project in Python alone does not load them.
        from faultlens.engine.languages.cross_language import CrossLanguageLinks
        from faultlens.engine.languages.effects import EFFECTS

        assert self._foreign
        launchers = [p for p, flows in self._flows.items() if flows.harms & marks.LAUNCH and p in self._index.modules]
        return CrossLanguageLinks(self._index, self._index.analyse_some(launchers, EFFECTS), self._foreign).launches

    def _moves(self, state: _SearchState) -> Iterator[_Move]:
        path = state.function[0]
        if state.kind == PARAMETER:
            yield from self._into_parameter(state)
        elif state.kind == RESULT:
            yield from self._into_result((state.function, state.identity), state.stack)
        elif state.kind == FIELD:
            yield from self._into_field(path, *state.identity)
        elif state.kind == OUTER:
            yield from self._into_variable(path, *state.identity)
        else:
            scope, name = state.identity
            for target in self._index.resolve(self._index.modules[path], name, scope):
                if isinstance(target, Symbol) and target.kind == "variable":
                    yield from self._into_variable(target.path, "", target.local_name)

    def _into_parameter(self, state: _SearchState) -> Iterator[_Move]:
        if state.stack:
            callers = [(state.stack[-1], self._callees(state.stack[-1])[0])]
        else:
            callers = self._callers_of(state.function)
        for (caller, number), callee in callers:
            reference, (line, column), arguments = self._summary(caller).calls[number]
            if isinstance(state.identity, int):  # outside Python, a parameter is known by its position
                origins, message = arguments.get(state.identity, ()), f"it is passed to `{reference[0]}`"
            else:
                origins = _given_for(state.identity, callee.parameters, arguments)
                message = f"it is passed to `{callee.name}` as `{state.identity}`"
            yield caller, origins, state.stack[:-1], (caller[0], line, column, message)

    def _into_result(self, call: _Call, stack: tuple[_Call, ...]) -> Iterator[_Move]:
        if len(stack) >= _MAX_NESTED_RETURNS:
            return
        for callee in self._callees(call):
            function = _function_of(callee.symbol)
            for (line, column), origins in self._summary(function).returns:
                yield function, origins, (*stack, call), (function[0], line, column, f"`{callee.name}` returns it")

    def _into_field(self, path: str, class_name: str, attribute: str) -> Iterator[_Move]:
        cls = self._index.modules[path].scopes.get(class_name)
        if cls is None:
            return
        for owner in self._index.hierarchy.mro(cls):
            for function, summary in self._summaries(owner.path).items():
                _, name, line = function
                if attribute in summary.fields and name.startswith(owner.local_name + "."):
                    step = (owner.path, line, 1, f"`{name}` keeps it in `self.{attribute}`")
                    yield function, summary.fields[attribute], (), step

    def _into_variable(self, path: str, scope: str, variable: str) -> Iterator[_Move]:
        for function, summary in self._summaries(path).items():
            yield function, summary.shared.get((scope, variable), ()), (), None

    def _callees(self, call: _Call) -> list[Callee]:
        """The functions that a call is sure to reach."""
        caller, number = call
        path, reference = caller[0], self._summary(caller).calls[number][0]
        if self._foreign and path in self._foreign.files:
            return [Callee(one, one.local_name, ()) for one in self._foreign.sure_callees(path, *reference)]
        callee = self._python_callees.of(path, reference)
        return [callee] if callee else []

    def _callers_of(self, function: _Function) -> list[tuple[_Call, Callee]]:
        if function not in self._callers:
            name = function[1].removesuffix(".__init__").removesuffix(".constructor").rpartition(".")[2]
            paths = [path for path, flows in self._flows.items() if name in flows.called]
            calls = [((p, caller, line), n) for p in paths for caller, line, n in self._unpacked(p)[1][name]]
            reached = ((call, callee) for call in calls for callee in self._callees(call))
            self._callers[function] = [pair for pair in reached if _function_of(pair[1].symbol) == function]
        return self._callers[function]

    def _unpacked(self, path: str) -> tuple[dict[_Function, FunctionSummary], dict[str, list[Any]]]:
        if path not in self._files:
            summaries, callers = marshal.loads(self._flows[path].packed) if path in self._flows else ({}, {})
            unpacked = {(path, name, line): FunctionSummary(*row) for (name, line), row in summaries.items()}
            self._files[path] = unpacked, callers
        return self._files[path]

    def _summaries(self, path: str) -> dict[_Function, FunctionSummary]:
        return self._unpacked(path)[0]

    def _summary(self, function: _Function) -> FunctionSummary:
        return self._summaries(function[0]).get(function, _EMPTY)


def _state(
    function: _Function, entry: Origin, earlier: _SearchState | None, stack: tuple[_Call, ...]
) -> _SearchState | None:
    """None if the origin sits in another part of a container than the one that is wanted."""
    kind, identity, gathered, slot, pick = entry
    wanted = earlier.wanted if earlier else None
    if wanted is not None and slot is not None:
        if slot != wanted:
            return None
        wanted = None
    gathered |= (earlier.marks if earlier else 0) | (marks.AS_A_SETTING if kind == FIELD else 0)
    return _SearchState(function, kind, identity, gathered, wanted if pick is None else pick, stack)


def _function_of(symbol: Symbol) -> _Function:
    return symbol.path, symbol.local_name, symbol.line


def _given_for(parameter: str, parameters: tuple[Parameter, ...], arguments: dict[Key, Origins]) -> Origins:
    names = [name for name, *_ in parameters]
    if parameter not in names:
        return ()
    position = names.index(parameter)
    kind = parameters[position][1]
    if kind == "*":
        return tuple(o for key, given in arguments.items() if isinstance(key, int) and key >= position for o in given)
    if kind == "**":
        extra = {key: given for key, given in arguments.items() if isinstance(key, str) and key not in names}
        return tuple((k, identity, bits, key, pick) for key in extra for k, identity, bits, _, pick in extra[key])
    return arguments.get(parameter) or (arguments.get(position, ()) if kind != "keyword-only" else ())
