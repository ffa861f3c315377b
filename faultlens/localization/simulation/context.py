"""What the model is told about one problem: the symptoms, the suspects, and as much of the source as fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from faultlens.base.credentials import masked_source
from faultlens.engine.index.symbols import Symbol
from faultlens.execution.runs import TestRecord
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import clipped, count_tokens
from faultlens.results.findings import Finding
from faultlens.results.suspects import Suspect

_MAX_FAILURES, _MAX_FRAMES = 3, 6
_MAX_REGIONS, _LEADING_REGIONS, _LINES_OF_A_REGION = 12, 3, 4
_MAX_LISTED = 6
_MAX_DEFINITIONS = 10  # for each region
_LONGEST_LEADING, _LONGEST_REGION, _LONGEST_DEFINITION, _LONGEST_IMPORTS = 120, 60, 30, 20
_OF_THE_SECOND_LOOK = ("in ", "reached by ")  # such reasons would give away the values that the model is to predict
# What differs from run to run would defeat the reply cache and replay.
_FLEETING = re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,}|(?<=/pytest-)\d+|(?<=faultlens-)\w{8}\b|(?<= id=')\d{8,}")


@dataclass(frozen=True, kw_only=True)
class BugContext:
    code: MaskedCode
    failures: Sequence[TestRecord] = ()  # the first is the one to step through
    report: str | None = None
    findings: Sequence[Finding] = ()
    suspects: Sequence[Suspect] = ()  # statements, best first
    real_calls: Sequence[str] = ()  # from the first failure to the first suspect, where a run has shown them
    shown: set[tuple[str, int]] = field(default_factory=set)  # every line that the model has been given

    def within(self, tokens: int) -> str:
        parts = [describe_failure(test, tokens // 10) for test in self.failures[:_MAX_FAILURES]]
        if self.report:
            parts.append(f"## Bug report\n{clipped(masked_source(self.report.strip()), tokens // 3)}")
        if self.findings:
            rows = [f"{one.path}:{one.line} {one.rule}: {one.message}" for one in self.findings]
            parts.append("## Findings\n" + clipped("\n".join(rows), tokens // 4))
        if self.suspects:
            rows = [_with_reasons(suspect) for suspect in self.suspects[:_MAX_LISTED]]
            parts.append("## Suspects, likeliest first\n" + clipped("\n".join(rows), tokens // 8))
        if len(calls := self.real_calls or [symbol.local_name for symbol in self._call_path]) > 1:
            parts.append("## From the entry point to the first suspect\n" + clipped(" → ".join(calls), tokens // 20))
        head = "\n\n".join([*parts, "## Source\n"])
        return head + self.show(self._excerpt(tokens - count_tokens(head)))

    def show(self, excerpt: Excerpt) -> str:
        self.shown.update((path, number) for path, numbers in excerpt.lines.items() for number in numbers)
        return excerpt.text()

    @cached_property
    def regions(self) -> list[tuple[str, list[int]]]:
        """The most suspicious functions, each as its file and its most suspicious lines."""
        places = [(one.path, one.line, 1.0) for one in self.findings]
        places += [(one.path, one.line, one.score) for one in self.suspects]
        by_unit: dict[tuple[str, int], list[tuple[int, float]]] = {}
        for path, line, score in places:
            statement = self.code.statement(path, line)
            by_unit.setdefault((path, statement.unit.line if statement else 0), []).append((line, score))
        ranked = sorted(by_unit.items(), key=lambda item: -sum(score for _, score in item[1]))
        return [(path, [line for line, _ in found[:_LINES_OF_A_REGION]]) for (path, _), found in ranked[:_MAX_REGIONS]]

    @cached_property
    def spans(self) -> list[LineRange]:
        return [self.span_of(path, lines[0]) for path, lines in self.regions]

    def span_of(self, path: str, line: int) -> LineRange:
        statement = self.code.statement(path, line)
        return (
            LineRange(path, statement.unit.line, statement.unit.end_line) if statement else LineRange(path, line, line)
        )

    @cached_property
    def _call_path(self) -> list[Symbol]:
        entry = self.failures[0].place if self.failures else None
        return self.code.call_path(self.suspects[0].path, self.suspects[0].line, entry) if self.suspects else []

    @cached_property
    def _tests(self) -> list[tuple[str, list[int]]]:
        """Where the failing tests failed, with the helpers on the way."""
        places = []
        for test in self.failures[:_MAX_FAILURES]:
            frames = test.failure.raised[0].frames if test.failure else ()
            own = [(one.path, one.line) for one in frames if one.path not in self.code.source_paths]
            places += own[:1] + own[1:][-1:] + ([test.place] if test.place else [])
        return [(path, [line]) for path, line in dict.fromkeys(places)]

    @cached_property
    def _definitions(self) -> list[Symbol]:
        regions = (*self.regions[:_LEADING_REGIONS], *self._tests[:2])
        used = (self.code.definitions_used(self.span_of(path, lines[0])) for path, lines in regions)
        place = self.failures[0].place if self.failures else None
        fixtures = self.code.fixtures_of(*place) if place else []
        return [symbol for symbols in (fixtures, *used) for symbol in symbols[:_MAX_DEFINITIONS]]

    def _excerpt(self, tokens: int) -> Excerpt:
        """The most needed first, since what does not fit is left out."""
        excerpt, leading = Excerpt(self.code, tokens), self.regions[:_LEADING_REGIONS]
        for path, lines in (*leading[:1], *self._tests[:1], *leading[1:]):
            excerpt.add_around(path, lines, _LONGEST_LEADING)
        for path, lines in (*self._tests[1:2], *self.regions[_LEADING_REGIONS : 2 * _LEADING_REGIONS]):
            excerpt.add_around(path, lines, _LONGEST_REGION)
        for symbol in self._definitions:
            excerpt.add_definition(symbol, _LONGEST_DEFINITION)
        for path, lines in self.regions[2 * _LEADING_REGIONS :]:
            excerpt.add_around(path, lines, _LONGEST_REGION)
        for symbol in self._call_path:
            excerpt.add_definition(symbol, _LONGEST_DEFINITION)
        for path, _ in leading:
            excerpt.add_imports(path, _LONGEST_IMPORTS)
        for path, lines in self._tests[2:]:
            excerpt.add_around(path, lines, _LONGEST_DEFINITION)
        return excerpt


def describe_failure(test: TestRecord, tokens: int) -> str:
    rows = []
    for position, raised in enumerate(test.failure.raised[:2] if test.failure else ()):
        rows.append(f"{'Caused by ' * bool(position)}{raised.error}: {raised.message.strip()}")
        rows += [f"  at {one.path}:{one.line} in {one.function}" for one in raised.frames[-_MAX_FRAMES:]]
    if test.polluters:
        rows.append(f"It passes alone, and fails after {' and '.join(test.polluters)}.")
    return f"## Failing test {test.id[:200]}\n" + clipped(_FLEETING.sub("…", masked_source("\n".join(rows))), tokens)


def _with_reasons(suspect: Suspect) -> str:
    reasons = [reason for reason in suspect.reasons if not reason.startswith(_OF_THE_SECOND_LOOK)]
    return f"{suspect.path}:{suspect.line} in {suspect.name}" + "".join(f"; {reason}" for reason in reasons[:2])
