"""Searching backward from each sink, through the functions' summaries, for the nearest source."""

import marshal
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import Key
from faultlens.results.findings import FlowStep, Span
from faultlens.rules.program.callees import Callee, Callees
from faultlens.rules.rule import ProjectProblem
from faultlens.rules.taint import vocabulary as words
from faultlens.rules.taint.origins import FIELD, OUTER, PARAMETER, RESULT, SOURCE, Origin, Origins
from faultlens.rules.taint.summaries import FileFlows, Summary

MAX_NESTED_RETURNS = 8
MAX_STATES = 20_000  # for one sink
_WHO = {
    words.REMOTE: "Remote input",
    words.USER: "User input",
    words.OPTION: "User input",
    words.ENVIRONMENT: "Input from the environment",
}

Function = tuple[str, str]  # a path, and a name within the file
CallSite = tuple[Function, int]
Step = tuple[str, int, int, str]


class Trail(NamedTuple):
    """The way of some input, from where it enters."""

    controller: str
    text: str
    steps: list[Step]

    def problem(self, path: str, span: Span, sink_name: str) -> ProjectProblem:
        steps = [*self.steps, (path, span[0], span[1], f"it becomes part of {sink_name}")]
        flow = tuple(FlowStep(path=p, line=n, column=c, message=m) for p, n, c, m in steps)
        message = f"{_WHO[self.controller]} (`{self.text}` at {flow[0].path}:{flow[0].line}) reaches {sink_name}"
        return ProjectProblem(span, message, flow)


class _State(NamedTuple):
    function: Function
    kind: int
    identity: Any
    marks: int
    wanted: Key  # the part of the value that matters
    stack: tuple[CallSite, ...]  # the calls whose results led here, so that a parameter leads back to that call alone


# The function to go on in, the origins there, the stack, and the step to show.
_Move = tuple[Function, Origins, tuple[CallSite, ...], Step | None]


