"""The report as one page that needs nothing else."""

import base64
import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from faultlens.base.secrets import mask_test_id
from faultlens.base.text import printable
from faultlens.execution.runs import Visit
from faultlens.execution.values import ChosenVisit
from faultlens.localization.failing_tests.values import why_chosen
from faultlens.localization.investigation import Investigation, Tally, call_path
from faultlens.reports import diagnoses
from faultlens.reports.localization.cause import effort
from faultlens.reports.localization.content import (
    RankedFunction,
    Section,
    headline,
    message_lines,
    notes,
    sections,
    source_lines,
)
from faultlens.reports.localization.difference import DiffRow, diff_rows

_PAGE = Path(__file__).with_name("page")
_LINES_AROUND = 25  # the best statement, in a function too long to show whole
_MAX_LINE_LENGTH = 400
_CONTEXT = 3  # lines on each side of a place that is not shown with its function
_SHADES = 4

_Source = Callable[[str], list[str]]  # the lines of a file


@dataclass(frozen=True)
class _Line:
    """A line of source in a panel."""

    number: int
    text: str
    tally: Tally | None  # on the first line of a statement that failing tests ran
    shade: int
    is_best: bool


@dataclass(frozen=True)
class _Listing:
    """Some lines of one file. The anchor of each is `id`, a hyphen and its number."""

    id: str
    path: str
    lines: list[_Line]


@dataclass(frozen=True)
class _Panel:
    """What the page shows of one suspect function."""

    entry: RankedFunction
    listing: _Listing
    visits: list[Visit]
    reasons: list[str]


@dataclass(frozen=True)
class _ShownDifference:
    """The two sides of a failed assertion, compared."""

    test: str
    sides: tuple[str, str]  # what to call them
    rows: list[DiffRow]
    is_whole: bool = True


@dataclass(frozen=True)
class _Chapter:
    """What the page shows of one cause."""

    section: Section
    difference: _ShownDifference | None
    panels: list[_Panel]
    excerpts: list[_Listing]  # around the places of the cause and the origin that no panel shows
    anchors: dict[tuple[str, int], str]  # by path and line


def render(found: Investigation) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((_PAGE / name).read_text("utf-8") for name in ("report.css", "report.js"))
    source = functools.cache(functools.partial(source_lines, found.root))
    return environment.get_template("report.html").render(
        found=found,
        headline=headline(found),
        notes=notes(found),
        chapters=[_chapter(found, section, number, source) for number, section in enumerate(sections(found), 1)],
        effort=effort(found.result.experiments),
        diff_rows=diff_rows,
        message_lines=message_lines,
        mask_test_id=mask_test_id,
        why_chosen=why_chosen,
        words=diagnoses,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _chapter(found: Investigation, section: Section, number: int, source: _Source) -> _Chapter:
    highest = max((entry.statement.score for entry in section.entries), default=0.0)
    tests = {test.id for test in section.failures}
    panels = [
        _panel(found, entry, tests, _listing(found, entry, highest, f"source-{number}-{position}", source))
        for position, entry in enumerate(section.entries, 1)
    ]
    anchors = _anchors([panel.listing for panel in panels])
    excerpts = _excerpts([place for place in _places(section) if place not in anchors], f"excerpt-{number}", source)
    return _Chapter(section, _difference(found, section, tests), panels, excerpts, _anchors(excerpts) | anchors)


def _difference(found: Investigation, section: Section, tests: set[str]) -> _ShownDifference | None:
    """The sides in an origin are cut short, so they serve only where no values were watched."""
    origin = section.origin
    for visit in found.visits:
        if visit.test in tests and isinstance(visit, ChosenVisit) and (sides := visit.comparison):
            rows = diff_rows(sides.left.split("\n"), sides.right.split("\n"))
            return _ShownDifference(visit.test, ("left side", "right side"), rows, sides.is_whole) if rows else None
    if origin is not None and origin.got is not None and origin.expected not in (None, origin.got):
        return _ShownDifference(origin.test, ("got", "expected"), diff_rows([origin.got], [origin.expected or ""]))
    return None


def _places(section: Section) -> list[tuple[str, int]]:
    cause, origin = section.cause, section.origin
    of_cause = [(one.path, one.line) for one in cause.hunks or cause.places] if cause else []
    return of_cause + ([(step.path, step.line) for step in (*origin.chain, *origin.steps)] if origin else [])


def _anchors(listings: list[_Listing]) -> dict[tuple[str, int], str]:
    return {(one.path, line.number): f"{one.id}-{line.number}" for one in reversed(listings) for line in one.lines}


def _excerpts(places: list[tuple[str, int]], stem: str, source: _Source) -> list[_Listing]:
    """One for each file, with gaps between its parts."""
    listings = []
    for position, path in enumerate(dict.fromkeys(path for path, _ in places), 1):
        text, marked = source(path), {line for other, line in places if other == path}
        near = {line + step for line in marked for step in range(-_CONTEXT, _CONTEXT + 1)}
        lines = [
            _Line(number, text[number - 1][:_MAX_LINE_LENGTH], None, 0, number in marked)
            for number in sorted(near)
            if 0 < number <= len(text)
        ]
        if lines:
            listings.append(_Listing(f"{stem}-{position}", path, lines))
    return listings


def _panel(found: Investigation, entry: RankedFunction, tests: set[str], listing: _Listing) -> _Panel:
    function, calls = entry.function, entry.statement.call_path
    span = range(function.line, function.end_line + 1)
    visits = [
        visit
        for visit in found.visits
        if visit.watch.path == function.path and visit.watch.line in span and (visit.passed or visit.test in tests)
    ]
    reasons = [reason for reason in entry.reasons if reason != call_path(calls)]  # the page draws it
    return _Panel(entry, listing, list(dict.fromkeys(visits)), reasons)


def _listing(found: Investigation, entry: RankedFunction, highest: float, name: str, source: _Source) -> _Listing:
    """A function, or else a statement or a line of data with the lines around it."""
    function, best = entry.function, entry.statement
    text = source(function.path)
    rankings = (found.result.lines, *(group.lines for group in found.result.groups))
    ranked = [one for lines in rankings for one in lines if one.path == function.path]
    scores = {line: one.score for one in ranked for line in range(one.line, one.end_line + 1)}
    around = _CONTEXT if (function.line, function.end_line) == (best.line, best.end_line) else 0
    first = max(function.line - around, best.line - _LINES_AROUND, 1)
    last = min(function.end_line + around, best.line + _LINES_AROUND, len(text))
    lines = [
        _Line(
            number,
            text[number - 1][:_MAX_LINE_LENGTH],
            found.tallies.get((function.path, number)),
            round(_SHADES * min(max(scores.get(number, 0.0), 0.0) / highest, 1.0) ** 0.5) if highest > 0 else 0,
            number == best.line,
        )
        for number in range(first, last + 1)
    ]
    return _Listing(name, function.path, lines)
