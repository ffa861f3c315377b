"""Finds the few functions in which CPython's line events fail us, so that their instructions are followed instead."""

from __future__ import annotations

import sys
from types import CodeType

_IS_A_FUNCTION = 1  # inspect.CO_OPTIMIZED
_QUICKLY_SEARCHED = 500  # bytes of line table
_FARTHEST_LINE, _BYTES_TO_A_LINE = 126, 32  # of CPython's estimate


def lines_of_instructions(code: CodeType, start: int) -> dict[int, int] | None:
    """The line at each offset, or None where line events will do. `start` is the offset at which a call begins."""
    if code.co_flags & _IS_A_FUNCTION and (_skips_its_first_line(code, start) or _searches_for_lines(code)):
        return {offset: line for begin, end, line in code.co_lines() if line for offset in range(begin, end, 2)}
    return None


def _skips_its_first_line(code: CodeType, start: int) -> bool:
    """From 3.13, a body on the line of its `def` or `lambda` is reported only while the event of its start is on."""
    if sys.version_info < (3, 13) or code.co_name == "<genexpr>":  # the code around that has reported the line
        return False
    return next((line for _, end, line in code.co_lines() if end > start + 2), None) == code.co_firstlineno


def _searches_for_lines(code: CodeType) -> bool:
    """Before 3.13.3, a line that is far from an estimate is searched for each time that a jump lands there.

    A loop within one line reports nothing, so it is never switched off, and can run a thousand times slower.
    """
    if sys.version_info >= (3, 13, 3) or len(code.co_linetable) <= _QUICKLY_SEARCHED:
        return False
    return any(
        abs(line - code.co_firstlineno - begin // _BYTES_TO_A_LINE) >= _FARTHEST_LINE
        for begin, _, line in code.co_lines()
        if line
    )
