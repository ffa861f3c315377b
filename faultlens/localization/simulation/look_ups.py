"""Answers the model's requests for more code, and for values from the real run, through the Inspector."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from faultlens.base.errors import FaultlensError
from faultlens.engine.index.symbols import Symbol
from faultlens.inspection.inspector import Inspector
from faultlens.inspection.questions import RunQuestion
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import clipped, count_tokens
from faultlens.llm.replies import Name
from faultlens.localization.simulation.context import BugContext

_MAX_SYMBOLS, _MAX_USES, _MAX_FOUND, _MAX_HITS = 3, 5, 8, 6
_LONGEST_DEFINITION, _LONGEST_USE, _LONGEST_FOUND, _LONGEST_RANGE = 80, 16, 4, 120
_RANGE = re.compile(r"(.+?)(?::(\d{1,7})(?:\s*[-:]\s*(\d{1,7}))?)?")
_PLACE_AND_EXPRESSION = re.compile(r"(.+?:\d{1,7}):?(?:\s+(.+))?", re.DOTALL)
_TOKENS_OF_A_HEADING = 100


class LookUp(BaseModel, frozen=True):
    """The model's request for something that it was not shown."""

    kind: Literal["symbol", "callers", "search", "lines", "library", "evaluate", "calls"]
    text: Name


@dataclass
class LookUps:
    """All that the model has asked for about one problem, with the answers."""

    inspector: Inspector
    bug: BugContext
    tokens: int  # for one answer
    answers: dict[LookUp, str] = field(default_factory=dict)
    real_names: set[str] = field(default_factory=set)  # the identifiers in what the answers showed of real values

    def answer(self, requests: list[LookUp]) -> bool:
        """Returns whether any was new. One that finds nothing is answered with the reason."""
        new = [request for request in dict.fromkeys(requests) if request not in self.answers]
        for request in new:
            try:
                answer = getattr(self, f"_{request.kind}")(request.text.strip())
            except FaultlensError as error:
                answer = f"Nothing found. {error.cause} {error.next_step}"
            self.answers[request] = f"## You asked for {request.kind} {request.text!r}\n{clipped(answer, self.tokens)}"
        return bool(new)

    def text(self, tokens: int) -> str:
        """The latest answers that fit."""
        kept: list[str] = []
        for request, answer in reversed(self.answers.items()):
            if count_tokens(answer) > tokens:
                answer = f"## There is no room left for the answer to {request.kind} {request.text!r}"
            tokens -= count_tokens(answer) + 1
            kept.insert(0, answer)
        return "\n\n".join(kept)

    def _symbol(self, name: str) -> str:
        symbols, excerpt = self._named(name), self._excerpt()
        if not symbols:
            return self._library(name)
        for symbol in symbols[:_MAX_SYMBOLS]:
            excerpt.add_definition(symbol, _LONGEST_DEFINITION)
        return self._listed(excerpt, len(symbols), _MAX_SYMBOLS)

    def _callers(self, name: str) -> str:
        uses = [use for symbol in self._named(name)[:_MAX_SYMBOLS] for use in self.inspector.uses(symbol)]
        excerpt = self._excerpt()
        for use in uses[:_MAX_USES]:
            excerpt.add_around(use.path, [use.line], _LONGEST_USE)
        return self._listed(excerpt, len(uses), _MAX_USES)

    def _search(self, text: str) -> str:
        places, excerpt = list(islice(self.inspector.search(text), 100 * _MAX_FOUND)), self._excerpt()
        for path, line in places[:_MAX_FOUND]:
            excerpt.add_around(path, [line], _LONGEST_FOUND)
        return self._listed(excerpt, len(places), _MAX_FOUND)

    def _lines(self, text: str) -> str:
        path, first, last = match.groups() if (match := _RANGE.fullmatch(text)) else ("", None, None)
        line = int(first or 1)
        listing, excerpt = self.inspector.source(path, line, int(last or line + _LONGEST_RANGE // 3)), self._excerpt()
        numbers = range(listing.line, listing.line + len(listing.lines))
        cut = next((n for n in numbers if n - line >= _LONGEST_RANGE or not excerpt.add(listing.path, [n])), None)
        return self.bug.show(excerpt) + (f"\nThe rest is cut. Ask for the lines from {cut} on." if cut else "")

    def _library(self, name: str) -> str:
        """Its rows have no `|`, since they are no lines of the project that could be blamed or edited."""
        listing = self.inspector.library_source(name.removesuffix("()"))
        rows = [f"In the library's {listing.path}, from line {listing.line}:", *listing.lines[:_LONGEST_RANGE]]
        if (more := len(listing.lines) - _LONGEST_RANGE) > 0:
            rows.append(f"… {more} more lines are cut. Ask for one of its members.")
        return "\n".join(rows)

    def _evaluate(self, text: str) -> str:
        if not (match := _PLACE_AND_EXPRESSION.fullmatch(text)):
            raise FaultlensError("It names no line.", "Write path:line and then the expression.")
        expressions = [match[2]] if match[2] else []
        found = self.inspector.ask(RunQuestion(test=self._test, at=match[1], expressions=expressions, limit=1000))
        rows = [", ".join(f"{name} = {value}" for name, value in hit.values.items()) for hit in found.hits]
        return self._of_the_run([f"Time {n}: {row}" for n, row in enumerate(rows, 1)], found.notes)

    def _calls(self, name: str) -> str:
        found = self.inspector.ask(RunQuestion(test=self._test, calls=name.removesuffix("()"), limit=1000))
        rows = []
        for call in found.calls:
            arguments = ", ".join(f"{name}={value}" for name, value in call.arguments.items())
            ending = f"raises {call.raised}" if call.raised else f"returns {call.returned}"
            if call.yielded:
                ending = f"yields {', '.join(call.yielded)}"
            rows.append(f"Call {call.number}: {call.function}({arguments}) {ending}")
        return self._of_the_run(rows, found.notes)

    def _of_the_run(self, rows: list[str], notes: tuple[str, ...]) -> str:
        """The first and the last, since a failure mostly follows the last."""
        if len(rows) > _MAX_HITS:
            rows[_MAX_HITS // 2 : -_MAX_HITS // 2] = [f"… {len(rows) - _MAX_HITS} more are cut"]
        self.real_names.update(re.findall(r"\w+", " ".join(rows)))
        return "\n".join([*rows, *notes])

    @property
    def _test(self) -> str:
        if not self.bug.failures:
            raise FaultlensError("No test fails.", "Read the code instead.")
        return self.bug.failures[0].id

    def _named(self, name: str) -> list[Symbol]:
        return self.inspector.code.definitions_named(name.removesuffix("()").removeprefix("self."))

    def _excerpt(self) -> Excerpt:
        return Excerpt(self.bug.code, self.tokens - min(_TOKENS_OF_A_HEADING, self.tokens // 4))

    def _listed(self, excerpt: Excerpt, found: int, most: int) -> str:
        if not found:
            return "Nothing found."
        cut = f"\nThese are the first {most} of {found}." if found > most else ""
        return (self.bug.show(excerpt) or "It is too long to show. Ask for some of its lines.") + cut
