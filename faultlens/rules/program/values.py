"""Values that one function makes and another cannot use, found from the facts of all files."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from faultlens.results.findings import FlowStep, Span
from faultlens.rules.program.callees import Callee
from faultlens.rules.program.program import Program
from faultlens.rules.program.value_facts import SOMETIMES_NONE, Result
from faultlens.rules.source.uses import NONE, described, fails, with_article

_MOST_SLIPS = 2


class BadValue(NamedTuple):
    """A value, and the report of its use."""

    type_name: str  # or SOMETIMES_NONE
    span: Span
    message: str
    flow: tuple[FlowStep, ...]


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def bad_values(program: Program, path: str) -> list[BadValue]:
    """Those that are always bad."""
    return [*bad_results(program, path), *_bad_arguments(program, path), *_bad_defaults(program, path)]


def bad_results(program: Program, path: str, *, only_sometimes: bool = False) -> Iterator[BadValue]:
    for reference, call, place, use in program.facts[path].used_results:
        callee = program.callees.of(path, reference)
        if callee is None or (result := _result_of(program, callee)) is None:
            continue
        kind, line = result
        is_bad = only_sometimes if kind == SOMETIMES_NONE else not only_sometimes and fails(use, kind)
        if not is_bad or not program.is_as_written(callee):
            continue
        if kind == SOMETIMES_NONE and program.unchecked_results[callee.symbol.short_name] > _MOST_SLIPS:
            continue  # its callers know something that we do not
        others = (other and _result_of(program, other) for other in program.callees.overrides(callee))
        if all(other and other[0] == kind for other in others):
            gives = "may return None" if kind == SOMETIMES_NONE else f"always returns {with_article(kind)}"
            made = FlowStep(path=callee.symbol.path, line=line, column=1, message=f"`{callee.name}` {gives}")
            flow = made, _step(path, call, "it is called here"), _step(path, place, described(use))
            yield BadValue(kind, place, f"`{callee.name}` {gives}, and {described(use)}", flow)


def _result_of(program: Program, callee: Callee) -> Result | None:
    home = program.facts.get(callee.symbol.path)
    return home.results.get(callee.symbol.local_name) if home and callee.symbol.short_name != "__init__" else None


def _bad_arguments(program: Program, path: str) -> Iterator[BadValue]:
    for call in program.calls(path):
        callee = program.callees.of(path, call.callee) if call.types else None
        if callee is None or callee.symbol.is_generator or callee.symbol.path not in program.facts:
            continue
        used = program.facts[callee.symbol.path].used_parameters.get(callee.symbol.local_name, {})
        positional = {number: one[0] for number, one in enumerate(callee.parameters) if one[1].startswith("positional")}
        for place, kind in call.types if used else ():
            name = place if isinstance(place, str) else positional.get(place, "")
            if name in used and fails(use := used[name][1], kind) and program.is_only_target(callee):
                gives = f"gives {with_article(kind)} as `{name}`"
                flow = (
                    _step(path, call.span, f"this call {gives}"),
                    _step(callee.symbol.path, used[name][0], described(use)),
                )
                yield BadValue(kind, call.span, f"This call {gives}, and in `{callee.name}` {described(use)}", flow)


def _bad_defaults(program: Program, path: str) -> Iterator[BadValue]:
    for function, parameters in program.facts[path].used_parameters.items():
        for name, (place, use, defaults_to_none) in parameters.items():
            if (
                defaults_to_none
                and fails(use, NONE)
                and (call := next(program.calls_without(path, function, name), None))
            ):
                flow = _step(*call, f"this call leaves `{name}` out"), _step(path, place, described(use))
                message = f"`{name}` is None when {call[0]}:{call[1][0]} leaves it out, and {described(use)}"
                yield BadValue(NONE, place, message, flow)


def _step(path: str, span: Span, message: str) -> FlowStep:
    return FlowStep(path=path, line=span[0], column=span[1], message=message)
