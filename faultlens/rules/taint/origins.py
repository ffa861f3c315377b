"""Where a value may have come from, as seen from inside one function."""

from collections.abc import Iterable
from typing import Any

from faultlens.engine.syntax.nodes import Key
from faultlens.rules.taint.vocabulary import CLEAN

SOURCE, PARAMETER, RESULT, FIELD, OUTER, IMPORTED = range(6)

# The kind; what identifies it; the marks gathered since; the key under which it sits in the value, if that is a
# container; and the key that was picked out of it. Keys keep the parts of `(query, parameters)` apart.
Origin = tuple[int, Any, int, Key, Key]
Origins = tuple[Origin, ...]

_MAX_ORIGINS = 32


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
