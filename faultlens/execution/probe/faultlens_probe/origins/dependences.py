"""What a recorded step depends on: the values that it read, and the branches that led to it or past an update."""

from __future__ import annotations

import ast
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from importlib.util import resolve_name
from typing import Any

from ..files import ProjectFiles
from ..objects import MISSING, fields_of, is_scalar, name_of
from .identities import Identity, is_same
from .inputs import Expression, WrittenCall
from .records import Assignment, Constant, Invocation, Parameter, Raised, TracedStep
from .statements import OUTPUT_FUNCTIONS, TracedStatement
from .tracing import FlowTracer

_MAX_LOOK_BACK = 300
_MAX_SEARCHED = 5000
_MAX_ALIKE = 6


class Dependences:
    """Answers questions about a finished trace. Each index is built when it is first needed."""

    def __init__(self, trace: FlowTracer, files: ProjectFiles) -> None:
        self._trace, self._files = trace, files
        self._arguments: dict[tuple[int, str], Assignment | None] = {}

    def results_of(self, step: TracedStep, site: WrittenCall) -> list[Assignment]:
        """What the project's function returned for this call. Empty for a call of a library."""
        results = [result for result in _results(step) if _is_called_by(site, result.step.invocation)]
        sites = [other for other in step.statement.calls if other.name == site.name]
        if len(sites) > 1 and len(sites) == len(results):
            return [result for other, result in zip(sites, results) if other is site]
        return results

    def other_results(self, step: TracedStep) -> list[Assignment]:
        """Those of properties, operators, generators and functions that a library called."""
        sites = step.statement.calls
        return [one for one in _results(step) if not any(_is_called_by(site, one.step.invocation) for site in sites)]

    def argument_for(self, parameter: Parameter) -> Assignment | None:
        key = id(parameter.invocation), parameter.name
        if key not in self._arguments:
            self._arguments[key] = self._find_argument(parameter)
        return self._arguments[key]

    def _find_argument(self, parameter: Parameter) -> Assignment | None:
        invocation, name, seen, text = parameter
        if (caller := invocation.caller) is None:
            return self._fixture(parameter)
        step, site = self._call_of(invocation, caller)
        source = site and _written_argument(site, parameter)
        if source is None and site is not None and (default := _default(invocation, name)) is not None:
            return _definition(invocation.function.path, invocation.function.node, name, default, seen, text)
        if source is None:  # a library or `*args` came between, so only the value tells
            terms = [term for one in step.statement.calls for term in _given_to(one)] + step.statement.inputs.terms
            alike = [term for term in terms if term.place is not None and is_same(step.seen[term.place], seen)]
            source = Expression(step.statement.places[alike[0].place].node if alike else None, alike or terms)
        time = invocation.steps[0].time if invocation.steps else step.time
        return Assignment(step, name, source, seen, text, time)

    def _fixture(self, parameter: Parameter) -> Assignment | None:
        results = (one for one in reversed(self._trace.values.assignments) if one.target is None)
        return next((one for one in results if one.step.invocation.function.code.co_name == parameter.name), None)

    def _call_of(self, invocation: Invocation, caller: TracedStep) -> tuple[TracedStep, WrittenCall | None]:
        """A generator or a coroutine starts to run later than it was called."""
        steps = [caller]
        if invocation.function.is_resumable:
            steps += reversed(self._trace.steps[max(caller.time - _MAX_LOOK_BACK, 0) : caller.time])
        for step in steps:
            sites = [site for site in step.statement.calls if _is_called_by(site, invocation)]
            if len(sites) > 1:
                results = [(site, result) for site in sites for result in self.results_of(step, site)]
                sites = [site for site, result in results if result.step.invocation is invocation] or sites[-1:]
            if sites and (invocation.is_direct or invocation.function.is_resumable):
                return step, sites[0]
        return caller, None

    def definition_of(self, constant: Constant, seen: Any) -> Assignment | None:
        """The statement at the top of a module or a class, after following imports."""
        module, owner, name, text = constant
        for _ in range(_MAX_ALIKE):
            about = fields_of(sys.modules.get(module))
            file = self._files.named(about["__file__"]) if type(about.get("__file__")) is str else None
            if file is None or (tree := self._trace.sources.module(file.path)) is None:
                return None
            classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == owner)
            for node in reversed(next(classes, tree).body if owner else tree.body):
                targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
                if any(getattr(target, "id", None) == name for target in targets):
                    return _definition(file.path, node, name, getattr(node, "value", None), seen, text)
                aliases = node.names if isinstance(node, ast.ImportFrom) else []
                if imported := [alias.name for alias in aliases if (alias.asname or alias.name) == name]:
                    assert isinstance(node, ast.ImportFrom)
                    module = resolve_name("." * node.level + (node.module or ""), about.get("__package__"))
                    name = imported[0]
                    break
            else:
                return None
        return None

    def changes_to(self, identity: Identity, until: int) -> list[Assignment]:
        """Latest first, and without those that a later one has overwritten."""
        changes, keys = [], set()
        for change in reversed(identity.changes):
            if change.time <= until and change.key not in keys:
                changes.append(change)
                if change.key is not None:
                    keys.add(change.key)
                if len(changes) == _MAX_LOOK_BACK:
                    break
        return changes

    def guards_of(self, step: TracedStep) -> Iterator[tuple[TracedStep, bool]]:
        """The branches that let the step run, and whether each encloses it. Where none does, those of its caller."""
        for _ in range(_MAX_ALIKE):
            statement, passed = step.statement, set()
            for earlier in reversed(step.invocation.steps[max(step.number - _MAX_LOOK_BACK, 0) : step.number]):
                other = earlier.statement
                if other.holds(statement) and (other.is_branch or earlier.caught is not None):
                    yield earlier, True
                    return
                if other.exits_early and other.line < statement.line and other not in passed:
                    passed.add(other)
                    yield earlier, False
            if step.invocation.caller is None:
                return
            step = step.invocation.caller

    def skips_of(self, name: str, start: int, end: int) -> list[TracedStep]:
        """The branches between two times that left out a statement which writes `name`, latest first."""
        steps, times = self._skips.get(name, ([], []))
        first, last = bisect_left(times, start), bisect_left(times, end)
        return steps[max(first, last - _MAX_LOOK_BACK) : last][::-1]

    @cached_property
    def _skips(self) -> dict[str, tuple[list[TracedStep], list[int]]]:
        skips: dict[str, tuple[list[TracedStep], list[int]]] = defaultdict(lambda: ([], []))
        for step in self._trace.steps:
            is_first = not isinstance(step.statement.node, ast.While) or not _follows_own_body(step)
            if step.entered is not None and step.opening is step and is_first:
                for name in step.statement.skipped_names[step.entered]:
                    skips[name][0].append(step)
                    skips[name][1].append(step.time)
        return skips

    def raised_between(self, start: int, end: int) -> list[Assignment]:
        """The last exception between two times, other than a failed assertion, if there was one."""
        return [one.assignment for one in self.exceptions if start <= one.assignment.step.time < end][-1:]

    @cached_property
    def exceptions(self) -> list[Raised]:
        return [one for one in self._trace.raised if one.assignment.seen.kind is not AssertionError]

    def library_changes(self, start: int, end: int, kinds: Collection[type] | None = None) -> list[Assignment]:
        """What the project did to libraries' objects, which may be parts of one another, as the nodes of a tree are."""
        changes = self._trace.values.library_changes[-_MAX_SEARCHED:]
        wanted = None if kinds is None else set(map(id, kinds))
        return [one for its, one in changes if start < one.time <= end and (wanted is None or id(its.kind) in wanted)]

    def latest_assignments(self, until: int) -> list[Assignment]:
        return [one for one in self._trace.values.assignments[-_MAX_SEARCHED:] if one.time <= until][::-1]

    def equal_to(self, seen: Any, until: int) -> list[Assignment]:
        """The latest earlier statements that had this scalar. A library may have kept it, as a database does."""
        return [one for one in self._by_value.get((type(seen), seen), ()) if one.time <= until][:-_MAX_ALIKE:-1]

    @cached_property
    def _by_value(self) -> dict[tuple[type, Any], list[Assignment]]:
        index = defaultdict(list)
        for one in self._trace.values.assignments:
            if is_scalar(one.seen):
                index[type(one.seen), one.seen].append(one)
        return index

    def stored_as(self, field: Any, until: int) -> list[Assignment]:
        """The latest statements that gave an attribute, a key or a library's keyword of this name a value."""
        return [one for one in self._by_field.get(field, ()) if one.time <= until][:-_MAX_ALIKE:-1]

    @cached_property
    def _by_field(self) -> dict[Any, list[Assignment]]:
        index: dict[Any, list[Assignment]] = defaultdict(list)
        for one in self._trace.values.assignments:
            if type(one.key) is str:
                index[one.key].append(one)
        for step in self._trace.steps:
            for site in step.statement.calls:
                for name, source in site.keywords.items() if site.keywords and not self.results_of(step, site) else ():
                    place = source.terms[0].place if len(source.terms) == 1 else None
                    is_plain = place is not None and step.statement.places[place].node is source.node
                    seen = step.seen[place] if place is not None and is_plain else MISSING
                    index[name].append(Assignment(step, name, source, seen, None, step.time))
        for assignments in index.values():
            assignments.sort(key=lambda one: one.time)
        return index

    @cached_property
    def outputs(self) -> list[Assignment]:
        """The calls that print, log or write, in order."""
        return [
            Assignment(step, site.node, Expression(site.node, _given_to(site)), MISSING, None, step.time)
            for step in self._trace.steps
            for site in step.statement.calls
            if site.name in OUTPUT_FUNCTIONS
            and site.node is step.statement.inputs.node
            and not self.results_of(step, site)
            if not step.statement.targets
        ]


