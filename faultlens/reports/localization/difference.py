"""The difference between two texts, line by line, with the words that differ marked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal

from faultlens.base.text import counted

_CONTEXT_LINES, _MAX_ROWS = 3, 60
_MAX_PART = 160  # characters of one stretch of a line
_MAX_WORDS = 100
_WORD = re.compile(r"\w+|.", re.DOTALL)

_Parts = list[tuple[str, bool]]


@dataclass(frozen=True)
class DiffRow:
    """One line of a diff, or a gap that says what was left out."""

    kind: Literal["same", "removed", "added", "gap"]
    parts: _Parts  # the stretches of its text, each with whether it differs


def diff_rows(old: Sequence[str], new: Sequence[str]) -> list[DiffRow]:
    rows: list[DiffRow] = []
    shown_to = 0
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        rows += _gap(group[0][1] - shown_to, "equal line")
        for tag, start, end, new_start, new_end in group:
            if tag == "equal":
                rows += [DiffRow("same", [(_shortened(line), False)]) for line in old[start:end]]
            else:
                rows += _changed(old[start:end], new[new_start:new_end])
        shown_to = group[-1][2]
        if len(rows) > _MAX_ROWS:
            return [*rows[:_MAX_ROWS], DiffRow("gap", [("the rest is not shown", False)])]
    return rows + _gap(len(old) - shown_to, "equal line") if rows else []


def _gap(count: int, noun: str) -> list[DiffRow]:
    return [DiffRow("gap", [(counted(count, noun), False)])] if count > 0 else []


def _changed(old: Sequence[str], new: Sequence[str]) -> Iterator[DiffRow]:
    """Each side gets half of the room, so that both are seen. Words are marked where the lines pair off."""
    most = _MAX_ROWS // 2 - _CONTEXT_LINES - 1
    if len(old) == len(new):
        pairs = [_marked(one, other) for one, other in zip(old[:most], new, strict=False)]
        removed, added = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    else:
        removed, added = ([[(_shortened(line), False)] for line in side[:most]] for side in (old, new))
    yield from (DiffRow("removed", parts) for parts in removed)
    yield from _gap(len(old) - most, "more line")
    yield from (DiffRow("added", parts) for parts in added)
    yield from _gap(len(new) - most, "more line")


def _marked(old: str, new: str) -> tuple[_Parts, _Parts]:
    """To compare word by word takes quadratic time, so a long stretch that differs is marked as a whole."""
    one, other = _WORD.findall(old), _WORD.findall(new)
    start = _shared_count(one, other)
    end = _shared_count(one[start:][::-1], other[start:][::-1])
    before, after = (_shortened("".join(one[:start])), False), (_shortened("".join(one[len(one) - end :])), False)
    one, other = one[start : len(one) - end], other[start : len(other) - end]
    if max(len(one), len(other)) > _MAX_WORDS:
        one, other = ["".join(one)], ["".join(other)]
    removed, added = [before], [before]
    for tag, first, last, new_first, new_last in SequenceMatcher(None, one, other).get_opcodes():
        removed.append((_shortened("".join(one[first:last])), tag != "equal"))
        added.append((_shortened("".join(other[new_first:new_last])), tag != "equal"))
    return [*removed, after], [*added, after]


def _shared_count(one: list[str], other: list[str]) -> int:
    """How many words are the same from the start."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_PART else f"{text[: _MAX_PART // 2]} … {text[-_MAX_PART // 2 :]}"
