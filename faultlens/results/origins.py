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
    chain: tuple[OriginStep, ...] = ()  # a few of the steps, if they lead clearly to where the differing part was made
    limit: str | None = None  # why there are no steps, or some may be missing

    @property
    def is_conclusive(self) -> bool:
        return bool(self.chain)
