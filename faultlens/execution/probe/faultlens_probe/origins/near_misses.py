"""Recognises a key or a compared text that is almost the one that the code looks for."""

from __future__ import annotations

from typing import Any

from .records import TracedStep

# How near: the same but for case, surrounding spaces or type; or one letter longer or shorter.
SAME_WORD, ONE_LETTER_OFF, UNLIKE = 2, 1, 0

_SHORTEST_WORD, _LONGEST_WORD = 3, 100


def nearness(one: Any, other: Any) -> int:
    """Both are scalars. Equal values are UNLIKE, since nothing was missed."""
    if type(one) not in (str, int) or type(other) not in (str, int) or one == other:
        return UNLIKE
    short, long = sorted((_word(one), _word(other)), key=len)
    if short == long:
        return SAME_WORD if len(short) > (type(one) is type(other)) else UNLIKE
    if len(short) < _SHORTEST_WORD or len(long) != len(short) + 1 or not long.isidentifier():
        return UNLIKE
    return ONE_LETTER_OFF if any(long[:at] + long[at + 1 :] == short for at in range(len(long))) else UNLIKE


def _word(value: str | int) -> str:
    is_short = len(value) < _LONGEST_WORD if isinstance(value, str) else value.bit_length() < _LONGEST_WORD
    return str(value).strip().casefold() if is_short else ""


def nearest_comparison(step: TracedStep) -> tuple[int, Any, Any]:
    """How nearly a value in the step's condition equals a text that it is compared with, and those two."""
    pairs = (
        (step.seen[place], text)
        for place, texts in step.statement.compared_texts
        for text in texts
        if _differs(step.seen[place], texts)
    )
    return max(
        ((nearness(seen, text), seen, text) for seen, text in pairs),
        key=lambda one: one[0],
        default=(UNLIKE, None, None),
    )


def _differs(seen: Any, texts: list[str]) -> bool:
    return type(seen) is str and seen not in texts
