"""The calls that a test makes to some functions, with their arguments and results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.secrets import mask_within, remember_secrets
from faultlens.execution.requests import PlainObserver
from faultlens.execution.runs import TestRecord
from faultlens.llm.code import MaskedCode
from faultlens.results.inspections import Call, Inspection

_OBSERVER = "calls"
_MAX_CALLS = 300


@dataclass(frozen=True)
class WatchedFunction:
    """A function whose calls are wanted."""

    path: str
    name: str  # within the file: `Cart.total`
    lines: range  # from its first decorator to its `def`


def call_observer(functions: Sequence[WatchedFunction], skip: int = 0, limit: int = _MAX_CALLS) -> PlainObserver:
    watched = [{"path": one.path, "name": one.name.rpartition(".")[2], "lines": list(one.lines)} for one in functions]
    return PlainObserver(_OBSERVER, {"functions": watched, "skip": skip, "limit": limit})


def calls_in(test: TestRecord, functions: Sequence[WatchedFunction]) -> list[Call]:
    """In the order in which they began, with secrets masked."""
    seen = test.observed.get(_OBSERVER, {}).get("calls", [])
    for call in seen:  # first, since a value may be a password under one name and plain under another
        result = (functions[call["function"]].name, call.get("returned", ""))
        for name, description in (*call["arguments"].items(), result):
            remember_secrets(name, description)
    return [
        Call(
            function=functions[call["function"]].name,
            number=call["number"],
            arguments=call["arguments"],
            returned=call.get("returned"),
            raised=call.get("raised"),
            yielded=tuple(call["yielded"]),
            changed={
                name: text for name, text in call.get("afterwards", {}).items() if text != call["arguments"][name]
            },
        )
        for call in mask_within(seen)
    ]


def functions_named(code: MaskedCode, name: str) -> list[WatchedFunction]:
    """All whose dotted name ends in `name`. A class stands for its `__init__`."""
    symbols = [*code.definitions_named(name), *code.definitions_named(f"{name}.__init__")]
    functions = [
        WatchedFunction(one.path, one.local_name, range(statement.first_line, statement.end_line + 1))
        for one in symbols
        if one.kind in ("function", "method") and (statement := code.statement(one.path, one.line))
    ]
    if not functions:
        names = {one.short_name for one in code.index.symbols() if one.kind in ("function", "method")}
        advice = suggestion(name.rpartition(".")[2][:200], names, "Give a name such as Cart.total.")
        raise FaultlensError(f"No function of the project is named {name[:200]!r}.", advice)
    return functions


@dataclass(frozen=True)
class CallWatch:
    """Asks a run for the calls of some functions, and reads its answer."""

    functions: Sequence[WatchedFunction]
    noun = "call"

    def observer(self, skip: int, limit: int) -> PlainObserver:
        return call_observer(self.functions, skip, limit)

    def count_in(self, test: TestRecord) -> int:
        return int(test.observed.get(_OBSERVER, {}).get("count", 0))

    def add_to(self, found: Inspection, test: TestRecord) -> Inspection:
        return replace(found, calls=tuple(calls_in(test, self.functions)), call_count=self.count_in(test))

    def without_expressions(self) -> "CallWatch":
        return self

    def why_none(self, _test: TestRecord) -> str:
        return f"The test does not call {' or '.join(sorted({one.name for one in self.functions})[:5])}."
