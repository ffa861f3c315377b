"""Edges for the calls that no value reached."""

import io
import re
from typing import NamedTuple

from faultlens.engine.calls.dispatch import CallSite, Dispatch, Place
from faultlens.engine.calls.values import (
    CONTAINER,
    EXTERNAL,
    FUNCTION,
    FUNCTION_KINDS,
    MAX_OBJECTS,
    METHOD,
    MODULE,
    SUPER,
    Cell,
    Function,
)
from faultlens.engine.flow.library import CONTAINER_METHODS

_MAX_NAMESAKES = 6
_MAX_CALLBACKS = 3
_BUILT_IN_TYPES = (str, bytes, list, dict, set, int, io.TextIOWrapper, re.Pattern, re.Match)
_COMMON_NAMES = frozenset(name for kind in _BUILT_IN_TYPES for name in dir(kind))


class MethodCall(NamedTuple):
    """A call that may need a guess. `method` is empty unless it has the form `x.name()`."""

    site: CallSite
    receiver: Cell | None
    method: str
    target: Cell | None


def guess_methods(dispatch: Dispatch, calls: list[MethodCall]) -> None:
    """`x.name()` on an unknown object may be any of the project's few methods of that name."""
    namesakes: dict[str, list[Function]] = {}
    for site, _, method, target in [call for call in calls if _is_unknown(call.receiver, not call.site.reached)]:
        if method not in namesakes:
            definers = dispatch.members.definers.get(method, ()) if method not in _COMMON_NAMES else ()
            values = (value for cls in definers if (cell := cls.members[method]) for value in cell.values[:1])
            namesakes[method] = [value.subject for value in values if value.kind == FUNCTION]
        if len(namesakes[method]) > 4 * _MAX_NAMESAKES:
            continue
        fitting = [function for function in namesakes[method] if _accepts(function, site)]
        if len(fitting) == 1:  # likely enough to follow its arguments and its result
            kind = FUNCTION if fitting[0].binding == "staticmethod" else METHOD
            dispatch.on_call(fitting[0].value(kind, is_guessed=True), site, target)
        elif len(fitting) <= _MAX_NAMESAKES:
            dispatch.edges += [(site.place, function, True) for function in fitting]


def guess_properties(dispatch: Dispatch, loads: list[tuple[Place, Cell, str]]) -> None:
    """Likewise `x.name`, where the project has nothing but properties under that name."""
    members = dispatch.members
    for place, owner, name in loads:
        definers = members.definers[name]
        is_telling = len(definers) <= _MAX_NAMESAKES and name not in _COMMON_NAMES and name not in members.stored_names
        if is_telling and _is_unknown(owner, not owner.values):
            accessors = (accessor for cls in definers for accessor in cls.accessors.get(name, ()))
            dispatch.edges += [(place, function, True) for role, function in accessors if role == "getter"]


def guess_callbacks(dispatch: Dispatch, calls: list[MethodCall]) -> None:
    """A function that is handed to code outside the project is probably called there."""
    for site, _, method, _ in calls:
        if method in CONTAINER_METHODS or any(callee.kind != EXTERNAL for callee in site.reached or ()):
            continue
        for argument in (*site.arguments, *(cell for _, cell in site.keywords)):
            if argument and len(argument.values) <= _MAX_CALLBACKS:
                dispatch.edges += [(site.place, v.subject, True) for v in argument.values if v.kind in FUNCTION_KINDS]


def _is_unknown(receiver: Cell | None, is_unresolved: bool) -> bool:
    if receiver is None:
        return False
    if len(receiver.values) >= MAX_OBJECTS:
        return True  # it may have turned the right one away
    return is_unresolved and not any(value.kind in (SUPER, MODULE, CONTAINER, EXTERNAL) for value in receiver.values)


def _accepts(function: Function, site: CallSite) -> bool:
    given = len(site.arguments) + (0 if function.binding == "staticmethod" else 1)
    if given > len(function.positional) and not function.rest:
        return False
    if not function.named_rest and any(name not in function.parameters for name, _ in site.keywords):
        return False
    return site.spread is not None or given + len(site.keywords) >= function.required
