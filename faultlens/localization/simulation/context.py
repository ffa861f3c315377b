"""What the model is told about one problem: the symptoms, the suspects, and as much of the source as fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from faultlens.engine.index.symbols import Symbol
from faultlens.execution.runs import TestRecord
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import clipped, count_tokens
from faultlens.results.findings import Finding
from faultlens.results.suspects import Suspect

_MAX_FAILURES, _MAX_FRAMES = 3, 6
_MAX_REGIONS, _LEADING_REGIONS, _LINES_OF_A_REGION = 12, 5, 4
_MAX_LISTED = 6
_REGIONS_WITH_DEFINITIONS = 3
_MAX_DEFINITIONS = 10  # for each region
_LONGEST_LEADING, _LONGEST_REGION, _LONGEST_DEFINITION, _LONGEST_IMPORTS = 120, 60, 30, 20
# What differs from run to run would defeat the reply cache and replay.
_FLEETING = re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,}|(?<=/pytest-)\d+|(?<=faultlens-)\w{8}\b|(?<= id=')\d{8,}")


@dataclass(frozen=True, kw_only=True)
class BugContext:
    """One problem, as the material of prompts. It keeps track of the lines that the model has been shown."""

    code: MaskedCode
    failures: Sequence[TestRecord] = ()  # the first is the one to step through
    report: str | None = None
    findings: Sequence[Finding] = ()
    suspects: Sequence[Suspect] = ()  # statements, best first
    real_calls: Sequence[str] = ()  # from the first failure to the first suspect, where a run has shown them
    shown: set[tuple[str, int]] = field(default_factory=set)  # every line that the model has been given

    @property
    def subject(self) -> str:
        """What tells this problem from another in the same code."""
        places = (f"{one.path}:{one.line} {one.rule}" for one in self.findings)
        return "\n".join([*(test.id for test in self.failures[:1]), self.report or "", *places])

    def within(self, tokens: int) -> str:
        parts = [describe_failure(test, tokens // 10) for test in self.failures[:_MAX_FAILURES]]
        if self.report:
            parts.append(f"## Bug report\n{clipped(self.report.strip(), tokens // 3)}")
        if self.findings:
            rows = [f"{one.path}:{one.line} {one.rule}: {one.message}" for one in self.findings]
            parts.append("## Findings\n" + clipped("\n".join(rows), tokens // 4))
        if self.suspects:
            rows = ["; ".join([f"{one.path}:{one.line} in {one.name}", *one.reasons[:2]]) for one in self.suspects]
            parts.append("## Suspects, likeliest first\n" + clipped("\n".join(rows[:_MAX_LISTED]), tokens // 8))
        if len(self.real_calls) > 1:
            calls = clipped(" → ".join(self.real_calls), tokens // 20)
            parts.append(f"## The calls that led to the first suspect in the real run\n{calls}")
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
        if statement is None:
            return LineRange(path, line, line)
        return LineRange(path, statement.unit.line, statement.unit.end_line)

    @cached_property
    def _test_function(self) -> Symbol | None:
        place = self.failures[0].place if self.failures else None
        return self._function_at(*place) if place else None

    def _function_at(self, path: str, line: int) -> Symbol | None:
        if statement := self.code.statement(path, line):
            line = statement.line  # a test's place may be that of its decorator
        return next(reversed(self.code.definitions_in(LineRange(path, line, line))), None)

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
        regions = (*self.regions[:_REGIONS_WITH_DEFINITIONS], *self._tests[:2])
        used = (self.code.definitions_used(self.span_of(path, lines[0])) for path, lines in regions)
        fixtures = _fixtures(self.code, self._test_function) if self._test_function else []
        return [symbol for symbols in (fixtures, *used) for symbol in symbols[:_MAX_DEFINITIONS]]

    def _excerpt(self, tokens: int) -> Excerpt:
        """The most needed first, since what does not fit is left out."""
        excerpt, leading = Excerpt(self.code, tokens), self.regions[:_LEADING_REGIONS]
        for path, lines in (*leading[:1], *self._tests[:1], *leading[1:]):
            excerpt.add_around(path, lines, _LONGEST_LEADING)
        for path, lines in self._tests[1:2]:
            excerpt.add_around(path, lines, _LONGEST_REGION)
        for symbol in self._definitions:
            excerpt.add_definition(symbol, _LONGEST_DEFINITION)
        for path, lines in self.regions[_LEADING_REGIONS:]:
            excerpt.add_around(path, lines, _LONGEST_REGION)
        for path, _ in leading:
            excerpt.add_imports(path, _LONGEST_IMPORTS)
        for path, lines in self._tests[2:]:
            excerpt.add_around(path, lines, _LONGEST_DEFINITION)
        return excerpt


def _fixtures(code: MaskedCode, test: Symbol) -> list[Symbol]:
    """Those that a test uses, and theirs: from its file, or from the nearest `conftest.py` that has them."""
    files = [test.path, *(str(folder / "conftest.py") for folder in PurePosixPath(test.path).parents)]
    symbols = (symbol for file in reversed(files) for symbol in code.graph.parts.get(file, ()))
    offered = {one.short_name: one for one in symbols if any(name.endswith("fixture") for name in one.decorators)}
    users = [test]
    for user in users:
        users += [offered.pop(name) for name, *_ in user.parameters if name in offered]
    return users[1:]


def describe_failure(test: TestRecord, tokens: int) -> str:
    rows: list[str] = []
    chain = test.raised
    for raised in chain[:2]:
        said = f"{raised.error}: {raised.message.strip()}"
        rows.append(f"Caused by {said}" if rows else said)
        rows += [f"  at {one.path}:{one.line} in {one.function}" for one in raised.frames[-_MAX_FRAMES:]]
    if test.polluters:
        rows.append(f"It passes alone, and fails after {' and '.join(test.polluters)}.")
    return f"## Failing test {clipped(test.id, 70)}\n" + clipped(_FLEETING.sub("…", "\n".join(rows)), tokens)
