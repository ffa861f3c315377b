"""Walks a function's forms with facts that hold on every path to a place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form
from faultlens.results.findings import Span

_Fact = TypeVar("_Fact")


class PathWalker(ABC, Generic[_Fact]):
    """A walk through one function that keeps `facts` about its variables. Subclasses say what changes them."""

    def __init__(self) -> None:
        self.problems: list[tuple[Span, str]] = []
        self.facts: dict[str, _Fact] = {}

    @abstractmethod
    def evaluate(self, form: Form) -> None: ...

    @abstractmethod
    def leave(self, statement: Form) -> None:
        """At a `return`."""

    def test(self, condition: Form) -> None:
        self.evaluate(condition)

    def assume(self, condition: Form, outcome: bool) -> set[str]:
        """The variables whose facts are moot on that side of a condition."""
        return set()

    def run(self, form: Form) -> bool:
        """Whether control can pass its end."""
        if form.kind == f.LABEL:  # a goto may come from anywhere
            self.facts = {}
        if form.kind in (f.BLOCK, f.LABEL):
            goes_on = True
            for part in form.parts:
                if goes_on or part.kind == f.LABEL:
                    goes_on = self.run(part)
            return goes_on
        if form.kind == f.IF:
            self.test(form.parts[0])
            return self._either(form.parts[1:], [self.assume(form.parts[0], outcome) for outcome in (True, False)])
        if form.kind == f.MAYBE:
            self.forget(form)  # a later turn of a loop, or a case that falls through, starts with less
            kept = dict(self.facts)
            self.run(Form(f.BLOCK, "", form.parts))
            self.facts = kept
            return True
        if form.kind == f.TRY:
            return self._try(*form.parts)
        if form.kind == f.RETURN:
            self.leave(form)
        elif form.kind not in (f.EXIT, f.JUMP):
            self.evaluate(form)
        return form.kind not in (f.RETURN, f.EXIT, f.JUMP)

    @abstractmethod
    def forget(self, form: Form) -> None:
        """Drops the facts that running the form might change."""

    def _try(self, body: Form, handlers: Form, final: Form) -> bool:
        goes_on = self.run(body)
        after, self.facts = self.facts, {}
        handled = [self.run(handler) for handler in handlers.parts]
        self.facts = after if goes_on else {}
        self.forget(handlers)
        return self.run(final) and (goes_on or any(handled))

    def _either(self, branches: Sequence[Form], moot: Sequence[set[str]]) -> bool:
        before, ends = self.facts, []
        for branch, names in zip(branches, moot, strict=True):
            self.facts = {name: fact for name, fact in before.items() if name not in names}
            if self.run(branch):
                ends.append((self.facts, names))
        self.facts = {
            name: fact
            for facts, _ in ends
            for name, fact in facts.items()
            if all(name in other or name in names for other, names in ends)
        }
        return bool(ends)
