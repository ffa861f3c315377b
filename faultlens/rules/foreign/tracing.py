"""Searching backward from each foreign sink for a source, and on into the program that started this one."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from faultlens.engine.index.resolution import Index
from faultlens.engine.languages.crossings import Crossings
from faultlens.engine.languages.linking import ForeignCode
from faultlens.engine.languages.mentions import MENTIONS
from faultlens.engine.languages.structure import ForeignCall
from faultlens.results.findings import Span
from faultlens.rules.taint import vocabulary as words
from faultlens.rules.taint.origins import PARAMETER, SOURCE, Origins
from faultlens.rules.taint.tracing import MAX_NESTED_RETURNS, MAX_STATES, PythonTracer, Step, Trail

Function = tuple[str, str, int]  # a path, a name within the file, and a line
CallSite = tuple[Function, int]
_Move = tuple[Function, Origins, tuple[CallSite, ...], Step]
_MAX_PROGRAMS = 8  # in one chain


class _State(NamedTuple):
    function: Function
    kind: int
    identity: Any
    marks: int
    stack: tuple[CallSite, ...]


class ForeignTracer:
    def __init__(self, code: ForeignCode, flows: Mapping[str, Any], index: Index, python: PythonTracer) -> None:
        """`flows` holds each file's `flows.summarize`."""
        self._code, self._flows, self._index, self._python = code, flows, index, python
        self._callers: dict[Function, list[CallSite]] = {}
        self._calls: dict[str, dict[tuple[int, str], ForeignCall]] = {}

    def trails(self, path: str, harm: int) -> Iterator[tuple[Span, Trail]]:
        for (name, line), (_, sinks, _) in self._flows.get(path, {}).items():
            reported = set()
            for kind, needs, span, origins in sinks:
                is_open = kind == harm and span not in reported
                if is_open and (trail := self._search((path, name, line), origins, harm, needs, ())):
                    reported.add(span)
                    yield span, trail

    def upstream(self, path: str, position: int | None, cleaned: int, through: tuple[str, ...] = ()) -> Trail | None:
        """How input without these marks gets onto the command line of the program in that file."""
        for launch in self._crossings.launches if path not in through and len(through) < _MAX_PROGRAMS else ():
            if launch.program != path or not launch.may_fill(position):
                continue
            trail = self._python.onto_a_command_line(launch.path, launch.line, cleaned)
            for (name, line), (_, sinks, _) in self._flows.get(launch.path, {}).items():
                for kind, _, span, origins in sinks:
                    if not trail and kind == words.LAUNCH and span[0] == launch.line:
                        trail = self._search((launch.path, name, line), origins, cleaned, None, (*through, path))
            if trail:
                return trail._replace(steps=[*trail.steps, (launch.path, launch.line, 1, f"it is passed to {path}")])
        return None

    @cached_property
    def _crossings(self) -> Crossings:
        return Crossings(self._index, self._index.analyse_some(self._python.launchers(), MENTIONS), self._code)

    def _search(
        self, function: Function, origins: Origins, harm: int, needs: int | None, through: tuple[str, ...]
    ) -> Trail | None:
        """With no `needs`, any source will do."""
        queue = deque(
            (_State(function, kind, identity, marks, ()), list[Step]()) for kind, identity, marks, *_ in origins
        )
        seen: set[_State] = set()
        while queue and len(seen) < MAX_STATES:
            state, steps = queue.popleft()
            if state in seen or state.marks & harm:
                continue
            seen.add(state)
            if state.kind != SOURCE:
                for place, earlier, stack, step in self._moves(state):
                    queue += ((_State(place, k, i, m | state.marks, stack), [step, *steps]) for k, i, m, *_ in earlier)
            elif (state.marks | words.FROM_AFAR) & (needs or 0) == (needs or 0):
                # Quoting protects only the shell that starts the program, unless the argument is a whole command.
                is_whole = needs == words.FROM_AFAR
                trail = self._from_source(state, harm if is_whole else harm & ~words.COMMAND, through)
                if is_whole and trail.controller != words.REMOTE:
                    continue
                if needs is None or words.is_harmful(harm, trail.controller, state.marks):
                    return trail._replace(steps=[*trail.steps, *steps])
        return None

    def _from_source(self, state: _State, cleaned: int, through: tuple[str, ...]) -> Trail:
        (controller, text, line, column, position), path = state.identity, state.function[0]
        if position is not None and (
            trail := self.upstream(path, position if position > 0 else None, cleaned, through)
        ):
            return trail._replace(steps=[*trail.steps, (path, line, column, f"it arrives as `{text}`")])
        return Trail(controller, text, [(path, line, column, f"input enters as `{text}`")])

    def _moves(self, state: _State) -> Iterator[_Move]:
        if state.kind == PARAMETER:
            for caller, number in state.stack[-1:] or self._callers_of(state.function):
                name, span, values = self._summary(caller)[0][number]
                if state.identity < len(values):
                    step = (caller[0], span[0], span[1], f"it is passed to `{name}`")
                    yield caller, values[state.identity], state.stack[:-1], step
        elif len(state.stack) < MAX_NESTED_RETURNS:
            site = (state.function, state.identity)
            for callee in self._callees(site):
                for span, origins in self._summary(callee)[2]:
                    yield (
                        callee,
                        origins,
                        (*state.stack, site),
                        (callee[0], span[0], span[1], f"`{callee[1]}` returns it"),
                    )

    def _summary(self, function: Function) -> Any:
        return self._flows.get(function[0], {}).get(function[1:], ([], [], []))

    def _callees(self, site: CallSite) -> list[Function]:
        path, (name, span, _) = site[0][0], self._summary(site[0])[0][site[1]]
        if path not in self._calls:
            self._calls[path] = {(row[0], row[1]): ForeignCall(*row) for row in self._code.files[path].calls}
        call = next(filter(None, (self._calls[path].get((line, name)) for line in range(span[0], span[2] + 1))), None)
        found = self._code.callees(path, call) if call else ()
        return [(part.path, part.local_name, part.line) for part, is_guessed in found if not is_guessed]

    def _callers_of(self, function: Function) -> list[CallSite]:
        if function not in self._callers:
            sites = self._sites.get(function[1].removesuffix(".constructor").rpartition(".")[2], ())
            self._callers[function] = [site for site in sites if function in self._callees(site)]
        return self._callers[function]

    @cached_property
    def _sites(self) -> dict[str, list[CallSite]]:
        found: dict[str, list[CallSite]] = {}
        for path, functions in self._flows.items():
            for (name, line), (calls, _, _) in functions.items():
                for number, (callee, _, values) in enumerate(calls):
                    if any(values):
                        found.setdefault(callee, []).append(((path, name, line), number))
        return found
