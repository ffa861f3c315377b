"""Delta debugging (Zeller and Hildebrandt, 2002): shrinks a list for as long as it keeps some property."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

_T = TypeVar("_T")


def minimize(items: Sequence[_T], is_enough: Callable[[list[_T]], bool]) -> list[_T]:
    """A part that is enough, and from which no single item can go. All of `items` must be enough, and none not.

    Earlier items are tried first, so the likeliest belong at the front.
    """
    kept, count = list(items), 2
    while len(kept) > 1:
        spans = list(pairwise(len(kept) * number // count for number in range(count + 1)))
        if part := next(filter(is_enough, (kept[start:end] for start, end in spans)), None):
            kept, count = part, 2
        elif rest := next(filter(is_enough, (kept[:start] + kept[end:] for start, end in reversed(spans))), None):
            kept, count = rest, max(count - 1, 2)
        elif count < len(kept):
            count = min(2 * count, len(kept))
        else:
            break
    return kept
