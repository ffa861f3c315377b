"""Arguments that are like those of a real call: each differs from them in one small way, and keeps its type."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

_LONGEST = 200


def nearby(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments take turns, so that the first few results vary them all."""
    columns = [[(name, other) for other in _like(value)] for name, value in arguments.items()]
    for row in zip_longest(*columns):
        for name, other in filter(None, row):
            yield {**arguments, name: other}


def _like(value: Any, depth: int = 0) -> list[Any]:
    kind = type(value)
    if kind is bool:
        return [not value]
    if kind is int or kind is float:
        return [value + 1, value - 1, value * 2, value + 3] if 0 < abs(value) < 10_000 else [value + 1]
    if kind not in (str, bytes, list, tuple, dict) or not 0 < len(value) <= _LONGEST:
        return []
    if kind is dict:
        return [dict(list(value.items())[1:])]
    others = [value[1:], value[:-1], value + value[:1], value[::-1], value[1:] + value[:1]]
    if kind is str:
        others.append(value.swapcase())
    elif kind is not bytes and not depth:
        others += [kind([other]) + value[1:] for other in _like(value[0], 1)[:2]]
        others += [value[:-1] + kind([other]) for other in _like(value[-1], 1)[:2]]
    return others
