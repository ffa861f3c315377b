"""What the tracer keeps of a run. A value is kept as it was `seen`: a scalar as itself, and all else as an Identity."""

from __future__ import annotations

from typing import Any, NamedTuple

from .inputs import Expression
from .statements import TracedFunction, TracedStatement


class Invocation:
    """One call of a project function."""

    __slots__ = ("caller", "function", "is_cut", "is_direct", "parameters", "returning", "steps", "variables")

    def __init__(self, function: TracedFunction, caller: TracedStep | None, is_direct: bool) -> None:
        self.function = function
        self.caller = caller
        self.is_direct = is_direct  # no library stands between it and its caller
        self.parameters: dict[str, Parameter] = {}
        self.variables: dict[str, Assignment | Parameter] = {}  # where each got its present value
        self.steps: list[TracedStep] = []
        self.returning: TracedStep | None = None
        self.is_cut = False


class TracedStep:
    """One execution of a statement."""

    __slots__ = (
        "caught",
        "entered",
        "has_raised",
        "invocation",
        "number",
        "opening",
        "results",
        "seen",
        "sources",
        "statement",
        "time",
    )

    def __init__(self, statement: TracedStatement, invocation: Any, time: int) -> None:
        self.statement = statement
        self.invocation: Invocation = invocation  # None for a definition that ran before the test
        self.time = time
        self.number = len(invocation.steps) if invocation else 0
        self.seen: list[Any] = []  # for each of the statement's places, just before it ran
        self.sources: list[Any] = []  # and its Assignment, Parameter, Constant or MissingKey, if that is known
        self.results: list[Assignment] = []  # what project functions returned or yielded to it
        self.opening = self  # the first step of a `for`, which evaluates what it goes through
        self.entered: bool | None = None  # whether a branch went into its body
        self.has_raised = False
        self.caught: Assignment | None = None  # for a handler: the exception


class Assignment:
    """A value that a step assigned, returned or put into an object."""

    __slots__ = ("key", "seen", "source", "step", "target", "text", "time")

    def __init__(
        self, step: TracedStep, target: Any, source: Expression, seen: Any, text: str | None, time: int
    ) -> None:
        self.step = step
        self.target = target  # its syntax, or None for a result
        self.source = source
        self.seen = seen
        self.text = text  # the description of what is not a scalar
        self.time = time
        self.key: Any = None  # the attribute or key that it set


class Raised:
    """An exception, as the value of the first step that it passed, and what became of it."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.handler: TracedStep | None = None  # the project's `except` clause that took it
        self.is_expected = False  # by the test, as with `pytest.raises`


class Parameter(NamedTuple):
    """The value with which a function was called."""

    invocation: Invocation
    name: str
    seen: Any
    text: str | None


class Constant(NamedTuple):
    """A name in a module or a class, which got its value before the test began."""

    module: str
    owner: str | None  # the class
    name: str
    text: str | None


class MissingKey(NamedTuple):
    """A look-up of a key that the dictionary lacked."""

    key: Any  # a scalar, or a member of an enumeration
    keys: list[Any]  # the first of those that it had
    size: int
