"""Where a value may have come from, as seen from inside one function, and a function's summary in those terms."""

import marshal
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import Key
from faultlens.results.findings import Span
from faultlens.rules.taint.marks import CLEAN

SOURCE, PARAMETER, RESULT, FIELD, OUTER, IMPORTED = range(6)

# The kind; what identifies it; the marks gathered since; the key under which it sits in the value, if that is a
# container; and the key that was picked out of it. Keys keep the parts of `(query, parameters)` apart.
Origin = tuple[int, Any, int, Key, Key]
Origins = tuple[Origin, ...]

ANY_ARGUMENT = -1
_MAX_ORIGINS = 32
_SHOWN_LENGTH = 60


class InputSource(NamedTuple):
    """A place where input enters."""

    controller: str
    text: str
    line: int
    column: int
    argument: int | None  # for the command line, the position from 1, or ANY_ARGUMENT
    harmless: tuple[str, ...]  # the parts of it that can hold only numbers or fixed choices


class FunctionSummary(NamedTuple):
    """What a function does with the values that enter it. A place is a line and a column."""

    returns: list[tuple[tuple[int, int], Origins]]
    calls: list[tuple[Any, tuple[int, int], dict[Key, Origins]]]  # the callee, the place, and the arguments
    sinks: list[tuple[Any, ...]]  # the harm, the marks that it needs, the span, the origins, and the callee if known
    shared: dict[tuple[str, str], Origins]  # what it puts into variables that other functions read, by scope and name
    fields: dict[str, Origins]  # what it puts into attributes of `self`


class FileFlows(NamedTuple):
    """The summaries of one file, as the cache holds them."""

    harms: int  # those for which the file has a sink
    called: frozenset[str]  # the last names of what it passes values to
    packed: bytes  # the summaries, and the calls by those names; apart, since a run looks at few files


def pack(
    summaries: Mapping[tuple[str, int], FunctionSummary], names_of: Callable[[tuple[str, int], Any], Iterable[str]]
) -> tuple[Any, ...]:
    """A FileFlows. A function is its name and line, and `names_of` gives the names that its callee may have."""
    harms = 0
    callers: dict[str, list[tuple[str, int, int]]] = {}
    for function, summary in summaries.items():
        for sink in summary.sinks:
            harms |= sink[0]
        for number, (callee, _, arguments) in enumerate(summary.calls):
            if arguments:
                for name in names_of(function, callee):
                    callers.setdefault(name, []).append((*function, number))
    rows = {function: tuple(summary) for function, summary in summaries.items()}
    return harms, frozenset(callers), marshal.dumps((rows, callers))


def input_origin(
    controller: str, text: str, span: Span, argument: int | None = None, harmless: tuple[str, ...] = ()
) -> Origins:
    return origin(SOURCE, (controller, text[:_SHOWN_LENGTH], *span[:2], argument, harmless))


def origin(kind: int, identity: object) -> Origins:
    return ((kind, identity, 0, None, None),)


def merged(groups: Iterable[Origins]) -> Origins:
    found: Origins = ()
    for group in groups:
        if group and group is not found:
            found = tuple(dict.fromkeys(found + group))[:_MAX_ORIGINS] if found else group
    return found


def marked(origins: Origins, marks: int) -> Origins:
    """The origins of text that is made from the value."""
    if not origins:
        return origins
    return tuple([(k, i, old | marks, None, pick) for k, i, old, _, pick in origins if (old | marks) & CLEAN != CLEAN])


def stored_under(origins: Origins, key: Key) -> Origins:
    return tuple([(kind, identity, marks, key, pick) for kind, identity, marks, _, pick in origins])


def picked(origins: Origins, key: Key) -> Origins:
    """The origins of one item of the value; with no key, of any item."""
    return tuple(
        [
            (kind, identity, marks, None, key if slot is None and pick is None else pick)
            for kind, identity, marks, slot, pick in origins
            if slot is None or key is None or slot == key
        ]
    )
