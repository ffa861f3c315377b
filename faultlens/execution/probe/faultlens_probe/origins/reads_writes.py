"""Links each value that a statement reads to the statement that wrote it."""

from __future__ import annotations

import ast
from itertools import islice
from types import BuiltinMethodType, FrameType, FunctionType, ModuleType
from typing import Any

from ..objects import MISSING, fields_of, name_of
from ..values import describe_value
from .identities import ABSENT, SCALARS, Identities, Identity, is_code, is_same, stored_attribute, stored_item
from .inputs import ATTRIBUTE, ITEM, NAME, Expression, WrittenCall, arguments_of
from .records import Assignment, Constant, Invocation, MissingKey, Parameter, TracedStep
from .statements import TracedStatement

_MAX_DESCRIBED_VISITS, _MAX_DESCRIBED_CALLS = 12, 3
_MAX_KEPT_TEXT = 50_000_000
_MAX_KEYS = 200
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)


class ValueRecorder:
    """Looks at the places of a statement before it runs, and at its targets afterwards."""

    def __init__(self, steps: list[TracedStep]) -> None:
        self._steps = steps  # their number is the time
        self.has_dropped_text = False
        self.assignments: list[Assignment] = []
        self.library_changes: list[tuple[Identity, Assignment]] = []  # to objects whose insides cannot be followed
        self.identities = Identities()
        self._shared: dict[tuple[str, str], Assignment | Parameter] = {}  # the variables of closures
        self._globals: dict[tuple[int, str], Assignment] = {}
        self._constants: dict[tuple[int, str], Constant] = {}
        self._kept_text = 0

    def enter(self, invocation: Invocation, variables: Any) -> None:
        function = invocation.function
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

    def see(self, value: Any) -> Any:
        kind = type(value)
        if id(kind) not in SCALARS:
            return value if value is MISSING else self.identities.of(value)
        if (kind is str or kind is bytes) and len(value) > 1000:
            self._kept_text += len(value)
            if self._kept_text > _MAX_KEPT_TEXT:
                self.has_dropped_text = True
                return MISSING
        return value

    def read(self, step: TracedStep, frame: FrameType, variables: Any) -> None:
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
                    value, source = (
                        MISSING,
                        MissingKey(key, list(islice(dict.keys(live[owner]), _MAX_KEYS)), len(live[owner])),
                    )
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

    def write(self, step: TracedStep, frame: FrameType, variables: Any) -> None:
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
                    self.identities.renew(value)
            elif type(statement.node) is ast.AugAssign and type(step.seen[place]) is Identity:
                self.identities.resized(step.seen[place], value)
            assignment = self.assignment(step, node, source, value)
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
            self.identities.resized(identity, owner)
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
        self.identities.resized(identity, value)
        node = step.statement.places[place].node
        assignment = self.assignment(step, node, Expression(site.node, arguments_of(site)), value)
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

    def assignment(self, step: TracedStep, target: Any, source: Expression, value: Any) -> Assignment:
        seen = self.see(value)
        text = _description(value, seen) if step.statement.visits <= _MAX_DESCRIBED_VISITS else None
        self.assignments.append(Assignment(step, target, source, seen, text, len(self._steps)))
        return self.assignments[-1]


def _description(value: Any, seen: Any) -> str | None:
    """An object must be described at once, since it may change or die. A scalar can wait."""
    return describe_value(value, depth=3, room=70) if type(seen) is Identity else None


def _still_holds(written: Any, seen: Any) -> bool:
    """A library may have written since. A container that one has resized is seen as a new one, of the same type."""
    if written is MISSING or is_same(written, seen):
        return True
    return type(written) is Identity and type(seen) is Identity and written.kind is seen.kind and seen.size is not None