def _results(step: TracedStep) -> list[Assignment]:
    results = step.results or step.opening.results
    return (
        results if len(results) <= _MAX_LOOK_BACK else results[: _MAX_LOOK_BACK // 2] + results[-_MAX_LOOK_BACK // 2 :]
    )


def _follows_own_body(step: TracedStep) -> bool:
    return step.number > 0 and step.statement.holds(step.invocation.steps[step.number - 1].statement)


def _is_called_by(site: WrittenCall, invocation: Invocation) -> bool:
    name = invocation.function.code.co_name
    if name != "__init__" or site.name == name or not invocation.parameters:
        return site.name == name
    made = next(iter(invocation.parameters.values())).seen
    return type(made) is Identity and site.name in (name_of(made.kind), "cls", "__class__")


def _given_to(site: WrittenCall) -> list[Any]:
    return [term for part in (*site.arguments, *site.keywords.values()) for term in part.terms]


def _written_argument(site: WrittenCall, parameter: Parameter) -> Expression | None:
    function = parameter.invocation.function
    if parameter.name in site.keywords:
        return site.keywords[parameter.name]
    arguments, position = site.arguments, function.parameters.index(parameter.name)
    is_bound = function.parameters[0] in ("self", "cls") and not (arguments and _is_self(arguments[0], site))
    if is_bound and position == 0:
        return site.receiver
    position -= is_bound
    if position + is_bound >= function.code.co_argcount or position >= len(arguments):
        return None
    is_unpacked = any(isinstance(argument.node, ast.Starred) for argument in arguments[: position + 1])
    return None if is_unpacked else arguments[position]


def _is_self(argument: Expression, site: WrittenCall) -> bool:
    """As in `Base.method(self)`."""
    return getattr(argument.node, "id", "") == "self" and getattr(site.receiver.node, "id", "a")[0].isupper()


def _default(invocation: Invocation, name: str) -> ast.expr | None:
    """None also where the call unpacks its arguments, and so may have given one."""
    sites = invocation.caller.statement.calls if invocation.caller else []
    if any(None in one.keywords or any(isinstance(arg, ast.Starred) for arg in one.node.args) for one in sites):
        return None
    given = invocation.function.node.args
    positional = zip(reversed(given.posonlyargs + given.args), reversed(given.defaults))
    pairs = (*positional, *zip(given.kwonlyargs, given.kw_defaults))
    return next((default for parameter, default in pairs if parameter.arg == name), None)


def _definition(path: str, node: Any, name: str, value: ast.expr | None, seen: Any, text: str | None) -> Assignment:
    """For a statement that ran before the test, and so has no step."""
    step = TracedStep(TracedStatement(node, None, [], path), None, -1)
    return Assignment(step, name, Expression(value, []), seen, text, -1)
