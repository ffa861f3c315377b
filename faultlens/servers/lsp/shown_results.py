"""A run of the tests in the editor: causes and suspects as diagnostics, values as hints, and the tests of a line."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from faultlens.base.secrets import mask_test_id
from faultlens.base.text import counted, printable
from faultlens.execution.incremental.contents import kept_content
from faultlens.execution.runs import Values, block_keys, make_block
from faultlens.localization.investigation import Investigation
from faultlens.project.sources import UnusableSource, decode_source
from faultlens.reports.localization.content import Section, dependency_sentence, headline, sections
from faultlens.reports.localization.origin import step_text
from faultlens.servers.lsp.documents import Document, saved_text

_SOURCE = "faultlens tests"
_MAX_HINT, _MAX_TESTS_LISTED = 100, 8
_Severity = types.DiagnosticSeverity


class _Mark(NamedTuple):
    """A diagnostic, at the lines that the tests ran."""

    path: str
    line: int
    end_line: int
    code: str
    severity: types.DiagnosticSeverity
    message: str
    related: tuple[tuple[str, int, str], ...] = ()


class ShownResults:
    """What is shown follows the lines as they move, and goes when its own line is edited."""

    def __init__(self, found: Investigation) -> None:
        assert found.run is not None
        self.found, self._run = found, found.run
        self._marks = [mark for section in sections(found) for mark in self._marks_of(section)]
        self._marks += [
            _Mark(
                one.place.path, one.place.line, one.place.line, "package", _Severity.Warning, dependency_sentence(one)
            )
            for one in found.result.dependencies
        ]
        self.paths = {mark.path for mark in self._marks}
        self._lines_then = {path: self._read_lines(found.root, path) for path in self.paths}
        self._moved: dict[str, tuple[str, dict[int, int]]] = {}  # for the latest text of each file

    def summary(self, test: str | None) -> str:
        """The headline, and the cause or the first suspect: for this test, or else for the first failure."""
        every = sections(self.found)
        own = [one for one in every if any(failed.id.partition("[")[0] == test for failed in one.failures)]
        rows = [headline(self.found), self.found.result.runner_failure]
        if test is not None and not own:
            rows.append(f"{_short(test)} does not fail")
        for section in (own if test else every)[:1]:
            for best in section.entries[:1]:
                rows.append(
                    f"{section.cause.summary}: {best.place}"
                    if section.cause
                    else f"Suspect 1: {best.place} {best.title}"
                )
        return ".\n".join(filter(None, rows)) + "."

    def _marks_of(self, section: Section) -> Iterator[_Mark]:
        group = next(one for one in self.found.result.groups if section.failures[0].id in one.tests)
        steps = tuple((step.path, step.line, step_text(step)) for step in group.origin)
        for test in section.failures:
            if place := self.found.failed_at.get(test.id) or self._run.by_id[test.id].place:
                best = [(one.statement.path, one.statement.line, "the likeliest place") for one in section.entries[:1]]
                said = f"{_short(test.id)} fails: {test.message.partition(chr(10))[0]}"
                yield _Mark(*place, place[1], "failure", _Severity.Error, said, tuple(best))
        if cause := section.cause:
            for one in cause.places:
                hunks = (hunk for hunk in cause.hunks if (hunk.path, hunk.line) == (one.path, one.line))
                before = [f"It was: {line.strip()}" for hunk in hunks for line in hunk.removed[:3]]
                said = "\n".join([cause.summary, *before, *cause.details])
                yield _Mark(one.path, one.line, one.end_line, "cause", _Severity.Error, said, steps)
            return
        for position, entry in enumerate(section.entries, 1):
            chance = f", {entry.chance} likely" if entry.chance else ""
            said = "\n".join([f"Suspect {position} for {_short(section.failures[0].id)}{chance}", *entry.reasons])
            statement, severity = entry.statement, _Severity.Warning if position == 1 else _Severity.Information
            yield _Mark(
                statement.path,
                statement.line,
                statement.end_line,
                "suspect",
                severity,
                said,
                steps if position == 1 else (),
            )

    def diagnostics(self, document: Document, document_at: Callable[[str], Document]) -> Iterator[types.Diagnostic]:
        for mark in (mark for mark in self._marks if mark.path == document.path):
            moved = self._lines_now(document)
            if mark.line in moved and mark.end_line in moved:
                yield types.Diagnostic(
                    range=document.range_of_lines(moved[mark.line], moved[mark.end_line]),
                    message=mark.message,
                    severity=mark.severity,
                    code=mark.code,
                    source=_SOURCE,
                    related_information=list(self._related(mark, document_at)) or None,
                )

    def _related(
        self, mark: _Mark, document_at: Callable[[str], Document]
    ) -> Iterator[types.DiagnosticRelatedInformation]:
        for path, line, message in mark.related:
            other = document_at(path)
            if now := self._lines_now(other).get(line):
                yield types.DiagnosticRelatedInformation(
                    types.Location(other.uri, other.range_of_lines(now, now)), message
                )

    def hints(self, document: Document, wanted: types.Range) -> Iterator[types.InlayHint]:
        """All from one failing test, so that they fit together."""
        values = self._values(document.path)
        failing = Counter(test for by_test in values.values() for test in by_test if self._run.by_id[test].failure)
        test = max(failing, key=failing.__getitem__, default="")
        for line, by_test in values.items():
            now = self._lines_now(document).get(line, 0)
            if (text := by_test.get(test)) and wanted.start.line < now <= wanted.end.line + 1:
                yield types.InlayHint(
                    position=document.position(now, len(document.line(now)) + 1),
                    label=text if len(text) <= _MAX_HINT else f"{text[: _MAX_HINT - 1]}…",
                    tooltip=f"In {_short(test)}",
                    padding_left=True,
                )

    def hover(self, document: Document, line_now: int) -> str | None:
        line = next((old for old, now in self._lines_now(document).items() if now == line_now), None)
        if line is None or document.path not in self._run.table.offsets:
            return None
        rows = [f"In {self._named(test)}: {text}" for test, text in self._values(document.path).get(line, {}).items()]
        key = self._run.table.offsets[document.path] + line
        as_bytes = make_block([key])  # searching for these first is far quicker
        tests = [
            test for test in self._run.tests if any(as_bytes in one and key in block_keys(one) for one in test.blocks)
        ]
        if tests:
            tests.sort(key=lambda test: test.outcome != "failed")
            failing = sum(test.outcome == "failed" for test in tests)
            rows.append(f"Run by {counted(len(tests), 'test')}, {failing or 'none'} failing:")
            rows += [f"  {self._named(test.id)}" for test in tests[:_MAX_TESTS_LISTED]]
            rows += [f"  and {len(tests) - _MAX_TESTS_LISTED:,} more"] if len(tests) > _MAX_TESTS_LISTED else []
        return "\n".join(rows) or None

    def _named(self, test: str) -> str:
        return f"{_short(test)} ({'fails' if self._run.by_id[test].outcome == 'failed' else 'passes'})"

    def _values(self, path: str) -> dict[int, dict[str, str]]:
        """By line and test."""
        values: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for origin in self.found.origins.values():
            for step in (step for step in origin.steps if step.path == path and step.value):
                values[step.line][origin.test] = printable(f"{step.name} = {step.value}")
        for visit in (visit for visit in self.found.visits if visit.watch.path == path):
            result = [f"returns {visit.result}"] if visit.result is not None else []
            if text := "  →  ".join(filter(None, [_listed(visit.before), _listed(visit.after), *result])):
                values[visit.watch.line][visit.test] = printable(text)
        return values

    def _lines_now(self, document: Document) -> dict[int, int]:
        path = document.path
        if path not in self._lines_then:
            self._lines_then[path] = self._read_lines(self.found.root, path)
        if self._moved.get(path, (None,))[0] != document.text:
            self._moved[path] = document.text, document.lines_from(self._lines_then[path])
        return self._moved[path][1]

    def _read_lines(self, root: Path, path: str) -> list[str]:
        """As the tests saw them. Only source files are kept by the run."""
        recorded = next((file for file in self._run.table.files if file.path == path), None)
        if recorded is None:
            return saved_text(root, path).split("\n")
        with contextlib.suppress(UnusableSource):
            return decode_source(path, kept_content(recorded.fingerprint) or b"").lines
        return []


def _listed(values: Values) -> str:
    return ", ".join(f"{name} = {text}" for name, text in values)


def _short(test: str) -> str:
    name, bracket, parameters = mask_test_id(test).partition("[")
    return printable(name.rpartition("::")[2] + bracket + parameters)
