"""Where a wrong value came from."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class OriginStep:
    """One statement that made or passed on a value."""

    path: str
    line: int
    name: str  # the variable or expression
    value: str
    note: str = ""  # such as "gave its default; the keys are 'DE', 'FR'"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The way of a wrong value through one test, from the failed check back."""

    test: str
    steps: tuple[OriginStep, ...] = ()
    got: str | None = None  # the two sides of the failed check, where it compares two values
    expected: str | None = None
    is_conclusive: bool = False  # the chain is short, and ends where the differing part was made
    limit: str | None = None  # why the chain is empty or was cut short
