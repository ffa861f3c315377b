"""Puts the places of shown causes at the head of a ranking."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from faultlens.engine.syntax.outline import Outline, outline_of
from faultlens.localization.investigation import said_of
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.results.causes import Cause, Place
from faultlens.results.suspects import Ranking, Suspect, SuspectFile, innermost

_Entry = TypeVar("_Entry", Suspect, SuspectFile)

_SHARE = 0.9  # of all scores. The rest stays, since a sound change may only have exposed an older fault
_MAX_STATEMENTS = 10  # of one place, among those that the ranking lacks
_LONG_STATEMENT = 2  # lines after its first. In a table, the entry that changed is the suspect
_REASONS = {
    "change": "part of the change to blame, as undoing it has shown",
    "commit": "part of the commit to blame, as undoing it has shown",
    "pollution": "leaves behind the state that differs when the test fails",
}


class CausePlaces:
    """The statements and functions at the places of causes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._outlines: dict[str, Outline] = {}

    def leading(self, ranking: Ranking, causes: Sequence[Cause]) -> Ranking:
        """Among themselves, the places keep the order that the other evidence gives them."""
        leaders = [
            (replace(line, reasons=(_reason(cause, place), *line.reasons)), function)
            for cause in causes
            for place in cause.places
            for line, function in self._suspects(self._on_code(place), ranking)
        ]
        if not leaders:
            return Ranking(files=ranking.files, functions=ranking.functions, lines=ranking.lines)
        leaders.sort(key=lambda pair: -pair[0].score)
        lines = [line for line, _ in leaders]
        functions = [
            replace(function, reasons=tuple(said_of(line.line, reason) for reason in line.reasons))
            for line, function in leaders
        ]
        functions.sort(key=lambda one: -one.score)
        files = [SuspectFile(path=one.path, score=0.0) for one in lines]
        others = [one for one in ranking.lines if not any(_holds(one, leader) for leader in lines)]
        return Ranking(
            files=_led_by(files, ranking.files, lambda one: one.path),
            functions=_led_by(functions, ranking.functions, lambda one: (one.path, one.line)),
            lines=_led_by(lines, others, lambda one: (one.path, one.line)),
        )

    def _on_code(self, place: Place) -> Place:
        """The line after a deletion may be blank. The next statement stands for it, or else the function's last."""
        outline = self._outline(place.path)
        if not outline.statements or any(line in outline.at_line for line in range(place.line, place.end_line + 1)):
            return place
        before = next((one for one in reversed(outline.statements) if one.line < place.line), None)
        after = next((one for one in outline.statements if one.line > place.line), None)
        ends_function = (
            before is not None and before.unit.is_function and (after is None or after.unit is not before.unit)
        )
        nearest = before if ends_function else after or before
        return replace(place, line=nearest.line, end_line=nearest.line) if nearest else place

    def _suspects(self, place: Place, ranking: Ranking) -> Iterator[tuple[Suspect, Suspect]]:
        """Each statement at the place with its function, as the ranking has them if it does."""
        ranked = [
            one
            for one in ranking.lines
            if one.path == place.path and one.line <= place.end_line and place.line <= one.end_line
        ]
        for line in ranked or self._unranked(place):
            function = innermost(ranking.functions, line.path, line.line) or self._function_of(line)
            if line.line < place.line and line.end_line - line.line >= _LONG_STATEMENT:
                line = replace(line, line=place.line, end_line=min(place.end_line, line.end_line))
            yield line, function

    def _unranked(self, place: Place) -> list[Suspect]:
        at_line = self._outline(place.path).at_line
        statements = dict.fromkeys(filter(None, map(at_line.get, range(place.line, place.end_line + 1))))
        spans = [(one.line, one.end_line, one.unit.name) for one in statements][:_MAX_STATEMENTS]
        return [
            Suspect(path=place.path, line=line, end_line=end_line, name=name, score=0.0, reasons=())
            for line, end_line, name in spans or [(place.line, place.end_line, place.path.rpartition("/")[2])]
        ]

    def _function_of(self, line: Suspect) -> Suspect:
        statement = self._outline(line.path).at_line.get(line.line)
        span = statement.unit if statement else line
        return replace(line, line=span.line, end_line=span.end_line)

    def _outline(self, path: str) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = Outline()
            with contextlib.suppress(UnusableSource, SyntaxError):
                if path.endswith(".py"):
                    self._outlines[path] = outline_of(self._snapshot.source(path))
        return self._outlines[path]


def _reason(cause: Cause, place: Place) -> str:
    if any((hunk.path, hunk.line) == (place.path, place.line) and not hunk.added for hunk in cause.hunks):
        return f"stands where the {cause.kind} to blame took something away"
    if cause.hunks and all((hunk.path, hunk.line) != (place.path, place.line) for hunk in cause.hunks):
        return f"new code to which the {cause.kind} to blame leads"
    return _REASONS[cause.kind]


def _holds(one: Suspect, other: Suspect) -> bool:
    return one.path == other.path and one.line <= other.line <= one.end_line


def _led_by(
    leaders: Sequence[_Entry], others: Sequence[_Entry], identify: Callable[[_Entry], Hashable]
) -> tuple[_Entry, ...]:
    first: dict[Hashable, _Entry] = {}
    for one in leaders:
        first.setdefault(identify(one), one)
    share: float = _SHARE / len(first)
    scale: float = min(1 - _SHARE, share)  # so that scores still fall, however many leaders there are
    scored = [(one, share + scale * one.score) for one in first.values()]
    scored += [(one, scale * one.score) for one in others if identify(one) not in first]
    return tuple(replace(one, score=float(f"{score:.5g}")) for one, score in scored)
