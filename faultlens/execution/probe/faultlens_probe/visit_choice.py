"""Chooses, among a failing test's visits to each statement, the one that says most about the failure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .comparisons import Sides

_WORD = re.compile(r"-?\d+(?:\.\d+)?(?!\w)|\w+")
_NO_CLUES = frozenset(("assert", "where", "and", "not", "is", "in", "True", "False"))
_LEAST_VISITS, _RARE = 3, 1 / 3  # for one of them to be unusual
_CONTEXT_WEIGHT = 0.25
_CALLS_BELOW = 4


class Iteration:
    """One call of a function, or one time round a loop in it."""

    __slots__ = ("caller", "function")

    def __init__(self, function: str, caller: Iteration | None) -> None:
        self.function, self.caller = function, caller

    def outwards(self) -> Iterator[Iteration]:
        """This one, and those of its callers."""
        iteration: Iteration | None = self
        while iteration is not None:
            yield iteration
            iteration = iteration.caller


class SeenVisit:
    """One execution of a watched statement."""

    def __init__(self, number: int, step: int, iteration: Iteration) -> None:
        self.number, self.step, self.iteration = number, step, iteration
        self.before: dict[str, str] = {}
        self.after: dict[str, str] = {}
        self.next_line: int | None = None
        self.result: str | None = None
        self.raised: str | None = None
        self.traits: dict[str, Any] = {}  # the kind of each value, and the branch that was taken
        self.is_partial = False  # there was no time to describe its collections and objects
        self.ended_test = False
        self.why = ""  # "raised", "values" or "unusual", once it has been chosen for that


def clues_in(message: str, sides: Sides | None) -> dict[str, float]:
    """The words of a failure, by weight. One that a differing line has on both sides may still name the item."""
    if sides is None:
        return dict.fromkeys(set(_WORD.findall(message)) - _NO_CLUES, 1.0)
    left, right = (Counter(text.split("\n")) for text in (sides.left, sides.right))
    one, other = (set(_WORD.findall("\n".join(lines))) for lines in (left - right, right - left))
    return {**dict.fromkeys(one & other, _CONTEXT_WEIGHT), **dict.fromkeys(one ^ other, 1.0)}


def last_described(visits: list[SeenVisit]) -> SeenVisit:
    return next((visit for visit in reversed(visits) if not visit.is_partial), visits[-1])


def choose_visits(visits: dict[int, list[SeenVisit]], clues: dict[str, float]) -> dict[int, SeenVisit]:
    """By watch. Where a statement has no sign of its own, it is shown in the iteration in which another has one."""
    chosen: dict[int, SeenVisit] = {}
    for why, find in (("raised", _raising), ("values", lambda seen: _matching(seen, clues)), ("unusual", _unusual)):
        found = {watch: find(seen) for watch, seen in visits.items() if watch not in chosen}
        leaders = {watch: visit for watch, visit in found.items() if visit is not None}
        for visit in leaders.values():
            visit.why = why
        chosen.update(leaders)
        if why != "raised":  # a value in the message may have been made in an earlier iteration than the exception
            signs = [visit for visit in chosen.values() if visit.why]
            beside = {watch: _beside(seen, signs) for watch, seen in visits.items() if watch not in chosen}
            chosen.update((watch, visit) for watch, visit in beside.items() if visit is not None)
    return {watch: chosen.get(watch) or last_described(seen) for watch, seen in visits.items()}


def _raising(visits: list[SeenVisit]) -> SeenVisit | None:
    return next((visit for visit in reversed(visits) if visit.ended_test), None)


def _matching(visits: list[SeenVisit], clues: dict[str, float]) -> SeenVisit | None:
    """The visit that has most of those words of the failure which few of the others have."""
    if len(visits) < 2 or not clues:
        return None
    words = [_words(visit).intersection(clues) for visit in visits]
    counts = Counter(word for own in words for word in own)
    rare = {word: clues[word] / count for word, count in counts.items() if 2 * count <= len(visits)}
    scores = [sum(rare.get(word, 0.0) for word in sorted(own)) for own in words]
    return visits[scores.index(max(scores))] if rare else None


def _words(visit: SeenVisit) -> set[str]:
    """A running total shows in the failure whichever visit spoilt it, and a single digit that was read, by chance."""
    made = [text for name, text in visit.after.items() if name not in visit.before]
    read = [text for name, text in visit.before.items() if name not in visit.after]
    words = set(_WORD.findall(" ".join([*made, visit.result or ""])))
    return words.union(word for word in _WORD.findall(" ".join(read)) if len(word) > 1)


def _unusual(visits: list[SeenVisit]) -> SeenVisit | None:
    """The visit with the rarest trait, of a sort in which most of the others agree."""
    if len(visits) < _LEAST_VISITS:
        return None
    counts = Counter(trait for visit in visits for trait in visit.traits.items())
    usual = {sort for (sort, _), count in counts.items() if 2 * count > len(visits)}
    rare = {trait: n for trait, n in counts.items() if trait[0] in usual and n <= _RARE * len(visits)}
    if not rare:
        return None
    rarest = min(rare, key=rare.__getitem__)
    return next(visit for visit in visits if rarest in visit.traits.items())


def _beside(visits: list[SeenVisit], signs: list[SeenVisit]) -> SeenVisit | None:
    """The visit in the iteration of one of `signs`, in one that led to it, or in one that it called."""
    if len(visits) < 2:
        return None
    for sign in signs:
        leading = set(sign.iteration.outwards())
        near = [
            visit
            for visit in visits
            if visit.iteration in leading or sign.iteration in islice(visit.iteration.outwards(), _CALLS_BELOW)
        ]
        if 0 < len(near) < len(visits):
            return _unusual(near) or near[-1]
    return None
