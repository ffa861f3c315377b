"""The calls that a test makes to some functions, with their arguments and results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from faultlens.base.secrets import mask_within, remember_secrets
from faultlens.execution.requests import PlainObserver
from faultlens.execution.runs import TestRecord

_OBSERVER = "calls"


@dataclass(frozen=True)
class WatchedFunction:
    """A function whose calls are wanted."""

    path: str
    name: str  # within the file: `Cart.total`
    lines: range  # from its first decorator to its `def`


@dataclass(frozen=True)
class ObservedCall:
    """One call. It has neither `returned` nor `raised` if it never ended."""

    function: str
    arguments: Mapping[str, str]
    returned: str | None
    raised: str | None
    yielded: Sequence[str]
    afterwards: Mapping[str, str]  # the arguments once it has returned


def call_observer(functions: Sequence[WatchedFunction]) -> PlainObserver:
    settings = [{"path": one.path, "name": one.name.rpartition(".")[2], "lines": list(one.lines)} for one in functions]
    return PlainObserver(_OBSERVER, settings)


def calls_in(test: TestRecord, functions: Sequence[WatchedFunction]) -> list[ObservedCall]:
    """In the order in which they began, with secrets masked."""
    seen = test.observed.get(_OBSERVER, [])
    for call in seen:  # first, since a value may be a password under one name and plain under another
        result = (functions[call["function"]].name, call.get("returned", ""))
        for name, description in (*call["arguments"].items(), result):
            remember_secrets(name, description)
    return [
        ObservedCall(
            function=functions[call["function"]].name,
            arguments=call["arguments"],
            returned=call.get("returned"),
            raised=call.get("raised"),
            yielded=call["yielded"],
            afterwards=call.get("afterwards", {}),
        )
        for call in mask_within(seen)
    ]
