"""What can be asked about one test's run."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from faultlens.base.errors import FaultlensError

DEFAULT_LIMIT = 10
MAX_LIMIT = 1000
_MAX_EXPRESSIONS, _MAX_EXPRESSION = 20, 2000


@dataclass(frozen=True, kw_only=True)
class RunQuestion:
    """With neither `at` nor `calls`, it asks for the origin of the value that made the test fail."""

    test: str
    at: str | None = None  # PATH:LINE
    expressions: Sequence[str] = ()  # at that line; by default its variables are shown
    when: str | None = None  # only the hits at which this expression is true count
    origin: str | None = None  # a variable at that line
    calls: str | None = None  # a function
    skip: int = 0  # hits or calls; below 0, all but the last so many
    limit: int = DEFAULT_LIMIT
    compare: bool | str = False  # another test, or True for a passing one like this

    def __post_init__(self) -> None:
        if isinstance(self.expressions, str):
            raise FaultlensError("expressions is one string.", 'Give a list, such as ["len(lines)"].')
        if not self.test.strip() or "\0" in self.test:
            raise FaultlensError("No test is named.", "Name one as tests/test_cart.py::test_total.")
        if self.at is None and (self.code or self.origin):
            raise FaultlensError("An expression or a variable needs a line to look at.", "Add --at PATH:LINE.")
        if self.at is not None and self.calls is not None:
            raise FaultlensError("--at and --calls are two questions.", "Ask one, and then the other.")
        if self.compare and self.at is None and self.calls is None:
            raise FaultlensError("There is nothing to compare.", "Add --at PATH:LINE or --calls FUNCTION.")
        if not 1 <= self.limit <= MAX_LIMIT:
            raise FaultlensError(f"--limit is {self.limit}.", f"Give a number from 1 to {MAX_LIMIT:,}.")
        if len(self.expressions) > _MAX_EXPRESSIONS:
            raise FaultlensError(f"There are over {_MAX_EXPRESSIONS} expressions.", "Ask for the others next.")
        for expression in self.code:
            _check_expression(expression)

    @property
    def code(self) -> list[str]:
        """What the asker wants to have run."""
        return [*self.expressions, *([] if self.when is None else [self.when])]


def place_in(text: str) -> tuple[str, int]:
    """The two parts of PATH:LINE."""
    path, _, line = text.rpartition(":")
    if not path or not (line.isascii() and line.isdigit() and len(line) < 10):
        raise FaultlensError(f"{text[:200]!r} is not of the form PATH:LINE.", "Give a place such as shop/cart.py:12.")
    return path, int(line)


def _check_expression(expression: str) -> None:
    advice = "Give one Python expression, such as len(lines)."
    if len(expression) > _MAX_EXPRESSION:
        raise FaultlensError(f"An expression has over {_MAX_EXPRESSION:,} characters.", advice)
    try:
        ast.parse(expression.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it cannot be read")
        raise FaultlensError(f"{expression[:200]!r} is not an expression: {reason}.", advice) from None
