"""An observer that evaluates many expressions at a few places, which the session has marked with calls of HOOK.

Results are bit masks, with one bit for each of a place's expressions.
"""

from __future__ import annotations

import builtins
import sys
import warnings
from collections import Counter, defaultdict
from time import process_time
from typing import Any, Callable

from .files import ProjectFiles

HOOK = "faultlens_alternatives"
TODAY = "faultlens_value"  # in an expression, the value that the marked one has
TRUE, FALSE, UNFINISHED = "true", "false", "unfinished"  # the marked condition's result; it may have raised

_SECONDS_FOR_AN_EXPRESSION = 0.25  # of CPU time; a property may be costly, or recurse without end

_spent: defaultdict[str, float] = defaultdict(float)  # on each expression, in all tests of this process
_compiled: dict[str, Any] = {}
_visits: Counter[int] = Counter()  # of each place, in all tests of this process


def start(files: ProjectFiles, options: dict[str, Any]) -> AlternativesWatcher:
    return AlternativesWatcher(**options)


class AlternativesWatcher:
    """For each place and each result there: the expressions that were true, that were false, and that raised."""

    def __init__(self, places: list[tuple[bool, list[str]]], most_in_a_test: int, most: int) -> None:
        """A place says whether its expressions are other values, which count as true where they differ."""
        self._places, self._most_in_a_test, self._most = places, most_in_a_test, most
        self._in_this_test: Counter[int] = Counter()
        self._seen: list[list[Any]] = []
        self._is_busy = False
        setattr(builtins, HOOK, self._before)

    def stop(self) -> list[list[Any]]:
        delattr(builtins, HOOK)
        joined: dict[tuple[int, str], list[int]] = {}
        for place, result, *masks in self._seen:
            joined[place, result] = [one | other for one, other in zip(joined.get((place, result), masks), masks)]
        return [[*key, *masks] for key, masks in joined.items()]

    def _before(self, place: int) -> Callable[[Any], Any]:
        """The marked code reads `HOOK(place)(expression)`."""
        if self._is_busy or self._in_this_test[place] >= self._most_in_a_test or _visits[place] >= self._most:
            return lambda value: value
        self._in_this_test[place] += 1
        _visits[place] += 1
        frame = sys._getframe(1)
        names = {**frame.f_globals, **frame.f_locals}
        are_values, expressions = self._places[place]
        row: list[Any] = [place, UNFINISHED]

        def after_a_value(value: Any) -> Any:
            if not hasattr(value, "__next__"):  # looking at an iterator would use it up
                names[TODAY] = value
                self._seen.append(row + self._masks(expressions, names, lambda other: _differs(other, value)))
            return value

        def after_a_condition(value: Any) -> Any:
            row[1] = TRUE if value else FALSE
            return value

        if are_values:
            return after_a_value
        row += self._masks(expressions, names, bool)
        self._seen.append(row)
        return after_a_condition

    def _masks(self, expressions: list[str], names: dict[str, Any], is_true: Callable[[Any], bool]) -> list[int]:
        true = false = raised = 0
        self._is_busy = True
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for position, text in enumerate(expressions):
                try:
                    if _evaluated(text, names, is_true):
                        true |= 1 << position
                    else:
                        false |= 1 << position
                except Exception:
                    raised |= 1 << position
        self._is_busy = False
        return [true, false, raised]


def _evaluated(text: str, names: dict[str, Any], is_true: Callable[[Any], bool]) -> bool:
    """An expression that has used up its time counts as one that raises."""
    if _spent[text] > _SECONDS_FOR_AN_EXPRESSION:
        raise TimeoutError
    if text not in _compiled:
        _compiled[text] = compile(text, "<alternative>", "eval")
    started = process_time()
    try:
        return is_true(eval(_compiled[text], names))
    finally:
        _spent[text] += process_time() - started


def _differs(one: Any, other: Any) -> bool:
    return one is not other and (type(one) is not type(other) or bool(one != other))