class PythonTracer:
    def __init__(self, index: Index, callees: Callees, flows: Mapping[str, Any]) -> None:
        self._index = index
        self._callees = callees
        self._flows = {path: FileFlows(*value) for path, value in flows.items()}
        self._files: dict[str, tuple[dict[str, Summary], dict[str, list[tuple[str, int]]]]] = {}
        self._callers: dict[Function, list[tuple[CallSite, Callee]]] = {}
        self._barren: dict[tuple[int, int | None], set[_State]] = {}  # states from which no source was reached

    def trails(self, path: str, harm: int) -> Iterator[tuple[Span, Trail]]:
        for function, needs, span, origins in self._sinks(path, harm):
            if trail := self._search(function, origins, harm, needs):
                yield span, trail

    def onto_a_command_line(self, path: str, line: int, cleaned: int) -> Trail | None:
        """Any input that reaches the program which is started there, unless it has one of these marks."""
        sinks = (sink for sink in self._sinks(path, words.LAUNCH) if sink[2][0] == line)
        return next(
            filter(None, (self._search(function, origins, cleaned, None) for function, *_, origins in sinks)), None
        )

    def launchers(self) -> list[str]:
        """The files that start a program with a value from elsewhere."""
        return [path for path, flows in self._flows.items() if flows.harms & words.LAUNCH]

    def _sinks(self, path: str, harm: int) -> Iterator[tuple[Function, int, Span, Origins]]:
        for name, summary in (
            self._of_file(path).items() if path in self._flows and self._flows[path].harms & harm else ()
        ):
            for kind, needs, span, origins, callee in summary.sinks:
                # A method of the project that is merely called `execute` is followed like any other.
                if kind == harm and not (callee and self._callees.of(path, callee)):
                    yield (path, name), needs, span, origins

    def _search(self, function: Function, origins: Origins, harm: int, needs: int | None) -> Trail | None:
        """With no `needs`, any source will do."""
        barren = self._barren.setdefault((harm, needs), set())
        came_from: dict[_State, tuple[_State | None, Step | None]] = {}
        queue: deque[_State] = deque()

        def reach(earlier: _State | None, move: _Move) -> None:
            place, origins, stack, step = move
            for state in (_state(place, entry, earlier, stack) for entry in origins):
                if state and not state.marks & harm and state not in came_from and state not in barren:
                    came_from[state] = (earlier, step)
                    queue.append(state)

        reach(None, (function, origins, (), None))
        while queue and len(came_from) < MAX_STATES:
            state = queue.popleft()
            if state.kind != SOURCE:
                for move in self._moves(state):
                    reach(state, move)
                continue
            controller, text, line, column, harmless = state.identity
            is_harmful = needs is None or (
                words.is_harmful(harm, controller, state.marks) and state.marks & needs == needs
            )
            if is_harmful and state.wanted not in harmless:
                steps = [(state.function[0], line, column, f"input enters as `{text}`")]
                link: _State | None = state
                while link:
                    link, step = came_from[link]
                    steps += [step] if step else []
                return Trail(controller, text, steps)
        if not queue:
            barren.update(came_from)
        return None

    def _moves(self, state: _State) -> Iterator[_Move]:
        path = state.function[0]
        if state.kind == PARAMETER:
            yield from self._into_parameter(state)
        elif state.kind == RESULT:
            callee = self._callees.of(path, self._summary(state.function).calls[state.identity][0])
            if callee and len(state.stack) < MAX_NESTED_RETURNS:
                function, stack = _function_of(callee.symbol), (*state.stack, (state.function, state.identity))
                for (line, column), origins in self._summary(function).returns:
                    yield function, origins, stack, (function[0], line, column, f"`{callee.name}` returns it")
        elif state.kind == FIELD:
            yield from self._into_field(path, *state.identity)
        elif state.kind == OUTER:
            yield from self._into_variable(path, *state.identity)
        else:
            scope, name = state.identity
            for target in self._index.resolve(self._index.modules[path], name, scope):
                if isinstance(target, Symbol) and target.kind == "variable":
                    yield from self._into_variable(target.path, "", target.local_name)

    def _into_parameter(self, state: _State) -> Iterator[_Move]:
        if state.stack:
            caller, number = site = state.stack[-1]
            callee = self._callees.of(caller[0], self._summary(caller).calls[number][0])
            callers = [(site, callee)] if callee else []
        else:
            callers = self._callers_of(state.function)
        for (caller, number), callee in callers:
            _, (line, column), arguments = self._summary(caller).calls[number]
            if origins := _given_for(state.identity, callee, arguments):
                step = (caller[0], line, column, f"it is passed to `{callee.name}` as `{state.identity}`")
                yield caller, origins, state.stack[:-1], step

    def _into_field(self, path: str, class_name: str, attribute: str) -> Iterator[_Move]:
        cls = self._index.modules[path].scopes.get(class_name)
        for owner in self._index.hierarchy.mro(cls) if cls else ():
            for name, summary in self._of_file(owner.path).items():
                if attribute in summary.fields and name.startswith(owner.local_name + "."):
                    method = self._index.modules[owner.path].scopes.get(name.rstrip("'"), owner)
                    step = (owner.path, method.line, 1, f"`{method.local_name}` keeps it in `self.{attribute}`")
                    yield (owner.path, name), summary.fields[attribute], (), step

    def _into_variable(self, path: str, scope: str, variable: str) -> Iterator[_Move]:
        for name, summary in self._of_file(path).items():
            if origins := summary.shared.get((scope, variable)):
                yield (path, name), origins, (), None

    def _callers_of(self, function: Function) -> list[tuple[CallSite, Callee]]:
        if function not in self._callers:
            name = function[1].removesuffix(".__init__").rpartition(".")[2]
            self._callers[function] = [
                (((path, caller), number), callee)
                for path, flows in self._flows.items()
                if name in flows.called
                for caller, number in self._unpacked(path)[1][name]
                if (callee := self._callees.of(path, self._summary((path, caller)).calls[number][0]))
                and _function_of(callee.symbol) == function
            ]
        return self._callers[function]

    def _unpacked(self, path: str) -> tuple[dict[str, Summary], dict[str, list[tuple[str, int]]]]:
        if path not in self._files:
            summaries, callers = marshal.loads(self._flows[path].packed) if path in self._flows else ({}, {})
            self._files[path] = {name: Summary(*value) for name, value in summaries.items()}, callers
        return self._files[path]

    def _of_file(self, path: str) -> dict[str, Summary]:
        return self._unpacked(path)[0]

    def _summary(self, function: Function) -> Summary:
        return self._of_file(function[0]).get(function[1]) or Summary([], [], [], {}, {})


def _state(function: Function, entry: Origin, earlier: _State | None, stack: tuple[CallSite, ...]) -> _State | None:
    kind, identity, marks, slot, pick = entry
    wanted = earlier.wanted if earlier else None
    if wanted is not None and slot is not None:
        if slot != wanted:
            return None
        wanted = None
    marks |= (earlier.marks if earlier else 0) | (words.AS_A_SETTING if kind == FIELD else 0)
    return _State(function, kind, identity, marks, wanted if pick is None else pick, stack)


def _function_of(symbol: Symbol) -> Function:
    return symbol.path, symbol.local_name


def _given_for(parameter: str, callee: Callee, arguments: dict[Key, Origins]) -> Origins:
    names = [name for name, *_ in callee.parameters]
    if parameter not in names:
        return ()
    position = names.index(parameter)
    kind = callee.parameters[position][1]
    if kind == "*":
        return tuple(o for key, given in arguments.items() if isinstance(key, int) and key >= position for o in given)
    if kind == "**":
        extra = {key: given for key, given in arguments.items() if isinstance(key, str) and key not in names}
        return tuple((k, identity, marks, key, pick) for key in extra for k, identity, marks, _, pick in extra[key])
    return arguments.get(parameter) or (arguments.get(position, ()) if kind != "keyword-only" else ())
