"""The calls of one file that may reach the project's own functions."""

import ast
import functools
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import last_name
from faultlens.engine.syntax.scopes import Scope
from faultlens.results.findings import Span
from faultlens.rules.program.references import ON_INSTANCE, Reference, References
from faultlens.rules.program.value_facts import (
    argument_types,
)
from faultlens.rules.source.coroutines import misuse_if_coroutine
from faultlens.rules.source.guards import fallback_lines, guarded_lines
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.signatures import Shape, mismatch, shape_of, swapped


class CallFact(NamedTuple):
    """A call of something that may be the project's."""

    callee: Reference
    positional: int  # the count of those without a `*`
    keywords: tuple[str, ...]
    has_star: bool
    has_double_star: bool
    misuse: str  # what is done with the result that would be wrong for a coroutine
    span: Span
    types: tuple[tuple[int | str, str], ...]  # of the arguments that have a known one, by position or keyword
    names: tuple[str, ...]  # the last names of the positional arguments, if two or more have one

    @property
    def shape(self) -> Shape:
        return self[1:5]


def read_calls(
    module: SourceModule, references: References, with_used_parameters: set[str], with_names: bool
) -> list[tuple[Any, ...]]:
    """The fields of each CallFact."""
    guarded = guarded_lines(module, "TypeError") | fallback_lines(module, "TypeError")
    found = []
    for call in module.nodes(ast.Call):
        if call.lineno in guarded or not (callee := references.callee(call)):
            continue
        shape, names = shape_of(call), _argument_names(call) if with_names and not module.is_test else ()
        # Most calls are settled here, once, and so cost nothing in later runs.
        nearby = None if last_name(call) in with_used_parameters else references.parameters_nearby(call)
        if nearby is None or mismatch(nearby, *shape) or swapped(nearby, names):
            about_arguments = argument_types(module, call), () if _has_a_mirror(module, call, names) else names
            found.append((callee, *shape, misuse_if_coroutine(module, call), module.span(call), *about_arguments))
    return found


def _argument_names(call: ast.Call) -> tuple[str, ...]:
    if len(call.args) < 2 or any(type(argument) is ast.Starred for argument in call.args):
        return ()
    names = tuple("" if isinstance(argument, ast.Call) else last_name(argument).lstrip("_") for argument in call.args)
    return names if len(names) - names.count("") > 1 else ()


def _has_a_mirror(module: SourceModule, call: ast.Call, names: tuple[str, ...]) -> bool:
    """Whether its function makes the call with the arguments in another order too, or is the callee itself."""
    if not names or (scope := module.scope(call).outside_comprehensions()).kind != "function":
        return False
    others = _arguments_by_place(module)[scope, last_name(call)]
    return scope.node.name == last_name(call) or any(one != names and set(one) == set(names) for one in others)


@functools.lru_cache(maxsize=1)
def _arguments_by_place(module: SourceModule) -> dict[tuple[Scope, str], set[tuple[str, ...]]]:
    found: dict[tuple[Scope, str], set[tuple[str, ...]]] = {}
    for call in module.nodes(ast.Call):
        if len(call.args) > 1:
            place = module.scope(call).outside_comprehensions(), last_name(call)
            found.setdefault(place, set()).add(_argument_names(call))
    return found


def own_calls(module: SourceModule, references: References) -> dict[str, list[tuple[str, Shape, int]]]:
    """Not those under a condition, which may ask which subclass this is."""
    guarded = guarded_lines(module, "TypeError") | fallback_lines(module, "TypeError")
    found: dict[str, list[tuple[str, Shape, int]]] = {}
    for call in module.nodes(ast.Call):
        own = references.class_of_self(call.func.value) if isinstance(call.func, ast.Attribute) else None
        method = module.scope(call)
        if not own or own[1] != ON_INSTANCE or method.parent is not own[0] or call.lineno in guarded:
            continue
        if not any(isinstance(parent, ast.If | ast.IfExp | ast.Match) for parent in module.ancestors(call)):
            row = method.name.rpartition(".")[2], shape_of(call), call.lineno
            found.setdefault(f"{own[0].name}.{last_name(call)}", []).append(row)
    return found
